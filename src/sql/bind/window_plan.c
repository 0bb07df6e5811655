/*
 * Plans a SELECT's window functions. A projection computes their inputs, duplicate rows are
 * numbered, and then comes one window node for each set of calls that can share one.
 *
 * The operator works from the front of a partition, and a change makes it recompute every earlier
 * row whose frame reaches the changed row. So a call whose frame extends to the end of the
 * partition is first rewritten into a cheaper form.
 */
#include "window_internal.h"

static bool ignores_order(const WindowCall *call)
{
    return call->aggregate && call->aggregate->kind != AGGREGATE_LIST;
}

static FrameBound bound_reversed(FrameBound bound)
{
    bound.steps = -bound.steps;
    return bound;
}

static void reverse(Arena *arena, BoundWindow *window)
{
    const OrderKey *keys = window->ordering.keys;
    window->ordering.keys = ARENA_NEW(arena, OrderKey, window->ordering.key_count);
    for (size_t i = 0; i < window->ordering.key_count; i++)
        window->ordering.keys[i] =
            (OrderKey){ keys[i].column, { !keys[i].order.descending, !keys[i].order.nulls_first } };
    window->reversed = true;

    WindowCall *call = &window->call;
    WindowFrame frame = call->frame;
    call->frame.start = bound_reversed(frame.end);
    call->frame.end = bound_reversed(frame.start);
    if (!call->aggregate) {
        call->number = call->function == WINDOW_LAST_VALUE;
        call->function = call->number ? WINDOW_NTH_VALUE : WINDOW_LAST_VALUE;
    }
}

static void normalize_frame(Arena *arena, BoundWindow *window)
{
    WindowCall *call = &window->call;
    WindowFrame *frame = &call->frame;
    bool uniform = frame->exclusion == EXCLUDE_NONE && call->columns[ROLE_NUMBER] == NO_COLUMN;
    bool picks_an_end = call->function == WINDOW_LAST_VALUE ||
                        (call->function == WINDOW_NTH_VALUE && call->number == 1);
    if (frame->start.unbounded && frame->end.unbounded && uniform) {
        /* The whole partition is one group of peers, within which the order only breaks ties. */
        *frame = (WindowFrame){ .mode = FRAME_RANGE, .start.unbounded = true };
        window->ordering.peer_count = 0;
        if (ignores_order(call))
            window->ordering.key_count = 0;
    } else if (!frame->start.unbounded && frame->end.unbounded &&
               (ignores_order(call) || picks_an_end)) {
        reverse(arena, window);
    }
    window->by_peers = uniform && frame->mode != FRAME_ROWS;
}

static bool share_a_node(const BoundWindow *a, const BoundWindow *b)
{
    const Ordering *x = &a->ordering, *y = &b->ordering;
    bool same = a->reversed == b->reversed && a->by_peers == b->by_peers &&
                x->partition_count == y->partition_count && x->key_count == y->key_count &&
                x->peer_count == y->peer_count;
    for (size_t i = 0; same && i < x->partition_count; i++)
        same = x->partition[i] == y->partition[i];
    for (size_t i = 0; same && i < x->key_count; i++)
        same = x->keys[i].column == y->keys[i].column &&
               x->keys[i].order.descending == y->keys[i].order.descending &&
               x->keys[i].order.nulls_first == y->keys[i].order.nulls_first;
    return same;
}

static bool same_bound(const FrameBound *a, const FrameBound *b)
{
    return a->unbounded == b->unbounded && a->steps == b->steps &&
           (a->offset && b->offset ? expr_equal(a->offset, b->offset) : a->offset == b->offset);
}

static bool same_call(const WindowCall *a, const WindowCall *b)
{
    return a->function == b->function && a->aggregate == b->aggregate && a->number == b->number &&
           memcmp(a->columns, b->columns, sizeof a->columns) == 0 &&
           a->frame.mode == b->frame.mode && a->frame.exclusion == b->frame.exclusion &&
           same_bound(&a->frame.start, &b->frame.start) && same_bound(&a->frame.end, &b->frame.end);
}

const Expr *bind_window_result(Scope *scope, const Ordering *ordering, WindowCall call,
                               size_t position)
{
    BoundWindow window = { .ordering = *ordering, .call = call };
    normalize_frame(scope->cx->arena, &window);
    size_t index = 0;
    while (index < scope->window_count && !(share_a_node(&scope->windows[index], &window) &&
                                            same_call(&scope->windows[index].call, &window.call)))
        index++;
    if (index == scope->window_count) {
        if (++scope->binder->window_count > MAX_WINDOW_CALLS)
            return bind_fail(scope, position, SQLSTATE_TOO_COMPLEX,
                             "query has more than %d window functions", MAX_WINDOW_CALLS);
        *ARENA_PUSH(scope->cx->arena, scope->windows, scope->window_count) = window;
    }
    const Expr *result = expr_column(scope->cx, FIRST_WINDOW_COLUMN + index, call.type, true);
    *ARENA_PUSH(scope->cx->arena, scope->mentions, scope->mention_count) =
        (ColumnMention){ .column = result, .position = position };
    return result;
}

