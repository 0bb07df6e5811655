/*
 * Replaces the subqueries in a clause's expressions by the columns of joins.
 *
 * A join runs for every row, while CASE, COALESCE, AND and OR evaluate an argument only for some
 * rows. So a subquery among those arguments gets a guard: a condition that is true in the rows that
 * reach it.
 */
#include "subquery.h"

typedef struct JoinedSubquery {
    const Expr *call;
    const Expr *result;
} JoinedSubquery;

typedef struct Lowering {
    ExprContext *cx;
    const PlanNode *base;
    const PlanNode *rows;
    JoinedSubquery
        *joined; /* reusable results: those computed for all rows that reach this expression */
    size_t joined_count;
} Lowering;

static const Expr *lower(Lowering *lowering, const Expr *expr, const Expr *guard);

static const Expr *case_reaches(ExprContext *cx, const Expr **args, size_t index)
{
    ExprList branches = { 0 };
    for (size_t i = 0; i < index; i += 2) {
        build_append(cx, &branches, args[i]);
        build_append(cx, &branches, build_bool(cx, i + 1 == index));
    }
    build_append(cx, &branches, build_bool(cx, index % 2 == 0));
    return build_node(cx, EXPR_CASE, type_of(TYPE_BOOL), branches.items, branches.count);
}

/* Builds the condition under which a node evaluates argument `index`; NULL if it always does. */
static const Expr *reaches(ExprContext *cx, const Expr *node, const Expr **args, size_t index)
{
    if (index == 0 || node->kind == EXPR_CALL)
        return NULL;
    if (node->kind == EXPR_CASE)
        return case_reaches(cx, args, index);
    const Expr *so_far = build_node(cx, node->kind, node->type, args, index);
    const Expr *decided = node->kind == EXPR_COALESCE ? expr_not(cx, expr_is_null(cx, so_far))
                          : node->kind == EXPR_AND    ? expr_not(cx, so_far)
                                                      : so_far;
    return case_reaches(cx, &decided, 2);
}

static const Expr *guard_both(ExprContext *cx, const Expr *outer, const Expr *inner)
{
    if (!outer || !inner)
        return outer ? outer : inner;
    const Expr *args[] = { outer, inner, build_bool(cx, false) };
    return build_node(cx, EXPR_CASE, type_of(TYPE_BOOL), args, COUNT_OF(args));
}

static const Expr *known_result(const Lowering *lowering, const Expr *call)
{
    for (size_t i = 0; i < lowering->joined_count; i++) {
        if (expr_equal(lowering->joined[i].call, call))
            return lowering->joined[i].result;
    }
    return NULL;
}

static bool needs_a_join(const Lowering *lowering, const Expr *expr)
{
    if (subquery_of(expr))
        return !known_result(lowering, expr);
    bool needs = false;
    for (size_t i = 0; !needs && i < expr->arg_count; i++)
        needs = needs_a_join(lowering, expr->args[i]);
    return needs;
}

static const Expr **lower_args(Lowering *lowering, const Expr *expr, const Expr *guard)
{
    ExprContext *cx = lowering->cx;
    const Expr **args = ARENA_NEW(cx->arena, const Expr *, expr->arg_count + 1);
    for (size_t i = 0; i < expr->arg_count; i++) {
        const Expr *reached =
            needs_a_join(lowering, expr->args[i]) ? reaches(cx, expr, args, i) : NULL;
        size_t joined_count = lowering->joined_count;
        args[i] = lower(lowering, expr->args[i], guard_both(cx, guard, reached));
        if (reached)
            lowering->joined_count = joined_count; /* they are valid only for the guarded rows */
        if (!args[i])
            return NULL;
    }
    return args;
}

static bool use_of(Lowering *lowering, const Expr *call, const Expr *guard, SubqueryUse *out)
{
    if (expr_find_call(call, FN_SET))
        return subquery_refuse(lowering->cx, subquery_of(call),
                               "comparing a set-returning function with a subquery");
    const Expr **args = lower_args(lowering, call, guard);
    for (size_t i = 0; args && i < call->arg_count; i++) {
        if (!infer_only_compares(args[i]))
            args[i] = build_when(lowering->cx, guard, args[i]);
    }
    *out = (SubqueryUse){ subquery_of(call), args, guard, lowering->base, lowering->rows };
    return args != NULL;
}

