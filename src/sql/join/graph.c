/* Flattens a tree of inner joins, filters and projections into its inputs and its terms. */
#include "join_internal.h"

/* The most nodes that inlining may add to all of a graph's expressions together. */
enum { MAX_GROWTH = MAX_EXPR_DEPTH };

static bool computes_nothing(const PlanNode *project)
{
    for (size_t i = 0; i < project->schema.count; i++) {
        if (project->exprs[i]->kind != EXPR_COLUMN)
            return false;
    }
    return true;
}

static bool leads_to_inner_join(const JoinGraph *graph, const PlanNode *plan)
{
    while (plan->kind == PLAN_FILTER ||
           (plan->kind == PLAN_PROJECT && (graph->may_inline || computes_nothing(plan))))
        plan = plan->inputs[0];
    return plan->kind == PLAN_JOIN && plan->join->kind == JOIN_INNER;
}

static const Expr **add_part(JoinGraph *graph, const PlanNode *plan)
{
    Arena *arena = graph->cx->arena;
    const Expr **columns = ARENA_NEW(arena, const Expr *, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++) {
        const Column *column = &plan->schema.columns[i];
        columns[i] = expr_column(graph->cx, graph->column_count, column->type, column->nullable);
        *ARENA_PUSH(arena, graph->locations, graph->column_count) =
            (ColumnLocation){ graph->part_count, i };
    }
    *ARENA_PUSH(arena, graph->parts, graph->part_count) = plan;
    return columns;
}

static void add_parts_read(const JoinGraph *graph, const Expr *expr, PartSet *part_set)
{
    for (size_t i = 0; i < expr->arg_count; i++)
        add_parts_read(graph, expr->args[i], part_set);
    if (expr->kind != EXPR_COLUMN)
        return;
    size_t part = graph->locations[expr->column].part;
    if (part == part_set->parts[0] || part == part_set->parts[1])
        return;
    part_set->count = MIN(part_set->count + 1, 3);
    part_set->parts[1] = MIN(part_set->parts[1], MAX(part_set->parts[0], part));
    part_set->parts[0] = MIN(part_set->parts[0], part);
}

PartSet parts_read_by(const JoinGraph *graph, const Expr *expr)
{
    PartSet part_set = { .parts = { SIZE_MAX, SIZE_MAX } };
    add_parts_read(graph, expr, &part_set);
    return part_set;
}

/* Rewrites `expr` to read `columns`. Sets `too_large` if inlining has grown the graph too much. */
static const Expr *inlined(JoinGraph *graph, const Expr *expr, const Expr **columns)
{
    if (graph->too_large)
        return expr;
    size_t size = rewrite_size(expr, SIZE_MAX);
    expr = rewrite_columns(graph->cx, expr, columns);
    graph->growth += rewrite_size(expr, size + MAX_GROWTH) - size;
    graph->too_large = graph->growth > MAX_GROWTH;
    return expr;
}

static void add_terms(JoinGraph *graph, const Expr *condition, const Expr **columns)
{
    condition = inlined(graph, condition, columns);
    if (!graph->too_large)
        join_split(graph->cx, condition, &graph->terms);
}

/* Whether the terms added since `before` connect all the parts added since then. */
static bool is_connected_since(const JoinGraph *graph, const JoinGraph *before)
{
    size_t *groups = ARENA_NEW(graph->cx->arena, size_t, graph->part_count);
    for (size_t i = 0; i < graph->part_count; i++)
        groups[i] = i;
    size_t group_count = graph->part_count - before->part_count;
    for (size_t t = before->terms.count; t < graph->terms.count; t++) {
        PartSet part_set = parts_read_by(graph, graph->terms.items[t]);
        if (part_set.count != 2 || groups[part_set.parts[0]] == groups[part_set.parts[1]])
            continue;
        size_t absorbed = groups[part_set.parts[1]];
        for (size_t i = 0; i < graph->part_count; i++)
            groups[i] = groups[i] == absorbed ? groups[part_set.parts[0]] : groups[i];
        group_count--;
    }
    return group_count == 1;
}

static const Expr **flatten(JoinGraph *graph, const PlanNode *plan);

/*
 * Expressions are best computed early, so that state holds their results and not their operands. So
 * a projection that computes something is flattened only if its input is a cross product, which the
 * terms above it may still connect.
 */
static const Expr **flatten_project(JoinGraph *graph, const PlanNode *plan)
{
    JoinGraph before = *graph;
    const Expr **input = flatten(graph, plan->inputs[0]);
    if (!computes_nothing(plan) && !graph->too_large && is_connected_since(graph, &before)) {
        *graph = before;
        return add_part(graph, plan);
    }
    const Expr **columns = ARENA_NEW(graph->cx->arena, const Expr *, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++)
        columns[i] = inlined(graph, plan->exprs[i], input);
    return columns;
}

/* Adds the plan's inputs and terms, and returns its columns. */
static const Expr **flatten(JoinGraph *graph, const PlanNode *plan)
{
    if (!leads_to_inner_join(graph, plan))
        return add_part(graph, plan);
    if (plan->kind == PLAN_PROJECT)
        return flatten_project(graph, plan);
    const Expr **first = flatten(graph, plan->inputs[0]);
    if (plan->kind == PLAN_FILTER) {
        add_terms(graph, plan->condition, first);
        return first;
    }
    const Expr **second = flatten(graph, plan->inputs[1]);
    const Expr **columns = ARENA_NEW(graph->cx->arena, const Expr *, plan->schema.count);
    size_t left_width = plan->inputs[0]->schema.count;
    for (size_t i = 0; i < plan->schema.count; i++)
        columns[i] = i < left_width ? first[i] : second[i - left_width];
    add_terms(graph, plan->join->condition, columns);
    return columns;
}

static const Expr **flatten_all(JoinGraph *graph, const PlanNode *plan, ExprList conditions)
{
    const Expr **columns = flatten(graph, plan);
    for (size_t i = 0; i < conditions.count; i++)
        add_terms(graph, conditions.items[i], columns);
    return columns;
}

const Expr **join_graph(ExprContext *cx, const PlanNode *plan, ExprList conditions, JoinGraph *out)
{
    *out = (JoinGraph){ .cx = cx, .may_inline = true };
    const Expr **columns = flatten_all(out, plan, conditions);
    if (!out->too_large)
        return columns;
    *out = (JoinGraph){ .cx = cx };
    return flatten_all(out, plan, conditions);
}
