/* Small constructors for the expressions and nodes that decorrelating a subquery needs. */
#include "subquery.h"
#include <assert.h>

void build_append(ExprContext *cx, ExprList *list, const Expr *expr)
{
    *ARENA_PUSH(cx->arena, list->items, list->count) = expr;
}

void build_append_columns(ExprContext *cx, ExprList *list, const PlanNode *plan, size_t from,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        build_append(cx, list, plan_column(cx, plan, from + i));
}

const Expr *build_bool(ExprContext *cx, bool truth)
{
    return expr_const(cx, type_of(TYPE_BOOL), value_int(truth));
}

const Expr *build_node(ExprContext *cx, ExprKind kind, Type type, const Expr **args, size_t count)
{
    assert(count > 0);
    if (count == 1)
        return args[0];
    return expr_with_args(cx, &(Expr){ .kind = kind, .type = type, .arg_count = count }, args);
}

const Expr *build_and(ExprContext *cx, ExprList terms)
{
    return terms.count ? build_node(cx, EXPR_AND, type_of(TYPE_BOOL), terms.items, terms.count)
                       : build_bool(cx, true);
}

const Expr *build_when(ExprContext *cx, const Expr *condition, const Expr *value)
{
    if (!condition)
        return value;
    const Expr *args[] = { condition, value, expr_const(cx, value->type, VALUE_NULL) };
    return build_node(cx, EXPR_CASE, value->type, args, COUNT_OF(args));
}

const Expr **build_shifted_columns(ExprContext *cx, const PlanNode *plan, size_t offset)
{
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++) {
        const Column *column = &plan->schema.columns[i];
        columns[i] = expr_column(cx, offset + i, column->type, column->nullable);
    }
    return columns;
}

/* Counts are the only aggregates that are never NULL, so the result for no rows is 0. */
const Expr *build_total(ExprContext *cx, const AggregateCall *call, const Expr *column)
{
    if (!call->aggregate->never_null)
        return column;
    const Expr *args[] = { column, expr_const(cx, column->type, value_int(0)) };
    return build_node(cx, EXPR_COALESCE, column->type, args, COUNT_OF(args));
}

const PlanNode *build_project(ExprContext *cx, const PlanNode *input, ExprList exprs)
{
    return plan_project(cx, input, exprs.items, ARENA_NEW(cx->arena, const char *, exprs.count),
                        exprs.count);
}

const PlanNode *build_moved_last(ExprContext *cx, const PlanNode *plan, size_t from, size_t count)
{
    ExprList columns = { 0 };
    build_append_columns(cx, &columns, plan, 0, from);
    build_append_columns(cx, &columns, plan, from + count, plan->schema.count - from - count);
    build_append_columns(cx, &columns, plan, from, count);
    return build_project(cx, plan, columns);
}

const Expr **build_pair_columns(ExprContext *cx, const PlanNode *join, const PlanNode *left,
                                const PlanNode *right)
{
    ExprList columns = { 0 };
    build_append_columns(cx, &columns, left, 0, join->inputs[JOIN_LEFT_INPUT]->schema.count);
    const Expr **shifted = build_shifted_columns(cx, right, left->schema.count);
    for (size_t i = 0; i < join->inputs[JOIN_RIGHT_INPUT]->schema.count; i++)
        build_append(cx, &columns, shifted[i]);
    return columns.items;
}

/* The numbers of the last `count` columns of `input`, followed by `others`. */
static size_t *last_columns_and(Arena *arena, const PlanNode *input, size_t count,
                                const size_t *others, size_t other_count)
{
    size_t *columns = ARENA_NEW(arena, size_t, count + other_count);
    for (size_t i = 0; i < count + other_count; i++)
        columns[i] = i < count ? input->schema.count - count + i : others[i - count];
    return columns;
}

static const PlanNode *group_for_each(ExprContext *cx, const PlanNode *plan, const PlanNode *input,
                                      size_t count)
{
    size_t width = count + plan->aggregate.group_count;
    size_t *group = last_columns_and(cx->arena, input, count, plan->aggregate.group,
                                     plan->aggregate.group_count);
    const GroupingSets *sets = &plan->aggregate.sets;
    int32_t **cells = ARENA_NEW(cx->arena, int32_t *, sets->count);
    for (size_t set = 0; set < sets->count; set++) {
        cells[set] = ARENA_NEW(cx->arena, int32_t, width);
        for (size_t i = 0; i < width; i++)
            cells[set][i] = i < count ? SET_GROUPED : sets->cells[set][i - count];
    }
    const PlanNode *grouped = plan_aggregate_sets(
        cx, input, group, width, (GroupingSets){ (const int32_t *const *)cells, sets->count },
        plan->aggregate.calls, plan->aggregate.call_count);
    return build_moved_last(cx, grouped, 0, count);
}

static const PlanNode *order_for_each(ExprContext *cx, const PlanNode *plan, const PlanNode *input,
                                      size_t count)
{
    size_t width = plan->inputs[0]->schema.count;
    ExprList columns = { 0 };
    build_append_columns(cx, &columns, input, 0, width);
    build_append_columns(cx, &columns, input, input->schema.count - count, count);
    input = build_project(cx, input, columns);

    PlanNode like = *plan;
    Ordering *ordering = (Ordering *)plan_ordering(&like);
    ordering->partition =
        last_columns_and(cx->arena, input, count, ordering->partition, ordering->partition_count);
    ordering->partition_count += count;
    return build_moved_last(cx, plan_ordered_like(cx, &like, input), width, count);
}

const PlanNode *build_for_each(ExprContext *cx, const PlanNode *plan, const PlanNode *input,
                               size_t count)
{
    return plan->kind == PLAN_AGGREGATE ? group_for_each(cx, plan, input, count)
                                        : order_for_each(cx, plan, input, count);
}
