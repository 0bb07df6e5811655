/*
 * The cheap way to decorrelate a subquery: pull the conditions that read parameters up to its top,
 * where they become the condition of its join. Only an equality can move above an aggregate, a TopN
 * or a window, by making its inner side part of the group or partition:
 *
 *   SELECT max(y) FROM t WHERE t.k = $1     becomes     SELECT max(y), k FROM t GROUP BY k
 *
 * with the join condition k = $1.
 */
#include "freshet/types/collation.h"
#include "subquery.h"

typedef struct PullUp {
    ExprContext *cx;
    const Subquery *subquery;
} PullUp;

static bool pull(const PullUp *pull_up, const PlanNode *plan, Decorrelated *out);

/* Adds the correlated terms of `condition` to `lifted`, and returns the rest. */
static const Expr *lift_terms(const PullUp *pull_up, const Expr *condition, ExprList *lifted)
{
    ExprList terms = { 0 };
    ExprList kept = { 0 };
    rewrite_split(pull_up->cx->arena, condition, &terms);
    for (size_t i = 0; i < terms.count; i++) {
        bool correlated = subquery_is_read_by(pull_up->subquery, terms.items[i], NULL);
        build_append(pull_up->cx, correlated ? lifted : &kept, terms.items[i]);
    }
    return build_and(pull_up->cx, kept);
}

static void move_conditions(ExprContext *cx, ExprList conditions, const Expr **columns)
{
    for (size_t i = 0; i < conditions.count; i++)
        conditions.items[i] = rewrite_columns(cx, conditions.items[i], columns);
}

static bool pull_filter(const PullUp *pull_up, const PlanNode *plan, Decorrelated *out)
{
    if (!pull(pull_up, plan->inputs[0], out))
        return false;
    const Expr *kept = lift_terms(pull_up, plan->condition, &out->conditions);
    out->rows = plan_filter(pull_up->cx, out->rows, kept);
    return true;
}

static bool pull_project(const PullUp *pull_up, const PlanNode *plan, Decorrelated *out)
{
    ExprContext *cx = pull_up->cx;
    ExprList exprs = { 0 };
    for (size_t i = 0; i < plan->schema.count; i++) {
        if (subquery_is_read_by(pull_up->subquery, plan->exprs[i], NULL))
            return false;
        build_append(cx, &exprs, plan->exprs[i]);
    }
    if (!pull(pull_up, plan->inputs[0], out))
        return false;
    size_t width = out->rows->schema.count;
    bool *read = ARENA_NEW(cx->arena, bool, width);
    for (size_t i = 0; i < out->conditions.count; i++)
        rewrite_mark_columns(out->conditions.items[i], read);
    const Expr **moved = plan_columns(cx, out->rows);
    for (size_t i = 0; i < width; i++) {
        if (!read[i])
            continue;
        build_append(cx, &exprs, moved[i]);
        moved[i] = expr_column(cx, exprs.count - 1, moved[i]->type, moved[i]->nullable);
    }
    move_conditions(cx, out->conditions, moved);
    out->rows = build_project(cx, out->rows, exprs);
    return true;
}

static bool reads_a_column(const Expr *expr)
{
    bool found = expr->kind == EXPR_COLUMN;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = reads_a_column(expr->args[i]);
    return found;
}

static bool is_integer(TypeId id)
{
    return id == TYPE_INT2 || id == TYPE_INT4 || id == TYPE_INT8;
}

/*
 * Finds the side of an equality that reads the rows. The other side must read none, so that it
 * selects one group of them. An operator between two types, or under another collation, might
 * select several groups and is refused.
 */
static bool find_inner_side(const PullUp *pull_up, const Expr *condition, size_t *side)
{
    if (condition->kind != EXPR_CALL || strcmp(condition->function->name, "=") != 0)
        return false;
    *side = reads_a_column(condition->args[1]);
    const Expr *inner = condition->args[*side], *outer = condition->args[!*side];
    bool one_type = inner->type.id == outer->type.id ||
                    (is_integer(inner->type.id) && is_integer(outer->type.id));
    return one_type && collation_equal(condition->collation, inner->type.collation) &&
           !reads_a_column(outer) && !subquery_is_read_by(pull_up->subquery, inner, NULL);
}

