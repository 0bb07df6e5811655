/*
 * The nodes for set operations and VALUES: their constructors, filter pushdown, pruning and text.
 */
#include "sql/planner.h"

/* A node with the columns of the first input. A column is nullable if it is so in any input. */
static PlanNode *node_over(ExprContext *cx, PlanKind kind, const PlanNode **inputs, size_t count)
{
    PlanNode *node = plan_node_new(cx->arena, kind, inputs, count);
    size_t width = inputs[0]->schema.count;
    node->schema = (Schema){ ARENA_NEW(cx->arena, Column, width), width };
    for (size_t column = 0; column < width; column++) {
        node->schema.columns[column] = inputs[0]->schema.columns[column];
        for (size_t i = 1; i < count; i++)
            node->schema.columns[column].nullable |= inputs[i]->schema.columns[column].nullable;
    }
    return node;
}

static size_t *every_column(Arena *arena, size_t width)
{
    size_t *columns = ARENA_NEW(arena, size_t, width);
    for (size_t i = 0; i < width; i++)
        columns[i] = i;
    return columns;
}

const PlanNode *plan_union(ExprContext *cx, const PlanNode **inputs, size_t count)
{
    return count == 1 ? inputs[0] : node_over(cx, PLAN_UNION, inputs, count);
}

/* Removes a DISTINCT over whole rows from the top of the plan, if there is one. */
static const PlanNode *without_distinct(ExprContext *cx, const PlanNode *plan)
{
    size_t width = plan->schema.count;
    bool distinct = plan->kind == PLAN_AGGREGATE && plan->aggregate.group_count == width &&
                    plan->aggregate.sets.count == 0 && plan->inputs[0]->schema.count == width;
    for (size_t i = 0; distinct && i < width; i++)
        distinct = plan->aggregate.group[i] == i;
    return distinct ? plan_rename(cx, plan->inputs[0], plan_names(cx->arena, plan)) : plan;
}

const PlanNode *plan_union_distinct(ExprContext *cx, const PlanNode *left, const PlanNode *right)
{
    size_t width = left->schema.count;
    if (width == 0) { /* an aggregate with no group would have a row even for no input */
        const PlanNode *both = plan_union(cx, (const PlanNode *[]){ left, right }, 2);
        return plan_intersect_except(cx, both, plan_one_row(cx), (IntersectExceptPlan){ 0 });
    }
    const PlanNode *inputs[] = { without_distinct(cx, left), without_distinct(cx, right) };
    return plan_aggregate(cx, plan_union(cx, inputs, 2), every_column(cx->arena, width), width,
                          NULL, 0);
}

const PlanNode *plan_intersect_except(ExprContext *cx, const PlanNode *left, const PlanNode *right,
                                      IntersectExceptPlan intersect_except)
{
    PlanNode *node = node_over(cx, PLAN_INTERSECT_EXCEPT, (const PlanNode *[]){ left, right }, 2);
    node->intersect_except = intersect_except;
    size_t width = node->schema.count;
    for (size_t i = 0; i < width; i++)
        node->schema.columns[i].nullable =
            left->schema.columns[i].nullable &&
            (intersect_except.except || right->schema.columns[i].nullable);
    const PlanNode *keyed = left->key_count || intersect_except.except ? left : right;
    node->keys = keyed->keys;
    node->key_count = keyed->key_count;
    if (node->key_count == 0 && !intersect_except.all)
        *ARENA_PUSH(cx->arena, node->keys, node->key_count) =
            (UniqueKey){ every_column(cx->arena, width), width };
    return node;
}

const PlanNode *plan_values(ExprContext *cx, Schema schema, ValuesPlan values)
{
    PlanNode *node = plan_node_new(cx->arena, PLAN_VALUES, NULL, 0);
    node->values = values;
    node->schema = (Schema){ ARENA_NEW(cx->arena, Column, schema.count), schema.count };
    for (size_t i = 0; i < schema.count; i++) {
        Column *column = &node->schema.columns[i];
        *column = (Column){ .name = schema.columns[i].name, .type = schema.columns[i].type };
        for (size_t row = 0; row < values.count; row++)
            column->nullable |= values.columns[i][row].null;
    }
    if (values.count == 1)
        *ARENA_PUSH(cx->arena, node->keys, node->key_count) = (UniqueKey){ 0 };
    return node;
}

const PlanNode *plan_set_like(ExprContext *cx, const PlanNode *plan, const PlanNode **inputs)
{
    return plan->kind == PLAN_UNION
               ? plan_union(cx, inputs, plan->input_count)
               : plan_intersect_except(cx, inputs[0], inputs[1], plan->intersect_except);
}

/*
 * Below INTERSECT and EXCEPT, a condition would see rows that they drop, and would see equal values
 * such as 1.0 and 1.00 separately. So only plain comparisons move below them.
 */
const PlanNode *push_into_set(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    ExprList below = { 0 }, above = { 0 };
    for (size_t i = 0; i < conditions.count; i++) {
        bool moves_down = plan->kind == PLAN_UNION || infer_only_compares(conditions.items[i]);
        ExprList *list = moves_down ? &below : &above;
        *ARENA_PUSH(cx->arena, list->items, list->count) = conditions.items[i];
    }
    const PlanNode **inputs = ARENA_NEW(cx->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++) {
        const Expr **columns = plan_columns(cx, plan->inputs[i]);
        ExprList own = { 0 };
        for (size_t n = 0; n < below.count; n++)
            *ARENA_PUSH(cx->arena, own.items, own.count) =
                rewrite_columns(cx, below.items[n], columns);
        inputs[i] = push_conditions(cx, plan->inputs[i], own);
    }
    return apply_conditions(cx, plan_set_like(cx, plan, inputs), above);
}

const PlanNode *prune_set(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    size_t width = plan->schema.count;
    bool *read = ARENA_NEW(cx->arena, bool, width);
    for (size_t i = 0; i < width; i++)
        read[i] = wanted[i] || plan->kind == PLAN_INTERSECT_EXCEPT;
    const PlanNode **inputs = ARENA_NEW(cx->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        inputs[i] = prune_to(cx, plan->inputs[i], read);
    return prune_narrow(cx, plan_set_like(cx, plan, inputs), read, wanted, width);
}

void explain_set_heading(const PlanNode *plan, Buf *out)
{
    if (plan->kind == PLAN_UNION) {
        buf_put_str(out, "Union all");
        return;
    }
    if (plan->kind == PLAN_INTERSECT_EXCEPT) {
        buf_put_str(out, plan->intersect_except.except ? "Except" : "Intersect");
        buf_put_str(out, plan->intersect_except.all ? " all" : "");
        return;
    }
    for (size_t row = 0; row < plan->values.count; row++) {
        buf_put_str(out, row ? "), (" : "Values (");
        for (size_t i = 0; i < plan->schema.count; i++) {
            Expr cell = { .kind = EXPR_CONST,
                          .type = plan->schema.columns[i].type,
                          .value = plan->values.columns[i][row] };
            buf_put_str(out, i ? ", " : "");
            expr_format(&cell, &plan->schema, out);
        }
    }
    buf_put_byte(out, ')');
}
