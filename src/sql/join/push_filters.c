/*
 * Pushes conditions through a join. Also simplifies an outer join whose NULL-padded rows the
 * conditions would discard.
 */
#include "join_internal.h"

static const PlanNode *reduce_outer_joins(ExprContext *cx, const PlanNode *plan,
                                          const bool *not_null);

static bool any_of(const bool *flags, size_t count)
{
    return memchr(flags, true, count) != NULL;
}

static bool *flags_from(Arena *arena, const bool *flags, size_t given, size_t count)
{
    return memcpy(ARENA_NEW(arena, bool, count), flags, given * sizeof *flags);
}

static const PlanNode *reduce_filter(ExprContext *cx, const PlanNode *plan, const bool *not_null)
{
    size_t count = plan->schema.count;
    bool *below = flags_from(cx->arena, not_null, count, count);
    infer_implied_not_null(cx->arena, plan->condition, below, count);
    const PlanNode *input = reduce_outer_joins(cx, plan->inputs[0], below);
    return input == plan->inputs[0] ? plan : plan_filter(cx, input, plan->condition);
}

static const PlanNode *reduce_project(ExprContext *cx, const PlanNode *plan, const bool *not_null)
{
    size_t count = plan->schema.count;
    bool *below = ARENA_NEW(cx->arena, bool, plan->inputs[0]->schema.count);
    for (size_t i = 0; i < count; i++) {
        size_t column = infer_underlying_column(plan->exprs[i]);
        if (not_null[i] && column != NO_COLUMN)
            below[column] = true;
    }
    const PlanNode *input = reduce_outer_joins(cx, plan->inputs[0], below);
    if (input == plan->inputs[0])
        return plan;
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        exprs[i] = plan->exprs[i];
    return plan_project(cx, input, exprs, plan_names(cx->arena, plan), count);
}

static const PlanNode *reduce_join(ExprContext *cx, const PlanNode *plan, const bool *not_null)
{
    const Join *join = plan->join;
    const PlanNode *left = plan->inputs[JOIN_LEFT_INPUT], *right = plan->inputs[JOIN_RIGHT_INPUT];
    size_t left_width = left->schema.count, width = join->pair.count;
    /* In a single join, a row that is discarded later still counts as a second match. */
    bool *known =
        flags_from(cx->arena, not_null, join_yields_pairs(join->kind) ? width : left_width, width);
    bool keeps_left = join->kind != JOIN_INNER && join->kind != JOIN_SEMI &&
                      !any_of(known + left_width, width - left_width);
    bool keeps_right = join->kind == JOIN_FULL && !any_of(known, left_width);

    bool *matched = flags_from(cx->arena, known, width, width);
    if (join->kind != JOIN_MARK)
        infer_implied_not_null(cx->arena, join->condition, matched, width);
    left = reduce_outer_joins(cx, left, keeps_left ? known : matched);
    right = reduce_outer_joins(cx, right, (keeps_right ? known : matched) + left_width);

    if (keeps_right && !keeps_left)
        return plan_right_join(cx, left, right, join->condition);
    JoinKind kind = join->kind;
    if (join_yields_pairs(kind) && !keeps_right)
        kind = keeps_left ? JOIN_LEFT : JOIN_INNER;
    if (kind == join->kind && left == plan->inputs[0] && right == plan->inputs[1])
        return plan;
    return plan_join(cx, kind, left, right, join->condition);
}

/*
 * Returns a plan that agrees with `plan` on the rows where the `not_null` columns are not NULL. It
 * may be `plan` itself.
 */
static const PlanNode *reduce_outer_joins(ExprContext *cx, const PlanNode *plan,
                                          const bool *not_null)
{
    if (plan->kind == PLAN_FILTER)
        return reduce_filter(cx, plan, not_null);
    if (plan->kind == PLAN_PROJECT)
        return reduce_project(cx, plan, not_null);
    return plan->kind == PLAN_JOIN ? reduce_join(cx, plan, not_null) : plan;
}

/*
 * Handles every kind of join but the inner one. Filters move into the preserved side, and the terms
 * of ON into the other side.
 */
static const PlanNode *push_into_non_inner_join(ExprContext *cx, const PlanNode *plan,
                                                ExprList conditions)
{
    Arena *arena = cx->arena;
    JoinKind kind = plan->join->kind;
    size_t left_width = plan->inputs[JOIN_LEFT_INPUT]->schema.count;
    ExprList left = { 0 }, right = { 0 }, above = { 0 };
    ExprList split = { 0 };
    for (size_t i = 0; i < conditions.count; i++)
        join_split(cx, conditions.items[i], &split);
    for (size_t i = 0; i < split.count; i++) {
        bool moves_down =
            kind != JOIN_FULL && !(join_reads(split.items[i], left_width) & READS_RIGHT);
        terms_add(arena, moves_down ? &left : &above, split.items[i]);
    }

    JoinTerms terms = join_terms(cx, kind, plan->join->condition);
    JoinTerms kept = { .three_valued = terms.three_valued };
    for (size_t i = 0; i < terms.required.count; i++) {
        const Expr *term = terms.required.items[i];
        Reads reads = join_reads(term, left_width);
        if (kind != JOIN_FULL && !(reads & READS_LEFT))
            terms_add(arena, &right, join_to_right(cx, term, left_width));
        else
            terms_add(arena, kind == JOIN_SEMI && reads == READS_LEFT ? &left : &kept.required,
                      term);
    }
    const PlanNode *left_rows = push_conditions(cx, plan->inputs[JOIN_LEFT_INPUT], left);
    const PlanNode *right_rows = push_conditions(cx, plan->inputs[JOIN_RIGHT_INPUT], right);
    plan = plan_join(cx, kind, left_rows, right_rows, join_condition(cx, kind, kept));
    return apply_conditions(cx, plan, above);
}

const PlanNode *push_into_join(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    bool *not_null = ARENA_NEW(cx->arena, bool, plan->schema.count);
    for (size_t i = 0; i < conditions.count; i++)
        infer_implied_not_null(cx->arena, conditions.items[i], not_null, plan->schema.count);
    plan = reduce_outer_joins(cx, plan, not_null);
    if (plan->kind != PLAN_JOIN)
        return push_conditions(cx, plan, conditions);
    return plan->join->kind == JOIN_INNER ? join_reorder(cx, plan, conditions)
                                          : push_into_non_inner_join(cx, plan, conditions);
}
