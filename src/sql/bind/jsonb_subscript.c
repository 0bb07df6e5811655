/* Binds subscripts of jsonb, as a call of jsonb_extract_path. */
#include "binder.h"

static const Expr *bind_step(Scope *scope, const json_t *node)
{
    const Expr *step = bind_expr(scope, node);
    if (!step)
        return NULL;
    TypeId id = step->type.id;
    if (id == TYPE_INT2 || id == TYPE_INT4 || id == TYPE_UNKNOWN || id == TYPE_TEXT ||
        id == TYPE_VARCHAR || id == TYPE_BPCHAR)
        return expr_cast(scope->cx, step, type_of(TYPE_TEXT), CAST_EXPLICIT);
    bind_fail(scope, node_start(node), SQLSTATE_DATATYPE_MISMATCH,
              "subscript type %s is not supported", type_name(id));
    error_hint(scope->cx->err, "Cast the subscript to integer or to text.");
    return NULL;
}

const Expr *bind_jsonb_subscripts(Scope *scope, const Expr *document, const json_t *steps,
                                  bool slice)
{
    size_t count = json_array_size(steps);
    const Expr **args = ARENA_NEW(scope->cx->arena, const Expr *, count + 1);
    args[0] = document;
    for (size_t i = 0; i < count; i++) {
        const json_t *indices = node_fields(json_array_get(steps, i));
        const json_t *node = json_object_get(indices, "uidx");
        if (slice)
            return bind_fail(scope, node_start(node ? node : indices), SQLSTATE_DATATYPE_MISMATCH,
                             "jsonb subscript does not support slices");
        args[i + 1] = bind_step(scope, node);
        if (!args[i + 1])
            return NULL;
    }
    return expr_function(scope->cx, "jsonb_extract_path", args, count + 1);
}
