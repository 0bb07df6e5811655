/*
 * Joins one subquery to the rows that need it.
 *
 * The subquery's topmost projections and filters are first removed, to be computed in the join or
 * above it. There they can read parameters freely, and they run only for the rows that need them.
 */
#include "subquery.h"

/* A subquery as the right side of a join. Expressions read the left columns, then the right. */
typedef struct SubquerySide {
    const PlanNode *rows;
    ExprList conditions; /* select the rows that belong to a left row */
    ExprList outputs;
    /*
     * The subquery is an aggregate without GROUP BY, or has no FROM. It then has a row even for a
     * left row without a match.
     */
    bool is_one_row;
    ExprList having; /* conditions that can still reject that one row */
} SubquerySide;

static void rewrite_all(ExprContext *cx, const Subquery *subquery, ExprList exprs,
                        const Expr **values, const Expr **columns)
{
    for (size_t i = 0; i < exprs.count; i++)
        exprs.items[i] = subquery_substitute(cx, subquery, exprs.items[i], values, columns);
}

static void append_all(ExprContext *cx, ExprList *list, ExprList more)
{
    for (size_t i = 0; i < more.count; i++)
        build_append(cx, list, more.items[i]);
}

/*
 * Removes the topmost projections and filters into `outputs` and `conditions`. Returns the node
 * below them, which those then read.
 */
static const PlanNode *strip_top_nodes(ExprContext *cx, const Subquery *subquery, ExprList *outputs,
                                       ExprList *conditions)
{
    const PlanNode *plan = subquery->plan;
    if (subquery->kind != SUBQUERY_EXISTS)
        build_append_columns(cx, outputs, plan, 0, plan->schema.count);
    for (;; plan = plan->inputs[0]) {
        if (plan->kind == PLAN_FILTER) {
            ExprList terms = { 0 };
            rewrite_split(cx->arena, plan->condition, &terms);
            append_all(cx, &terms, *conditions);
            *conditions = terms;
            continue;
        }
        if (plan->kind != PLAN_PROJECT)
            return plan;
        ExprList below = { plan->exprs, plan->schema.count };
        if (!rewrite_can_inline(cx->arena, *outputs, below) ||
            !rewrite_can_inline(cx->arena, *conditions, below))
            return plan;
        rewrite_all(cx, subquery, *outputs, NULL, plan->exprs);
        rewrite_all(cx, subquery, *conditions, NULL, plan->exprs);
    }
}

static bool reads_only(const Expr *expr, size_t column_count)
{
    bool within = expr->kind != EXPR_COLUMN || expr->column < column_count;
    for (size_t i = 0; within && i < expr->arg_count; i++)
        within = reads_only(expr->args[i], column_count);
    return within;
}

/* The rows whose values make up the domain. Extra rows do no harm, unless they raise an error. */
static const PlanNode *outer_rows(ExprContext *cx, const SubqueryUse *use, const Expr *guard)
{
    size_t width = use->base->schema.count;
    bool from_base = !guard || reads_only(guard, width);
    const Subquery *subquery = use->subquery;
    bool *used = ARENA_NEW(cx->arena, bool, subquery->arguments.count);
    subquery_correlates(subquery, subquery->plan, used);
    for (size_t i = 0; from_base && i < subquery->arguments.count; i++)
        from_base = !used[i] || reads_only(use->arguments[i], width);
    const PlanNode *rows = from_base ? use->base : use->rows;
    return guard ? plan_filter(cx, rows, guard) : rows;
}

/*
 * Pulling conditions up computes the subquery even for values that no outer row has. The domain is
 * used instead where that is likely to raise an error: under a guard, or with a scalar subquery
 * inside.
 */
static bool decorrelate(ExprContext *cx, const SubqueryUse *use, const PlanNode *plan,
                        Decorrelated *out)
{
    const Subquery *subquery = use->subquery;
    *out = (Decorrelated){ .rows = plan };
    if (!subquery_correlates(subquery, plan, NULL))
        return true;
    const Expr *guard = use->guard && subquery_can_fail(plan) ? use->guard : NULL;
    if (!guard && !subquery_has_single_join(plan) && subquery_pull_up(cx, subquery, plan, out))
        return true;
    return subquery_over_domain(cx, subquery, plan, outer_rows(cx, use, guard), use->arguments,
                                out);
}

