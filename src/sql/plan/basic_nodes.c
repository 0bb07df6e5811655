/*
 * Constructs scan, filter, project and aggregate nodes, with the simplifications that need to see
 * only a node's input.
 */
#include "freshet/types/named.h"
#include "sql/planner.h"

PlanNode *plan_node_new(Arena *arena, PlanKind kind, const PlanNode **inputs, size_t input_count)
{
    PlanNode *node = ARENA_NEW(arena, PlanNode, 1);
    node->kind = kind;
    for (size_t i = 0; i < input_count; i++)
        *ARENA_PUSH(arena, node->inputs, node->input_count) = inputs[i];
    return node;
}

static PlanNode *node_new(Arena *arena, PlanKind kind, const PlanNode *input, size_t column_count)
{
    PlanNode *node = plan_node_new(arena, kind, &input, input != NULL);
    node->schema = (Schema){ ARENA_NEW(arena, Column, column_count), column_count };
    return node;
}

static Schema schema_copy(Arena *arena, const Schema *schema)
{
    Schema copy = { ARENA_NEW(arena, Column, schema->count), schema->count };
    for (size_t i = 0; i < schema->count; i++)
        copy.columns[i] = schema->columns[i];
    return copy;
}

const Expr *plan_column(ExprContext *cx, const PlanNode *plan, size_t column)
{
    const Column *found = &plan->schema.columns[column];
    return expr_column(cx, column, found->type, found->nullable);
}

const Expr **plan_columns(ExprContext *cx, const PlanNode *plan)
{
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++)
        columns[i] = plan_column(cx, plan, i);
    return columns;
}

const PlanNode *plan_rename(ExprContext *cx, const PlanNode *plan, const char **names)
{
    PlanNode *node = ARENA_NEW(cx->arena, PlanNode, 1);
    *node = *plan;
    node->schema = schema_copy(cx->arena, &plan->schema);
    for (size_t i = 0; i < node->schema.count; i++)
        node->schema.columns[i].name = names[i];
    return node;
}

const PlanNode *plan_scan(ExprContext *cx, const SourceDef *source)
{
    PlanNode *node = node_new(cx->arena, PLAN_SCAN, NULL, 0);
    node->source = source;
    node->schema = source->schema;
    node->schema.columns = ARENA_NEW(cx->arena, Column, source->schema.count);
    for (size_t i = 0; i < source->schema.count; i++) {
        Column *column = &node->schema.columns[i];
        *column = source->schema.columns[i];
        column->type = type_with_folding(cx->arena, column->type, cx->collation);
    }
    infer_keys(cx->arena, node);
    return node;
}

const PlanNode *plan_one_row(ExprContext *cx)
{
    PlanNode *node = node_new(cx->arena, PLAN_ONE_ROW, NULL, 0);
    infer_keys(cx->arena, node);
    return node;
}

const PlanNode *plan_filter(ExprContext *cx, const PlanNode *input, const Expr *condition)
{
    condition = rewrite_columns(cx, condition, plan_columns(cx, input));
    if (condition->kind == EXPR_CONST && !condition->value.null && condition->value.i)
        return input;
    PlanNode *node = node_new(cx->arena, PLAN_FILTER, input, 0);
    node->condition = condition;
    node->schema = schema_copy(cx->arena, &input->schema);
    infer_not_null(cx->arena, node);
    infer_keys(cx->arena, node);
    return node;
}

static bool is_identity(const PlanNode *input, const Expr **exprs, size_t count)
{
    bool identity = count == input->schema.count;
    for (size_t i = 0; identity && i < count; i++)
        identity = exprs[i]->kind == EXPR_COLUMN && exprs[i]->column == i;
    return identity;
}

const PlanNode *plan_project(ExprContext *cx, const PlanNode *input, const Expr **exprs,
                             const char **names, size_t count)
{
    input = plan_lift_set_call(cx, input, exprs, count);
    for (size_t i = 0; i < count; i++) {
        if (!names[i])
            names[i] = exprs[i]->kind == EXPR_COLUMN ? input->schema.columns[exprs[i]->column].name
                                                     : arena_printf(cx->arena, "expr%zu", i + 1);
    }
    bool merge = input->kind == PLAN_PROJECT &&
                 rewrite_can_inline(cx->arena, (ExprList){ exprs, count },
                                    (ExprList){ input->exprs, input->schema.count });
    /*
     * Even without a merge, rewriting gives the expressions the nullability of the input's columns.
     */
    const Expr **columns = merge ? input->exprs : plan_columns(cx, input);
    for (size_t i = 0; i < count; i++)
        exprs[i] = rewrite_columns(cx, exprs[i], columns);
    if (merge)
        input = input->inputs[0];
    if (is_identity(input, exprs, count))
        return plan_rename(cx, input, names);

    PlanNode *node = node_new(cx->arena, PLAN_PROJECT, input, count);
    node->exprs = exprs;
    for (size_t i = 0; i < count; i++)
        node->schema.columns[i] =
            (Column){ .name = names[i], .type = exprs[i]->type, .nullable = exprs[i]->nullable };
    infer_keys(cx->arena, node);
    return node;
}

