/*
 * Binds a function call, or passes it to the binder for aggregates, windows or set-returning calls.
 */
#include "binder.h"
#include "freshet/expr/set_function.h"

enum { MAX_ARGUMENTS = 100 };

/* Functions whose result is not decided by their arguments. */
static const char *const volatile_functions[] = {
    "clock_timestamp", "currval", "current_setting", "gen_random_uuid",
    "nextval",         "random",  "timeofday",       "txid_current",
};

static bool is_volatile(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(volatile_functions); i++) {
        if (strcmp(volatile_functions[i], name) == 0)
            return true;
    }
    return false;
}

static const Expr *bind_function(Scope *scope, const json_t *fields, const char *name)
{
    size_t position = field_position(fields);
    const json_t *nodes = json_object_get(fields, "args");
    size_t count = json_array_size(nodes);
    const char **names;
    const Expr **args = bind_arguments(scope, nodes, &names);
    if (!args)
        return NULL;
    const Expr *call = count && names[0] ? NULL : bind_clock_call(scope->cx, name, args, count);
    if (!call)
        call = expr_function_named(scope->cx, name, args, names, count);

    const char *misplaced = field_flag(fields, "agg_distinct")      ? "DISTINCT"
                            : json_object_get(fields, "agg_order")  ? "ORDER BY"
                            : json_object_get(fields, "agg_filter") ? "FILTER"
                            : field_flag(fields, "agg_star")
                                ? arena_printf(scope->cx->arena, "%s(*)", name)
                                : NULL;
    if (call && misplaced)
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s specified, but %s is not an aggregate function", misplaced, name);
    return bind_id_mapping(scope, bind_locate_error(scope, call, position, nodes, NULL), nodes);
}

const Expr *bind_call(Scope *scope, const json_t *fields)
{
    size_t position = field_position(fields);
    const char *name = builtin_name(json_object_get(fields, "funcname"));
    if (!name)
        return bind_refuse(scope, position, "a function outside pg_catalog");
    if (bind_is_window_call(fields, name))
        return bind_window_call(scope, fields, name);
    if (field_flag(fields, "agg_within_group") && !aggregate_exists(name))
        return bind_refuse(scope, position,
                           arena_printf(scope->cx->arena, "%s() WITHIN GROUP", name));
    if (is_volatile(name)) {
        bind_refuse(scope, position, arena_printf(scope->cx->arena, "%s()", name));
        error_detail(scope->cx->err, "Its result changes even when no source row does.");
        return NULL;
    }
    if (json_array_size(json_object_get(fields, "args")) > MAX_ARGUMENTS)
        return bind_fail(scope, position, SQLSTATE_TOO_MANY_ARGUMENTS,
                         "cannot pass more than %d arguments to a function", MAX_ARGUMENTS);
    if (!bind_only_fields(scope, fields,
                          "funcname args agg_filter agg_star agg_distinct agg_order "
                          "agg_within_group funcformat"))
        return NULL;
    if (set_function_exists(name))
        return bind_set_call(scope, fields, name);
    return aggregate_exists(name) ? bind_aggregate(scope, fields, name)
                                  : bind_function(scope, fields, name);
}
