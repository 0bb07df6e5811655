/*
 * Checks and plans a grouped SELECT. A projection computes the group's columns and the aggregates'
 * inputs, the aggregate node follows, and HAVING and the outputs read its result.
 */
#include "binder.h"

static size_t find_expr(const Expr **exprs, size_t count, const Expr *expr)
{
    for (size_t i = 0; i < count; i++) {
        if (expr_equal(exprs[i], expr))
            return i;
    }
    return NO_COLUMN;
}

size_t scope_find_group(const Scope *scope, const Expr *expr)
{
    return find_expr(scope->groups, scope->group_count, expr);
}

/*
 * Where several groups are one expression, PostgreSQL reads and sorts by the one that is first in
 * the select list, while GROUPING() tests the one that is first in GROUP BY.
 */
static size_t first_grouped_output(const Scope *scope, const Expr *expr)
{
    for (size_t i = 0; i < scope->output_count; i++) {
        const TargetEntry *output = &scope->targets[i];
        if (output->is_group && expr_equal(scope->groups[output->group], expr))
            return i;
    }
    return NO_COLUMN;
}

static size_t group_read_by(const Scope *scope, const Expr *expr)
{
    size_t output = scope->has_grouping_sets ? first_grouped_output(scope, expr) : NO_COLUMN;
    return output == NO_COLUMN ? scope_find_group(scope, expr) : scope->targets[output].group;
}

static bool is_in_all_sets(const Scope *scope, const Expr *expr)
{
    bool always = false;
    for (size_t group = 0; !always && group < scope->group_count; group++) {
        always = expr_equal(scope->groups[group], expr);
        for (size_t i = 0; always && i < scope->sets.count; i++)
            always = group_set_has(&scope->sets.items[i], group);
    }
    return always;
}

static bool add_to_all_sets(Scope *scope, const Expr *expr)
{
    GroupSet only = { 0 };
    if (!group_set_add(scope, &only, expr))
        return false;
    for (size_t i = 0; i < scope->sets.count; i++)
        group_set_merge(&scope->sets.items[i], &only);
    return true;
}

static bool primary_key_is_grouped(const Scope *scope, const Relation *relation)
{
    const SourceDef *source = relation->source;
    for (size_t i = 0; source && i < source->key_count; i++) {
        size_t column = relation->first_column + source->key[i];
        if (!is_in_all_sets(scope, plan_column(scope->cx, scope->input, column)))
            return false;
    }
    return source && source->key_count > 0;
}

static ColumnMention mention_of(const Scope *scope, const Expr *column)
{
    for (size_t i = 0; i < scope->mention_count; i++) {
        if (scope->mentions[i].column == column)
            return scope->mentions[i];
    }
    return (ColumnMention){ 0 };
}

/*
 * Checks that `expr` reads only grouped columns. A column that depends on a grouped primary key is
 * added to the group, since it cannot split one.
 */
static bool check_grouped(Scope *scope, const Expr *expr)
{
    if (expr->kind == EXPR_CONST || scope_find_group(scope, expr) != NO_COLUMN)
        return true;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!check_grouped(scope, expr->args[i]))
            return false;
    }
    if (expr->kind != EXPR_COLUMN || expr->column >= scope->input->schema.count)
        return true;
    const Relation *relation = scope_relation_of(scope, expr->column);
    if (primary_key_is_grouped(scope, relation))
        return add_to_all_sets(scope, expr);
    ColumnMention mention = mention_of(scope, expr);
    bind_fail(
        scope, mention.position, SQLSTATE_GROUPING_ERROR,
        mention.in_subquery
            ? "subquery uses ungrouped column \"%s%s%s\" from outer query"
            : "column \"%s%s%s\" must appear in the GROUP BY clause or be used in an aggregate "
              "function",
        relation->name ? relation->name : "", relation->name ? "." : "",
        relation->column_names[expr->column - relation->first_column]);
    return false;
}

static bool check_grouping_args(const Scope *scope, const BoundCall *call)
{
    const json_t *nodes = json_object_get(call->fields, "args");
    for (size_t i = 0; i < call->grouping_args.count; i++) {
        if (scope_find_group(scope, call->grouping_args.items[i]) == NO_COLUMN)
            return bind_fail(scope, node_start(json_array_get(nodes, i)), SQLSTATE_GROUPING_ERROR,
                             "arguments to GROUPING must be grouping expressions of the "
                             "associated query level");
    }
    return true;
}

static bool reads_multiple_representations(const Expr *expr)
{
    bool found = expr->kind == EXPR_COLUMN && type_has_multiple_representations(expr->type);
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = reads_multiple_representations(expr->args[i]);
    return found;
}

