/*
 * Constructs the nodes that order rows (TopN, window and copies), and manipulates their orderings.
 */
#include "sql/planner.h"

/* A node with its input's columns, and room for `more`. */
static PlanNode *node_over(Arena *arena, PlanKind kind, const PlanNode *input, size_t more)
{
    PlanNode *node = ARENA_NEW(arena, PlanNode, 1);
    size_t count = input->schema.count;
    node->kind = kind;
    node->schema = (Schema){ ARENA_NEW(arena, Column, count + more), count + more };
    for (size_t i = 0; i < count; i++)
        node->schema.columns[i] = input->schema.columns[i];
    *ARENA_PUSH(arena, node->inputs, node->input_count) = input;
    return node;
}

const PlanNode *plan_top(ExprContext *cx, const PlanNode *input, TopPlan top)
{
    if (top.last <= top.skipped)
        return plan_filter(cx, input, expr_const(cx, type_of(TYPE_BOOL), value_int(false)));
    if (top.skipped == 0 && top.last == NO_LIMIT)
        return input;
    if (top.ranking != WINDOW_ROW_NUMBER) {
        top.ordering.key_count = top.ordering.peer_count;
        top.ordering.tie_count = 0;
    }
    PlanNode *node = node_over(cx->arena, PLAN_TOP, input, 0);
    node->top = top;
    infer_keys(cx->arena, node);
    return node;
}

const PlanNode *plan_copies(ExprContext *cx, const PlanNode *input, Ordering equal_on)
{
    PlanNode *node = node_over(cx->arena, PLAN_COPIES, input, 1);
    node->copies = equal_on;
    node->schema.columns[input->schema.count] = (Column){ "copy", type_of(TYPE_INT8), false };
    infer_keys(cx->arena, node);
    return node;
}

const char *window_call_name(const WindowCall *call)
{
    static const char *const names[] = {
        [WINDOW_ROW_NUMBER] = "row_number",
        [WINDOW_RANK] = "rank",
        [WINDOW_DENSE_RANK] = "dense_rank",
        [WINDOW_LAG] = "lag",
        [WINDOW_LEAD] = "lead",
        [WINDOW_NTH_VALUE] = "nth_value",
        [WINDOW_LAST_VALUE] = "last_value",
    };
    return call->aggregate ? call->aggregate->name : names[call->function];
}

static bool frame_holds_own_row(const WindowFrame *frame)
{
    return (frame->start.unbounded || (frame->start.steps <= 0 && !frame->start.offset)) &&
           (frame->end.unbounded || (frame->end.steps >= 0 && !frame->end.offset)) &&
           (frame->exclusion == EXCLUDE_NONE || frame->exclusion == EXCLUDE_TIES);
}

static bool call_is_nullable(const WindowCall *call, const Schema *input)
{
    if (window_is_ranking(call->function) || (call->aggregate && call->aggregate->never_null))
        return false;
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        if (call->columns[role] != NO_COLUMN && input->columns[call->columns[role]].nullable)
            return true;
    }
    if (call->function == WINDOW_LAG || call->function == WINDOW_LEAD)
        return call->columns[ROLE_DEFAULT] == NO_COLUMN;
    bool one_row_is_enough =
        call->aggregate ? !call->aggregate->may_be_null && call->columns[ROLE_FILTER] == NO_COLUMN
                        : call->function == WINDOW_LAST_VALUE || call->number == 1;
    return !one_row_is_enough || !frame_holds_own_row(&call->frame);
}

const PlanNode *plan_window(ExprContext *cx, const PlanNode *input, WindowPlan window)
{
    PlanNode *node = node_over(cx->arena, PLAN_WINDOW, input, window.call_count);
    node->window = window;
    for (size_t i = 0; i < window.call_count; i++) {
        const WindowCall *call = &window.calls[i];
        node->schema.columns[input->schema.count + i] =
            (Column){ window_call_name(call), call->type, call_is_nullable(call, &input->schema) };
    }
    infer_keys(cx->arena, node);
    return node;
}

const Ordering *plan_ordering(const PlanNode *plan)
{
    return plan->kind == PLAN_WINDOW ? &plan->window.ordering
           : plan->kind == PLAN_TOP  ? &plan->top.ordering
                                     : &plan->copies;
}

const PlanNode *plan_ordered_like(ExprContext *cx, const PlanNode *plan, const PlanNode *input)
{
    return plan->kind == PLAN_WINDOW ? plan_window(cx, input, plan->window)
           : plan->kind == PLAN_TOP  ? plan_top(cx, input, plan->top)
                                     : plan_copies(cx, input, plan->copies);
}

void ordering_mark_columns(const Ordering *ordering, bool *used)
{
    for (size_t i = 0; i < ordering->partition_count; i++)
        used[ordering->partition[i]] = true;
    for (size_t i = 0; i < ordering->key_count; i++)
        used[ordering->keys[i].column] = true;
}

void window_call_mark_columns(const WindowCall *call, bool *used)
{
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        if (call->columns[role] != NO_COLUMN)
            used[call->columns[role]] = true;
    }
}

Ordering ordering_moved(Arena *arena, const Ordering *ordering, const size_t *column_map)
{
    Ordering moved = { .peer_count = ordering->peer_count, .tie_count = ordering->tie_count };
    for (size_t i = 0; i < ordering->partition_count; i++)
        *ARENA_PUSH(arena, moved.partition, moved.partition_count) =
            column_map[ordering->partition[i]];
    for (size_t i = 0; i < ordering->key_count; i++)
        *ARENA_PUSH(arena, moved.keys, moved.key_count) =
            (OrderKey){ column_map[ordering->keys[i].column], ordering->keys[i].order };
    return moved;
}

WindowCall window_call_moved(WindowCall call, const size_t *column_map)
{
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        if (call.columns[role] != NO_COLUMN)
            call.columns[role] = column_map[call.columns[role]];
    }
    return call;
}

static bool covers_a_key(const PlanNode *plan, const bool *used)
{
    for (const UniqueKey *key = plan->keys; key && key < plan->keys + plan->key_count; key++) {
        size_t covered = 0;
        while (covered < key->count && used[key->columns[covered]])
            covered++;
        if (covered == key->count)
            return true;
    }
    return false;
}

bool ordering_is_total(Arena *arena, const Ordering *ordering, const PlanNode *plan)
{
    bool *used = ARENA_NEW(arena, bool, plan->schema.count);
    ordering_mark_columns(ordering, used);
    return covers_a_key(plan, used);
}

size_t ordering_extend(Arena *arena, Ordering *ordering, const PlanNode *plan, const OrderKey *keys,
                       size_t count, bool reversed)
{
    size_t before = ordering->key_count;
    bool *used = ARENA_NEW(arena, bool, plan->schema.count);
    ordering_mark_columns(ordering, used);
    for (size_t i = 0; i < count && !covers_a_key(plan, used); i++) {
        OrderKey key = keys[i];
        if (used[key.column])
            continue;
        key.order.descending ^= reversed;
        key.order.nulls_first ^= reversed;
        *ARENA_PUSH(arena, ordering->keys, ordering->key_count) = key;
        used[key.column] = true;
    }
    return ordering->key_count - before;
}

void ordering_break_ties(Arena *arena, Ordering *ordering, const PlanNode *plan, size_t from,
                         size_t to, bool reversed)
{
    OrderKey *keys = ARENA_NEW(arena, OrderKey, to - from);
    for (size_t column = from; column < to; column++)
        keys[column - from].column = column;
    ordering->tie_count += ordering_extend(arena, ordering, plan, keys, to - from, reversed);
}
