/*
 * Implements the functions and operators of arrays. A result keeps the lower bound of its source
 * array.
 */
#include "freshet/types/array.h"
#include "expr/functions/text/text_internal.h"
#include "family.h"
#include "freshet/types/utf8.h"

static ArrayReader read_arg(const FunctionCall *call, const Value *args, size_t index)
{
    return array_read(call->expr->args[index]->type, args[index]);
}

static ArrayBuilder build_result(FunctionCall *call)
{
    return array_builder(call->expr->type, &call->scratch);
}

/* Finishes the result as an array of one dimension, with the same lower bound as `source`. */
static bool finish_like(FunctionCall *call, const ArrayBuilder *builder, const ArrayReader *source,
                        Value *out)
{
    ArrayShape shape = { .dims = 1,
                         .length = { (int32_t)builder->count },
                         .lower = { source->count ? source->shape.lower[0] : 1 } };
    return array_finish_shaped(builder, &shape, call->arena, out, call->err);
}

/* Shape */

typedef enum DimensionProperty {
    DIMENSION_LENGTH,
    DIMENSION_LOWER,
    DIMENSION_UPPER
} DimensionProperty;

static bool dimension_property(FunctionCall *call, const Value *args, Value *out)
{
    ArrayShape shape = read_arg(call, args, 0).shape;
    int64_t dim = args[1].i - 1;
    if (dim < 0 || dim >= shape.dims)
        return result_null(out);
    if (call->variant == DIMENSION_LENGTH)
        return result_int(out, shape.length[dim]);
    return result_int(out, shape.lower[dim] +
                               (call->variant == DIMENSION_UPPER ? shape.length[dim] - 1 : 0));
}

static bool cardinality(FunctionCall *call, const Value *args, Value *out)
{
    return result_int(out, (int64_t)read_arg(call, args, 0).count);
}

static bool count_dims(FunctionCall *call, const Value *args, Value *out)
{
    int dims = read_arg(call, args, 0).shape.dims;
    return dims ? result_int(out, dims) : result_null(out);
}

