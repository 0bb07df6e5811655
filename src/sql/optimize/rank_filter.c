/*
 * Turns a filter on row_number, rank or dense_rank into a TopN, which ranks nothing:
 *
 *   Filter n <= 3                  Window n = row_number()
 *     Window n = row_number()  =>    Top 3
 *
 * The window now sees only the top rows, and pruning removes it if nothing else reads the rank.
 */
#include "freshet/expr/function.h"
#include "sql/planner.h"

/* A ranking call in a stack of windows. */
typedef struct RankCall {
    const PlanNode *window;
    const WindowCall *call;
    size_t column;
} RankCall;

static bool find_ranking(const PlanNode *plan, size_t column, RankCall *out)
{
    for (; plan->kind == PLAN_WINDOW; plan = plan->inputs[0]) {
        size_t first = plan->inputs[0]->schema.count;
        if (column >= first) {
            *out = (RankCall){ plan, &plan->window.calls[column - first], column };
            return window_is_ranking(out->call->function);
        }
    }
    return false;
}

/* A condition that is true for the values of a column above `skipped` and up to `last`. */
typedef struct RankLimits {
    size_t column;
    int64_t skipped, last;
} RankLimits;

static bool read_limits(const Expr *condition, RankLimits *out)
{
    if (condition->kind != EXPR_CALL || condition->arg_count != 2)
        return false;
    bool reversed = condition->args[0]->kind == EXPR_CONST;
    const Expr *column = condition->args[reversed];
    const Expr *constant = condition->args[!reversed];
    const char *name = condition->function->name;
    bool is_comparison = strchr("<=>", name[0]) && (!name[1] || strcmp(name + 1, "=") == 0);
    if (!is_comparison || column->kind != EXPR_COLUMN || constant->kind != EXPR_CONST ||
        constant->value.null || constant->type.id < TYPE_INT2 || constant->type.id > TYPE_INT8)
        return false;

    int64_t bound = MAX(constant->value.i, 0);
    bool inclusive = strchr(name, '=') != NULL;
    *out = (RankLimits){ column->column, 0, NO_LIMIT };
    if (name[0] != (reversed ? '<' : '>'))
        out->last = bound - !inclusive;
    if (name[0] != (reversed ? '>' : '<'))
        out->skipped = MAX(bound - inclusive, 0);
    return true;
}

/*
 * Combines the conditions on one ranking into a TopN. `rest` receives the conditions that the TopN
 * does not cover. rank() has gaps, so the rank of the first row shown would be unknown. Its TopN
 * therefore skips no rows, and the lower limit stays a filter.
 */
static TopPlan gather_limits(ExprContext *cx, const RankCall *ranking, ExprList conditions,
                             ExprList *rest)
{
    TopPlan top = { ranking->window->window.ordering, ranking->call->function, 0, NO_LIMIT };
    *rest = (ExprList){ 0 };
    for (size_t i = 0; i < conditions.count; i++) {
        RankLimits limits;
        if (read_limits(conditions.items[i], &limits) && limits.column == ranking->column) {
            top.skipped = MAX(top.skipped, limits.skipped);
            top.last = MIN(top.last, limits.last);
        } else {
            *ARENA_PUSH(cx->arena, rest->items, rest->count) = conditions.items[i];
        }
    }
    if (top.ranking == WINDOW_RANK && top.skipped > 0) {
        Type type = ranking->call->type;
        *ARENA_PUSH(cx->arena, rest->items, rest->count) =
            expr_operator(cx, ">", expr_column(cx, ranking->column, type, false),
                          expr_const(cx, type, value_int(top.skipped)));
        top.skipped = 0;
    }
    return top;
}

/* Plans the top rows. They have at least the columns that `plan` has before the rank. */
static const PlanNode *top_rows(ExprContext *cx, const PlanNode *plan, const RankCall *ranking,
                                TopPlan top)
{
    if (ranking->window != plan || plan->window.call_count > 1)
        return plan_top(cx, plan, top);
    const PlanNode *input = plan->inputs[0];
    const Ordering *ordering = &top.ordering;
    if (input->kind != PLAN_COPIES || ordering->key_count == 0 ||
        ordering->keys[ordering->key_count - 1].column != input->schema.count - 1)
        return plan_top(cx, input, top);
    /*
     * A TopN handles duplicate rows by itself, so only the rows that it keeps need to be numbered.
     */
    top.ordering.key_count--;
    top.ordering.tie_count -= top.ordering.tie_count > 0;
    return plan_copies(cx, plan_top(cx, input->inputs[0], top), input->copies);
}

static const PlanNode *rank_top_rows(ExprContext *cx, const PlanNode *plan, const RankCall *ranking,
                                     TopPlan top)
{
    const PlanNode *rows = top_rows(cx, plan, ranking, top);
    const Expr *rank = expr_const(cx, ranking->call->type, value_int(top.last));
    if (top.last - top.skipped > 1) {
        WindowPlan window = ranking->window->window;
        window.calls = ARENA_NEW(cx->arena, WindowCall, 1);
        window.call_count = 1;
        window.calls[0] = *ranking->call;
        window.calls[0].number = top.skipped;
        rows = plan_window(cx, rows, window);
        rank = plan_column(cx, rows, rows->schema.count - 1);
    }
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, plan->schema.count);
    for (size_t i = 0; i < plan->schema.count; i++)
        exprs[i] = i == ranking->column ? rank : plan_column(cx, rows, i);
    return plan_project(cx, rows, exprs, plan_names(cx->arena, plan), plan->schema.count);
}

const PlanNode *rank_filter_apply(ExprContext *cx, const PlanNode *window, ExprList *conditions)
{
    for (size_t i = 0; i < conditions->count; i++) {
        RankLimits limits;
        RankCall ranking;
        if (!read_limits(conditions->items[i], &limits) ||
            !find_ranking(window, limits.column, &ranking))
            continue;
        ExprList rest;
        TopPlan top = gather_limits(cx, &ranking, *conditions, &rest);
        if (top.skipped == 0 && top.last == NO_LIMIT)
            continue;
        *conditions = rest;
        return rank_top_rows(cx, window, &ranking, top);
    }
    return NULL;
}