/* The columns of a grand total, read from a join that may have found no group. */
static const Expr **total_columns(ExprContext *cx, const PlanNode *total, size_t offset)
{
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, total->schema.count);
    for (size_t i = 0; i < total->schema.count; i++)
        columns[i] = build_total(cx, &total->aggregate.calls[i],
                                 expr_column(cx, offset + i, total->schema.columns[i].type, true));
    return columns;
}

static bool side_of(ExprContext *cx, const SubqueryUse *use, SubquerySide *out)
{
    const Subquery *subquery = use->subquery;
    if (!subquery_bounded(cx, subquery, subquery->plan))
        return false;
    *out = (SubquerySide){ 0 };
    ExprList terms = { 0 };
    const PlanNode *core = strip_top_nodes(cx, subquery, &out->outputs, &terms);
    out->is_one_row = core->kind == PLAN_ONE_ROW ||
                      (core->kind == PLAN_AGGREGATE && core->aggregate.group_count == 0);
    if (out->is_one_row)
        out->having = terms;
    else
        core = plan_filter(cx, core, build_and(cx, terms));

    Decorrelated decorrelated;
    if (!decorrelate(cx, use, core, &decorrelated))
        return false;
    size_t offset = use->rows->schema.count;
    const Expr **columns = build_shifted_columns(cx, decorrelated.rows, offset);
    out->rows = decorrelated.rows;
    out->conditions = decorrelated.conditions;
    rewrite_all(cx, subquery, out->conditions, use->arguments, columns);
    if (out->is_one_row && out->conditions.count > 0)
        columns = total_columns(cx, core, offset);
    rewrite_all(cx, subquery, out->outputs, use->arguments, columns);
    rewrite_all(cx, subquery, out->having, use->arguments, columns);
    return true;
}

static bool join(ExprContext *cx, SubqueryUse *use, JoinKind kind, const PlanNode *right,
                 ExprList terms)
{
    const Expr *condition = build_and(cx, terms);
    if (rewrite_size(condition, MAX_EXPR_SIZE) > MAX_EXPR_SIZE)
        return subquery_refuse(cx, use->subquery, "so large a condition on a subquery");
    if (kind != JOIN_INNER && expr_encodes_ids(condition))
        return subquery_refuse(cx, use->subquery, "id encoding in the condition of a subquery");
    use->rows =
        subquery_bounded(cx, use->subquery, plan_join(cx, kind, use->rows, right, condition));
    return use->rows != NULL;
}

static bool join_one_row(ExprContext *cx, SubqueryUse *use, const SubquerySide *side)
{
    JoinKind kind = side->conditions.count > 0 ? JOIN_LEFT : JOIN_INNER;
    if (side->rows->kind == PLAN_ONE_ROW && kind == JOIN_INNER)
        return true;
    return join(cx, use, kind, side->rows, side->conditions);
}

/* True where all the terms are, and never NULL. None is evaluated after one that is not true. */
static const Expr *all_true(ExprContext *cx, ExprList terms)
{
    ExprList tests = { 0 };
    for (size_t i = 0; i < terms.count; i++)
        build_append(cx, &tests, rewrite_is_true(cx, terms.items[i]));
    return build_and(cx, tests);
}

/* Makes the outputs NULL where `present` is not true. */
static void pad_outputs(ExprContext *cx, SubquerySide *side, const Expr *present)
{
    for (size_t i = 0; i < side->outputs.count; i++)
        side->outputs.items[i] = build_when(cx, present, side->outputs.items[i]);
}

/* A left or a single join, after which the outputs are NULL in a row without a match. */
static bool join_padded(ExprContext *cx, SubqueryUse *use, JoinKind kind, SubquerySide *side)
{
    if (side->is_one_row) {
        if (side->having.count > 0)
            pad_outputs(cx, side, all_true(cx, side->having));
        return join_one_row(cx, use, side);
    }
    size_t offset = use->rows->schema.count;
    const Expr *matched =
        expr_column(cx, offset + side->rows->schema.count, type_of(TYPE_BOOL), true);
    for (size_t i = 0; i < side->outputs.count; i++) {
        const Expr **output = &side->outputs.items[i];
        if ((*output)->kind == EXPR_COLUMN && (*output)->column >= offset)
            *output = expr_column(cx, (*output)->column, (*output)->type, true);
        else
            *output = build_when(cx, matched, *output);
    }
    ExprList columns = { 0 };
    build_append_columns(cx, &columns, side->rows, 0, side->rows->schema.count);
    build_append(cx, &columns, build_bool(cx, true));
    return join(cx, use, kind, build_project(cx, side->rows, columns), side->conditions);
}

