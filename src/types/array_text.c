/*
 * Reads and writes the text form of arrays: {1,NULL,"a b"}, {{1,2},{3,4}}, and [0:1]={1,2} where a
 * dimension does not start at 1. The shape of the whole literal is checked before any element is
 * parsed as its type.
 */
#include "freshet/types/array.h"
#include "freshet/types/named.h"
#include "scan.h"
#include "type_class.h"

/* What separates the elements. A few types have commas in their own text. */
static uint8_t delimiter_of(Type type)
{
    const char *name = type_is_carried(type.id) ? type_definition(type)->name : "";
    if (strcmp(name, "box") == 0)
        return ';';
    return strcmp(name, "geometry") == 0 || strcmp(name, "geography") == 0 ? ':' : ',';
}

typedef struct ArrayLiteral {
    uint8_t delimiter;
    Bytes rest;
    Bytes shown; /* the text that error messages quote */
    ArrayShape shape;
    bool measured[ARRAY_MAX_DIMS];
    int depth_of_items; /* 0 until the first item is met */
    Value *items;       /* as text, without quotes and escapes */
    size_t count;
    Buf item;
    Arena arena;
    Error *err;
} ArrayLiteral;

static bool fail_malformed(ArrayLiteral *lit, const char *why)
{
    error_fill(lit->err, SQLSTATE_INVALID_TEXT, "malformed array literal: \"%.*s\"",
               BYTES_ARGS(lit->shown));
    error_detail(lit->err, "%s", why);
    return false;
}

/* Takes `c` if it comes next after any spaces. */
static bool take_punctuation(ArrayLiteral *lit, int c)
{
    scan_while(&lit->rest, is_space);
    return scan_char(&lit->rest, c);
}