/* A percentile's fraction is computed for each input row, so all of a group's must agree on it. */
static bool check_fraction(Scope *scope, const BoundCall *call)
{
    if (!call->aggregate || !aggregate_is_within_group(call->aggregate) ||
        call->aggregate->arg_count == 1 || call->args[0]->constant)
        return true;
    if (!check_grouped(scope, call->args[0]))
        return false;
    size_t position = node_start(json_object_get(call->fields, "args"));
    if (scope->sets.count > 1)
        return bind_refuse(scope, position, "a fraction that is not constant, with grouping sets,");
    if (reads_multiple_representations(call->args[0]))
        return bind_refuse(scope, position,
                           "a fraction that reads a numeric, float or interval column");
    return true;
}

static bool check_all(Scope *scope)
{
    bool ok = true;
    for (size_t i = 0; ok && i < scope->call_count; i++)
        ok = check_grouping_args(scope, &scope->calls[i]);
    for (size_t i = 0; ok && i < scope->target_count; i++)
        ok = check_grouped(scope, scope->targets[i].expr);
    for (size_t i = 0; ok && i < scope->window_inputs.count; i++)
        ok = check_grouped(scope, scope->window_inputs.items[i]);
    for (size_t i = 0; ok && i < scope->call_count; i++)
        ok = check_fraction(scope, &scope->calls[i]);
    return ok && (!scope->having || check_grouped(scope, scope->having));
}

/* sum(a / b) FILTER (WHERE b <> 0) must not divide in the rows that it leaves out. */
const Expr *bind_guard_argument(ExprContext *cx, const Expr *arg, const Expr *filter)
{
    if (!filter || arg->arg_count == 0)
        return arg;
    const Expr *branches[] = { filter, arg, expr_const(cx, arg->type, VALUE_NULL) };
    return expr_case(cx, branches, COUNT_OF(branches));
}

/* Adds the order of the input to a call's own ORDER BY. */
static void follow_input(Scope *scope, const PlanNode *rows, BoundCall *call)
{
    ExprContext *cx = scope->cx;
    Ordering known = { 0 }; /* the columns that are equal in the rows that still tie */
    for (size_t i = 0; i < scope->group_count + call->order_count; i++) {
        bool is_group = i < scope->group_count;
        const Expr *key = is_group ? scope->groups[i] : call->order[i - scope->group_count].expr;
        if (key->kind == EXPR_COLUMN && (!is_group || is_in_all_sets(scope, key)))
            *ARENA_PUSH(cx->arena, known.partition, known.partition_count) = key->column;
    }
    order_follow_input(scope, &known, rows, false);
    SortExpr *order = ARENA_NEW(cx->arena, SortExpr, call->order_count + known.key_count);
    for (size_t i = 0; i < call->order_count; i++)
        order[i] = call->order[i];
    for (size_t i = 0; i < known.key_count; i++)
        order[call->order_count++] =
            (SortExpr){ plan_column(cx, rows, known.keys[i].column), known.keys[i].order };
    call->order = order;
}

static AggregateCall plan_call(ExprContext *cx, const BoundCall *bound, ExprList *inputs)
{
    AggregateCall call = { .aggregate = bound->aggregate,
                           .distinct = bound->distinct,
                           .order = ARENA_NEW(cx->arena, OrderKey, bound->order_count),
                           .order_count = bound->order_count };
    call.filter =
        bound->filter ? expr_list_find_or_add(cx->arena, inputs, bound->filter) : NO_COLUMN;
    for (size_t i = 0; i < bound->aggregate->arg_count; i++)
        call.args[i] = expr_list_find_or_add(
            cx->arena, inputs, bind_guard_argument(cx, bound->args[i], bound->filter));
    for (size_t i = 0; i < bound->order_count; i++) {
        const Expr *key = bind_guard_argument(cx, bound->order[i].expr, bound->filter);
        call.order[i] =
            (OrderKey){ expr_list_find_or_add(cx->arena, inputs, key), bound->order[i].order };
    }
    return call;
}

/* Fills in each set's result of a GROUPING call: a bit for each argument that the set omits. */
static void label_sets(const Scope *scope, const BoundCall *call, int32_t **cells, size_t column)
{
    for (size_t i = 0; i < call->grouping_args.count; i++) {
        size_t group = scope_find_group(scope, call->grouping_args.items[i]);
        for (size_t set = 0; set < scope->sets.count; set++)
            cells[set][column] = 2 * cells[set][column] + (cells[set][group] == SET_OMITTED);
    }
}

static GroupingSets plan_sets(const Scope *scope, size_t width)
{
    Arena *arena = scope->cx->arena;
    int32_t **cells = ARENA_NEW(arena, int32_t *, scope->sets.count);
    for (size_t set = 0; set < scope->sets.count; set++) {
        cells[set] = ARENA_NEW(arena, int32_t, width);
        for (size_t i = 0; i < scope->group_count; i++)
            cells[set][i] = group_set_has(&scope->sets.items[set], i) ? SET_GROUPED : SET_OMITTED;
        cells[set][width - 1] = (int32_t)set;
    }
    for (size_t i = 0, column = scope->group_count; i < scope->call_count; i++) {
        if (!scope->calls[i].aggregate)
            label_sets(scope, &scope->calls[i], cells, column++);
    }
    return (GroupingSets){ (const int32_t *const *)cells, scope->sets.count };
}

