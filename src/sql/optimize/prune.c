/*
 * Removes the columns and aggregates that nothing reads. Besides saving work, this keeps an unused
 * expression from ever failing.
 */
#include "sql/planner.h"

/* A plan with only the wanted columns of another, and where each of those went. */
typedef struct PrunedPlan {
    const PlanNode *plan;
    const Expr **columns; /* by the old column's number; NULL if it is gone */
} PrunedPlan;

static bool *no_columns_of(Arena *arena, const PlanNode *plan)
{
    return ARENA_NEW(arena, bool, plan->schema.count);
}

static PrunedPlan prune_input(ExprContext *cx, const PlanNode *input, const bool *wanted)
{
    PrunedPlan pruned = { .plan = prune_to(cx, input, wanted),
                          .columns = ARENA_NEW(cx->arena, const Expr *, input->schema.count) };
    for (size_t i = 0, next = 0; i < input->schema.count; i++) {
        if (wanted[i])
            pruned.columns[i] = plan_column(cx, pruned.plan, next++);
    }
    return pruned;
}

const PlanNode *prune_narrow(ExprContext *cx, const PlanNode *plan, const bool *present,
                             const bool *wanted, size_t count)
{
    size_t *columns = ARENA_NEW(cx->arena, size_t, count);
    size_t kept = 0;
    for (size_t i = 0, column = 0; i < count; i++) {
        if (wanted[i])
            columns[kept++] = column;
        column += !present || present[i];
    }
    return plan_select(cx, plan, columns, kept);
}

static const PlanNode *prune_filter(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    bool *read = no_columns_of(cx->arena, plan);
    memcpy(read, wanted, plan->schema.count * sizeof *read);
    rewrite_mark_columns(plan->condition, read);
    PrunedPlan input = prune_input(cx, plan->inputs[0], read);
    const Expr *condition = rewrite_columns(cx, plan->condition, input.columns);
    return prune_narrow(cx, plan_filter(cx, input.plan, condition), read, wanted,
                        plan->schema.count);
}

static const PlanNode *prune_project(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    bool *read = no_columns_of(cx->arena, plan->inputs[0]);
    for (size_t i = 0; i < plan->schema.count; i++) {
        if (wanted[i])
            rewrite_mark_columns(plan->exprs[i], read);
    }
    PrunedPlan input = prune_input(cx, plan->inputs[0], read);
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, plan->schema.count);
    const char **names = ARENA_NEW(cx->arena, const char *, plan->schema.count);
    size_t count = 0;
    for (size_t i = 0; i < plan->schema.count; i++) {
        if (!wanted[i])
            continue;
        names[count] = plan->schema.columns[i].name;
        exprs[count++] = rewrite_columns(cx, plan->exprs[i], input.columns);
    }
    return plan_project(cx, input.plan, exprs, names, count);
}

