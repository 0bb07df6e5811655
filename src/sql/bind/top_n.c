/*
 * Binds and plans DISTINCT ON, LIMIT, OFFSET and FETCH, the clauses that choose rows by ORDER BY.
 * Each becomes a TopN node.
 */
#include "freshet/expr/eval.h"
#include "window_internal.h"

KeyOrder bind_key_order(const json_t *item)
{
    bool descending = field_is(item, "sortby_dir", "SORTBY_DESC");
    return (KeyOrder){ descending, field_is(item, "sortby_nulls", "SORTBY_NULLS_DEFAULT")
                                       ? descending
                                       : field_is(item, "sortby_nulls", "SORTBY_NULLS_FIRST") };
}

ExprList expr_list_of_columns(ExprContext *cx, const PlanNode *rows, size_t width)
{
    ExprList list = { 0 };
    for (size_t i = 0; i < width; i++)
        *ARENA_PUSH(cx->arena, list.items, list.count) = plan_column(cx, rows, i);
    return list;
}

const Expr *bind_without_columns(Scope *scope, const json_t *node, const char *clause)
{
    const char *outer = scope->no_aggregates_in;
    size_t mention_count = scope->mention_count;
    scope->no_aggregates_in = clause;
    const Expr *expr = bind_expr(scope, node);
    scope->no_aggregates_in = outer;
    if (!expr || scope->mention_count == mention_count)
        return expr;
    const char *word = strrchr(clause, ' ');
    return bind_fail(scope, scope->mentions[mention_count].position,
                     SQLSTATE_INVALID_COLUMN_REFERENCE, "argument of %s must not contain variables",
                     word ? word + 1 : clause);
}

const Expr *bind_constant_as(Scope *scope, const Expr *expr, const json_t *node, TypeId type,
                             const char *clause)
{
    ExprContext *cx = scope->cx;
    const Expr *converted = expr_cast(cx, expr, type_of(type), CAST_ASSIGNMENT);
    if (!converted && expr->type.id != TYPE_UNKNOWN)
        return bind_fail(scope, node_start(node), SQLSTATE_DATATYPE_MISMATCH,
                         "argument of %s must be type %s, not type %s", clause, type_name(type),
                         type_name(expr->type.id));
    if (!converted || converted->kind == EXPR_CONST)
        return bind_locate_error(scope, converted, node_start(node), node, NULL);

    /*
     * Constant folding left the expression alone: either it fails, or its value is known only at
     * run time.
     */
    Eval eval = { .arena = cx->arena, .zone = cx->zone, .input = &(Delta){ .count = 1 } };
    if (converted->constant)
        expr_eval(&eval, converted);
    if (eval.failures)
        return bind_fail(scope, node_start(node), SQLSTATE_DATA_EXCEPTION, "%s", eval.failures[0]);
    return bind_refuse(scope, node_start(node),
                       arena_printf(cx->arena, "%s that is not constant", clause));
}

/* Leaves `*out` alone if the count is absent or NULL. */
static bool bind_count(Scope *scope, const json_t *node, const char *clause, const char *sqlstate,
                       int64_t *out)
{
    if (!node)
        return true;
    const Expr *count = bind_without_columns(scope, node, clause);
    count = count ? bind_constant_as(scope, count, node, TYPE_INT8, clause) : NULL;
    if (!count || count->value.null)
        return count != NULL;
    *out = count->value.i;
    return *out >= 0 ||
           bind_fail(scope, node_start(node), sqlstate, "%s must not be negative", clause);
}

bool bind_limit(Scope *scope, const json_t *select)
{
    const json_t *count = json_object_get(select, "limitCount");
    scope->limit = NO_LIMIT;
    scope->with_ties = field_is(select, "limitOption", "LIMIT_OPTION_WITH_TIES");
    if (scope->with_ties && field_flag(node_as(count, "A_Const"), "isnull"))
        return bind_fail(scope, 0, SQLSTATE_INVALID_LIMIT,
                         "row count cannot be null in FETCH FIRST ... WITH TIES clause");
    return bind_count(scope, json_object_get(select, "limitOffset"), "OFFSET",
                      SQLSTATE_INVALID_OFFSET, &scope->offset) &&
           bind_count(scope, count, "LIMIT", SQLSTATE_INVALID_LIMIT, &scope->limit);
}

