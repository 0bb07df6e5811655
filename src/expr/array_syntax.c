/*
 * Builds the array expressions that have a syntax of their own: ARRAY[...], subscripts, slices, ANY
 * and ALL.
 */
#include "expr/functions/family.h"
#include "expr_internal.h"
#include "freshet/types/array.h"

static bool list_elements(FunctionCall *call, const Value *args, Value *out)
{
    ArrayBuilder builder = array_builder(call->expr->type, &call->scratch);
    for (size_t i = 0; i < call->expr->arg_count; i++)
        array_add(&builder, args[i]);
    return array_finish(&builder, call->arena, out, call->err);
}

/*
 * Evaluates ARRAY[...] of arrays. A NULL array counts as empty, and a stack of empty arrays is
 * empty.
 */
static bool stack_arrays(FunctionCall *call, const Value *args, Value *out)
{
    Type type = call->expr->type;
    ArrayBuilder builder = array_builder(type, &call->scratch);
    ArrayShape shape = array_read(type, args[0]).shape;
    for (size_t i = 0; i < call->expr->arg_count; i++) {
        ArrayReader in = array_read(type, args[i]);
        if (!array_shape_equal(&shape, &in.shape))
            return error_set(
                call->err, SQLSTATE_ARRAY_SUBSCRIPT,
                "multidimensional arrays must have array expressions with matching dimensions");
        array_add_all(&builder, &in);
    }
    return (shape.dims == 0 || array_shape_stack(&shape, call->expr->arg_count, call->err)) &&
           array_finish_shaped(&builder, &shape, call->arena, out, call->err);
}

static void format_constructor(const Expr *expr, const Schema *input, Buf *out)
{
    for (size_t i = 0; i < expr->arg_count; i++) {
        buf_put_str(out, i ? ", " : "ARRAY[");
        expr_format(expr->args[i], input, out);
    }
    buf_put_byte(out, ']');
}

/*
 * Casts the items in place to the element type of `array`, or to `array` itself if any item is an
 * array.
 */
static bool cast_items(ExprContext *cx, const Expr **items, size_t count, Type array, Type *out)
{
    *out = type_element(array);
    for (size_t i = 0; i < count; i++) {
        if (type_is_array(items[i]->type.id))
            *out = array;
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = expr_cast(cx, items[i], *out, CAST_EXPLICIT);
        if (!items[i])
            return false;
    }
    return true;
}

const Expr *expr_array(ExprContext *cx, const Expr **items, size_t count, const Type *cast_to)
{
    static const Function rows[] = {
        UNARY("ARRAY", ARG_COMMON, ARG_COMMON_ARRAY, list_elements, .nulls = NULLS_NEVER,
              .format = format_constructor),
        UNARY("ARRAY", ARG_COMMON_ARRAY, ARG_COMMON_ARRAY, stack_arrays, .nulls = NULLS_NEVER,
              .format = format_constructor),
    };
    if (count == 0 && cast_to)
        return expr_const(cx, expr_use_type(cx, *cast_to), array_empty());
    if (count == 0) {
        error_fill(cx->err, SQLSTATE_INDETERMINATE_TYPE, "cannot determine type of empty array");
        error_hint(cx->err, "Cast it to the type that you mean, as in ARRAY[]::integer[].");
        return NULL;
    }
    items = args_copy(cx->arena, items, count);
    Type item;
    if (!(cast_to ? cast_items(cx, items, count, *cast_to, &item)
                  : coerce_to_common(cx, items, count, "ARRAY", &item)))
        return NULL;
    return node_call(cx, &rows[type_is_array(item.id)], type_array(item), items, count);
}

/* The result is NULL unless each dimension has a subscript that is within its bounds. */
static bool pick_element(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader in = array_read(call->expr->args[0]->type, args[0]);
    *out = VALUE_NULL;
    if ((size_t)in.shape.dims != call->expr->arg_count - 1)
        return true;
    int64_t place = 0;
    for (int i = 0; i < in.shape.dims; i++) {
        int64_t offset = args[i + 1].i - in.shape.lower[i];
        if (offset < 0 || offset >= in.shape.length[i])
            return true;
        place = place * in.shape.length[i] + offset;
    }
    array_skip(&in, (size_t)place);
    array_next(&in, out);
    return true;
}

