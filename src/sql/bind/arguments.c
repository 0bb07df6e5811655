/* Binds the arguments of a function call, which may be named: make_interval(days => 3). */
#include "binder.h"

static bool check_name(Scope *scope, const json_t *node, const char *const *names, size_t index)
{
    if (index > 0 && names[index - 1] && !names[index])
        return bind_fail(scope, node_start(node), SQLSTATE_SYNTAX_ERROR,
                         "positional argument cannot follow named argument");
    for (size_t i = 0; names[index] && i < index; i++) {
        if (names[i] && strcmp(names[i], names[index]) == 0)
            return bind_fail(scope, node_start(node), SQLSTATE_SYNTAX_ERROR,
                             "argument name \"%s\" used more than once", names[i]);
    }
    return true;
}

const Expr **bind_arguments(Scope *scope, const json_t *nodes, const char ***names)
{
    size_t count = json_array_size(nodes);
    const Expr **args = ARENA_NEW(scope->cx->arena, const Expr *, count);
    *names = ARENA_NEW(scope->cx->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *node = json_array_get(nodes, i);
        const json_t *named = node_as(node, "NamedArgExpr");
        (*names)[i] = named ? field_text(named, "name") : NULL;
        args[i] = bind_expr(scope, named ? json_object_get(named, "arg") : node);
        if (!args[i] || !check_name(scope, node, *names, i))
            return NULL;
    }
    return args;
}