static bool describe_dims(FunctionCall *call, const Value *args, Value *out)
{
    ArrayShape shape = read_arg(call, args, 0).shape;
    if (shape.dims == 0)
        return result_null(out);
    call->scratch.len = 0;
    array_format_bounds(&shape, &call->scratch);
    return result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

/* Growing and shrinking */

/* Appends or prepends an element. The variant is the index of the array among the two arguments. */
static bool add_element(FunctionCall *call, const Value *args, Value *out)
{
    bool prepend = call->variant;
    ArrayReader in = read_arg(call, args, prepend);
    if (in.shape.dims > 1)
        return error_set(call->err, SQLSTATE_DATA_EXCEPTION,
                         "argument must be empty or one-dimensional array");
    ArrayBuilder builder = build_result(call);
    if (prepend)
        array_add(&builder, args[0]);
    array_add_all(&builder, &in);
    if (!prepend)
        array_add(&builder, args[1]);
    return finish_like(call, &builder, &in, out);
}

/*
 * Lengthens the first dimension of `whole` to hold `part`, which has the same number of dimensions
 * or one fewer. Returns false if their other dimensions differ.
 */
static bool concatenate_shapes(ArrayShape *whole, const ArrayShape *part)
{
    int missing = whole->dims - part->dims;
    if (missing > 1)
        return false;
    for (int i = 1; i < whole->dims; i++) {
        if (whole->length[i] != part->length[i - missing] ||
            whole->lower[i] != part->lower[i - missing])
            return false;
    }
    whole->length[0] += missing ? 1 : part->length[0];
    return true;
}

static bool concatenate(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader left = read_arg(call, args, 0);
    ArrayReader right = read_arg(call, args, 1);
    if (left.count == 0 || right.count == 0) {
        *out = args[args[0].null || right.count > 0];
        return true;
    }
    bool left_leads = left.shape.dims >= right.shape.dims;
    ArrayShape shape = left_leads ? left.shape : right.shape;
    if (!concatenate_shapes(&shape, left_leads ? &right.shape : &left.shape))
        return error_set(call->err, SQLSTATE_ARRAY_SUBSCRIPT,
                         "cannot concatenate incompatible arrays");
    ArrayBuilder builder = build_result(call);
    array_add_all(&builder, &left);
    array_add_all(&builder, &right);
    return array_finish_shaped(&builder, &shape, call->arena, out, call->err);
}

static bool trim(FunctionCall *call, const Value *args, Value *out)
{
    ArrayShape shape = read_arg(call, args, 0).shape;
    if (args[1].i < 0 || args[1].i > shape.length[0])
        return error_set(call->err, SQLSTATE_ARRAY_SUBSCRIPT,
                         "number of elements to trim must be between 0 and %d", shape.length[0]);
    int64_t upper = (int64_t)shape.lower[0] + shape.length[0] - 1 - args[1].i;
    return slice_array(call, args[0], (Value[]){ value_int(INT32_MIN), value_int(upper) }, 1, out);
}

/*
 * Reads an argument of array_fill that has a number for each dimension. It must have `*dims`
 * numbers, unless that is negative.
 */
static bool read_dims(FunctionCall *call, const Value *args, size_t index, int *dims,
                      int32_t *numbers)
{
    ArrayReader in = read_arg(call, args, index);
    bool any_null = false;
    Value number;
    for (size_t i = 0; in.shape.dims == 1 && array_next(&in, &number); i++) {
        any_null |= number.null;
        if (i < ARRAY_MAX_DIMS)
            numbers[i] = (int32_t)number.i;
    }
    if (any_null)
        return error_set(call->err, SQLSTATE_NULL_NOT_ALLOWED, "dimension values cannot be null");
    if (in.shape.dims > 1 || (*dims >= 0 && in.count != (size_t)*dims))
        return error_set(call->err, SQLSTATE_ARRAY_SUBSCRIPT, "wrong number of array subscripts");
    *dims = (int)in.count;
    return array_check_dims(*dims, call->err);
}

static bool fill(FunctionCall *call, const Value *args, Value *out)
{
    bool has_lower = call->expr->arg_count > 2;
    if (args[1].null || (has_lower && args[2].null))
        return error_set(call->err, SQLSTATE_NULL_NOT_ALLOWED,
                         "dimension array or low bound array cannot be null");
    ArrayShape shape = { .dims = -1, .lower = { 1, 1, 1, 1, 1, 1 } };
    if (!read_dims(call, args, 1, &shape.dims, shape.length) ||
        (has_lower && !read_dims(call, args, 2, &shape.dims, shape.lower)) ||
        !array_shape_check(&shape, call->err))
        return false;
    ArrayBuilder builder = build_result(call);
    return array_add_copies(&builder, args[0], array_shape_count(&shape), call->err) &&
           array_finish_shaped(&builder, &shape, call->arena, out, call->err);
}

/* Searching */

/* Equality is the same under every collation, so this uses the cheapest comparison, by bytes. */
static bool is_equal(Type type, Value a, Value b)
{
    type.collation = NULL;
    return !a.null && !b.null && value_compare(type, a, b) == 0;
}

static bool is_same(Type type, Value a, Value b)
{
    return (a.null && b.null) || is_equal(type, a, b);
}

static bool has_element(ArrayReader in, Value wanted)
{
    for (Value element; array_next(&in, &element);) {
        if (is_equal(in.element, element, wanted))
            return true;
    }
    return false;
}

/* The variant is the index of the argument that must contain all the elements of the other. */
static bool contains(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader whole = read_arg(call, args, (size_t)call->variant);
    ArrayReader part = read_arg(call, args, !call->variant);
    for (Value element; array_next(&part, &element);) {
        if (!has_element(whole, element))
            return result_int(out, false);
        if (!function_count_work(call, whole.rest.len))
            return false;
    }
    return result_int(out, true);
}

static bool overlaps(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader left = read_arg(call, args, 0);
    ArrayReader right = read_arg(call, args, 1);
    for (Value element; array_next(&left, &element);) {
        if (has_element(right, element))
            return result_int(out, true);
        if (!function_count_work(call, right.rest.len))
            return false;
    }
    return result_int(out, false);
}

/*
 * Fails for an array of several dimensions. `doing` starts the message: "searching for elements
 * in".
 */
static bool check_flat(FunctionCall *call, const ArrayReader *in, const char *doing)
{
    return in->shape.dims <= 1 || error_set(call->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                                            "%s multidimensional arrays is not supported", doing);
}

static bool find_first(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader in = read_arg(call, args, 0);
    if (!check_flat(call, &in, "searching for elements in"))
        return false;
    Value start = call->expr->arg_count > 2 ? args[2] : value_int(INT32_MIN);
    bool searches = in.count > 0 && !args[1].null;
    Value element;
    for (int64_t place = in.shape.lower[0]; array_next(&in, &element); place++) {
        searches |= element.null;
        if (!start.null && place >= start.i && is_same(in.element, element, args[1]))
            return result_int(out, place);
    }
    /* PostgreSQL does not look at the start when it can tell that there is nothing to find. */
    if (searches && start.null)
        return error_set(call->err, SQLSTATE_NULL_NOT_ALLOWED, "initial position must not be null");
    return result_null(out);
}

static bool find_all(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].null)
        return result_null(out);
    ArrayReader in = read_arg(call, args, 0);
    if (!check_flat(call, &in, "searching for elements in"))
        return false;
    ArrayBuilder builder = build_result(call);
    Value element;
    for (int64_t place = in.shape.lower[0]; array_next(&in, &element); place++) {
        if (is_same(in.element, element, args[1]))
            array_add(&builder, value_int(place));
    }
    return array_finish(&builder, call->arena, out, call->err);
}