static const PlanNode *prune_aggregate(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    size_t group_count = plan->aggregate.group_count;
    size_t *group = ARENA_NEW(cx->arena, size_t, group_count);
    AggregateCall *calls = ARENA_NEW(cx->arena, AggregateCall, plan->aggregate.call_count);
    size_t call_count = 0;
    bool *present = no_columns_of(cx->arena, plan);
    size_t **references = NULL; /* pointers to every input column number in `group` and `calls` */
    size_t reference_count = 0;

    for (size_t i = 0; i < group_count; i++) {
        present[i] = true;
        group[i] = plan->aggregate.group[i];
        if (group[i] != NO_COLUMN)
            *ARENA_PUSH(cx->arena, references, reference_count) = &group[i];
    }
    for (size_t i = group_count; i < plan->schema.count; i++) {
        present[i] = wanted[i];
        if (!wanted[i])
            continue;
        AggregateCall *call = &calls[call_count++];
        *call = plan->aggregate.calls[i - group_count];
        for (size_t arg = 0; arg < call->aggregate->arg_count; arg++)
            *ARENA_PUSH(cx->arena, references, reference_count) = &call->args[arg];
        if (call->filter != NO_COLUMN)
            *ARENA_PUSH(cx->arena, references, reference_count) = &call->filter;
        const OrderKey *order = call->order;
        call->order = ARENA_NEW(cx->arena, OrderKey, call->order_count);
        for (size_t key = 0; key < call->order_count; key++) {
            call->order[key] = order[key];
            *ARENA_PUSH(cx->arena, references, reference_count) = &call->order[key].column;
        }
    }
    if (group_count + call_count == 0)
        return plan_one_row(cx);

    bool *read = no_columns_of(cx->arena, plan->inputs[0]);
    for (size_t i = 0; i < reference_count; i++)
        read[*references[i]] = true;
    PrunedPlan input = prune_input(cx, plan->inputs[0], read);
    for (size_t i = 0; i < reference_count; i++)
        *references[i] = input.columns[*references[i]]->column;
    const PlanNode *pruned = plan_aggregate_sets(cx, input.plan, group, group_count,
                                                 plan->aggregate.sets, calls, call_count);
    return prune_narrow(cx, pruned, present, wanted, plan->schema.count);
}

/*
 * Prunes a TopN, window or copies node. Each has its input's columns, followed by any that it adds.
 */
static const PlanNode *prune_ordered(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    size_t width = plan->inputs[0]->schema.count;
    bool *present = no_columns_of(cx->arena, plan);
    memcpy(present, wanted, plan->schema.count * sizeof *present);
    if (plan->kind != PLAN_TOP && !memchr(wanted + width, true, plan->schema.count - width))
        return prune_to(cx, plan->inputs[0], wanted);

    WindowCall *calls = NULL;
    size_t call_count = 0;
    for (size_t i = width; plan->kind == PLAN_WINDOW && i < plan->schema.count; i++) {
        if (wanted[i])
            *ARENA_PUSH(cx->arena, calls, call_count) = plan->window.calls[i - width];
    }
    ordering_mark_columns(plan_ordering(plan), present);
    for (size_t i = 0; i < call_count; i++)
        window_call_mark_columns(&calls[i], present);

    size_t *column_map = ARENA_NEW(cx->arena, size_t, width);
    for (size_t i = 1; i < width; i++)
        column_map[i] = column_map[i - 1] + present[i - 1];
    for (size_t i = 0; i < call_count; i++)
        calls[i] = window_call_moved(calls[i], column_map);
    Ordering ordering = ordering_moved(cx->arena, plan_ordering(plan), column_map);
    PlanNode shape = *plan;
    if (plan->kind == PLAN_WINDOW)
        shape.window = (WindowPlan){ ordering, plan->window.by_peers, calls, call_count };
    else
        *(plan->kind == PLAN_TOP ? &shape.top.ordering : &shape.copies) = ordering;
    return prune_narrow(cx, plan_ordered_like(cx, &shape, prune_to(cx, plan->inputs[0], present)),
                        present, wanted, plan->schema.count);
}

const PlanNode *prune_to(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    switch (plan->kind) {
    case PLAN_FILTER:
        return prune_filter(cx, plan, wanted);
    case PLAN_PROJECT:
        return prune_project(cx, plan, wanted);
    case PLAN_AGGREGATE:
        return prune_aggregate(cx, plan, wanted);
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
        return prune_ordered(cx, plan, wanted);
    case PLAN_JOIN:
        return prune_join(cx, plan, wanted);
    case PLAN_UNION:
    case PLAN_INTERSECT_EXCEPT:
        return prune_set(cx, plan, wanted);
    case PLAN_EXPAND:
        return prune_expand(cx, plan, wanted);
    case PLAN_VALUES:
    case PLAN_THRESHOLD:
    case PLAN_SHARED:
    case PLAN_SCAN:
    case PLAN_ONE_ROW:
    case PLAN_KIND_COUNT:
        break;
    }
    return prune_narrow(cx, plan, NULL, wanted, plan->schema.count);
}
