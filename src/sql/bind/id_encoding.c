/*
 * Binds the second argument of an id encoding function. It names a mapping table, which is reported
 * to the planner's caller.
 */
#include "binder.h"
#include "freshet/catalog/name.h"
#include "freshet/expr/function.h"

const Expr *bind_id_mapping(Scope *scope, const Expr *call, const json_t *args)
{
    if (!call || call->kind != EXPR_CALL || !(call->function->flags & FN_ID))
        return call;
    ExprContext *cx = scope->cx;
    size_t position = node_start(json_array_get(args, 1));
    if (call->args[1]->kind != EXPR_CONST)
        return bind_fail(scope, position, SQLSTATE_INVALID_PARAMETER,
                         "the second argument of %s must be a constant: the mapping table's name",
                         call->function->name);
    Name name;
    if (!name_parse(cx->arena, arena_string(cx->arena, value_bytes(call->args[1]->value)), &name,
                    cx->err)) {
        cx->err->position = position;
        return NULL;
    }
    if (strchr(name.display, ID_KEY_MARK[0]))
        return bind_fail(scope, position, SQLSTATE_INVALID_PARAMETER,
                         "the name of an id mapping cannot hold the character U+0001");
    if (scope->binder->input->mappings)
        id_mappings_add(cx->arena, scope->binder->input->mappings, name);

    /* Use the canonical name, so that calls which write it differently are equal. */
    const Expr **canonical = ARENA_NEW(cx->arena, const Expr *, 2);
    canonical[0] = call->args[0];
    canonical[1] = expr_const(cx, type_of(TYPE_TEXT), value_of_bytes(bytes_str(name.display)));
    return expr_with_args(cx, call, canonical);
}