static bool is_distinct_on(const Scope *scope, size_t target)
{
    for (size_t i = 0; i < scope->order.partition_count; i++) {
        if (expr_equal(scope->targets[scope->order.partition[i]].expr, scope->targets[target].expr))
            return true;
    }
    return false;
}

bool bind_distinct_on(Scope *scope, const json_t *items)
{
    Ordering *order = &scope->order;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *node = json_array_get(items, i);
        size_t target;
        if (!bind_sort_target(scope, node, "DISTINCT ON", &target) ||
            !bind_check_equality(scope, scope->targets[target].expr, node_start(node)))
            return false;
        *ARENA_PUSH(scope->cx->arena, order->partition, order->partition_count) = target;
    }

    /* ORDER BY must list all the DISTINCT ON expressions before it lists any other. */
    size_t leading = 0;
    while (leading < order->key_count && is_distinct_on(scope, order->keys[leading].column))
        leading++;
    for (size_t i = 0; leading < order->key_count && i < order->partition_count; i++) {
        const Expr *expr = scope->targets[order->partition[i]].expr;
        size_t key = 0;
        while (key < leading && !expr_equal(scope->targets[order->keys[key].column].expr, expr))
            key++;
        if (key == leading)
            return bind_fail(
                scope, node_start(json_array_get(items, i)), SQLSTATE_INVALID_COLUMN_REFERENCE,
                "SELECT DISTINCT ON expressions must match initial ORDER BY expressions");
    }

    /* PostgreSQL also sorts by the DISTINCT ON expressions that ORDER BY leaves out. */
    for (size_t i = 0; i < order->partition_count; i++) {
        size_t key = 0;
        while (key < order->key_count && order->keys[key].column != order->partition[i])
            key++;
        if (key == order->key_count)
            *ARENA_PUSH(scope->cx->arena, order->keys, order->key_count) =
                (OrderKey){ .column = order->partition[i] };
    }
    return true;
}

/* Adds keys until no rows can tie. Returns how many of them are those of the whole row. */
static size_t break_ties(Scope *scope, Ordering *ordering, const PlanNode *rows, size_t width)
{
    if (order_is_followed(scope->input_kind, scope->order.peer_count > 0))
        order_follow_input(scope, ordering, rows, false);
    size_t before = ordering->key_count;
    order_break_ties(scope, ordering, rows, width, false);
    return ordering->key_count - before;
}

/* Plans DISTINCT ON. Sort keys that are also partition columns have no effect, and are dropped. */
static const PlanNode *plan_distinct_on(Scope *scope, const PlanNode *rows, Ordering ordering,
                                        size_t width)
{
    ExprContext *cx = scope->cx;
    bool *partitions = ARENA_NEW(cx->arena, bool, rows->schema.count);
    Ordering within = { .partition = ordering.partition,
                        .partition_count = ordering.partition_count };
    ordering_mark_columns(&within, partitions);
    for (size_t i = 0; i < ordering.key_count; i++) {
        if (!partitions[ordering.keys[i].column])
            *ARENA_PUSH(cx->arena, within.keys, within.key_count) = ordering.keys[i];
    }
    within.peer_count = within.key_count;
    break_ties(scope, &within, rows, width);
    return plan_top(cx, rows, (TopPlan){ within, WINDOW_ROW_NUMBER, 0, 1 });
}

static const PlanNode *plan_limit(const Scope *scope, const PlanNode *rows, Ordering ordering)
{
    ExprContext *cx = scope->cx;
    int64_t last = scope->offset + MIN(scope->limit, NO_LIMIT - scope->offset);
    if (scope->with_ties && scope->limit > 0) {
        rows = plan_top(cx, rows, (TopPlan){ ordering, WINDOW_RANK, 0, last });
        last = NO_LIMIT;
    }
    return plan_top(cx, rows, (TopPlan){ ordering, WINDOW_ROW_NUMBER, scope->offset, last });
}

static bool returns_set(const TargetEntry *target)
{
    return expr_find_call(target->expr, FN_SET);
}

/* PostgreSQL calls a set-returning function after it has sorted, unless it sorts by the result. */
static bool sorts_before_set_call(const Scope *scope)
{
    bool before = scope->order.peer_count > 0;
    for (size_t i = 0; before && i < scope->order.key_count; i++)
        before = !returns_set(&scope->targets[scope->order.keys[i].column]);
    return before;
}

