/*
 * Finds where a plan depends on the order of text that has no collation. Freshet orders that by
 * its bytes, and PostgreSQL by the database's default, so the two can give different answers.
 */
#include "planner.h"

static bool is_default_text(const PlanNode *plan, size_t column)
{
    Type type = plan->inputs[0]->schema.columns[column].type;
    return type_is_collatable(type.id) && !type.collation;
}

/*
 * any_value, and a list with no ORDER BY, may come out in any order; but PostgreSQL sorts the
 * arguments of a list that is DISTINCT.
 */
static bool call_orders_text(const PlanNode *plan, const AggregateCall *call)
{
    const Aggregate *aggregate = call->aggregate;
    for (size_t i = 0; i < call->order_count; i++) {
        if (is_default_text(plan, call->order[i].column))
            return true;
    }
    if (aggregate->kind == AGGREGATE_LEAST || aggregate->kind == AGGREGATE_GREATEST)
        return strcmp(aggregate->name, "any_value") != 0 &&
               is_default_text(plan, call->args[aggregate->arg_count - 1]);
    return aggregate->kind == AGGREGATE_LIST && call->distinct &&
           is_default_text(plan, call->args[0]);
}

static const char *use_in_aggregate(const PlanNode *plan)
{
    for (size_t i = 0; i < plan->aggregate.call_count; i++) {
        if (call_orders_text(plan, &plan->aggregate.calls[i]))
            return plan->aggregate.calls[i].aggregate->name;
    }
    return NULL;
}

/* The keys that only break ties do not count: any order of ties is one of PostgreSQL's answers. */
static const char *use_in_ordered(const PlanNode *plan)
{
    const Ordering *ordering = plan_ordering(plan);
    for (size_t i = 0; i + ordering->tie_count < ordering->key_count; i++) {
        if (is_default_text(plan, ordering->keys[i].column))
            return "ORDER BY";
    }
    for (size_t i = 0; plan->kind == PLAN_WINDOW && i < plan->window.call_count; i++) {
        const WindowCall *call = &plan->window.calls[i];
        const Aggregate *aggregate = call->aggregate;
        if (aggregate &&
            (aggregate->kind == AGGREGATE_LEAST || aggregate->kind == AGGREGATE_GREATEST) &&
            is_default_text(plan, call->columns[aggregate->arg_count - 1]))
            return aggregate->name;
    }
    return NULL;
}

static const char *use_in_exprs(const Expr *const *exprs, size_t count)
{
    const char *use = NULL;
    for (size_t i = 0; i < count && !use; i++)
        use = expr_default_text_order(exprs[i]);
    return use;
}

static const char *use_in_threshold(unsigned passing)
{
    bool below = passing & PASS_BELOW, above = passing & PASS_ABOVE;
    return below == above ? NULL : below ? "<" : ">";
}

static const char *use_in_node(const PlanNode *plan)
{
    const char *use = NULL;
    if (plan->kind == PLAN_FILTER)
        use = use_in_exprs(&plan->condition, 1);
    else if (plan->kind == PLAN_JOIN)
        use = use_in_exprs(&plan->join->condition, 1);
    else if (plan->kind == PLAN_PROJECT)
        use = use_in_exprs(plan->exprs, plan->schema.count);
    else if (plan->kind == PLAN_AGGREGATE)
        use = use_in_aggregate(plan);
    else if (plan->kind == PLAN_TOP || plan->kind == PLAN_WINDOW)
        use = use_in_ordered(plan);
    else if (plan->kind == PLAN_THRESHOLD && is_default_text(plan, plan->threshold.column) &&
             !plan->threshold.type.collation)
        use = use_in_threshold(plan->threshold.passing);
    else if (plan->kind == PLAN_EXPAND)
        use = use_in_exprs(&plan->expand.call, 1);
    return use;
}

const char *plan_default_text_order(const PlanNode *plan)
{
    Arena arena = { 0 };
    PlanList nodes = plan_list(&arena, plan);
    const char *use = NULL;
    for (size_t i = 0; i < nodes.count && !use; i++)
        use = use_in_node(nodes.items[i]);
    arena_free(&arena);
    return use;
}
