/*
 * Binds calls of aggregates and of GROUPING. Each is represented by a placeholder column until the
 * SELECT is grouped.
 */
#include "binder.h"

enum { MAX_GROUPING_ARGUMENTS = 31 };

static bool same_optional(const Expr *a, const Expr *b)
{
    return a && b ? expr_equal(a, b) : a == b;
}

static bool same_call(const BoundCall *a, const BoundCall *b)
{
    bool same = a->aggregate == b->aggregate && a->distinct == b->distinct &&
                a->depends_on_order == b->depends_on_order && same_optional(a->filter, b->filter) &&
                a->order_count == b->order_count &&
                a->grouping_args.count == b->grouping_args.count;
    for (size_t i = 0; same && i < AGGREGATE_MAX_ARGS; i++)
        same = same_optional(a->args[i], b->args[i]);
    for (size_t i = 0; same && i < a->order_count; i++)
        same = expr_equal(a->order[i].expr, b->order[i].expr) &&
               a->order[i].order.descending == b->order[i].order.descending &&
               a->order[i].order.nulls_first == b->order[i].order.nulls_first;
    for (size_t i = 0; same && i < a->grouping_args.count; i++)
        same = expr_equal(a->grouping_args.items[i], b->grouping_args.items[i]);
    return same;
}

/* Returns the placeholder column for the call's result. Equal calls share one. */
static const Expr *add_call(Scope *scope, const BoundCall *call)
{
    size_t index = 0;
    while (index < scope->call_count && !same_call(&scope->calls[index], call))
        index++;
    if (index == MAX_COLUMNS)
        return bind_fail(scope, field_position(call->fields), SQLSTATE_TOO_MANY_COLUMNS,
                         "a SELECT can have at most %d aggregates", MAX_COLUMNS);
    if (index == scope->call_count)
        *ARENA_PUSH(scope->cx->arena, scope->calls, scope->call_count) = *call;
    size_t column = scope->input->schema.count + index;
    if (!call->aggregate)
        return expr_column(scope->cx, column, type_of(TYPE_INT4), false);
    Type types[AGGREGATE_MAX_ARGS];
    for (size_t i = 0; i < call->aggregate->arg_count; i++)
        types[i] = call->args[i]->type;
    return expr_column(scope->cx, column, aggregate_result_type(call->aggregate, types),
                       !call->aggregate->never_null);
}

bool bind_filter(Scope *scope, const json_t *node, const Expr **out)
{
    const char *clause = scope->no_aggregates_in;
    scope->no_aggregates_in = "FILTER";
    *out = node ? bind_condition(scope, node, "FILTER") : NULL;
    scope->no_aggregates_in = clause;
    return !node || *out;
}

static const json_t *sort_item(const BoundCall *call, size_t index)
{
    return node_fields(json_array_get(json_object_get(call->fields, "agg_order"), index));
}

static const json_t *sort_node(const BoundCall *call, size_t index)
{
    return json_object_get(sort_item(call, index), "node");
}

/* Binds the call's ORDER BY, whether it is inside the parentheses or in WITHIN GROUP. */
static bool bind_order(Scope *scope, BoundCall *call)
{
    call->order_count = json_array_size(json_object_get(call->fields, "agg_order"));
    call->order = ARENA_NEW(scope->cx->arena, SortExpr, call->order_count);
    for (size_t i = 0; i < call->order_count; i++) {
        const json_t *item = sort_item(call, i);
        SortExpr *key = &call->order[i];
        if (!bind_only_fields(scope, item, "node sortby_dir sortby_nulls"))
            return false;
        key->expr = bind_expr(scope, sort_node(call, i));
        if (!key->expr)
            return false;
        key->order = bind_key_order(item);
    }
    return true;
}

static bool check_form(Scope *scope, const BoundCall *call, size_t direct_count)
{
    const char *name = call->aggregate->name;
    size_t position = field_position(call->fields);
    bool within_group = field_flag(call->fields, "agg_within_group");
    if (aggregate_is_within_group(call->aggregate) && !within_group)
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "WITHIN GROUP is required for ordered-set aggregate %s", name);
    if (within_group && !aggregate_is_within_group(call->aggregate))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP",
                         name);
    if (within_group && call->order_count != 1)
        return bind_fail(scope, position, SQLSTATE_UNDEFINED_FUNCTION,
                         "%s takes %zu direct arguments, not %zu", name,
                         call->aggregate->arg_count - 1, direct_count);
    if (call->aggregate->arg_count == 0 && !field_flag(call->fields, "agg_star"))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s(*) must be used to call a parameterless aggregate function", name);
    return true;
}

/*
 * If a sort key equals an argument as it was before its cast (in `written`), the key is replaced by
 * the cast argument.
 */
static bool resolve_sort_keys(Scope *scope, BoundCall *call, const Expr **written)
{
    size_t arg_count = call->aggregate->arg_count;
    for (size_t i = 0; i < call->order_count; i++) {
        const Expr **key = &call->order[i].expr;
        size_t arg = aggregate_is_within_group(call->aggregate) ? arg_count - 1 : 0;
        while (arg < arg_count && !expr_equal(*key, written[arg]) &&
               !expr_equal(*key, call->args[arg]))
            arg++;
        *key = arg < arg_count ? call->args[arg] : bind_default_to_text(scope, *key);
        if (!bind_check_ordering(scope, *key, node_start(sort_node(call, i))))
            return false;
        if (call->distinct && arg == arg_count)
            return bind_fail(scope, node_start(sort_node(call, i)),
                             SQLSTATE_INVALID_COLUMN_REFERENCE,
                             "in an aggregate with DISTINCT, ORDER BY expressions must appear in "
                             "argument list");
    }
    return true;
}