bool slice_array(FunctionCall *call, Value array, const Value *bounds, int dims, Value *out)
{
    ArrayReader in = array_read(call->expr->type, array);
    *out = array_empty();
    if (dims > in.shape.dims)
        return true;
    ArrayShape shape = in.shape;
    int64_t skipped[ARRAY_MAX_DIMS] = { 0 };
    for (int i = 0; i < dims; i++, bounds += 2) {
        skipped[i] = MAX(bounds[0].i - shape.lower[i], 0);
        int64_t length = MIN(bounds[1].i - shape.lower[i] + 1, shape.length[i]) - skipped[i];
        if (length <= 0)
            return true;
        shape.length[i] = (int32_t)length;
    }
    ArrayBuilder builder = array_builder(call->expr->type, &call->scratch);
    size_t count = array_shape_count(&shape);
    Value element;
    for (int64_t place = 0; builder.count < count && array_next(&in, &element); place++) {
        bool inside = true;
        int64_t outer = place;
        for (int i = shape.dims - 1; i >= 0; outer /= in.shape.length[i--]) {
            int64_t offset = outer % in.shape.length[i] - skipped[i];
            inside &= offset >= 0 && offset < shape.length[i];
        }
        if (inside)
            array_add(&builder, element);
    }
    for (int i = 0; i < shape.dims; i++)
        shape.lower[i] = 1;
    return array_finish_shaped(&builder, &shape, call->arena, out, call->err);
}

static bool pick_slice(FunctionCall *call, const Value *args, Value *out)
{
    return slice_array(call, args[0], args + 1, (int)call->expr->arg_count / 2, out);
}

/* The variant is the number of arguments between a pair of brackets. */
static void format_subscripts(const Expr *expr, const Schema *input, Buf *out)
{
    buf_put_byte(out, '(');
    expr_format(expr->args[0], input, out);
    for (size_t i = 1; i < expr->arg_count; i++) {
        bool is_upper = expr->function->variant == 2 && i % 2 == 0;
        buf_put_str(out, i == 1 ? ")[" : is_upper ? ":" : "][");
        expr_format(expr->args[i], input, out);
    }
    buf_put_byte(out, ']');
}

/* A slice is clamped to the array's bounds, so an omitted bound can be the widest integer. */
static const Expr *convert_subscript(ExprContext *cx, const Expr *subscript, bool is_upper)
{
    if (!subscript)
        return expr_const(cx, type_of(TYPE_INT4), value_int(is_upper ? INT32_MAX : INT32_MIN));
    if (can_coerce(subscript->type.id, TYPE_INT4, CAST_ASSIGNMENT))
        return expr_cast(cx, subscript, type_of(TYPE_INT4), CAST_ASSIGNMENT);
    error_fill(cx->err, SQLSTATE_DATATYPE_MISMATCH, "array subscript must have type integer");
    return NULL;
}

const Expr *expr_subscript(ExprContext *cx, const Expr *array, const Expr **subscripts,
                           size_t count, bool slice)
{
    static const Function rows[] = {
        BINARY("subscript", ARG_ARRAY, TYPE_INT4, ARG_ELEMENT, pick_element, .variant = 1,
               .nulls = NULLS_STRICT_OR_MORE, .format = format_subscripts),
        BINARY("slice", ARG_ARRAY, TYPE_INT4, ARG_ARRAY, pick_slice, .variant = 2,
               .format = format_subscripts),
    };
    if (!type_is_array(array->type.id)) {
        if (!check_not_carried(&array, 1, cx->err))
            return NULL;
        error_fill(cx->err, SQLSTATE_DATATYPE_MISMATCH,
                   "cannot subscript type %s because it does not support subscripting",
                   type_name(array->type.id));
        return NULL;
    }
    if (!array_check_dims((int64_t)count / rows[slice].variant, cx->err))
        return NULL;
    const Expr *args[1 + 2 * ARRAY_MAX_DIMS] = { array };
    for (size_t i = 0; i < count; i++) {
        args[i + 1] = convert_subscript(cx, subscripts[i], i % 2);
        if (!args[i + 1])
            return NULL;
    }
    return node_call(cx, &rows[slice], slice ? type_array(array->type) : type_element(array->type),
                     args, count + 1);
}