static bool remove_all(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].null)
        return result_null(out);
    ArrayReader in = read_arg(call, args, 0);
    if (!check_flat(call, &in, "removing elements from"))
        return false;
    ArrayBuilder builder = build_result(call);
    for (Value element; array_next(&in, &element);) {
        if (!is_same(in.element, element, args[1]))
            array_add(&builder, element);
    }
    return finish_like(call, &builder, &in, out);
}

static size_t count_same(ArrayReader in, Value wanted)
{
    size_t count = 0;
    for (Value element; array_next(&in, &element);)
        count += is_same(in.element, element, wanted);
    return count;
}

static bool replace_all(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].null)
        return result_null(out);
    ArrayReader in = read_arg(call, args, 0);
    if (in.count * args[2].len > ARRAY_MAX_BYTES &&
        !array_check_bytes(count_same(in, args[1]) * args[2].len, call->err))
        return false;
    ArrayBuilder builder = build_result(call);
    for (Value element; array_next(&in, &element);)
        array_add(&builder, is_same(in.element, element, args[1]) ? args[2] : element);
    return array_finish_shaped(&builder, &in.shape, call->arena, out, call->err);
}

/* Converting to and from text. An optional third argument is the text that stands for NULL. */

static Value null_text(const FunctionCall *call, const Value *args)
{
    return call->expr->arg_count > 2 ? args[2] : VALUE_NULL;
}

bool call_check_printable(FunctionCall *call, const Value *args, size_t index)
{
    if (call_arg_type(call, index) != ARRAY_OF(TYPE_NUMERIC) || args[index].null)
        return true;
    ArrayReader in = read_arg(call, args, index);
    size_t places = 0;
    for (Value element; array_next(&in, &element);)
        places += (size_t)element.scale;
    return places <= ARRAY_MAX_BYTES ||
           error_set(call->err, SQLSTATE_LIMIT_EXCEEDED,
                     "the text of an array is longer than the limit of %d bytes", ARRAY_MAX_BYTES);
}

static bool check_joined(FunctionCall *call, size_t len)
{
    return len <= ARRAY_MAX_BYTES ||
           error_set(call->err, SQLSTATE_LIMIT_EXCEEDED,
                     "result of array_to_string is longer than the limit of %d bytes",
                     ARRAY_MAX_BYTES);
}

/* Checks what the separators and the text for NULL add up to, before any is written. */
static bool check_repeated_text(FunctionCall *call, ArrayReader in, Value separator, Value for_null)
{
    if (in.count * ((size_t)separator.len + for_null.len) <= ARRAY_MAX_BYTES)
        return true;
    size_t nulls = count_same(in, VALUE_NULL), shown = in.count - (for_null.null ? nulls : 0);
    return check_joined(call, (MAX(shown, 1) - 1) * separator.len + nulls * for_null.len);
}

static bool join(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].null || args[1].null)
        return result_null(out);
    ArrayReader in = read_arg(call, args, 0);
    Value for_null = null_text(call, args);
    if (!check_repeated_text(call, in, args[1], for_null) || !call_check_printable(call, args, 0))
        return false;
    Buf *text = &call->scratch;
    text->len = 0;
    Bytes separator = { 0 };
    for (Value element; array_next(&in, &element);) {
        if (element.null && for_null.null)
            continue;
        buf_put_bytes(text, separator);
        separator = value_bytes(args[1]);
        if (element.null)
            buf_put_bytes(text, value_bytes(for_null));
        else
            value_format(in.element, element, call->zone, text);
        if (!check_joined(call, text->len))
            return false;
    }
    return result_bytes(out, arena_copy(call->arena, buf_bytes(text)));
}