static bool pull_past_groups(const PullUp *pull_up, const PlanNode *plan, Decorrelated *out)
{
    ExprContext *cx = pull_up->cx;
    if (!pull(pull_up, plan->inputs[0], out))
        return false;
    ExprList inputs = { 0 };
    build_append_columns(cx, &inputs, out->rows, 0, plan->inputs[0]->schema.count);
    size_t key_count = 0;
    for (size_t i = 0; i < out->conditions.count; i++) {
        const Expr *condition = out->conditions.items[i];
        size_t side;
        if (!reads_a_column(condition))
            continue;
        if (!find_inner_side(pull_up, condition, &side))
            return false;
        const Expr *args[] = { condition->args[0], condition->args[1] };
        build_append(cx, &inputs, args[side]);
        args[side] = expr_column(cx, plan->schema.count + key_count++, args[side]->type, true);
        out->conditions.items[i] = expr_with_args(cx, condition, args);
    }
    out->rows = build_for_each(cx, plan, build_project(cx, out->rows, inputs), key_count);
    return true;
}

/* No condition can be pulled up from a side whose missing rows change the join's result. */
static bool pull_join(const PullUp *pull_up, const PlanNode *plan, Decorrelated *out)
{
    ExprContext *cx = pull_up->cx;
    JoinKind kind = plan->join->kind;
    Decorrelated left, right;
    if (kind == JOIN_FULL || !pull(pull_up, plan->inputs[JOIN_LEFT_INPUT], &left) ||
        !pull(pull_up, plan->inputs[JOIN_RIGHT_INPUT], &right))
        return false;
    const Expr *condition = rewrite_columns(cx, plan->join->condition,
                                            build_pair_columns(cx, plan, left.rows, right.rows));
    if (kind != JOIN_INNER &&
        (right.conditions.count > 0 || subquery_is_read_by(pull_up->subquery, condition, NULL)))
        return false;

    size_t left_width = left.rows->schema.count;
    out->conditions = left.conditions;
    move_conditions(cx, right.conditions, build_shifted_columns(cx, right.rows, left_width));
    for (size_t i = 0; i < right.conditions.count; i++)
        build_append(cx, &out->conditions, right.conditions.items[i]);
    if (kind == JOIN_INNER)
        condition = lift_terms(pull_up, condition, &out->conditions);
    const PlanNode *joined = plan_join(cx, kind, left.rows, right.rows, condition);

    size_t own = plan->inputs[JOIN_LEFT_INPUT]->schema.count;
    size_t added = left_width - own;
    out->rows = build_moved_last(cx, joined, own, added);
    ExprList moved = { 0 };
    build_append_columns(cx, &moved, out->rows, 0, own);
    build_append_columns(cx, &moved, out->rows, joined->schema.count - added, added);
    build_append_columns(cx, &moved, out->rows, own, joined->schema.count - left_width);
    move_conditions(cx, out->conditions, moved.items);
    return true;
}

static bool pull(const PullUp *pull_up, const PlanNode *plan, Decorrelated *out)
{
    *out = (Decorrelated){ .rows = plan };
    if (!subquery_correlates(pull_up->subquery, plan, NULL))
        return true;
    switch (plan->kind) {
    case PLAN_FILTER:
        return pull_filter(pull_up, plan, out);
    case PLAN_PROJECT:
        return pull_project(pull_up, plan, out);
    case PLAN_JOIN:
        return pull_join(pull_up, plan, out);
    case PLAN_SHARED:
        return pull(pull_up, plan->inputs[0], out);
    case PLAN_AGGREGATE:
        return !plan_has_grand_total(plan) && pull_past_groups(pull_up, plan, out);
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
        return pull_past_groups(pull_up, plan, out);
    default:
        return false;
    }
}

bool subquery_pull_up(ExprContext *cx, const Subquery *subquery, const PlanNode *plan,
                      Decorrelated *out)
{
    PullUp pull_up = { cx, subquery };
    if (plan->kind == PLAN_AGGREGATE && plan->aggregate.group_count == 0)
        return pull_past_groups(&pull_up, plan, out);
    return pull(&pull_up, plan, out);
}
