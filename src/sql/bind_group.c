/*
 * GROUP BY, and the plan of a grouped SELECT: a projection computes the group's columns and the
 * aggregates' inputs, the aggregate follows, and HAVING and the outputs read its result.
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

static bool is_group(const Scope *scope, const Expr *expr)
{
    return find_expr(scope->groups, scope->group_count, expr) != NO_COLUMN;
}

static bool add_group(Scope *scope, const Expr *expr)
{
    if (is_group(scope, expr))
        return true;
    if (scope->group_count == MAX_COLUMNS)
        return error_set(scope->cx->err, SQLSTATE_TOO_MANY_COLUMNS,
                         "GROUP BY can have at most %d entries", MAX_COLUMNS);
    *ARENA_PUSH(scope->cx->arena, scope->groups, scope->group_count) = expr;
    return true;
}

static const Expr *bind_group_expr(Scope *scope, const json_t *node)
{
    size_t output;
    if (!bind_target_reference(scope, node, "GROUP BY", &output))
        return NULL;
    if (output == NO_COLUMN) {
        scope->no_aggregates_in = "GROUP BY";
        const Expr *expr = bind_known_type(scope, bind_expr(scope, node));
        scope->no_aggregates_in = NULL;
        return expr;
    }
    const Target *target = &scope->targets[output];
    if (target->aggregate_position)
        return bind_fail(scope, target->aggregate_position, SQLSTATE_GROUPING_ERROR,
                         "aggregate functions are not allowed in GROUP BY");
    return target->expr;
}

static bool bind_group_item(Scope *scope, const json_t *node)
{
    const json_t *row = node_as(node, "RowExpr");
    if (field_is(row, "row_format", "COERCE_IMPLICIT_CAST"))
        return bind_group_by(scope, json_object_get(row, "args")); /* GROUP BY (a, b) */

    const json_t *set = node_as(node, "GroupingSet");
    if (field_is(set, "kind", "GROUPING_SET_EMPTY"))
        return true;
    if (set) {
        bind_refuse(scope, field_position(set),
                    field_is(set, "kind", "GROUPING_SET_SETS")
                        ? "GROUPING SETS"
                        : field_text(set, "kind") + strlen("GROUPING_SET_"));
        return false;
    }
    const Expr *expr = bind_group_expr(scope, node);
    return expr && bind_check_equality(scope, expr, node_start(node)) && add_group(scope, expr);
}

bool bind_group_by(Scope *scope, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (!bind_group_item(scope, json_array_get(items, i)))
            return false;
    }
    return true;
}

static bool primary_key_is_grouped(const Scope *scope, const Relation *relation)
{
    const SourceDef *source = relation->source;
    for (size_t i = 0; source && i < source->key_count; i++) {
        size_t column = relation->first_column + source->key[i];
        if (!is_group(scope, plan_column(scope->cx, scope->input, column)))
            return false;
    }
    return source && source->key_count > 0;
}

static size_t mention_position(const Scope *scope, const Expr *column)
{
    for (size_t i = 0; i < scope->mention_count; i++) {
        if (scope->mentions[i].column == column)
            return scope->mentions[i].position;
    }
    return 0;
}

/* A column that depends on a grouped primary key joins the group, which it cannot split. */
static bool check_grouped(Scope *scope, const Expr *expr)
{
    if (expr->kind == EXPR_CONST || is_group(scope, expr))
        return true;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!check_grouped(scope, expr->args[i]))
            return false;
    }
    if (expr->kind != EXPR_COLUMN || expr->column >= scope->input->schema.count)
        return true;
    const Relation *relation = scope_relation_of(scope, expr->column);
    if (primary_key_is_grouped(scope, relation))
        return add_group(scope, expr);
    bind_fail(scope, mention_position(scope, expr), SQLSTATE_GROUPING_ERROR,
              "column \"%s%s%s\" must appear in the GROUP BY clause or be used in an aggregate "
              "function",
              relation->name ? relation->name : "", relation->name ? "." : "",
              relation->column_names[expr->column - relation->first_column]);
    return false;
}