static bool take_bound(ArrayLiteral *lit, int64_t *bound)
{
    bool negative = scan_minus(&lit->rest);
    if (!is_digit(scan_peek(lit->rest)))
        return fail_malformed(lit, "A bound must be an integer.");
    uint64_t magnitude = scan_number(&lit->rest);
    if (magnitude > (uint64_t)INT32_MAX + negative)
        return fail_malformed(lit, "A bound is out of range.");
    *bound = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

/* Takes any number of [upper] or [lower:upper], and then "=" if there were any. */
static bool take_bounds(ArrayLiteral *lit, ArrayShape *declared)
{
    while (take_punctuation(lit, '[')) {
        int64_t lower = 1;
        int64_t upper;
        if (!array_check_dims(declared->dims + 1, lit->err) || !take_bound(lit, &upper))
            return false;
        if (scan_char(&lit->rest, ':')) {
            lower = upper;
            if (!take_bound(lit, &upper))
                return false;
        }
        if (!scan_char(&lit->rest, ']'))
            return fail_malformed(lit, "The bounds of a dimension must end with \"]\".");
        if (upper < lower)
            return error_set(lit->err, SQLSTATE_ARRAY_SUBSCRIPT,
                             "upper bound cannot be less than lower bound");
        declared->lower[declared->dims] = (int32_t)lower;
        declared->length[declared->dims++] = (int32_t)MIN(upper - lower + 1, INT32_MAX);
    }
    return declared->dims == 0 || take_punctuation(lit, '=') ||
           fail_malformed(lit, "The bounds must be followed by \"=\".");
}

static bool take_quoted(ArrayLiteral *lit)
{
    while (!scan_char(&lit->rest, '"')) {
        scan_char(&lit->rest, '\\');
        if (lit->rest.len == 0)
            return fail_malformed(lit, "A quoted element does not end.");
        buf_put_byte(&lit->item, take_byte(&lit->rest));
    }
    return true;
}

/* Takes an element that is not quoted. Spaces at its end are dropped, unless they are escaped. */
static bool take_unquoted(ArrayLiteral *lit, bool *is_null)
{
    size_t kept = 0;
    bool any_escaped = false;
    while (lit->rest.len && !strchr("{}\"", scan_peek(lit->rest)) &&
           scan_peek(lit->rest) != lit->delimiter) {
        bool escaped = scan_char(&lit->rest, '\\');
        uint8_t byte = take_byte(&lit->rest);
        buf_put_byte(&lit->item, byte);
        if (escaped || !is_space(byte))
            kept = lit->item.len;
        any_escaped |= escaped;
    }
    lit->item.len = kept;
    *is_null = !any_escaped && text_is(buf_bytes(&lit->item), "NULL");
    return kept > 0 || fail_malformed(lit, "An element is missing.");
}

static bool fail_uneven(ArrayLiteral *lit)
{
    return fail_malformed(lit, "The arrays within an array must all have the same dimensions.");
}

static bool take_item(ArrayLiteral *lit, int depth)
{
    if (lit->depth_of_items && lit->depth_of_items != depth)
        return fail_uneven(lit);
    lit->depth_of_items = depth;
    lit->item.len = 0;
    bool is_null = false;
    if (!(take_punctuation(lit, '"') ? take_quoted(lit) : take_unquoted(lit, &is_null)))
        return false;
    *ARENA_PUSH(&lit->arena, lit->items, lit->count) =
        is_null ? VALUE_NULL : value_of_bytes(arena_copy(&lit->arena, buf_bytes(&lit->item)));
    return true;
}

/* Takes what follows the opening brace of a list. `depth` counts from 1. */
static bool take_list(ArrayLiteral *lit, int depth)
{
    if (!array_check_dims(depth, lit->err))
        return false;
    int32_t length = 0;
    for (; !take_punctuation(lit, '}'); length++) {
        if (length > 0 && !take_punctuation(lit, lit->delimiter))
            return fail_malformed(lit, "An element must be followed by \",\" or \"}\".");
        if (!(take_punctuation(lit, '{') ? take_list(lit, depth + 1) : take_item(lit, depth)))
            return false;
    }
    int dim = depth - 1;
    if (length == 0 && depth > 1)
        return fail_malformed(lit, "An array within an array cannot be empty.");
    if (lit->measured[dim] && lit->shape.length[dim] != length)
        return fail_uneven(lit);
    lit->measured[dim] = true;
    lit->shape.length[dim] = length;
    lit->shape.lower[dim] = 1;
    lit->shape.dims = MAX(lit->shape.dims, depth);
    return true;
}

static bool take_literal(ArrayLiteral *lit)
{
    Bytes whole = lit->rest;
    ArrayShape declared = { 0 };
    if (!take_bounds(lit, &declared))
        return false;
    scan_while(&lit->rest, is_space);
    if (scan_peek(lit->rest) != '{')
        return fail_malformed(lit, "An array must start with \"{\", or with its bounds.");
    lit->shown = lit->rest;
    take_byte(&lit->rest);
    if (!take_list(lit, 1))
        return false;
    if (text_trim(lit->rest).len)
        return fail_malformed(lit, "Text follows the closing brace.");
    if (declared.dims == 0)
        return true;
    lit->shown = whole;
    memcpy(lit->shape.lower, declared.lower, sizeof declared.lower);
    return array_shape_equal(&lit->shape, &declared) ||
           fail_malformed(lit, "The bounds do not match the number of elements.");
}

bool array_parse(const TypeInput *in, Value *out, Error *err)
{
    ArrayLiteral lit = {
        .delimiter = delimiter_of(in->type), .rest = in->text, .shown = in->text, .err = err
    };
    bool ok = take_literal(&lit) && array_shape_check(&lit.shape, err);
    ArrayBuilder builder = array_builder(in->type, &lit.item);
    for (size_t i = 0; ok && i < lit.count; i++) {
        Value element = lit.items[i];
        ok = element.null || value_parse(builder.element, value_bytes(element), in->zone,
                                         &lit.arena, &element, err);
        array_add(&builder, ok ? element : VALUE_NULL);
    }
    ok = ok && array_finish_shaped(&builder, &lit.shape, in->arena, out, err);
    buf_free(&lit.item);
    arena_free(&lit.arena);
    return ok;
}

static bool is_plain_in_array(int c)
{
    return !is_space(c) && !strchr("\"\\{}", c);
}

static void put_element(Bytes text, uint8_t delimiter, Buf *out)
{
    Bytes rest = text;
    if (scan_while(&rest, is_plain_in_array).len && rest.len == 0 && !text_has(text, delimiter) &&
        !text_is(text, "NULL")) {
        buf_put_bytes(out, text);
        return;
    }
    buf_put_byte(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            buf_put_byte(out, '\\');
        buf_put_byte(out, text.data[i]);
    }
    buf_put_byte(out, '"');
}

static void put_list(ArrayReader *in, int dim, const Zone *zone, Buf *scratch, Buf *out)
{
    uint8_t delimiter = delimiter_of(in->element);
    buf_put_byte(out, '{');
    for (int32_t i = 0; i < in->shape.length[dim]; i++) {
        if (i > 0)
            buf_put_byte(out, delimiter);
        Value element;
        if (dim + 1 < in->shape.dims) {
            put_list(in, dim + 1, zone, scratch, out);
        } else if (array_next(in, &element) && !element.null) {
            scratch->len = 0;
            value_format(in->element, element, zone, scratch);
            put_element(buf_bytes(scratch), delimiter, out);
        } else {
            buf_put_str(out, "NULL");
        }
    }
    buf_put_byte(out, '}');
}

void array_format_bounds(const ArrayShape *shape, Buf *out)
{
    for (int i = 0; i < shape->dims; i++)
        buf_printf(out, "[%d:%d]", shape->lower[i], shape->lower[i] + (shape->length[i] - 1));
}

void array_format(Type type, Value array, const Zone *zone, Buf *out)
{
    ArrayReader in = array_read(type, array);
    bool shifted = false;
    for (int i = 0; i < in.shape.dims; i++)
        shifted |= in.shape.lower[i] != 1;
    if (shifted) {
        array_format_bounds(&in.shape, out);
        buf_put_byte(out, '=');
    }
    Buf scratch = { 0 };
    put_list(&in, 0, zone, &scratch, out);
    buf_free(&scratch);
}