const PlanNode *plan_select(ExprContext *cx, const PlanNode *input, const size_t *columns,
                            size_t count)
{
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        exprs[i] = plan_column(cx, input, columns[i]);
    return plan_project(cx, input, exprs, ARENA_NEW(cx->arena, const char *, count), count);
}

const PlanNode *plan_first_columns(ExprContext *cx, const PlanNode *input, size_t count)
{
    return plan_project(cx, input, plan_columns(cx, input), plan_names(cx->arena, input), count);
}

static Type call_type(const PlanNode *input, const AggregateCall *call)
{
    Type args[AGGREGATE_MAX_ARGS];
    for (size_t i = 0; i < call->aggregate->arg_count; i++)
        args[i] = input->schema.columns[call->args[i]].type;
    return aggregate_result_type(call->aggregate, args);
}

bool plan_set_is_empty(const PlanNode *aggregate, size_t set)
{
    const GroupingSets *sets = &aggregate->aggregate.sets;
    for (size_t i = 0; i < aggregate->aggregate.group_count; i++) {
        if (sets->count == 0 || sets->cells[set][i] == SET_GROUPED)
            return false;
    }
    return true;
}

bool plan_has_grand_total(const PlanNode *aggregate)
{
    for (size_t set = 0; set < aggregate->aggregate.sets.count; set++) {
        if (plan_set_is_empty(aggregate, set))
            return true;
    }
    return aggregate->aggregate.group_count == 0;
}

bool plan_always_groups(const PlanNode *aggregate, size_t column)
{
    const GroupingSets *sets = &aggregate->aggregate.sets;
    bool always = column < aggregate->aggregate.group_count;
    for (size_t set = 0; always && set < sets->count; set++)
        always = sets->cells[set][column] == SET_GROUPED;
    return always;
}

static Column group_column(const PlanNode *aggregate, size_t index)
{
    size_t from = aggregate->aggregate.group[index];
    if (from == NO_COLUMN) {
        bool is_last = index + 1 == aggregate->aggregate.group_count;
        return (Column){ .name = is_last ? "set" : "grouping", .type = type_of(TYPE_INT4) };
    }
    Column column = aggregate->inputs[0]->schema.columns[from];
    column.nullable |= !plan_always_groups(aggregate, index);
    return column;
}

const PlanNode *plan_aggregate(ExprContext *cx, const PlanNode *input, size_t *group,
                               size_t group_count, AggregateCall *calls, size_t call_count)
{
    return plan_aggregate_sets(cx, input, group, group_count, (GroupingSets){ 0 }, calls,
                               call_count);
}

const PlanNode *plan_aggregate_sets(ExprContext *cx, const PlanNode *input, size_t *group,
                                    size_t group_count, GroupingSets sets, AggregateCall *calls,
                                    size_t call_count)
{
    if (sets.count == 0 && call_count == 0 && group_count > 0 &&
        infer_unique_on(cx->arena, input, group, group_count))
        return plan_select(cx, input, group, group_count);

    PlanNode *node = node_new(cx->arena, PLAN_AGGREGATE, input, group_count + call_count);
    node->aggregate.group = group;
    node->aggregate.group_count = group_count;
    node->aggregate.sets = sets;
    node->aggregate.calls = calls;
    node->aggregate.call_count = call_count;
    for (size_t i = 0; i < group_count; i++)
        node->schema.columns[i] = group_column(node, i);
    for (size_t i = 0; i < call_count; i++)
        node->schema.columns[group_count + i] = (Column){
            .name = calls[i].aggregate->name,
            .type = call_type(input, &calls[i]),
            .nullable = infer_call_is_nullable(node, &calls[i]),
        };
    infer_keys(cx->arena, node);
    return node;
}

const char **plan_names(Arena *arena, const PlanNode *plan)
{
    const char **names = ARENA_NEW(arena, const char *, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++)
        names[i] = plan->schema.columns[i].name;
    return names;
}
