/*
 * The expand node, which calls a set-returning function: its constructor, filter pushdown and
 * pruning.
 */
#include "freshet/expr/set_function.h"
#include "sql/planner.h"

static void add_keys(Arena *arena, PlanNode *node, size_t column)
{
    const PlanNode *input = node->inputs[0];
    if (input->key_count == 0)
        return;
    UniqueKey key = { 0 };
    for (size_t i = 0; i < input->keys[0].count; i++)
        *ARENA_PUSH(arena, key.columns, key.count) = input->keys[0].columns[i];
    *ARENA_PUSH(arena, key.columns, key.count) = column;
    *ARENA_PUSH(arena, node->keys, node->key_count) = key;
}

const PlanNode *plan_expand(ExprContext *cx, const PlanNode *input, const Expr *call, bool pads)
{
    const SetFunction *function = set_function_of(call);
    PlanNode *node = plan_node_new(cx->arena, PLAN_EXPAND, &input, 1);
    node->expand = (ExpandPlan){ rewrite_columns(cx, call, plan_columns(cx, input)), pads };
    Schema *schema = &node->schema;
    for (size_t i = 0; i < input->schema.count; i++)
        *ARENA_PUSH(cx->arena, schema->columns, schema->count) = input->schema.columns[i];
    if (function->key_name)
        *ARENA_PUSH(cx->arena, schema->columns, schema->count) =
            (Column){ .name = function->key_name, .type = type_of(TYPE_TEXT), .nullable = pads };
    *ARENA_PUSH(cx->arena, schema->columns, schema->count) =
        (Column){ .name = function->value_name ? function->value_name : call->function->name,
                  .type = call->type,
                  .nullable = pads || !function->never_null };
    *ARENA_PUSH(cx->arena, schema->columns, schema->count) =
        (Column){ .name = "ordinality", .type = type_of(TYPE_INT8), .nullable = pads };
    if (function->distinct)
        add_keys(cx->arena, node, input->schema.count);
    add_keys(cx->arena, node, schema->count - 1);
    return node;
}

static const Expr *read_result(const Expr *expr, void *result)
{
    return expr->function && (expr->function->flags & FN_SET) ? result : NULL;
}

const PlanNode *plan_lift_set_call(ExprContext *cx, const PlanNode *input, const Expr **exprs,
                                   size_t count)
{
    const Expr *call = NULL;
    for (size_t i = 0; !call && i < count; i++)
        call = expr_find_call(exprs[i], FN_SET);
    if (!call)
        return input;
    const PlanNode *plan = plan_expand(cx, input, call, false);
    const Expr *result = plan_column(cx, plan, input->schema.count);
    for (size_t i = 0; i < count; i++)
        exprs[i] = rewrite_expr(cx, exprs[i], read_result, (void *)result);
    return plan;
}

/* The same rows, with the function called on one side of the inner join beneath it. */
static const PlanNode *expand_side(ExprContext *cx, const PlanNode *plan, size_t side)
{
    const PlanNode *join = plan->inputs[0];
    const PlanNode *inputs[] = { join->inputs[JOIN_LEFT_INPUT], join->inputs[JOIN_RIGHT_INPUT] };
    size_t left_width = inputs[JOIN_LEFT_INPUT]->schema.count, width = join->schema.count;
    size_t added = plan->schema.count - width;
    size_t first = side == JOIN_LEFT_INPUT ? 0 : left_width;
    size_t end = first + inputs[side]->schema.count;

    size_t *column_map = ARENA_NEW(cx->arena, size_t, plan->schema.count);
    const Expr **in_side = ARENA_NEW(cx->arena, const Expr *, width);
    const Expr **in_pair = ARENA_NEW(cx->arena, const Expr *, width);
    for (size_t i = 0; i < width; i++) {
        column_map[i] = i < end ? i : i + added;
        in_pair[i] = expr_column(cx, column_map[i], join->schema.columns[i].type, true);
        if (i >= first && i < end)
            in_side[i] = plan_column(cx, inputs[side], i - first);
    }
    for (size_t i = 0; i < added; i++)
        column_map[width + i] = end + i;
    inputs[side] = plan_expand(cx, inputs[side], rewrite_columns(cx, plan->expand.call, in_side),
                               plan->expand.pads);
    join = plan_join(cx, JOIN_INNER, inputs[JOIN_LEFT_INPUT], inputs[JOIN_RIGHT_INPUT],
                     rewrite_columns(cx, join->join->condition, in_pair));
    return plan_select(cx, join, column_map, plan->schema.count);
}

/*
 * In `FROM a, b, unnest(a.x) u WHERE u = b.y`, only the function's rows connect the tables, so it
 * must come before their join. Returns the side that it should go to, or else JOIN_INPUTS.
 */
static size_t side_that_connects(const PlanNode *plan, ExprList conditions)
{
    const PlanNode *join = plan->inputs[0];
    if (join->kind != PLAN_JOIN || join->join->kind != JOIN_INNER)
        return JOIN_INPUTS;
    const size_t offsets[] = { 0, join->inputs[JOIN_LEFT_INPUT]->schema.count, join->schema.count };
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        size_t first = offsets[!side], end = offsets[!side + 1];
        for (size_t i = 0;
             !rewrite_reads_among(plan->expand.call, first, end) && i < conditions.count; i++) {
            if (rewrite_reads_among(conditions.items[i], first, end) &&
                rewrite_reads_among(conditions.items[i], join->schema.count, SIZE_MAX))
                return side;
        }
    }
    return JOIN_INPUTS;
}

const PlanNode *push_into_expand(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    size_t side = side_that_connects(plan, conditions);
    if (side != JOIN_INPUTS)
        return push_conditions(cx, expand_side(cx, plan, side), conditions);
    ExprList below = { 0 }, above = { 0 };
    for (size_t i = 0; i < conditions.count; i++) {
        bool moves_down =
            !rewrite_reads_among(conditions.items[i], plan->inputs[0]->schema.count, SIZE_MAX);
        ExprList *list = moves_down ? &below : &above;
        *ARENA_PUSH(cx->arena, list->items, list->count) = conditions.items[i];
    }
    const PlanNode *input = push_conditions(cx, plan->inputs[0], below);
    return apply_conditions(cx, plan_expand(cx, input, plan->expand.call, plan->expand.pads),
                            above);
}

const PlanNode *prune_expand(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    size_t width = plan->inputs[0]->schema.count;
    bool *present = ARENA_NEW(cx->arena, bool, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++)
        present[i] = wanted[i] || i >= width;
    rewrite_mark_columns(plan->expand.call, present);
    const PlanNode *input = prune_to(cx, plan->inputs[0], present);
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, width);
    for (size_t i = 0, next = 0; i < width; i++)
        columns[i] = present[i] ? plan_column(cx, input, next++) : NULL;
    const Expr *call = rewrite_columns(cx, plan->expand.call, columns);
    return prune_narrow(cx, plan_expand(cx, input, call, plan->expand.pads), present, wanted,
                        plan->schema.count);
}
