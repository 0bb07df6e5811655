/*
 * Carries the order of a subquery's rows to the clauses above it that depend on it (see
 * sql/row_order.h). A plan's rows have no order, so the sort keys are passed up as extra columns
 * that no name refers to. The first of these queries is planned like the second:
 *
 *   SELECT array_agg(id) FROM (SELECT id FROM t ORDER BY score DESC) s
 *   SELECT array_agg(id ORDER BY score DESC, id) FROM (SELECT id, score FROM t) s
 *
 * A subquery is bound before the clauses that read it, so it cannot know whether they need its
 * order. The first binding pass therefore adds no columns, and only records in each OrderUse which
 * orders were needed. If any was, query_plan binds the query a second time.
 */
#include "binder.h"

void order_start_select(Scope *scope)
{
    Binder *binder = scope->binder;
    Arena *arena = scope->cx->arena;
    if (binder->next_use == binder->use_count)
        *ARENA_PUSH(arena, binder->uses, binder->use_count) = ARENA_NEW(arena, OrderUse, 1);
    scope->use = binder->uses[binder->next_use++];
    scope->carries_input_order = scope->use->input_is_read;
    scope->carries_output_order = scope->use->output_is_read;
}

static void read_input(Binder *binder, OrderUse *use)
{
    binder->reads_an_order = use->input_is_read = true;
    for (size_t i = 0; i < use->input_count; i++)
        order_read_output(binder, use->inputs[i]);
}

void order_read_output(Binder *binder, OrderUse *use)
{
    if (use->output_is_read)
        return;
    binder->reads_an_order = use->output_is_read = true;
    if (use->output_follows_input)
        read_input(binder, use);
}

void order_add_input(Scope *scope, const RowOrder *order)
{
    scope->input_kind = MAX(scope->input_kind, order->kind);
    if (order->use)
        *ARENA_PUSH(scope->cx->arena, scope->use->inputs, scope->use->input_count) = order->use;
}

const PlanNode *order_number_copies(ExprContext *cx, const PlanNode *rows)
{
    if (rows->key_count > 0)
        return rows;
    Ordering equal_on = { 0 };
    for (size_t i = 0; i < rows->schema.count; i++)
        *ARENA_PUSH(cx->arena, equal_on.partition, equal_on.partition_count) = i;
    return plan_copies(cx, rows, equal_on);
}

/*
 * An outer join pads an item's columns with NULL. This sorts such rows after the item's own rows.
 */
static const PlanNode *put_padding_last(ExprContext *cx, const PlanNode *rows, Ordering *order)
{
    if (order->key_count > 0 && !rows->schema.columns[order->keys[0].column].nullable) {
        order->keys[0].order.nulls_first = false;
        return rows;
    }
    Ordering marked = { 0 };
    *ARENA_PUSH(cx->arena, marked.keys, marked.key_count) =
        (OrderKey){ .column = rows->schema.count };
    for (size_t i = 0; i < order->key_count; i++)
        *ARENA_PUSH(cx->arena, marked.keys, marked.key_count) = order->keys[i];
    *order = marked;
    ExprList columns = { 0 };
    build_append_columns(cx, &columns, rows, 0, rows->schema.count);
    build_append(cx, &columns, build_bool(cx, true));
    return build_project(cx, rows, columns);
}

/* The item's order is made total, so that the rows joined to one of its rows stay together. */
const PlanNode *order_add_item(Scope *scope, Relation *item, const PlanNode *rows)
{
    ExprContext *cx = scope->cx;
    RowOrder *own = &item->order;
    if (own->kind != ORDER_NONE)
        order_add_input(scope, own);
    if (!scope->carries_input_order)
        return rows;
    rows = order_number_copies(cx, own->key_count > 0 ? own->rows : rows);
    Ordering total = { 0 };
    ordering_extend(cx->arena, &total, rows, own->keys, own->key_count, false);
    ordering_break_ties(cx->arena, &total, rows, 0, rows->schema.count, false);
    if (scope->has_outer_join && !item->source)
        rows = put_padding_last(cx, rows, &total);
    own->keys = total.keys;
    own->key_count = total.key_count;
    return rows;
}