/* The column of `inputs` that holds `expr`, which is added if need be. */
static size_t input_column(Arena *arena, ExprList *inputs, const Expr *expr)
{
    size_t column = find_expr(inputs->items, inputs->count, expr);
    if (column != NO_COLUMN)
        return column;
    *ARENA_PUSH(arena, inputs->items, inputs->count) = expr;
    return inputs->count - 1;
}

/* sum(a / b) FILTER (WHERE b <> 0) must not divide in the rows that it leaves out. */
static const Expr *guard_argument(ExprContext *cx, const Expr *arg, const Expr *filter)
{
    if (!filter || arg->arg_count == 0)
        return arg;
    const Expr *branches[] = { filter, arg, expr_const(cx, arg->type, VALUE_NULL) };
    return expr_case(cx, branches, COUNT_OF(branches));
}

static AggregateCall plan_call(ExprContext *cx, const BoundCall *bound, ExprList *inputs)
{
    AggregateCall call = { .aggregate = bound->aggregate, .distinct = bound->distinct };
    call.filter = bound->filter ? input_column(cx->arena, inputs, bound->filter) : NO_COLUMN;
    for (size_t i = 0; i < bound->aggregate->arg_count; i++)
        call.args[i] =
            input_column(cx->arena, inputs, guard_argument(cx, bound->args[i], bound->filter));
    return call;
}

static const PlanNode *plan_groups(const Scope *scope, const PlanNode *rows)
{
    Arena *arena = scope->cx->arena;
    ExprList inputs = { 0 };
    size_t *group = ARENA_NEW(arena, size_t, scope->group_count);
    for (size_t i = 0; i < scope->group_count; i++)
        group[i] = input_column(arena, &inputs, scope->groups[i]);
    AggregateCall *calls = ARENA_NEW(arena, AggregateCall, scope->call_count);
    for (size_t i = 0; i < scope->call_count; i++)
        calls[i] = plan_call(scope->cx, &scope->calls[i], &inputs);
    const char **unnamed = ARENA_NEW(arena, const char *, inputs.count);
    rows = plan_project(scope->cx, rows, inputs.items, unnamed, inputs.count);
    return plan_aggregate(scope->cx, rows, group, scope->group_count, calls, scope->call_count);
}

typedef struct Grouped {
    const Scope *scope;
    const PlanNode *plan;
} Grouped;

static const Expr *read_from_groups(const Expr *expr, void *context)
{
    const Grouped *grouped = context;
    const Scope *scope = grouped->scope;
    if (expr->kind == EXPR_CONST)
        return expr;
    size_t column = find_expr(scope->groups, scope->group_count, expr);
    if (column == NO_COLUMN && expr->kind == EXPR_COLUMN)
        column = scope->group_count + expr->column - scope->input->schema.count;
    return column == NO_COLUMN ? NULL : plan_column(scope->cx, grouped->plan, column);
}

const PlanNode *bind_grouping(Scope *scope, const PlanNode *rows)
{
    for (size_t i = 0; i < scope->target_count; i++) {
        if (!check_grouped(scope, scope->targets[i].expr))
            return NULL;
    }
    if (scope->having && !check_grouped(scope, scope->having))
        return NULL;

    ExprContext *cx = scope->cx;
    Grouped grouped = { .scope = scope, .plan = plan_groups(scope, rows) };
    for (size_t i = 0; i < scope->output_count; i++) {
        Target *target = &scope->targets[i];
        target->expr = rewrite_expr(cx, target->expr, read_from_groups, &grouped);
    }
    if (!scope->having)
        return grouped.plan;
    return plan_filter(cx, grouped.plan,
                       rewrite_expr(cx, scope->having, read_from_groups, &grouped));
}