static bool check_arguments(Scope *scope, const BoundCall *call)
{
    const Aggregate *aggregate = call->aggregate;
    const json_t *nodes = json_object_get(call->fields, "args");
    for (size_t i = 0; call->distinct && i < aggregate->arg_count; i++) {
        if (!bind_check_equality(scope, call->args[i], node_start(json_array_get(nodes, i))))
            return false;
    }
    return !aggregate_is_min_max_by(aggregate) ||
           bind_check_ordering(scope, call->args[1], node_start(json_array_get(nodes, 1)));
}

/* Drops a DISTINCT or an ORDER BY that cannot change the result, so that it costs nothing. */
static void simplify(BoundCall *call)
{
    AggregateKind kind = call->aggregate->kind;
    call->depends_on_order =
        !call->distinct && (kind == AGGREGATE_LIST || aggregate_takes_first(call->aggregate));
    call->distinct &= kind == AGGREGATE_FOLD || kind == AGGREGATE_LIST;
    if (kind != AGGREGATE_LIST && !call->depends_on_order &&
        !aggregate_is_within_group(call->aggregate))
        call->order_count = 0;
}

static bool bind_inputs(Scope *scope, const char *name, BoundCall *call)
{
    Arena *arena = scope->cx->arena;
    const json_t *nodes = json_object_get(call->fields, "args");
    size_t direct_count = json_array_size(nodes);
    const Expr **direct = bind_list(scope, nodes);
    if (!direct || !bind_order(scope, call) ||
        !bind_filter(scope, json_object_get(call->fields, "agg_filter"), &call->filter))
        return false;
    size_t count = direct_count;
    if (field_flag(call->fields, "agg_within_group"))
        count += call->order_count;
    const Expr **written = ARENA_NEW(arena, const Expr *, count);
    const Expr **args = ARENA_NEW(arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        args[i] = written[i] = i < direct_count ? direct[i] : call->order[i - direct_count].expr;

    call->aggregate = aggregate_resolve(scope->cx, name, args, count);
    if (!call->aggregate)
        return bind_locate_error(scope, NULL, field_position(call->fields), nodes, NULL);
    for (size_t i = 0; i < count; i++)
        call->args[i] = bind_default_to_text(scope, args[i]);
    call->distinct = field_flag(call->fields, "agg_distinct");
    if (!check_form(scope, call, direct_count) || !resolve_sort_keys(scope, call, written) ||
        !check_arguments(scope, call))
        return false;
    simplify(call);
    return true;
}

static bool bind_grouping_args(Scope *scope, BoundCall *call)
{
    const json_t *nodes = json_object_get(call->fields, "args");
    if (json_array_size(nodes) > MAX_GROUPING_ARGUMENTS)
        return bind_fail(scope, field_position(call->fields), SQLSTATE_TOO_MANY_ARGUMENTS,
                         "GROUPING must have fewer than %d arguments", MAX_GROUPING_ARGUMENTS + 1);
    call->grouping_args = (ExprList){ bind_list(scope, nodes), json_array_size(nodes) };
    return call->grouping_args.items;
}

const Expr *bind_aggregate(Scope *scope, const json_t *fields, const char *name)
{
    size_t position = field_position(fields);
    size_t earlier_call = scope->aggregate_position;
    size_t size_before = scope->binder->expr_size;
    size_t earlier_window = scope->window_position;
    scope->aggregate_position = scope->window_position = 0;
    OuterMark mark = outer_mark(scope);
    BoundCall call = { .fields = fields };
    if (!(name ? bind_inputs(scope, name, &call) : bind_grouping_args(scope, &call)))
        return NULL;
    scope->binder->argument_size += scope->binder->expr_size - size_before;

    if (scope->aggregate_position)
        return bind_fail(scope, scope->aggregate_position, SQLSTATE_GROUPING_ERROR,
                         "aggregate function calls cannot be nested");
    if (scope->window_position)
        return bind_fail(scope, scope->window_position, SQLSTATE_GROUPING_ERROR,
                         "aggregate function calls cannot contain window function calls");
    scope->window_position = earlier_window;
    if (outer_owning_call(scope, &mark)) {
        scope->aggregate_position = earlier_call;
        return outer_aggregate(scope, &mark, fields, name);
    }
    if (scope->no_aggregates_in)
        return bind_fail(scope, position, SQLSTATE_GROUPING_ERROR, "%s are not allowed in %s",
                         name ? "aggregate functions" : "grouping operations",
                         scope->no_aggregates_in);
    scope->aggregate_position = earlier_call ? earlier_call : position;
    return add_call(scope, &call);
}

const Expr *bind_grouping_call(Scope *scope, const json_t *fields)
{
    return bind_aggregate(scope, fields, NULL);
}