static bool split(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].null)
        return result_null(out);
    Value for_null = null_text(call, args);
    ArrayBuilder builder = build_result(call);
    Bytes rest = value_bytes(args[0]);
    for (bool more = rest.len > 0; more;) {
        Bytes field;
        more = text_take_field(&rest, args[1], &field);
        bool is_null = !for_null.null && bytes_equal(field, value_bytes(for_null));
        array_add(&builder, is_null ? VALUE_NULL : value_of_bytes(field));
    }
    return array_finish(&builder, call->arena, out, call->err);
}

#define DIMENSION(name, which)                                                                     \
    BINARY(name, ARG_ARRAY, TYPE_INT4, TYPE_INT4, dimension_property, .variant = (which),          \
           .nulls = NULLS_STRICT_OR_MORE)
#define APPEND(name)                                                                               \
    BINARY(name, ARG_COMMON_ARRAY, ARG_COMMON, ARG_COMMON_ARRAY, add_element, .nulls = NULLS_NEVER)
#define PREPEND(name)                                                                              \
    BINARY(name, ARG_COMMON, ARG_COMMON_ARRAY, ARG_COMMON_ARRAY, add_element, .variant = 1,        \
           .nulls = NULLS_NEVER)
#define CONCATENATE(name)                                                                          \
    BINARY(name, ARG_COMMON_ARRAY, ARG_COMMON_ARRAY, ARG_COMMON_ARRAY, concatenate,                \
           .nulls = NULLS_IF_ALL)
#define SEARCHES .flags = FN_COMPARES, .nulls = NULLS_ANY_TIME
#define INTEGERS ARRAY_OF(TYPE_INT4)
#define TEXTS ARRAY_OF(TYPE_TEXT)

static const Function rows[] = {
    DIMENSION("array_length", DIMENSION_LENGTH),
    DIMENSION("array_lower", DIMENSION_LOWER),
    DIMENSION("array_upper", DIMENSION_UPPER),
    UNARY("cardinality", ARG_ARRAY, TYPE_INT4, cardinality),
    UNARY("array_ndims", ARG_ARRAY, TYPE_INT4, count_dims, .nulls = NULLS_STRICT_OR_MORE),
    UNARY("array_dims", ARG_ARRAY, TYPE_TEXT, describe_dims, .nulls = NULLS_STRICT_OR_MORE),

    APPEND("array_append"),
    APPEND("||"),
    PREPEND("array_prepend"),
    PREPEND("||"),
    CONCATENATE("array_cat"),
    CONCATENATE("||"),
    BINARY("trim_array", ARG_ARRAY, TYPE_INT4, ARG_ARRAY, trim),
    BINARY("array_fill", ARG_NONARRAY, INTEGERS, ARG_ARRAY, fill, .nulls = NULLS_NEVER),
    TERNARY("array_fill", ARG_NONARRAY, INTEGERS, INTEGERS, ARG_ARRAY, fill, .nulls = NULLS_NEVER),

    BINARY("@>", ARG_ARRAY, ARG_ARRAY, TYPE_BOOL, contains, .flags = FN_COMPARES),
    BINARY("<@", ARG_ARRAY, ARG_ARRAY, TYPE_BOOL, contains, .variant = 1, .flags = FN_COMPARES),
    BINARY("&&", ARG_ARRAY, ARG_ARRAY, TYPE_BOOL, overlaps, .flags = FN_COMPARES),
    BINARY("array_position", ARG_COMMON_ARRAY, ARG_COMMON, TYPE_INT4, find_first, SEARCHES),
    TERNARY("array_position", ARG_COMMON_ARRAY, ARG_COMMON, TYPE_INT4, TYPE_INT4, find_first,
            SEARCHES),
    BINARY("array_positions", ARG_COMMON_ARRAY, ARG_COMMON, INTEGERS, find_all, SEARCHES),
    BINARY("array_remove", ARG_COMMON_ARRAY, ARG_COMMON, ARG_COMMON_ARRAY, remove_all, SEARCHES),
    TERNARY("array_replace", ARG_COMMON_ARRAY, ARG_COMMON, ARG_COMMON, ARG_COMMON_ARRAY,
            replace_all, SEARCHES),

    BINARY("array_to_string", ARG_ARRAY, TYPE_TEXT, TYPE_TEXT, join),
    TERNARY("array_to_string", ARG_ARRAY, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, join,
            .nulls = NULLS_ANY_TIME),
    BINARY("string_to_array", TYPE_TEXT, TYPE_TEXT, TEXTS, split, .nulls = NULLS_ANY_TIME),
    TERNARY("string_to_array", TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, TEXTS, split,
            .nulls = NULLS_ANY_TIME),
};

const FunctionFamily array_family = { rows, COUNT_OF(rows) };
