/*
 * Replaces now() by a column of clock_source's single row. Until this pass, now() is a call that
 * reads no column.
 *
 * A condition that compares a row with the clock becomes a threshold node, whose cost is the rows
 * that enter or leave the result. Every other use becomes a join with the clock's row, which
 * replaces the join's whole result each time that row changes. So the largest subexpressions that
 * read only the clock are computed before the join, and a clock change that leaves them unchanged
 * goes no further: current_date costs nothing until midnight.
 */
#include "freshet/expr/function.h"
#include "sql/join/join_internal.h"

bool expr_reads_clock(const Expr *expr)
{
    return expr_find_call(expr, FN_CLOCK) != NULL;
}

static bool reads_row(const Expr *expr)
{
    return rewrite_reads_among(expr, 0, SIZE_MAX);
}

static const Expr *read_clock_row(const Expr *expr, void *column)
{
    return expr->function && (expr->function->flags & FN_CLOCK) ? column : NULL;
}

/* Plans a single row of expressions that read only the clock. */
static const PlanNode *clock_row(ExprContext *cx, ExprList exprs)
{
    const PlanNode *clock = plan_scan(cx, &clock_source);
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, exprs.count);
    for (size_t i = 0; i < exprs.count; i++)
        columns[i] =
            rewrite_expr(cx, exprs.items[i], read_clock_row, (void *)plan_column(cx, clock, 0));
    return plan_project(cx, clock, columns, ARENA_NEW(cx->arena, const char *, exprs.count),
                        exprs.count);
}

/*
 * Puts a DISTINCT above the row, which nets out a step's changes. The result then changes only when
 * its values do.
 */
static const PlanNode *with_distinct(ExprContext *cx, const PlanNode *row)
{
    PlanNode *keyless = arena_memdup(cx->arena, row, sizeof *row);
    keyless->key_count = 0;
    size_t *group = ARENA_NEW(cx->arena, size_t, row->schema.count);
    for (size_t i = 0; i < row->schema.count; i++)
        group[i] = i;
    return plan_aggregate(cx, keyless, group, row->schema.count, NULL, 0);
}

typedef struct ClockLifting {
    ExprContext *cx;
    size_t first_column;
    ExprList lifted;
} ClockLifting;

static const Expr *lift(const Expr *expr, void *context)
{
    ClockLifting *lifting = context;
    if (!expr_reads_clock(expr))
        return expr;
    if (reads_row(expr) || expr_find_call(expr, FN_SET))
        return NULL;
    size_t index = expr_list_find_or_add(lifting->cx->arena, &lifting->lifted, expr);
    return expr_column(lifting->cx, lifting->first_column + index, expr->type, expr->nullable);
}

/* Adds columns to `rows` for what `exprs` read of the clock, and rewrites them to read those. */
static const PlanNode *with_clock(ExprContext *cx, const PlanNode *rows, const Expr **exprs,
                                  size_t count)
{
    ClockLifting lifting = { .cx = cx, .first_column = rows->schema.count };
    for (size_t i = 0; i < count; i++)
        exprs[i] = rewrite_expr(cx, exprs[i], lift, &lifting);
    if (lifting.lifted.count == 0)
        return rows;
    const PlanNode *clock = with_distinct(cx, clock_row(cx, lifting.lifted));
    return rows->kind == PLAN_ONE_ROW ? clock : plan_join(cx, JOIN_INNER, rows, clock, NULL);
}

static const PlanNode *apply_clock_term(ExprContext *cx, const PlanNode *rows, const Expr *term)
{
    ThresholdTerm comparison;
    for (size_t side = 0; side < 2 && threshold_term(term, side, &comparison); side++) {
        if (!expr_reads_clock(comparison.operand) && !reads_row(comparison.bound))
            return plan_threshold(cx, rows, &comparison,
                                  clock_row(cx, (ExprList){ &comparison.bound, 1 }));
    }
    const PlanNode *joined = with_clock(cx, rows, &term, 1);
    return plan_first_columns(cx, plan_filter(cx, joined, term), rows->schema.count);
}

/* The terms keep their order, since one may guard the next. */
static const PlanNode *apply_terms(ExprContext *cx, const PlanNode *rows, ExprList terms)
{
    ExprList plain = { 0 };
    for (size_t i = 0; i < terms.count; i++) {
        if (!expr_reads_clock(terms.items[i])) {
            terms_add(cx->arena, &plain, terms.items[i]);
            continue;
        }
        rows = apply_clock_term(cx, apply_conditions(cx, rows, plain), terms.items[i]);
        plain = (ExprList){ 0 };
    }
    return apply_conditions(cx, rows, plain);
}

