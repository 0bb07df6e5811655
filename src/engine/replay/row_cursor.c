/* Merges the indexes that sorted_rows.c writes. No row is in more than one of them. */
#include "freshet/engine/row_cursor.h"

#include "freshet/state/part.h"
#include "freshet/types/row.h"
#include "sorted_rows.h"

RowCursor row_cursor_of(const SortedRows *sorted)
{
    return (RowCursor){ .table = sorted->table, .sorted = sorted };
}

/* The row is copied, because the store may evict before it is used. */
static void advance(SortedShard *shard, IndexSeek seek)
{
    IndexRow *head = &shard->head;
    store_lock(shard->part);
    shard->has_head = index_seek(shard->rows, bytes_str(""), seek, head);
    if (shard->has_head) {
        shard->head_bytes.len = 0;
        buf_put_bytes(&shard->head_bytes, head->order);
        buf_put_bytes(&shard->head_bytes, head->payload);
        head->payload = buf_bytes(&shard->head_bytes);
        head->order = take_bytes(&head->payload, head->order.len);
    }
    if (store_is_due(shard->part))
        store_maintain(shard->part, false);
    store_unlock(shard->part);
}

static bool precedes(const IndexRow *a, const IndexRow *b)
{
    int order = bytes_compare(a->order, b->order);
    return (order ? order : bytes_compare(a->payload, b->payload)) < 0;
}

bool row_cursor_next(RowCursor *cursor, Value *row, int64_t *weight)
{
    SortedShard *shards = cursor->sorted->shards, *least = NULL;
    if (cursor->last)
        advance(cursor->last, INDEX_AFTER);
    for (SortedShard *shard = shards; shard < shards + cursor->sorted->shard_count; shard++) {
        if (!cursor->started)
            advance(shard, INDEX_FIRST);
        if (shard->has_head && (!least || precedes(&shard->head, &least->head)))
            least = shard;
    }
    cursor->started = true;
    cursor->last = least;
    if (!least)
        return false;
    cursor->at = least->head;
    row_decode(&cursor->table->plan->schema, cursor->at.payload, row);
    *weight = cursor->at.weight;
    return true;
}

bool row_cursor_is_empty(const RowCursor *cursor)
{
    bool is_empty = true;
    for (size_t i = 0; i < cursor->sorted->shard_count; i++) {
        advance(&cursor->sorted->shards[i], INDEX_FIRST);
        is_empty &= !cursor->sorted->shards[i].has_head;
    }
    return is_empty;
}
