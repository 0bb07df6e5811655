/*
 * Stores and walks the rows of a window's partition. In the indexes, a row's `order` is its key,
 * and its `payload` is the length of `peers` followed by the encoded row.
 */
#include "partition.h"

Bytes place_past(Arena *arena, Bytes key)
{
    uint8_t *place = arena_alloc(arena, key.len + 1);
    memcpy(place, key.data, key.len);
    place[key.len] = PLACE_PAST;
    return bytes_of(place, key.len + 1);
}

IndexRow partition_encode(const Op *op, const Delta *delta, size_t row, Buf *out)
{
    const Ordering *ordering = &op->plan->window.ordering;
    out->len = 0;
    buf_put_byte(out, PLACE_SEPARATOR);
    ordering_put_keys(op, ordering->keys, ordering->peer_count, delta, row, out);
    size_t peers_len = out->len;
    buf_put_byte(out, PLACE_SEPARATOR);
    ordering_put_keys(op, ordering->keys + ordering->peer_count,
                      ordering->key_count - ordering->peer_count, delta, row, out);
    size_t key_len = out->len;
    buf_put_varint(out, peers_len);
    delta_encode(delta, &op->plan->inputs[0]->schema, row, out);

    IndexRow encoded = { .payload = buf_bytes(out), .weight = delta->weights[row] };
    encoded.order = take_bytes(&encoded.payload, key_len);
    return encoded;
}

Entry entry_of(const IndexRow *row)
{
    Entry entry = { .key = row->order, .row = row->payload, .weight = row->weight };
    entry.peers = bytes_of(entry.key.data, take_varint(&entry.row));
    return entry;
}

Value *entry_values(const Partition *partition, const Entry *entry, Arena *arena)
{
    const Schema *schema = &partition->op->plan->inputs[0]->schema;
    Value *values = arena_alloc(arena, schema->count * sizeof *values);
    row_decode(schema, entry->row, values);
    return values;
}

static Entry entry_copy(Arena *arena, IndexRow row)
{
    row.order = arena_copy(arena, row.order);
    row.payload = arena_copy(arena, row.payload);
    return entry_of(&row);
}

bool partition_next(const Partition *partition, Index *index, Bytes place, Arena *arena, Entry *out)
{
    IndexRow row = { .order = place };
    if (!index_seek(index, partition->key, INDEX_AT_OR_AFTER, &row))
        return false;
    *out = entry_copy(arena, row);
    return true;
}

bool partition_previous(const Partition *partition, Bytes place, Arena *arena, Entry *out)
{
    IndexRow row = { .order = place };
    if (!index_seek(partition->rows, partition->key, INDEX_BEFORE, &row))
        return false;
    *out = entry_copy(arena, row);
    return true;
}

/* Finds the nearest row after, or before, all the rows whose keys start with `key`. */
static bool seek_beyond(Partition *partition, Bytes key, bool ahead, IndexRow *row)
{
    Buf *sought = &partition->sought;
    sought->len = 0;
    buf_put_bytes(sought, key);
    if (ahead)
        buf_put_byte(sought, PLACE_PAST);
    *row = (IndexRow){ .order = buf_bytes(sought) };
    return index_seek(partition->rows, partition->key, ahead ? INDEX_AT_OR_AFTER : INDEX_BEFORE,
                      row);
}

int64_t partition_walk(Partition *partition, Entry *entry, int64_t steps, bool by_peers,
                       Arena *arena)
{
    bool ahead = steps > 0;
    int64_t left = ahead ? steps : -steps;
    IndexRow reached = { 0 };
    for (; left > 0; left--) {
        IndexRow row = reached;
        Entry from = reached.weight ? entry_of(&reached) : *entry;
        bool found = by_peers || !reached.weight
                         ? seek_beyond(partition, by_peers ? from.peers : from.key, ahead, &row)
                         : index_seek(partition->rows, partition->key,
                                      ahead ? INDEX_AFTER : INDEX_BEFORE, &row);
        if (!found)
            break;
        reached = row;
        index_row_hold(&reached, &partition->held);
        op_breathe(partition->op);
    }
    if (reached.weight)
        *entry = entry_copy(arena, reached);
    return left;
}

bool scan_next(Scan *scan, Entry *out)
{
    Partition *partition = scan->partition;
    if (!scan->started) {
        if (!place_before(scan->span.from, scan->span.to))
            return false;
        scan->at = (IndexRow){ .order = scan->span.from };
    }
    IndexSeek seek = scan->started ? INDEX_AFTER : INDEX_AT_OR_AFTER;
    scan->started = true;
    if (!index_seek(scan->index, partition->key, seek, &scan->at) ||
        !place_before(scan->at.order, scan->span.to))
        return false;
    index_row_hold(&scan->at, &partition->held);
    op_breathe(partition->op);
    *out = entry_of(&scan->at);
    return true;
}

void partition_free(Partition *partition)
{
    buf_free(&partition->held);
    buf_free(&partition->sought);
    arena_free(&partition->trials[0]);
    arena_free(&partition->trials[1]);
}
