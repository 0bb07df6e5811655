/* Splits a join's condition into terms, and combines terms into a condition. */
#include "freshet/expr/function.h"
#include "join_internal.h"

static bool is_call(const Expr *expr, const char *name)
{
    return expr->kind == EXPR_CALL && strcmp(expr->function->name, name) == 0;
}

bool expr_encodes_ids(const Expr *expr)
{
    return expr_find_call(expr, FN_ID) != NULL;
}

const Expr *join_equality(const Expr *term)
{
    if (is_call(term, "NOT") && is_call(term->args[0], "IS DISTINCT FROM"))
        return term->args[0];
    return is_call(term, "=") ? term : NULL;
}

Reads join_reads(const Expr *expr, size_t left_width)
{
    if (expr->kind == EXPR_COLUMN)
        return expr->column < left_width ? READS_LEFT : READS_RIGHT;
    unsigned reads = READS_NONE;
    for (size_t i = 0; i < expr->arg_count; i++)
        reads |= join_reads(expr->args[i], left_width);
    return (Reads)reads;
}

typedef struct ColumnShift {
    ExprContext *cx;
    size_t by;
} ColumnShift;

static const Expr *shift_down(const Expr *expr, void *context)
{
    const ColumnShift *shift = context;
    if (expr->kind != EXPR_COLUMN)
        return NULL;
    return expr_column(shift->cx, expr->column - shift->by, expr->type, expr->nullable);
}

const Expr *join_to_right(ExprContext *cx, const Expr *expr, size_t left_width)
{
    return rewrite_expr(cx, expr, shift_down, &(ColumnShift){ cx, left_width });
}

static bool same_term(const Expr *a, const Expr *b)
{
    return expr_equal(a, b) ||
           (is_call(a, "=") && is_call(b, "=") && expr_equal(a->args[0], b->args[1]) &&
            expr_equal(a->args[1], b->args[0]));
}

static bool has_term(ExprList terms, const Expr *term)
{
    for (size_t i = 0; i < terms.count; i++) {
        if (same_term(terms.items[i], term))
            return true;
    }
    return false;
}

/* (k AND a) OR (k AND b) is k AND (a OR b), where k can be a key. */
static void split_or(ExprContext *cx, const Expr *any, ExprList *out)
{
    ExprList *arms = ARENA_NEW(cx->arena, ExprList, any->arg_count);
    for (size_t i = 0; i < any->arg_count; i++)
        rewrite_split(cx->arena, any->args[i], &arms[i]);
    ExprList common = { 0 };
    for (size_t t = 0; t < arms[0].count; t++) {
        const Expr *term = arms[0].items[t];
        bool shared = join_equality(term) || infer_only_compares(term);
        for (size_t i = 1; shared && i < any->arg_count; i++)
            shared = has_term(arms[i], term);
        if (shared) {
            terms_add(cx->arena, &common, term);
            terms_add(cx->arena, out, term);
        }
    }
    const Expr **rests = ARENA_NEW(cx->arena, const Expr *, any->arg_count);
    for (size_t i = 0; common.count && i < any->arg_count; i++) {
        ExprList rest = { 0 };
        for (size_t t = 0; t < arms[i].count; t++) {
            if (!has_term(common, arms[i].items[t]))
                terms_add(cx->arena, &rest, arms[i].items[t]);
        }
        if (rest.count == 0)
            return;
        rests[i] = join_condition(cx, JOIN_INNER, (JoinTerms){ .required = rest });
    }
    terms_add(cx->arena, out, common.count ? expr_logic(cx, EXPR_OR, rests, any->arg_count) : any);
}

void join_split(ExprContext *cx, const Expr *condition, ExprList *out)
{
    ExprList terms = { 0 };
    rewrite_split(cx->arena, condition, &terms);
    for (size_t i = 0; i < terms.count; i++) {
        if (terms.items[i]->kind == EXPR_OR)
            split_or(cx, terms.items[i], out);
        else
            terms_add(cx->arena, out, terms.items[i]);
    }
}

static void split_mark(ExprContext *cx, const Expr *condition, JoinTerms *out)
{
    if (!condition->nullable) {
        join_split(cx, condition, &out->required);
    } else if (condition->kind != EXPR_AND) {
        terms_add(cx->arena, &out->three_valued, condition);
    } else {
        for (size_t i = 0; i < condition->arg_count; i++)
            split_mark(cx, condition->args[i], out);
    }
}

JoinTerms join_terms(ExprContext *cx, JoinKind kind, const Expr *condition)
{
    JoinTerms terms = { 0 };
    if (condition && kind == JOIN_MARK)
        split_mark(cx, condition, &terms);
    else if (condition)
        join_split(cx, condition, &terms.required);
    return terms;
}

/*
 * AND keeps evaluating after a NULL. So a term that precedes one that can fail must yield false
 * instead of NULL.
 */
const Expr *join_condition(ExprContext *cx, JoinKind kind, JoinTerms terms)
{
    size_t count = terms.required.count + terms.three_valued.count;
    const Expr **all = ARENA_NEW(cx->arena, const Expr *, count);
    for (size_t i = 0; i < terms.three_valued.count; i++)
        all[terms.required.count + i] = terms.three_valued.items[i];
    bool two_valued = kind == JOIN_MARK;
    for (size_t i = terms.required.count; i-- > 0;) {
        const Expr *term = terms.required.items[i];
        all[i] = two_valued ? rewrite_is_true(cx, term) : term;
        two_valued |= !infer_only_compares(term);
    }
    return count ? expr_logic(cx, EXPR_AND, all, count) : NULL;
}
