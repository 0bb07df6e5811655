/* Applies row changes to indexes, as the target would apply them to a table. */
#include "sorted_rows.h"

#include "freshet/base/memory.h"
#include "freshet/state/part.h"
#include "freshet/types/row.h"

void sorted_rows_open(SortedRows *sorted, const ProjectTable *table, Store *store,
                      const char *prefix, size_t shard_count)
{
    *sorted = (SortedRows){ table, MEM_NEW(SortedShard, shard_count), shard_count };
    Arena arena = { 0 };
    for (size_t i = 0; i < shard_count; i++) {
        const char *name = arena_printf(&arena, "%s%zu/", prefix, i);
        Store *part = store_open_part(store, name);
        store_lock(part);
        sorted->shards[i] = (SortedShard){ .part = part, .rows = store_index(part, name) };
        store_unlock(part);
    }
    arena_free(&arena);
}

void sorted_rows_close(SortedRows *sorted)
{
    for (size_t i = 0; i < sorted->shard_count; i++) {
        store_drop_part(sorted->shards[i].part);
        buf_free(&sorted->shards[i].head_bytes);
    }
    free(sorted->shards);
    *sorted = (SortedRows){ 0 };
}

static void add_row(Index *rows, const Schema *schema, Bytes row, int64_t weight, Buf *sort_key)
{
    sort_key->len = 0;
    Bytes rest = row;
    for (const Column *column = schema->columns; column < schema->columns + schema->count; column++)
        key_encode(column->type, value_decode(column->type, &rest), sort_key);
    index_add(rows, bytes_str(""), &(IndexRow){ buf_bytes(sort_key), row, weight });
}

static void write_changes(void *context, size_t shard, const RowChange *changes, size_t count)
{
    const SortedRows *sorted = context;
    const SortedShard *to = &sorted->shards[shard % sorted->shard_count];
    const Schema *schema = &sorted->table->plan->schema;
    Buf sort_key = { 0 };
    store_lock(to->part);
    for (const RowChange *change = changes; change < changes + count; change++) {
        if (change->kind != ROW_INSERTED)
            add_row(to->rows, schema, change->before, -1, &sort_key);
        if (change->kind != ROW_DELETED)
            add_row(to->rows, schema, change->after, 1, &sort_key);
    }
    store_maintain(to->part, false);
    store_unlock(to->part);
    buf_free(&sort_key);
}

/* The lock of a part keeps apart the shards that share its index. */
Output sorted_rows_output(SortedRows *sorted)
{
    return (Output){ write_changes, sorted, .is_parallel = true };
}