static const PlanNode *plan_groups(const Scope *scope, const PlanNode *rows)
{
    Arena *arena = scope->cx->arena;
    ExprList inputs = { 0 };
    size_t *group = NULL;
    size_t width = 0;
    for (size_t i = 0; i < scope->group_count; i++) {
        *ARENA_PUSH(arena, group, width) = i;
        build_append(scope->cx, &inputs, scope->groups[i]);
    }
    bool has_sets = scope->sets.count > 1;
    AggregateCall *calls = ARENA_NEW(arena, AggregateCall, scope->call_count);
    size_t call_count = 0;
    for (size_t i = 0; i < scope->call_count; i++) {
        if (scope->calls[i].aggregate)
            calls[call_count++] = plan_call(scope->cx, &scope->calls[i], &inputs);
        else if (has_sets)
            *ARENA_PUSH(arena, group, width) = NO_COLUMN;
    }
    GroupingSets sets = { 0 };
    if (has_sets) {
        *ARENA_PUSH(arena, group, width) = NO_COLUMN;
        sets = plan_sets(scope, width);
    }
    rows = subqueries_lower(scope->cx, rows, inputs);
    if (!rows)
        return NULL;
    const char **unnamed = ARENA_NEW(arena, const char *, inputs.count);
    rows = plan_project(scope->cx, rows, inputs.items, unnamed, inputs.count);
    return plan_aggregate_sets(scope->cx, rows, group, width, sets, calls, call_count);
}

typedef struct Grouped {
    const Scope *scope;
    const PlanNode *plan;
    const Expr **results; /* of the scope's calls */
} Grouped;

static const Expr **call_results(const Scope *scope, const PlanNode *plan)
{
    ExprContext *cx = scope->cx;
    const Expr **results = ARENA_NEW(cx->arena, const Expr *, scope->call_count);
    size_t label = scope->group_count;
    size_t call = plan->kind == PLAN_AGGREGATE ? plan->aggregate.group_count : 0;
    for (size_t i = 0; i < scope->call_count; i++) {
        if (scope->calls[i].aggregate)
            results[i] = plan_column(cx, plan, call++);
        else if (scope->sets.count > 1)
            results[i] = plan_column(cx, plan, label++);
        else
            results[i] = expr_const(cx, type_of(TYPE_INT4), value_int(0));
    }
    return results;
}

static const Expr *read_from_groups(const Expr *expr, void *context)
{
    const Grouped *grouped = context;
    const Scope *scope = grouped->scope;
    if (expr->kind == EXPR_CONST || is_window_result(expr))
        return expr;
    size_t group = group_read_by(scope, expr);
    if (group != NO_COLUMN)
        return plan_column(scope->cx, grouped->plan, group);
    return expr->kind == EXPR_COLUMN ? grouped->results[expr->column - scope->input->schema.count]
                                     : NULL;
}

const PlanNode *bind_grouping(Scope *scope, const PlanNode *rows)
{
    if (!check_all(scope))
        return NULL;
    for (size_t i = 0; i < scope->call_count; i++) {
        BoundCall *call = &scope->calls[i];
        if (call->depends_on_order && order_is_followed(scope->input_kind, call->order_count > 0))
            follow_input(scope, rows, call);
    }
    order_forget_input(scope);
    ExprContext *cx = scope->cx;
    Grouped grouped = { .scope = scope, .plan = plan_groups(scope, rows) };
    if (!grouped.plan)
        return NULL;
    grouped.results = call_results(scope, grouped.plan);
    for (size_t i = 0; i < scope->order.key_count; i++) {
        size_t *sorted = &scope->order.keys[i].column;
        if (scope->targets[*sorted].is_group)
            *sorted = first_grouped_output(scope, scope->targets[*sorted].expr);
    }
    for (size_t i = 0; i < scope->target_count; i++) {
        TargetEntry *target = &scope->targets[i];
        /* Even a constant is NULL in the sets that omit it. */
        target->expr = target->is_group
                           ? plan_column(cx, grouped.plan, target->group)
                           : rewrite_expr(cx, target->expr, read_from_groups, &grouped);
    }
    const Expr **inputs = scope->window_inputs.items;
    for (size_t i = 0; i < scope->window_inputs.count; i++)
        inputs[i] = rewrite_expr(cx, inputs[i], read_from_groups, &grouped);
    if (!scope->having)
        return grouped.plan;
    return subqueries_filter(cx, grouped.plan,
                             rewrite_expr(cx, scope->having, read_from_groups, &grouped));
}