static const Expr *first_window_result(const Expr *expr)
{
    if (is_window_result(expr))
        return expr;
    const Expr *found = NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = first_window_result(expr->args[i]);
    return found;
}

bool bind_check_no_window(const Scope *scope, const Expr *expr, const char *sqlstate,
                          const char *message)
{
    const Expr *result = first_window_result(expr);
    size_t position = 0;
    for (size_t i = 0; result && i < scope->mention_count; i++) {
        if (scope->mentions[i].column == result)
            position = scope->mentions[i].position;
    }
    return !result || bind_fail(scope, position, sqlstate, "%s", message);
}

typedef struct WindowStack {
    Scope *scope;
    const PlanNode *plan;
    size_t width;       /* of the rows that the windows are over */
    size_t copy;        /* the column that numbers equal rows, or NO_COLUMN */
    size_t *column_map; /* the column of each of the scope's window inputs */
    size_t *results;    /* the result column of each window; NO_COLUMN until it is planned */
} WindowStack;

static void plan_inputs(WindowStack *stack, const PlanNode *rows)
{
    Scope *scope = stack->scope;
    ExprContext *cx = scope->cx;
    ExprList inputs = expr_list_of_columns(cx, rows, stack->width);
    for (size_t i = 0; i < scope->window_inputs.count; i++)
        stack->column_map[i] =
            expr_list_find_or_add(cx->arena, &inputs, scope->window_inputs.items[i]);
    const char **unnamed = ARENA_NEW(cx->arena, const char *, inputs.count);
    stack->plan = plan_project(cx, rows, inputs.items, unnamed, inputs.count);
    if (stack->plan->key_count > 0)
        return;
    Ordering equal_on = { 0 };
    for (size_t i = 0; i < stack->width; i++)
        *ARENA_PUSH(cx->arena, equal_on.partition, equal_on.partition_count) = i;
    stack->copy = inputs.count;
    stack->plan = plan_copies(cx, stack->plan, equal_on);
}

/* Whether a call's result depends on the order among peers. */
static bool depends_on_peer_order(const BoundWindow *window)
{
    return !window->by_peers ||
           !(ignores_order(&window->call) || window_is_ranking(window->call.function));
}

static bool follows_input(const Scope *scope, const BoundWindow *first)
{
    bool any = false;
    for (size_t i = 0; i < scope->window_count; i++)
        any |= share_a_node(first, &scope->windows[i]) && depends_on_peer_order(&scope->windows[i]);
    return any && order_is_followed(scope->input_kind, first->ordering.key_count > 0);
}

/* Adds the node for one window and all that can share it. `base` has the windows' inputs. */
static void plan_node(WindowStack *stack, const PlanNode *base, const BoundWindow *first)
{
    Scope *scope = stack->scope;
    Arena *arena = scope->cx->arena;
    WindowPlan window = { .ordering = ordering_moved(arena, &first->ordering, stack->column_map),
                          .by_peers = first->by_peers };
    if (follows_input(scope, first))
        order_follow_input(scope, &window.ordering, base, first->reversed);
    order_break_ties(scope, &window.ordering, base, stack->width, first->reversed);
    if (stack->copy != NO_COLUMN)
        ordering_break_ties(arena, &window.ordering, base, stack->copy, stack->copy + 1,
                            first->reversed);
    for (size_t i = 0; i < scope->window_count; i++) {
        if (!share_a_node(first, &scope->windows[i]))
            continue;
        stack->results[i] = stack->plan->schema.count + window.call_count;
        *ARENA_PUSH(arena, window.calls, window.call_count) =
            window_call_moved(scope->windows[i].call, stack->column_map);
    }
    stack->plan = plan_window(scope->cx, stack->plan, window);
}

static const Expr *read_result(const Expr *expr, void *context)
{
    const WindowStack *stack = context;
    if (!is_window_result(expr))
        return NULL;
    return plan_column(stack->scope->cx, stack->plan,
                       stack->results[expr->column - FIRST_WINDOW_COLUMN]);
}

const PlanNode *bind_windows(Scope *scope, const PlanNode *rows)
{
    if (scope->window_count == 0)
        return rows;
    Arena *arena = scope->cx->arena;
    WindowStack stack = { .scope = scope,
                          .width = rows->schema.count,
                          .copy = NO_COLUMN,
                          .column_map = ARENA_NEW(arena, size_t, scope->window_inputs.count),
                          .results = ARENA_NEW(arena, size_t, scope->window_count) };
    for (size_t i = 0; i < scope->window_count; i++)
        stack.results[i] = NO_COLUMN;
    plan_inputs(&stack, rows);

    /*
     * Rows that a node recomputes pass through the nodes above it, so the nodes that recompute most
     * go last.
     */
    const PlanNode *base = stack.plan;
    for (int last = 0; last < 2; last++) {
        for (size_t i = 0; i < scope->window_count; i++) {
            const BoundWindow *window = &scope->windows[i];
            if (stack.results[i] == NO_COLUMN && (last || window->ordering.peer_count > 0))
                plan_node(&stack, base, window);
        }
    }
    for (TargetEntry *target = scope->targets; target < scope->targets + scope->target_count;
         target++)
        target->expr = rewrite_expr(scope->cx, target->expr, read_result, &stack);
    return stack.plan;
}