void order_finish_from(Scope *scope)
{
    Ordering *order = &scope->input_order;
    for (int leading = 1; scope->carries_input_order && leading >= 0; leading--) {
        for (size_t i = 0; i < scope->relation_count; i++) {
            const Relation *item = &scope->relations[i];
            if ((item->order.kind == ORDER_SORTED && !item->is_lateral) != leading)
                continue;
            for (size_t n = 0; n < item->order.key_count; n++) {
                OrderKey key = item->order.keys[n];
                key.column += item->first_column;
                *ARENA_PUSH(scope->cx->arena, order->keys, order->key_count) = key;
            }
        }
    }
}

void order_forget_input(Scope *scope)
{
    scope->input_kind = ORDER_NONE;
    scope->input_order = (Ordering){ 0 };
}

void order_follow_input(Scope *scope, Ordering *ordering, const PlanNode *rows, bool reversed)
{
    Arena *arena = scope->cx->arena;
    if (!ordering_is_total(arena, ordering, rows))
        read_input(scope->binder, scope->use);
    ordering_extend(arena, ordering, rows, scope->input_order.keys, scope->input_order.key_count,
                    reversed);
}

void order_break_ties(const Scope *scope, Ordering *ordering, const PlanNode *rows, size_t width,
                      bool reversed)
{
    Arena *arena = scope->cx->arena;
    const Ordering *input = &scope->input_order;
    /* The columns that only carry an order are no part of the whole row, so they come last. */
    for (size_t i = 0; input->key_count > 0 && i < scope->relation_count; i++) {
        const Relation *item = &scope->relations[i];
        if (!item->exprs)
            ordering_break_ties(arena, ordering, rows, item->first_column,
                                item->first_column + item->column_count, reversed);
    }
    ordering->tie_count +=
        ordering_extend(arena, ordering, rows, input->keys, input->key_count, reversed);
    ordering_break_ties(arena, ordering, rows, 0, width, reversed);
}

void order_describe_output(Scope *scope, bool merges_rows)
{
    bool has_order_by = scope->order.peer_count > 0;
    scope->use->output_follows_input =
        !merges_rows && order_is_followed(scope->input_kind, has_order_by);
    OrderKind unsorted = MAX(scope->input_kind, scope->set_call ? ORDER_IMPLIED : ORDER_NONE);
    scope->output = (RowOrder){
        .use = scope->use,
        .kind = scope->order.key_count > 0 ? ORDER_SORTED
                : merges_rows              ? ORDER_NONE
                                           : unsorted,
    };
}

const PlanNode *order_finish_select(Scope *scope, const PlanNode *rows, ExprList outputs,
                                    const char **names)
{
    ExprContext *cx = scope->cx;
    RowOrder *order = &scope->output;
    if (order->key_count > MAX_COLUMNS)
        return bind_refuse(
            scope, 0,
            arena_printf(cx->arena, "a subquery's order that takes over %d columns", MAX_COLUMNS));
    size_t width = outputs.count;
    const char **all_names = ARENA_NEW(cx->arena, const char *, width + order->key_count);
    for (size_t i = 0; i < width; i++)
        all_names[i] = names[i];
    OrderKey *keys = ARENA_NEW(cx->arena, OrderKey, order->key_count);
    for (size_t i = 0; i < order->key_count; i++) {
        const Expr *column = plan_column(cx, rows, order->keys[i].column);
        keys[i] =
            (OrderKey){ expr_list_find_or_add(cx->arena, &outputs, column), order->keys[i].order };
    }
    order->keys = keys;
    order->rows = plan_project(cx, rows, outputs.items, all_names, outputs.count);
    scope->binder->order = *order;
    return outputs.count > width ? plan_first_columns(cx, order->rows, width) : order->rows;
}
