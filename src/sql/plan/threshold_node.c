/*
 * The threshold node, which compares rows with a single changing value: the clock, or a scalar
 * subquery. It exists because a join would retract every row that passes the old value and insert
 * every row that passes the new one.
 */
#include "freshet/expr/function.h"
#include "sql/join/join_internal.h"

/* If the term is a comparison, returns the PASS_* flags for which it is true. Otherwise 0. */
static unsigned passing_flags(const Expr **term)
{
    static const char *const names[PASS_ANY] = {
        [PASS_BELOW] = "<", [PASS_BELOW | PASS_EQUAL] = "<=", [PASS_EQUAL] = "=",
        [PASS_ABOVE] = ">", [PASS_ABOVE | PASS_EQUAL] = ">=", [PASS_BELOW | PASS_ABOVE] = "<>",
    };
    const Function *function = (*term)->function;
    if (function && strcmp(function->name, "NOT") == 0) {
        *term = (*term)->args[0];
        unsigned passing = passing_flags(term);
        return passing ? passing ^ PASS_ANY : 0;
    }
    for (unsigned passing = 1; function && !(*term)->element_operator && passing < PASS_ANY;
         passing++) {
        if (strcmp(function->name, names[passing]) == 0)
            return passing;
    }
    return 0;
}

/* The same comparison with its operands exchanged. */
static unsigned passing_mirrored(unsigned passing)
{
    return (passing & PASS_EQUAL) | (passing & PASS_BELOW ? PASS_ABOVE : 0) |
           (passing & PASS_ABOVE ? PASS_BELOW : 0);
}

bool threshold_term(const Expr *term, size_t side, ThresholdTerm *out)
{
    unsigned passing = passing_flags(&term);
    if (passing)
        *out = (ThresholdTerm){ term->args[side], term->args[!side],
                                side ? passing_mirrored(passing) : passing, term->collation };
    return passing != 0;
}

const PlanNode *plan_threshold(ExprContext *cx, const PlanNode *rows, const ThresholdTerm *term,
                               const PlanNode *bound)
{
    const Expr *pair[] = { term->operand, plan_column(cx, bound, 0) };
    ThresholdPlan threshold = { .passing = term->passing };
    Error unused = { 0 }; /* this cannot fail, since an operator has accepted both types */
    expr_common_type(pair, COUNT_OF(pair), "comparison", &threshold.type, &(size_t){ 0 }, &unused);
    threshold.type.collation = term->collation;
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        if (pair[i]->type.id != threshold.type.id)
            pair[i] = expr_cast(cx, pair[i], type_of(threshold.type.id), CAST_IMPLICIT);
    }
    ExprList columns = { 0 };
    for (size_t i = 0; i < rows->schema.count; i++)
        terms_add(cx->arena, &columns, plan_column(cx, rows, i));
    threshold.column = pair[0]->kind == EXPR_COLUMN
                           ? pair[0]->column
                           : expr_list_find_or_add(cx->arena, &columns, pair[0]);
    const char **unnamed = ARENA_NEW(cx->arena, const char *, columns.count);
    const PlanNode *inputs[] = {
        columns.count == rows->schema.count
            ? rows
            : plan_project(cx, rows, columns.items, unnamed, columns.count),
        pair[1]->kind == EXPR_COLUMN
            ? bound
            : plan_project(cx, bound, arena_memdup(cx->arena, &pair[1], sizeof *pair),
                           (const char *[]){ "bound" }, 1),
    };
    PlanNode *node = plan_node_new(cx->arena, PLAN_THRESHOLD, inputs, COUNT_OF(inputs));
    node->threshold = threshold;
    node->schema = inputs[0]->schema;
    node->keys = inputs[0]->keys;
    node->key_count = inputs[0]->key_count;
    return plan_first_columns(cx, node, rows->schema.count);
}

void explain_threshold_heading(const PlanNode *plan, Buf *out)
{
    unsigned passing = plan->threshold.passing;
    Expr column = { .kind = EXPR_COLUMN, .column = plan->threshold.column };
    buf_put_str(out, "Threshold ");
    expr_format(&column, &plan->schema, out);
    buf_printf(out, " %s%s%s bound", passing & PASS_BELOW ? "<" : "",
               passing & PASS_ABOVE ? ">" : "", passing & PASS_EQUAL ? "=" : "");
}

/*
 * `plan` is a projection of a join. If the join's input on `side` only sets a bound for the other
 * input, returns an equivalent plan with a threshold. Otherwise NULL.
 */
static const PlanNode *bounded_by(ExprContext *cx, const PlanNode *plan, const Expr *condition,
                                  size_t side)
{
    const PlanNode *join = plan->inputs[0], *rows = join->inputs[!side], *one = join->inputs[side];
    size_t left_width = join->inputs[JOIN_LEFT_INPUT]->schema.count;
    Reads own = side == JOIN_LEFT_INPUT ? READS_LEFT : READS_RIGHT;
    ThresholdTerm term;
    if (one->key_count == 0 || one->keys[0].count > 0 || !threshold_term(condition, 0, &term))
        return NULL;
    if (join_reads(term.bound, left_width) != own)
        threshold_term(condition, 1, &term);
    if (join_reads(term.bound, left_width) != own || (join_reads(term.operand, left_width) & own))
        return NULL;

    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, join->schema.count);
    for (size_t i = 0; i < join->schema.count; i++)
        columns[i] = i < left_width
                         ? plan_column(cx, join->inputs[JOIN_LEFT_INPUT], i)
                         : plan_column(cx, join->inputs[JOIN_RIGHT_INPUT], i - left_width);
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, plan->schema.count + 1);
    for (size_t i = 0; i < plan->schema.count; i++) {
        if (join_reads(plan->exprs[i], left_width) & own)
            return NULL;
        exprs[i] = rewrite_columns(cx, plan->exprs[i], columns);
    }
    term.operand = rewrite_columns(cx, term.operand, columns);
    const Expr **bound = &exprs[plan->schema.count];
    *bound = rewrite_columns(cx, term.bound, columns);
    if (one->schema.count > 1 || (*bound)->kind != EXPR_COLUMN)
        one = plan_project(cx, one, bound, (const char *[]){ "bound" }, 1);
    return plan_project(cx, plan_threshold(cx, rows, &term, one), exprs,
                        plan_names(cx->arena, plan), plan->schema.count);
}

static const PlanNode *replace_join(ExprContext *cx, const PlanNode *plan)
{
    const PlanNode *join = plan->kind == PLAN_PROJECT ? plan->inputs[0] : plan;
    if (join == plan || join->kind != PLAN_JOIN || join->join->kind != JOIN_INNER ||
        join->join->key_count > 0)
        return plan;
    ExprList terms = join_terms(cx, JOIN_INNER, join->join->condition).required;
    for (size_t side = JOIN_INPUTS; terms.count == 1 && side-- > 0;) {
        const PlanNode *replacement = bounded_by(cx, plan, terms.items[0], side);
        if (replacement)
            return plan_in_place_of(cx, replacement, plan);
    }
    return plan;
}

const PlanNode *plan_with_thresholds(ExprContext *cx, const PlanNode *plan)
{
    return plan_transform(cx, plan, replace_join);
}
