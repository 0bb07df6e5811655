/* Calls of functions and aggregates. */
#include "binder.h"

enum { MAX_ARGUMENTS = 100 };

/* Functions whose result is not decided by their arguments. */
static const char *const changing_functions[] = {
    "clock_timestamp",
    "currval",
    "current_setting",
    "gen_random_uuid",
    "nextval",
    "now",
    "random",
    "statement_timestamp",
    "timeofday",
    "txid_current",
    "transaction_timestamp",
};

static bool is_changing(const char *name, size_t arg_count)
{
    if (strcmp(name, "age") == 0)
        return arg_count == 1; /* it counts from today */
    for (size_t i = 0; i < COUNT_OF(changing_functions); i++) {
        if (strcmp(changing_functions[i], name) == 0)
            return true;
    }
    return false;
}

static bool same_optional(const Expr *a, const Expr *b)
{
    return a && b ? expr_equal(a, b) : a == b;
}

static bool same_call(const BoundCall *a, const BoundCall *b)
{
    bool same = a->aggregate == b->aggregate && a->distinct == b->distinct &&
                same_optional(a->filter, b->filter);
    for (size_t i = 0; same && i < AGGREGATE_MAX_ARGS; i++)
        same = same_optional(a->args[i], b->args[i]);
    return same;
}

/* The column that stands for the call's result. Equal calls share one. */
static const Expr *add_call(Scope *scope, const BoundCall *call, size_t position)
{
    size_t index = 0;
    while (index < scope->call_count && !same_call(&scope->calls[index], call))
        index++;
    if (index == MAX_COLUMNS)
        return bind_fail(scope, position, SQLSTATE_TOO_MANY_COLUMNS,
                         "a SELECT can have at most %d aggregates", MAX_COLUMNS);
    if (index == scope->call_count)
        *ARENA_PUSH(scope->cx->arena, scope->calls, scope->call_count) = *call;
    Type args[AGGREGATE_MAX_ARGS];
    for (size_t i = 0; i < call->aggregate->arg_count; i++)
        args[i] = call->args[i]->type;
    return expr_column(scope->cx, scope->input->schema.count + index,
                       aggregate_result(call->aggregate, args), !call->aggregate->never_null);
}

static bool bind_filter(Scope *scope, const json_t *node, const Expr **out)
{
    const char *clause = scope->no_aggregates_in;
    scope->no_aggregates_in = "FILTER";
    *out = node ? bind_condition(scope, node, "FILTER") : NULL;
    scope->no_aggregates_in = clause;
    return !node || *out;
}

static bool bind_aggregate_inputs(Scope *scope, const json_t *fields, const char *name,
                                  BoundCall *call)
{
    const json_t *nodes = json_object_get(fields, "args");
    size_t count = json_array_size(nodes);
    const Expr **args = bind_list(scope, nodes);
    if (!args || !bind_filter(scope, json_object_get(fields, "agg_filter"), &call->filter))
        return false;
    call->aggregate = aggregate_resolve(scope->cx, name, args, count);
    if (!call->aggregate) {
        bind_located(scope, NULL, field_position(fields), nodes, NULL);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        call->args[i] = bind_known_type(scope, args[i]);
        if (field_flag(fields, "agg_distinct") &&
            !bind_check_equality(scope, call->args[i], node_start(json_array_get(nodes, i))))
            return false;
    }
    /* Repeats cannot change a least or a greatest value. */
    call->distinct = field_flag(fields, "agg_distinct") && call->aggregate->kind == AGGREGATE_FOLD;
    return true;
}

static const Expr *bind_aggregate(Scope *scope, const json_t *fields, const char *name)
{
    size_t position = field_position(fields);
    size_t earlier_call = scope->aggregate_position;
    size_t size_before = scope->binder->expr_size;
    scope->aggregate_position = 0;
    BoundCall call = { 0 };
    if (!bind_aggregate_inputs(scope, fields, name, &call))
        return NULL;
    scope->binder->argument_size += scope->binder->expr_size - size_before;

    if (call.aggregate->arg_count == 0 && !field_flag(fields, "agg_star"))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s(*) must be used to call a parameterless aggregate function", name);
    if (scope->aggregate_position)
        return bind_fail(scope, scope->aggregate_position, SQLSTATE_GROUPING_ERROR,
                         "aggregate function calls cannot be nested");
    if (scope->no_aggregates_in)
        return bind_fail(scope, position, SQLSTATE_GROUPING_ERROR,
                         "aggregate functions are not allowed in %s", scope->no_aggregates_in);
    scope->aggregate_position = earlier_call ? earlier_call : position;
    return add_call(scope, &call, position);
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
    const Expr *call = expr_function_named(scope->cx, name, args, names, count);

    const char *misplaced = field_flag(fields, "agg_distinct")      ? "DISTINCT"
                            : json_object_get(fields, "agg_filter") ? "FILTER"
                            : field_flag(fields, "agg_star")
                                ? arena_printf(scope->cx->arena, "%s(*)", name)
                                : NULL;
    if (call && misplaced)
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s specified, but %s is not an aggregate function", misplaced, name);
    return bind_id_mapping(scope, bind_located(scope, call, position, nodes, NULL), nodes);
}

const Expr *bind_call(Scope *scope, const json_t *fields)
{
    size_t position = field_position(fields);
    const char *name = builtin_name(json_object_get(fields, "funcname"));
    if (!name)
        return bind_refuse(scope, position, "a function outside pg_catalog");
    if (json_object_get(fields, "over"))
        return bind_refuse(scope, position, "a window function");
    if (field_flag(fields, "agg_within_group"))
        return bind_refuse(scope, position, "WITHIN GROUP");
    if (is_changing(name, json_array_size(json_object_get(fields, "args")))) {
        bind_refuse(scope, position, arena_printf(scope->cx->arena, "%s()", name));
        error_detail(scope->cx->err, "Its result changes even when no source row does.");
        return NULL;
    }
    if (json_array_size(json_object_get(fields, "args")) > MAX_ARGUMENTS)
        return bind_fail(scope, position, SQLSTATE_TOO_MANY_ARGUMENTS,
                         "cannot pass more than %d arguments to a function", MAX_ARGUMENTS);
    if (!bind_only_fields(scope, fields,
                          "funcname args agg_filter agg_star agg_distinct funcformat"))
        return NULL;
    return aggregate_exists(name) ? bind_aggregate(scope, fields, name)
                                  : bind_function(scope, fields, name);
}