static const Expr *lower_call(Lowering *lowering, const Expr *call, const Expr *guard)
{
    const Expr *result = known_result(lowering, call);
    if (result)
        return result;
    SubqueryUse use;
    result = use_of(lowering, call, guard, &use) ? subquery_join_value(lowering->cx, &use) : NULL;
    if (!result)
        return NULL;
    lowering->rows = use.rows;
    *ARENA_PUSH(lowering->cx->arena, lowering->joined, lowering->joined_count) =
        (JoinedSubquery){ call, result };
    return result;
}

/*
 * A result includes the subquery's topmost expressions, so each level of nesting could multiply its
 * size.
 */
static const Expr *lower(Lowering *lowering, const Expr *expr, const Expr *guard)
{
    const Subquery *first = subquery_find(expr);
    if (!first)
        return expr;
    const Expr *result;
    if (subquery_of(expr)) {
        result = lower_call(lowering, expr, guard);
    } else {
        const Expr **args = lower_args(lowering, expr, guard);
        result = args ? expr_with_args(lowering->cx, expr, args) : NULL;
    }
    if (result && rewrite_size(result, MAX_EXPR_SIZE) > MAX_EXPR_SIZE)
        return subquery_refuse(lowering->cx, first, "so large an expression around a subquery");
    return result;
}

/* The rows are shared, because a subquery that needs a domain reads them a second time. */
static Lowering lowering_over(ExprContext *cx, const PlanNode *rows)
{
    rows = plan_share(cx, rows);
    return (Lowering){ .cx = cx, .base = rows, .rows = rows };
}

const PlanNode *subqueries_lower(ExprContext *cx, const PlanNode *rows, ExprList exprs)
{
    size_t first = 0;
    while (first < exprs.count && !subquery_find(exprs.items[first]))
        first++;
    if (first == exprs.count)
        return rows;
    Lowering lowering = lowering_over(cx, rows);
    for (size_t i = first; i < exprs.count; i++) {
        exprs.items[i] = lower(&lowering, exprs.items[i], NULL);
        if (!exprs.items[i])
            return NULL;
    }
    return lowering.rows;
}

static const PlanNode *filter_by(Lowering *lowering, const Expr *term)
{
    const Expr *call = term;
    bool truth = true;
    for (; call->kind == EXPR_CALL && strcmp(call->function->name, "NOT") == 0; truth = !truth)
        call = call->args[0];
    if (subquery_of(call) && subquery_of(call)->kind != SUBQUERY_SCALAR) {
        SubqueryUse use;
        return use_of(lowering, call, NULL, &use) ? subquery_join_filter(lowering->cx, &use, truth)
                                                  : NULL;
    }
    term = lower(lowering, term, NULL);
    return term ? plan_filter(lowering->cx, lowering->rows, term) : NULL;
}

/* The terms without a subquery go first, where they can join and filter the items of FROM. */
const PlanNode *subqueries_filter(ExprContext *cx, const PlanNode *rows, const Expr *condition)
{
    if (!subquery_find(condition))
        return plan_filter(cx, rows, condition);
    ExprList terms = { 0 }, plain = { 0 }, nested = { 0 };
    rewrite_split(cx->arena, condition, &terms);
    for (size_t i = 0; i < terms.count; i++)
        build_append(cx, subquery_find(terms.items[i]) ? &nested : &plain, terms.items[i]);
    Lowering lowering = lowering_over(cx, plan_filter(cx, rows, build_and(cx, plain)));
    for (size_t i = 0; lowering.rows && i < nested.count; i++)
        lowering.rows = filter_by(&lowering, nested.items[i]);
    return lowering.rows ? plan_first_columns(cx, lowering.rows, rows->schema.count) : NULL;
}