static const PlanNode *clock_filter(ExprContext *cx, const PlanNode *plan)
{
    ExprList terms = { 0 };
    rewrite_split(cx->arena, plan->condition, &terms);
    return apply_terms(cx, plan->inputs[0], terms);
}

static const PlanNode *clock_project(ExprContext *cx, const PlanNode *plan)
{
    size_t count = plan->schema.count;
    const Expr **exprs = arena_memdup(cx->arena, plan->exprs, count * sizeof *exprs);
    const PlanNode *rows = with_clock(cx, plan->inputs[0], exprs, count);
    return plan_project(cx, rows, exprs, plan_names(cx->arena, plan), count);
}

/* Drops from `plan` the `added` columns that start at `first`. */
static const PlanNode *without_columns(ExprContext *cx, const PlanNode *plan, size_t first,
                                       size_t added)
{
    size_t count = plan->schema.count - added;
    size_t *kept = ARENA_NEW(cx->arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        kept[i] = i < first ? i : i + added;
    return plan_select(cx, plan, kept, count);
}

static const PlanNode *clock_expand(ExprContext *cx, const PlanNode *plan)
{
    const Expr *call = plan->expand.call;
    size_t width = plan->inputs[0]->schema.count;
    const PlanNode *rows = with_clock(cx, plan->inputs[0], &call, 1);
    return without_columns(cx, plan_expand(cx, rows, call, plan->expand.pads), width,
                           rows->schema.count - width);
}

/* The first term that reads the clock, and any that it may guard, move above the join. */
static const PlanNode *clock_inner_join(ExprContext *cx, const PlanNode *plan)
{
    ExprList terms = join_terms(cx, JOIN_INNER, plan->join->condition).required;
    ExprList within = { 0 }, above = { 0 };
    for (size_t i = 0; i < terms.count; i++) {
        const Expr *term = terms.items[i];
        bool guarded = above.count && !infer_only_compares(term) && !join_equality(term);
        terms_add(cx->arena, guarded || expr_reads_clock(term) ? &above : &within, term);
    }
    const Expr *condition = join_condition(cx, JOIN_INNER, (JoinTerms){ .required = within });
    return apply_terms(cx, plan_join(cx, JOIN_INNER, plan->inputs[0], plan->inputs[1], condition),
                       above);
}

/* The clock is joined to the left input, from which the condition then reads it. */
static const PlanNode *clock_outer_join(ExprContext *cx, const PlanNode *plan)
{
    const Join *join = plan->join;
    const PlanNode *left = plan->inputs[JOIN_LEFT_INPUT];
    size_t width = left->schema.count;
    ClockLifting lifting = { .cx = cx, .first_column = join->pair.count };
    const Expr *condition = rewrite_expr(cx, join->condition, lift, &lifting);
    size_t added = lifting.lifted.count;
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, join->pair.count + added);
    for (size_t i = 0; i < join->pair.count; i++)
        columns[i] = expr_column(cx, i < width ? i : i + added, join->pair.columns[i].type, true);
    for (size_t i = 0; i < added; i++)
        columns[join->pair.count + i] =
            expr_column(cx, width + i, lifting.lifted.items[i]->type, true);
    left = plan_join(cx, JOIN_INNER, left, with_distinct(cx, clock_row(cx, lifting.lifted)), NULL);
    plan = plan_join(cx, join->kind, left, plan->inputs[JOIN_RIGHT_INPUT],
                     rewrite_columns(cx, condition, columns));
    return without_columns(cx, plan, width, added);
}

/* `plan` without now() in its own expressions; NULL if they have none. */
static const PlanNode *replacement_for(ExprContext *cx, const PlanNode *plan)
{
    if (plan->kind == PLAN_FILTER && expr_reads_clock(plan->condition))
        return clock_filter(cx, plan);
    if (plan->kind == PLAN_EXPAND && expr_reads_clock(plan->expand.call))
        return clock_expand(cx, plan);
    if (plan->kind == PLAN_JOIN && expr_reads_clock(plan->join->condition))
        return plan->join->kind == JOIN_INNER ? clock_inner_join(cx, plan)
                                              : clock_outer_join(cx, plan);
    for (size_t i = 0; plan->kind == PLAN_PROJECT && i < plan->schema.count; i++) {
        if (expr_reads_clock(plan->exprs[i]))
            return clock_project(cx, plan);
    }
    return NULL;
}

/*
 * The keys and nullability inferred with now() as a constant hold at every flush, so the new node
 * keeps them.
 */
static const PlanNode *replace_clock(ExprContext *cx, const PlanNode *plan)
{
    const PlanNode *replacement = replacement_for(cx, plan);
    return replacement ? plan_in_place_of(cx, replacement, plan) : plan;
}

const PlanNode *plan_with_clock(ExprContext *cx, const PlanNode *plan)
{
    return plan_transform(cx, plan, replace_clock);
}
