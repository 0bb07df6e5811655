/* Binds ARRAY[...], subscripts and slices. */
#include "binder.h"

const Expr *bind_array_as(Scope *scope, const json_t *fields, const Type *cast_to)
{
    const json_t *nodes = json_object_get(fields, "elements");
    size_t count = json_array_size(nodes);
    const Expr **items = ARENA_NEW(scope->cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *node = json_array_get(nodes, i);
        const json_t *inner = cast_to ? node_as(node, "A_ArrayExpr") : NULL;
        items[i] = inner ? bind_array_as(scope, inner, cast_to) : bind_expr(scope, node);
        if (!items[i])
            return NULL;
    }
    const Expr *array = expr_array(scope->cx, items, count, cast_to);
    if (array || cast_to)
        return bind_locate_error(scope, array, field_position(fields), nodes, NULL);
    return bind_locate_mismatch(scope, items, nodes, field_position(fields));
}

const Expr *bind_array(Scope *scope, const json_t *fields)
{
    return bind_array_as(scope, fields, NULL);
}

/* An omitted bound stays NULL. */
static bool bind_bound(Scope *scope, const json_t *indices, const char *name, const Expr **out)
{
    const json_t *node = json_object_get(indices, name);
    *out = node ? bind_expr(scope, node) : NULL;
    return !node || *out;
}

/* If any subscript is a slice, all are, and [n] means [1:n]. */
static bool bind_bounds(Scope *scope, const json_t *indices, const Expr **pair)
{
    if (!bind_bound(scope, indices, "lidx", &pair[0]))
        return false;
    if (!field_flag(indices, "is_slice"))
        pair[0] = expr_const(scope->cx, type_of(TYPE_INT4), value_int(1));
    return bind_bound(scope, indices, "uidx", &pair[1]);
}

const Expr *bind_subscripts(Scope *scope, const json_t *fields)
{
    const json_t *node = json_object_get(fields, "arg");
    const json_t *steps = json_object_get(fields, "indirection");
    size_t count = json_array_size(steps);
    bool slice = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *indices = node_as(json_array_get(steps, i), "A_Indices");
        if (!indices)
            return bind_refuse(scope, node_start(node), "a field of a row");
        slice |= field_flag(indices, "is_slice");
    }
    const Expr *array = bind_expr(scope, node);
    if (!array)
        return NULL;
    if (array->type.id == TYPE_JSONB)
        return bind_jsonb_subscripts(scope, array, steps, slice);
    const Expr **subscripts = ARENA_NEW(scope->cx->arena, const Expr *, 2 * count);
    for (size_t i = 0; i < count; i++) {
        const json_t *indices = node_fields(json_array_get(steps, i));
        if (!(slice ? bind_bounds(scope, indices, &subscripts[2 * i])
                    : bind_bound(scope, indices, "uidx", &subscripts[i])))
            return NULL;
    }
    const Expr *result =
        expr_subscript(scope->cx, array, subscripts, slice ? 2 * count : count, slice);
    return bind_locate_error(scope, result,
                             node_start(type_is_array(array->type.id) ? steps : node), NULL, NULL);
}