/* The terms that decide whether a row of the subquery counts. */
static ExprList *deciding_terms(SubquerySide *side)
{
    return side->is_one_row ? &side->having : &side->conditions;
}

/* Substitutes `columns` into `expr`. Fails if the result would be too large. */
static const Expr *inline_columns(ExprContext *cx, const SubqueryUse *use, const Expr *expr,
                                  ExprList columns)
{
    if (!rewrite_can_inline(cx->arena, (ExprList){ &expr, 1 }, columns))
        return subquery_refuse(cx, use->subquery, "so large a condition on a subquery");
    return subquery_substitute(cx, use->subquery, expr, use->arguments, columns.items);
}

/* The test of an ANY on a pair of rows. EXISTS has none. */
static const Expr *test_of(ExprContext *cx, const SubqueryUse *use, const SubquerySide *side)
{
    const Expr *test = use->subquery->test;
    return test ? inline_columns(cx, use, test, side->outputs) : build_bool(cx, true);
}

static const Expr *join_mark(ExprContext *cx, SubqueryUse *use, SubquerySide *side,
                             const Expr *test)
{
    ExprList terms = { 0 };
    if (use->guard &&
        !(infer_only_compares(test) && infer_only_compares(build_and(cx, *deciding_terms(side)))))
        build_append(cx, &terms, use->guard);
    build_append(cx, &terms, all_true(cx, *deciding_terms(side)));
    build_append(cx, &terms, test);
    if (side->is_one_row)
        return join_one_row(cx, use, side) ? build_and(cx, terms) : NULL;
    if (!join(cx, use, JOIN_MARK, side->rows, terms))
        return NULL;
    return plan_column(cx, use->rows, use->rows->schema.count - 1);
}

const Expr *subquery_join_value(ExprContext *cx, SubqueryUse *use)
{
    SubquerySide side;
    if (!side_of(cx, use, &side))
        return NULL;
    if (use->subquery->kind != SUBQUERY_SCALAR) {
        const Expr *test = test_of(cx, use, &side);
        return test ? join_mark(cx, use, &side, test) : NULL;
    }
    if (use->guard && !side.is_one_row) {
        ExprList terms = { 0 };
        build_append(cx, &terms, use->guard);
        append_all(cx, &terms, side.conditions);
        side.conditions = terms;
    }
    return join_padded(cx, use, JOIN_SINGLE, &side) ? side.outputs.items[0] : NULL;
}

/* An anti join cannot tell a false test from an unknown one, as NOT IN must. */
const PlanNode *subquery_join_filter(ExprContext *cx, SubqueryUse *use, bool truth)
{
    SubquerySide side;
    const Expr *test = side_of(cx, use, &side) ? test_of(cx, use, &side) : NULL;
    if (!test)
        return NULL;
    if (side.is_one_row || (!truth && test->nullable)) {
        const Expr *mark = join_mark(cx, use, &side, test);
        return mark ? plan_filter(cx, use->rows, truth ? mark : expr_not(cx, mark)) : NULL;
    }
    build_append(cx, &side.conditions, test);
    return join(cx, use, truth ? JOIN_SEMI : JOIN_ANTI, side.rows, side.conditions) ? use->rows
                                                                                    : NULL;
}

const PlanNode *subquery_join_lateral(ExprContext *cx, SubqueryUse *use, JoinKind kind,
                                      const Expr *condition)
{
    SubquerySide side;
    if (!side_of(cx, use, &side))
        return NULL;
    ExprList columns = { 0 };
    build_append_columns(cx, &columns, use->rows, 0, use->rows->schema.count);
    if (condition) {
        ExprList pair = { 0 };
        append_all(cx, &pair, columns);
        append_all(cx, &pair, side.outputs);
        condition = inline_columns(cx, use, condition, pair);
        if (!condition)
            return NULL;
        build_append(cx, deciding_terms(&side), condition);
    }
    bool joined = kind == JOIN_LEFT ? join_padded(cx, use, kind, &side)
                  : side.is_one_row ? join_one_row(cx, use, &side)
                                    : join(cx, use, kind, side.rows, side.conditions);
    if (!joined)
        return NULL;
    if (kind == JOIN_INNER)
        use->rows = plan_filter(cx, use->rows, build_and(cx, side.having));
    append_all(cx, &columns, side.outputs);
    return build_project(cx, use->rows, columns);
}
