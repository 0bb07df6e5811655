/*
 * Stores and walks the rows of a window's partition. In the indexes, a row's `order` is its key,
 * and its `payload` is the length of `peers` followed by the encoded row.
 */
#include "partition.h"

Bytes position_past(Arena *arena, Bytes key)
{
    uint8_t *position = arena_alloc(arena, key.len + 1);
    memcpy(position, key.data, key.len);
    position[key.len] = POSITION_PAST;
    return bytes_of(position, key.len + 1);
}

IndexRow partition_encode(const Op *op, const Delta *delta, size_t row, Buf *out)
{
    const Ordering *ordering = &op->plan->window.ordering;
    out->len = 0;
    buf_put_byte(out, POSITION_SEPARATOR);
    ordering_put_keys(op, ordering->keys, ordering->peer_count, delta, row, out);
    size_t peers_len = out->len;
    buf_put_byte(out, POSITION_SEPARATOR);
    ordering_put_keys(op, ordering->keys + ordering->peer_count,
                      ordering->key_count - ordering->peer_count, delta, row, out);
    size_t key_len = out->len;
    buf_put_varint(out, peers_len);
    delta_encode(delta, &op->plan->inputs[0]->schema, row, out);

    IndexRow encoded = { .payload = buf_bytes(out), .weight = delta->weights[row] };
    encoded.order = take_bytes(&encoded.payload, key_len);
    return encoded;
}

WindowEntry entry_of(const IndexRow *row)
{
    WindowEntry entry = { .key = row->order, .row = row->payload, .weight = row->weight };
    entry.peers = bytes_of(entry.key.data, take_varint(&entry.row));
    return entry;
}

Value *entry_values(const WindowPartition *partition, const WindowEntry *entry, Arena *arena)
{
    const Schema *schema = &partition->op->plan->inputs[0]->schema;
    Value *values = arena_alloc(arena, schema->count * sizeof *values);
    row_decode(schema, entry->row, values);
    return values;
}

static WindowEntry entry_copy(Arena *arena, IndexRow row)
{
    row.order = arena_copy(arena, row.order);
    row.payload = arena_copy(arena, row.payload);
    return entry_of(&row);
}

bool partition_next(const WindowPartition *partition, Index *index, Bytes position, Arena *arena,
                    WindowEntry *out)
{
    IndexRow row = { .order = position };
    if (!index_seek(index, partition->key, INDEX_AT_OR_AFTER, &row))
        return false;
    *out = entry_copy(arena, row);
    return true;
}

bool partition_previous(const WindowPartition *partition, Bytes position, Arena *arena,
                        WindowEntry *out)
{
    IndexRow row = { .order = position };
    if (!index_seek(partition->rows, partition->key, INDEX_BEFORE, &row))
        return false;
    *out = entry_copy(arena, row);
    return true;
}

/* Finds the nearest row after, or before, all the rows whose keys start with `key`. */
static bool seek_beyond(WindowPartition *partition, Bytes key, bool ahead, IndexRow *row)
{
    Buf *seek_key = &partition->seek_key;
    seek_key->len = 0;
    buf_put_bytes(seek_key, key);
    if (ahead)
        buf_put_byte(seek_key, POSITION_PAST);
    *row = (IndexRow){ .order = buf_bytes(seek_key) };
    return index_seek(partition->rows, partition->key, ahead ? INDEX_AT_OR_AFTER : INDEX_BEFORE,
                      row);
}

int64_t partition_walk(WindowPartition *partition, WindowEntry *entry, int64_t steps, bool by_peers,
                       Arena *arena)
{
    bool ahead = steps > 0;
    int64_t left = ahead ? steps : -steps;
    IndexRow reached = { 0 };
    for (; left > 0; left--) {
        IndexRow row = reached;
        WindowEntry from = reached.weight ? entry_of(&reached) : *entry;
        bool found = by_peers || !reached.weight
                         ? seek_beyond(partition, by_peers ? from.peers : from.key, ahead, &row)
                         : index_seek(partition->rows, partition->key,
                                      ahead ? INDEX_AFTER : INDEX_BEFORE, &row);
        if (!found)
            break;
        reached = row;
        index_row_copy(&reached, &partition->row_copy);
        op_allow_eviction(partition->op);
    }
    if (reached.weight)
        *entry = entry_copy(arena, reached);
    return left;
}

bool partition_scan_next(PartitionScan *scan, WindowEntry *out)
{
    WindowPartition *partition = scan->partition;
    if (!scan->started) {
        if (!position_before(scan->span.from, scan->span.to))
            return false;
        scan->at = (IndexRow){ .order = scan->span.from };
    }
    IndexSeek seek = scan->started ? INDEX_AFTER : INDEX_AT_OR_AFTER;
    scan->started = true;
    if (!index_seek(scan->index, partition->key, seek, &scan->at) ||
        !position_before(scan->at.order, scan->span.to))
        return false;
    index_row_copy(&scan->at, &partition->row_copy);
    op_allow_eviction(partition->op);
    *out = entry_of(&scan->at);
    return true;
}

void partition_free(WindowPartition *partition)
{
    buf_free(&partition->row_copy);
    buf_free(&partition->seek_key);
    arena_free(&partition->search_arenas[0]);
    arena_free(&partition->search_arenas[1]);
}
