/*
 * Finds where a plan gives one of several correct answers, between which no ORDER BY could choose.
 */
#include "freshet/sql/verify_sql.h"

typedef struct NondeterminismSearch {
    Nondeterminism nondeterminism;
    bool has_copies;
    size_t ordered_count;
} NondeterminismSearch;

static bool is_float(Type type)
{
    return type.id == TYPE_FLOAT4 || type.id == TYPE_FLOAT8;
}

static void note_call(Nondeterminism *nondeterminism, const Aggregate *aggregate, bool distinct,
                      Type result)
{
    bool folds = aggregate->kind == AGGREGATE_FOLD;
    nondeterminism->sums_floats |= folds && is_float(result);
    nondeterminism->picks_representation |=
        (distinct || !folds) && type_has_multiple_representations(result);
}

static void note_aggregate(Nondeterminism *nondeterminism, const PlanNode *plan)
{
    const Column *column = plan->schema.columns;
    for (size_t i = 0; i < plan->aggregate.group_count; i++)
        nondeterminism->picks_representation |= type_has_multiple_representations(column++->type);
    for (size_t i = 0; i < plan->aggregate.call_count; i++) {
        const AggregateCall *call = &plan->aggregate.calls[i];
        note_call(nondeterminism, call->aggregate, call->distinct, column++->type);
    }
}

static bool lists_in_order(const PlanNode *plan)
{
    bool any = false;
    for (size_t i = 0; i < plan->aggregate.call_count; i++) {
        const AggregateCall *call = &plan->aggregate.calls[i];
        any |= call->order_count > 0 && !aggregate_is_within_group(call->aggregate);
    }
    return any;
}

static void visit(NondeterminismSearch *search, const PlanNode *plan)
{
    search->has_copies |= plan->kind == PLAN_COPIES;
    search->ordered_count += plan->kind == PLAN_WINDOW || plan->kind == PLAN_TOP;
    if (plan->kind == PLAN_AGGREGATE) {
        note_aggregate(&search->nondeterminism, plan);
        search->ordered_count += lists_in_order(plan);
    }
    for (size_t i = 0; plan->kind == PLAN_WINDOW && i < plan->window.call_count; i++) {
        const WindowCall *call = &plan->window.calls[i];
        if (call->aggregate)
            note_call(&search->nondeterminism, call->aggregate, false, call->type);
    }
    for (size_t i = 0; i < plan->input_count; i++)
        visit(search, plan->inputs[i]);
}

Nondeterminism plan_nondeterminism(const PlanNode *plan)
{
    NondeterminismSearch search = { 0 };
    visit(&search, plan);
    search.nondeterminism.numbers_duplicates = search.has_copies && search.ordered_count > 1;
    return search.nondeterminism;
}
