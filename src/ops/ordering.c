/* Encodes partition keys and sort keys, and keeps the set of partitions that need a flush. */
#include "ordering.h"

void ordering_put_partition(const Op *op, const Ordering *ordering, const Delta *delta, size_t row,
                            Buf *out)
{
    const Column *columns = op->plan->inputs[0]->schema.columns;
    for (size_t i = 0; i < ordering->partition_count; i++) {
        size_t column = ordering->partition[i];
        key_encode(columns[column].type, delta->columns[column][row], out);
    }
}

void ordering_put_keys(const Op *op, const OrderKey *keys, size_t count, const Delta *delta,
                       size_t row, Buf *out)
{
    for (const OrderKey *key = keys; key < keys + count; key++)
        key_encode_ordered(plan_ordered_type(op->plan, key->column),
                           delta->columns[key->column][row], key->order, out);
}

void index_row_hold(IndexRow *row, Buf *holder)
{
    holder->len = 0;
    buf_put_bytes(holder, row->order);
    buf_put_bytes(holder, row->payload);
    row->payload = buf_bytes(holder);
    row->order = take_bytes(&row->payload, row->order.len);
}

void agenda_add(Agenda *agenda, Bytes partition)
{
    if (agenda->has_latest && bytes_equal(buf_bytes(&agenda->latest), partition))
        return;
    index_add(agenda->index, (Bytes){ 0 }, &(IndexRow){ .order = partition, .weight = 1 });
    agenda->latest.len = 0;
    buf_put_bytes(&agenda->latest, partition);
    agenda->has_latest = true;
}

bool agenda_take(Agenda *agenda, Bytes *partition)
{
    IndexRow row = { 0 };
    agenda->has_latest = false;
    if (!index_seek(agenda->index, (Bytes){ 0 }, INDEX_FIRST, &row))
        return false;
    index_row_hold(&row, &agenda->latest);
    row.weight = -row.weight;
    index_add(agenda->index, (Bytes){ 0 }, &row);
    *partition = row.order;
    return true;
}

void agenda_free(Agenda *agenda)
{
    buf_free(&agenda->latest);
}

const Bytes *ordering_partitions(Op *op, const Ordering *ordering, const Delta *delta, Buf *scratch)
{
    Bytes *keys = arena_alloc(&op->scratch, delta->count * sizeof *keys);
    for (size_t row = 0; row < delta->count; row++) {
        scratch->len = 0;
        ordering_put_partition(op, ordering, delta, row, scratch);
        keys[row] = arena_copy(&op->scratch, buf_bytes(scratch));
    }
    return keys;
}