/*
 * Applies DISTINCT ON before the select list's set-returning function. The rows keep their columns.
 */
static const PlanNode *plan_distinct_on_before_set_call(Scope *scope, const PlanNode *rows,
                                                        size_t width)
{
    ExprContext *cx = scope->cx;
    ExprList columns = expr_list_of_columns(cx, rows, rows->schema.count);
    size_t *column_map = ARENA_NEW(cx->arena, size_t, scope->target_count);
    for (size_t i = 0; i < scope->order.key_count; i++) {
        size_t target = scope->order.keys[i].column;
        column_map[target] =
            expr_list_find_or_add(cx->arena, &columns, scope->targets[target].expr);
    }
    Ordering ordering = ordering_moved(cx->arena, &scope->order, column_map);
    scope->order.partition_count = 0;
    return plan_distinct_on(scope, build_project(cx, rows, columns), ordering, width);
}

/*
 * Calls the select list's set-returning function. `*ties` receives the order of the result: first
 * by the input row, and then in the order in which the function returned its rows.
 */
static const PlanNode *plan_set_call(Scope *scope, const PlanNode *rows, size_t width,
                                     Ordering *ties)
{
    ExprContext *cx = scope->cx;
    rows = order_number_copies(cx, rows);
    break_ties(scope, ties, rows, width);
    ordering_break_ties(cx->arena, ties, rows, width, rows->schema.count, false);
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, scope->target_count);
    for (size_t i = 0; i < scope->target_count; i++)
        exprs[i] = scope->targets[i].expr;
    rows = plan_lift_set_call(cx, rows, exprs, scope->target_count);
    for (size_t i = 0; i < scope->target_count; i++)
        scope->targets[i].expr = exprs[i];
    *ARENA_PUSH(cx->arena, ties->keys, ties->key_count) =
        (OrderKey){ .column = rows->schema.count - 1 };
    return rows;
}

/* Computes the targets, after the first `width` columns. Returns their ordering. */
static Ordering plan_targets(Scope *scope, const PlanNode **rows, size_t width)
{
    ExprContext *cx = scope->cx;
    ExprList columns = expr_list_of_columns(cx, *rows, width);
    size_t *column_map = ARENA_NEW(cx->arena, size_t, scope->target_count);
    for (size_t i = 0; i < scope->target_count; i++)
        column_map[i] = expr_list_find_or_add(cx->arena, &columns, scope->targets[i].expr);
    *rows = build_project(cx, *rows, columns);
    for (size_t i = 0; i < scope->target_count; i++)
        scope->targets[i].expr = plan_column(cx, *rows, column_map[i]);
    return ordering_moved(cx->arena, &scope->order, column_map);
}

const PlanNode *bind_top(Scope *scope, const PlanNode *rows, size_t width)
{
    bool needs_order = scope->offset > 0 || scope->limit != NO_LIMIT || scope->carries_output_order;
    if (!needs_order && scope->order.partition_count == 0)
        return rows;
    bool expands = false;
    for (size_t i = 0; i < scope->target_count; i++)
        expands |= returns_set(&scope->targets[i]);
    if (expands && scope->order.partition_count > 0 && sorts_before_set_call(scope))
        rows = plan_distinct_on_before_set_call(scope, rows, width);
    Ordering set_ties = { 0 };
    if (expands && scope->order.partition_count == 0) {
        rows = plan_set_call(scope, rows, width, &set_ties);
        width = rows->schema.count;
    }

    Ordering ordering = plan_targets(scope, &rows, width);
    if (ordering.partition_count >
        0) /* the rows of one set-returning call differ only in the targets */
        rows = plan_distinct_on(scope, rows, ordering, expands ? rows->schema.count : width);
    ordering.partition_count = 0;
    ordering_extend(scope->cx->arena, &ordering, rows, set_ties.keys, set_ties.key_count, false);
    size_t whole_row_count = expands ? 0 : break_ties(scope, &ordering, rows, width);
    if (scope->carries_output_order) {
        scope->output.keys = ordering.keys;
        scope->output.key_count = ordering.key_count;
        scope->output.whole_row_count = whole_row_count;
    }
    return plan_limit(scope, rows, ordering);
}
