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

void index_row_copy(IndexRow *row, Buf *buffer)
{
    buffer->len = 0;
    buf_put_bytes(buffer, row->order);
    buf_put_bytes(buffer, row->payload);
    row->payload = buf_bytes(buffer);
    row->order = take_bytes(&row->payload, row->order.len);
}

void dirty_partitions_add(DirtyPartitions *dirty, Bytes partition)
{
    if (dirty->has_latest && bytes_equal(buf_bytes(&dirty->latest), partition))
        return;
    index_add(dirty->index, (Bytes){ 0 }, &(IndexRow){ .order = partition, .weight = 1 });
    dirty->latest.len = 0;
    buf_put_bytes(&dirty->latest, partition);
    dirty->has_latest = true;
}

bool dirty_partitions_take(DirtyPartitions *dirty, Bytes *partition)
{
    IndexRow row = { 0 };
    dirty->has_latest = false;
    if (!index_seek(dirty->index, (Bytes){ 0 }, INDEX_FIRST, &row))
        return false;
    index_row_copy(&row, &dirty->latest);
    row.weight = -row.weight;
    index_add(dirty->index, (Bytes){ 0 }, &row);
    *partition = row.order;
    return true;
}

void dirty_partitions_free(DirtyPartitions *dirty)
{
    buf_free(&dirty->latest);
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
