/*
 * Optimises and walks plans in which a node has several parents.
 *
 * The passes rebuild trees, so they would copy a subplan for each of its readers, doubling it at
 * each level. A PLAN_SHARED marker prevents that, because a pass treats it as a leaf. The subplan
 * below a marker (its body) is optimised separately, after its readers, which by then show the
 * columns that they need. The markers are removed at the end.
 */
#include "sql/planner.h"

const PlanNode *plan_share(ExprContext *cx, const PlanNode *plan)
{
    if (plan->kind == PLAN_SHARED || plan->input_count == 0)
        return plan;
    PlanNode *node = plan_node_new(cx->arena, PLAN_SHARED, &plan, 1);
    node->schema = plan->schema;
    node->keys = plan->keys;
    node->key_count = plan->key_count;
    return node;
}

size_t plan_list_find(PlanList list, const PlanNode *node)
{
    size_t index = 0;
    while (index < list.count && list.items[index] != node)
        index++;
    return index;
}

static void list_after_inputs(Arena *arena, const PlanNode *plan, PlanList *list)
{
    if (plan_list_find(*list, plan) < list->count)
        return;
    for (size_t i = plan->input_count; i-- > 0;)
        list_after_inputs(arena, plan->inputs[i], list);
    *ARENA_PUSH(arena, list->items, list->count) = plan;
}

PlanList plan_list(Arena *arena, const PlanNode *plan)
{
    PlanList list = { 0 };
    list_after_inputs(arena, plan, &list);
    for (size_t first = 0, last = list.count - 1; first < last; first++, last--) {
        const PlanNode *node = list.items[first];
        list.items[first] = list.items[last];
        list.items[last] = node;
    }
    return list;
}

size_t *plan_parent_counts(Arena *arena, PlanList list)
{
    size_t *counts = ARENA_NEW(arena, size_t, list.count);
    for (size_t i = 0; i < list.count; i++) {
        for (size_t input = 0; input < list.items[i]->input_count; input++)
            counts[plan_list_find(list, list.items[i]->inputs[input])]++;
    }
    return counts;
}

/*
 * Returns `node` with each input, which must be in the list, replaced by its entry in
 * `replacements`.
 */
static const PlanNode *with_inputs(Arena *arena, const PlanNode *node, PlanList list,
                                   const PlanNode **replacements)
{
    const PlanNode **inputs = ARENA_NEW(arena, const PlanNode *, node->input_count);
    bool changed = false;
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = replacements[plan_list_find(list, node->inputs[i])];
        changed |= inputs[i] != node->inputs[i];
    }
    if (!changed)
        return node;
    PlanNode *copy = ARENA_NEW(arena, PlanNode, 1);
    *copy = *node;
    copy->inputs = inputs;
    return copy;
}

const PlanNode *plan_transform(ExprContext *cx, const PlanNode *plan, PlanRule *rule)
{
    PlanList list = plan_list(cx->arena, plan);
    const PlanNode **results = ARENA_NEW(cx->arena, const PlanNode *, list.count);
    for (size_t i = list.count; i-- > 0;)
        results[i] = rule(cx, with_inputs(cx->arena, list.items[i], list, results));
    return results[0];
}

const PlanNode *plan_in_place_of(ExprContext *cx, const PlanNode *replacement, const PlanNode *plan)
{
    PlanNode *node = arena_memdup(cx->arena, replacement, sizeof *replacement);
    node->schema = plan->schema;
    node->keys = plan->keys;
    node->key_count = plan->key_count;
    return node;
}

/* Removes the marker from each body that has only one reader, so that the passes can enter it. */
static const PlanNode *inline_unshared(ExprContext *cx, const PlanNode *plan)
{
    PlanList list = plan_list(cx->arena, plan);
    const size_t *parents = plan_parent_counts(cx->arena, list);
    const PlanNode **results = ARENA_NEW(cx->arena, const PlanNode *, list.count);
    for (size_t i = list.count; i-- > 0;) {
        const PlanNode *node = list.items[i];
        results[i] = with_inputs(cx->arena, node, list, results);
        if (node->kind == PLAN_SHARED && parents[i] <= 1 &&
            parents[plan_list_find(list, node->inputs[0])] == 1)
            results[i] = plan_rename(cx, results[i]->inputs[0], plan_names(cx->arena, node));
    }
    return results[0];
}

/* The arrays are indexed by a body's position in `nodes`. */
typedef struct SharedSubplans {
    ExprContext *cx;
    PlanList nodes;
    bool **wanted; /* NULL while nothing is known to read it */
    const PlanNode **optimized;
} SharedSubplans;

/* Pruning leaves a projection above a marker, unless all of its columns are read. */
static void note_reads(SharedSubplans *shared, const PlanNode *plan, const PlanNode *parent)
{
    if (plan->kind != PLAN_SHARED) {
        for (size_t i = 0; i < plan->input_count; i++)
            note_reads(shared, plan->inputs[i], plan);
        return;
    }
    bool **wanted = &shared->wanted[plan_list_find(shared->nodes, plan->inputs[0])];
    if (!*wanted)
        *wanted = ARENA_NEW(shared->cx->arena, bool, plan->schema.count);
    if (!parent || parent->kind != PLAN_PROJECT) {
        memset(*wanted, true, plan->schema.count * sizeof **wanted);
        return;
    }
    for (size_t i = 0; i < parent->schema.count; i++)
        rewrite_mark_columns(parent->exprs[i], *wanted);
}

/* The columns that no reader wants become NULL, so that the others keep their numbers. */
static const PlanNode *optimize_body(ExprContext *cx, const PlanNode *body, const bool *wanted)
{
    const PlanNode *pruned = prune_to(cx, push_filters(cx, body), wanted);
    size_t count = body->schema.count;
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, count);
    for (size_t i = 0, next = 0; i < count; i++)
        exprs[i] = wanted[i] ? plan_column(cx, pruned, next++)
                             : expr_const(cx, body->schema.columns[i].type, VALUE_NULL);
    return plan_project(cx, pruned, exprs, plan_names(cx->arena, body), count);
}

static const PlanNode *without_markers(const SharedSubplans *shared, const PlanNode *plan)
{
    if (plan->kind == PLAN_SHARED)
        return shared->optimized[plan_list_find(shared->nodes, plan->inputs[0])];
    Arena *arena = shared->cx->arena;
    PlanNode *copy = ARENA_NEW(arena, PlanNode, 1);
    *copy = *plan;
    copy->inputs = ARENA_NEW(arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        copy->inputs[i] = without_markers(shared, plan->inputs[i]);
    return copy;
}

const PlanNode *plan_optimize(ExprContext *cx, const PlanNode *plan)
{
    plan = inline_unshared(cx, plan);
    PlanList nodes = plan_list(cx->arena, plan);
    SharedSubplans shared = { cx, nodes, ARENA_NEW(cx->arena, bool *, nodes.count),
                              ARENA_NEW(cx->arena, const PlanNode *, nodes.count) };
    shared.wanted[0] = ARENA_NEW(cx->arena, bool, plan->schema.count);
    memset(shared.wanted[0], true, plan->schema.count * sizeof(bool));
    for (size_t i = 0; i < nodes.count; i++) {
        if (!shared.wanted[i])
            continue;
        shared.optimized[i] = optimize_body(cx, nodes.items[i], shared.wanted[i]);
        note_reads(&shared, shared.optimized[i], NULL);
    }
    for (size_t i = nodes.count; i-- > 0;) {
        if (shared.optimized[i])
            shared.optimized[i] = without_markers(&shared, shared.optimized[i]);
    }
    return shared.optimized[0];
}
