/*
 * Moves each condition as near to the source as it can go, so that less is computed and stored,
 * and so that a row which the query discards cannot make an expression fail on its way there.
 */
#include "sql/planner.h"

static void append(Arena *arena, ExprList *list, const Expr *expr)
{
    *ARENA_PUSH(arena, list->items, list->count) = expr;
}

/*
 * Conditions that cannot fail go first, and the rest keep their order. AND keeps evaluating after a
 * NULL, where a WHERE would stop. So whatever precedes a condition that can fail must yield false
 * instead of NULL.
 */
const PlanNode *apply_conditions(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    if (conditions.count == 0)
        return plan;
    ExprList ordered = { 0 };
    ExprList fallible = { 0 };
    for (size_t i = 0; i < conditions.count; i++)
        append(cx->arena, infer_only_compares(conditions.items[i]) ? &ordered : &fallible,
               conditions.items[i]);
    for (size_t i = 0; i < fallible.count; i++)
        append(cx->arena, &ordered, fallible.items[i]);
    const Expr **columns = plan_columns(cx, plan);
    for (size_t i = 0; fallible.count > 0 && i + 1 < ordered.count; i++)
        ordered.items[i] = rewrite_is_true(cx, rewrite_columns(cx, ordered.items[i], columns));
    return plan_filter(cx, plan,
                       ordered.count == 1 ? ordered.items[0]
                                          : expr_logic(cx, EXPR_AND, ordered.items, ordered.count));
}

static const PlanNode *push_into_filter(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    ExprList merged = { 0 };
    rewrite_split(cx->arena, plan->condition, &merged);
    for (size_t i = 0; i < conditions.count; i++)
        append(cx->arena, &merged, conditions.items[i]);
    return push_conditions(cx, plan->inputs[0], merged);
}

static const PlanNode *push_into_project(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    size_t count = plan->schema.count;
    ExprList below = { 0 };
    if (rewrite_can_inline(cx->arena, conditions, (ExprList){ plan->exprs, count })) {
        for (size_t i = 0; i < conditions.count; i++)
            rewrite_split(cx->arena, rewrite_columns(cx, conditions.items[i], plan->exprs), &below);
        conditions.count = 0;
    }
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        exprs[i] = plan->exprs[i];
    const PlanNode *input = push_conditions(cx, plan->inputs[0], below);
    return apply_conditions(cx, plan_project(cx, input, exprs, plan_names(cx->arena, plan), count),
                            conditions);
}

/*
 * A condition may go below an aggregate if it keeps or drops whole groups. `x::text = '1.0'` does
 * not, since 1.0 and 1.00 share a group. `exact` forbids reading a column whose equal values can
 * differ in this way.
 */
static bool reads_only_group(const PlanNode *plan, const Expr *expr, bool exact)
{
    if (expr->kind == EXPR_COLUMN)
        return plan_always_groups(plan, expr->column) &&
               !(exact && type_has_multiple_representations(expr->type));
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!reads_only_group(plan, expr->args[i], exact))
            return false;
    }
    return true;
}

static const PlanNode *push_into_aggregate(ExprContext *cx, const PlanNode *plan,
                                           ExprList conditions)
{
    size_t group_count = plan->aggregate.group_count;
    const Expr **group = ARENA_NEW(cx->arena, const Expr *, group_count);
    for (size_t i = 0; i < group_count && plan->aggregate.group[i] != NO_COLUMN; i++)
        group[i] = plan_column(cx, plan->inputs[0], plan->aggregate.group[i]);
    bool has_grand_total = plan_has_grand_total(plan);
    ExprList above = { 0 };
    ExprList below = { 0 };
    for (size_t i = 0; i < conditions.count; i++) {
        const Expr *condition = conditions.items[i];
        /*
         * A grand total has a row even for no input, which only a filter above it removes. A
         * condition on the clock stores every row that reaches it, so it stays above too, where
         * there are fewer rows.
         */
        bool stays = has_grand_total || expr_reads_clock(condition);
        if (!stays && reads_only_group(plan, condition, !infer_only_compares(condition)))
            append(cx->arena, &below, rewrite_columns(cx, condition, group));
        else
            append(cx->arena, &above, condition);
    }
    plan = plan_aggregate_sets(cx, push_conditions(cx, plan->inputs[0], below),
                               plan->aggregate.group, group_count, plan->aggregate.sets,
                               plan->aggregate.calls, plan->aggregate.call_count);
    return apply_conditions(cx, plan, above);
}

/* As reads_only_group, for the partitions of a window or a TopN. */
static bool reads_only_partition(const Ordering *ordering, const Expr *expr, bool exact)
{
    if (expr->kind == EXPR_COLUMN) {
        size_t i = 0;
        while (i < ordering->partition_count && ordering->partition[i] != expr->column)
            i++;
        return i < ordering->partition_count &&
               !(exact && type_has_multiple_representations(expr->type));
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!reads_only_partition(ordering, expr->args[i], exact))
            return false;
    }
    return true;
}

/*
 * No query can read the column that a copies node adds, so every condition may go below that node.
 */
static const PlanNode *push_into_ordered(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    const PlanNode *top = rank_filter_apply(cx, plan, &conditions);
    if (top)
        return push_conditions(cx, top, conditions);
    ExprList above = { 0 };
    ExprList below = { 0 };
    for (size_t i = 0; i < conditions.count; i++) {
        const Expr *condition = conditions.items[i];
        bool passes =
            plan->kind == PLAN_COPIES ||
            reads_only_partition(plan_ordering(plan), condition, !infer_only_compares(condition));
        append(cx->arena, passes ? &below : &above, condition);
    }
    return apply_conditions(
        cx, plan_ordered_like(cx, plan, push_conditions(cx, plan->inputs[0], below)), above);
}

const PlanNode *push_conditions(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    switch (plan->kind) {
    case PLAN_FILTER:
        return push_into_filter(cx, plan, conditions);
    case PLAN_PROJECT:
        return push_into_project(cx, plan, conditions);
    case PLAN_AGGREGATE:
        return push_into_aggregate(cx, plan, conditions);
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
        return push_into_ordered(cx, plan, conditions);
    case PLAN_JOIN:
        return push_into_join(cx, plan, conditions);
    case PLAN_UNION:
    case PLAN_INTERSECT_EXCEPT:
        return push_into_set(cx, plan, conditions);
    case PLAN_EXPAND:
        return push_into_expand(cx, plan, conditions);
    case PLAN_VALUES:
    case PLAN_THRESHOLD:
    case PLAN_SHARED:
    case PLAN_SCAN:
    case PLAN_ONE_ROW:
    case PLAN_KIND_COUNT:
        break;
    }
    return apply_conditions(cx, plan, conditions);
}

const PlanNode *push_filters(ExprContext *cx, const PlanNode *plan)
{
    return push_conditions(cx, plan, (ExprList){ 0 });
}