/*
 * Builds a node that describes the operator's call on one element. It is passed to the operator's
 * `eval`, and never to the evaluator.
 */
static const void *prepare_test(const Expr *call, Arena *arena)
{
    Expr *nodes = ARENA_NEW(arena, Expr, 2);
    nodes[1] = (Expr){ .kind = EXPR_COLUMN, .type = type_element(call->args[1]->type) };
    nodes[0] = (Expr){ .kind = EXPR_CALL,
                       .type = call->type,
                       .args = args_copy(arena, (const Expr *[]){ call->args[0], &nodes[1] }, 2),
                       .arg_count = 2,
                       .function = call->element_operator,
                       .collation = call->collation };
    if (call->element_operator->prepare)
        nodes[0].prepared = call->element_operator->prepare(nodes, arena);
    return nodes;
}

/* The variant is the result of one test that decides the whole: true for ANY, false for ALL. */
static bool test_elements(FunctionCall *call, const Value *args, Value *out)
{
    const Expr *whole = call->expr;
    int decisive = call->variant;
    *out = args[1].null ? VALUE_NULL : value_int(!decisive);
    ArrayReader in = array_read(whole->args[1]->type, args[1]);

    /*
     * The operator reuses this call, so that its `memo` and `scratch` last from row to row.
     */
    call->expr = whole->prepared;
    call->variant = whole->element_operator->variant;
    Value pair[2] = { args[0] };
    bool ok = true;
    while (ok && array_next(&in, &pair[1])) {
        Value outcome = VALUE_NULL;
        if (!function_is_strict(whole->element_operator) || (!pair[0].null && !pair[1].null))
            ok = whole->element_operator->eval(call, pair, &outcome);
        if (outcome.null || outcome.i == decisive)
            *out = outcome;
        if (!outcome.null && outcome.i == decisive)
            break;
    }
    call->expr = whole;
    call->variant = decisive;
    return ok;
}

static void format_quantified(const Expr *expr, const Schema *input, Buf *out)
{
    buf_put_byte(out, '(');
    expr_format(expr->args[0], input, out);
    buf_printf(out, " %s %s (", expr->element_operator->name, expr->function->name);
    expr_format(expr->args[1], input, out);
    buf_put_str(out, "))");
}

static const Expr *refuse_quantified(ExprContext *cx, const char *requirement)
{
    error_fill(cx->err, SQLSTATE_WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires %s", requirement);
    return NULL;
}

const Expr *expr_quantified(ExprContext *cx, const char *name, const Expr *left, const Expr *array,
                            bool any)
{
    static const Function rows[] = {
        BINARY("ALL", ARG_ANY, ARG_ARRAY, TYPE_BOOL, test_elements, .variant = false,
               .nulls = NULLS_ANY_TIME, .prepare = prepare_test, .format = format_quantified),
        BINARY("ANY", ARG_ANY, ARG_ARRAY, TYPE_BOOL, test_elements, .variant = true,
               .nulls = NULLS_ANY_TIME, .prepare = prepare_test, .format = format_quantified),
    };
    if (!check_not_carried(&array, 1, cx->err))
        return NULL;
    if (array->type.id != TYPE_UNKNOWN && !type_is_array(array->type.id))
        return refuse_quantified(cx, "array on right side");
    const Expr *args[] = { left, expr_const(cx, type_element(array->type), VALUE_NULL) };
    const Function *element_operator = operator_resolve(cx, name, args);
    if (!element_operator)
        return NULL;
    if (element_operator->result != TYPE_BOOL)
        return refuse_quantified(cx, "operator to yield boolean");
    if (element_operator->flags & FN_UNSUPPORTED)
        return function_apply(cx, element_operator, args, 2);
    if (type_is_array(args[1]->type.id)) {
        error_fill(cx->err, SQLSTATE_UNDEFINED_OBJECT, "could not find array type for data type %s",
                   type_name(args[1]->type.id));
        return NULL;
    }
    args[1] = coerce(cx, array, type_among(ARRAY_OF(args[1]->type.id), args, 2));
    Expr shape = { .kind = EXPR_CALL,
                   .type = type_of(TYPE_BOOL),
                   .arg_count = 2,
                   .function = &rows[any],
                   .element_operator = element_operator };
    return args[1] ? node_finish(cx, shape, args) : NULL;
}
