/*
 * Pending maps each row key to a bag of rows: the published row with weight -1, and the present row
 * with weight +1. Changes that undo each other cancel, so a row that ends as it began is never
 * written.
 *
 * The row key is what the target stores as `freshet_key`. It is the plan's unique key, encoded by
 * key_encode. A result without a unique key may repeat a row, so there the key is the row itself
 * and the number of the copy. In a partitioned table the columns that choose a row's partition are
 * part of its key, so a row that moves is deleted from one partition and inserted into another.
 */
#include "pending.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/ops/bag.h"
#include "freshet/types/row.h"

/* A key of this length or more has its tail replaced by a digest of the whole. */
enum { LONG_KEY = 64 };

struct Pending {
    LongWork *work;
    const Schema *schema;
    const UniqueKey *key;             /* or NULL */
    const Partitioning *partitioning; /* or NULL */
    Map *open;
    Map *sealed;
    Map *copies; /* only without a unique key: how often each row is in the result */
    Arena scratch;
    Buf encoded, bag;
};

Pending *pending_new(LongWork *work, const char *prefix, const ProjectTable *table)
{
    Store *store = work->store;
    const PlanNode *plan = table->plan;
    Pending *pending = MEM_NEW(Pending, 1);
    Arena *names = &pending->scratch;
    pending->work = work;
    pending->schema = &plan->schema;
    pending->key = plan->key_count ? &plan->keys[0] : NULL;
    pending->partitioning = table->full ? NULL : table->def.partitioning;
    pending->open = store_map(store, arena_printf(names, "%spending", prefix));
    pending->sealed = store_map(store, arena_printf(names, "%ssealed", prefix));
    if (!pending->key)
        pending->copies = store_map(store, arena_printf(names, "%scopies", prefix));
    return pending;
}

void pending_free(Pending *pending)
{
    arena_free(&pending->scratch);
    buf_free(&pending->encoded);
    buf_free(&pending->bag);
    free(pending);
}

static void shorten(Buf *key)
{
    if (key->len < LONG_KEY)
        return;
    uint8_t digest[DIGEST_SIZE];
    hash_digest(buf_bytes(key), digest);
    key->len = LONG_KEY - DIGEST_SIZE;
    buf_put(key, digest, DIGEST_SIZE);
}

static void add_copies(Pending *pending, const MapKey *row_key, BagItem change)
{
    int64_t had = count_add_stored(pending->copies, row_key, change.weight, &pending->bag);
    int64_t has = had + change.weight;
    change.weight = has > had ? 1 : -1;
    for (int64_t copy = MIN(had, has); copy < MAX(had, has) && long_work_step(pending->work);
         copy++) {
        pending->encoded.len = 0;
        buf_put_varint(&pending->encoded, (uint64_t)copy);
        buf_put_bytes(&pending->encoded, row_key->bytes);
        MapKey key = map_key(pending->open, buf_bytes(&pending->encoded));
        bag_add_stored(pending->open, &key, change, &pending->bag);
    }
}

static void put_key(Pending *pending, const size_t *columns, size_t count, const Delta *delta,
                    size_t row)
{
    for (size_t i = 0; i < count; i++)
        key_encode(pending->schema->columns[columns[i]].type, delta->columns[columns[i]][row],
                   &pending->encoded);
}

void pending_add(Pending *pending, const Delta *delta)
{
    Arena *scratch = &pending->scratch;
    Buf *encoded = &pending->encoded;
    MapKey *keys = arena_alloc(scratch, delta->count * sizeof *keys);
    BagItem *changes = arena_alloc(scratch, delta->count * sizeof *changes);
    for (size_t row = 0; row < delta->count; row++) {
        encoded->len = 0;
        delta_encode(delta, pending->schema, row, encoded);
        changes[row] = (BagItem){ arena_copy(scratch, buf_bytes(encoded)), delta->weights[row] };
        if (pending->key) {
            encoded->len = 0;
            const Partitioning *parts = pending->partitioning;
            put_key(pending, pending->key->columns, pending->key->count, delta, row);
            if (parts)
                put_key(pending, parts->routing_columns, parts->routing_column_count, delta, row);
        }
        shorten(encoded);
        keys[row].bytes = arena_copy(scratch, buf_bytes(encoded));
    }

    map_prepare(pending->key ? pending->open : pending->copies, keys, delta->count);
    for (size_t row = 0; row < delta->count; row++) {
        if (pending->key)
            bag_add_stored(pending->open, &keys[row], changes[row], &pending->bag);
        else
            add_copies(pending, &keys[row], changes[row]);
    }
    arena_reset(scratch);
    long_work_step(pending->work);
}

bool pending_is_empty(const Pending *pending)
{
    return map_count(pending->open) == 0;
}

/*
 * A key has at most one present row. Should a fault ever give it two, both are written, so that the
 * target's primary key refuses them.
 */
static void list_changes(MapEntry entry, Arena *arena, RowChange **changes, size_t *count)
{
    RowChange change = { .kind = ROW_INSERTED, .key = entry.key };
    BagItem item;
    for (Bytes bag = entry.value; bag_take(&bag, &item);) {
        if (item.weight < 0) {
            change.kind = ROW_DELETED;
            change.before = item.bytes;
        }
    }
    for (Bytes bag = entry.value; bag_take(&bag, &item);) {
        for (int64_t i = 0; i < item.weight; i++) {
            change.kind = change.kind == ROW_DELETED ? ROW_UPDATED : ROW_INSERTED;
            change.after = item.bytes;
            *ARENA_PUSH(arena, *changes, *count) = change;
        }
    }
    if (change.kind == ROW_DELETED)
        *ARENA_PUSH(arena, *changes, *count) = change;
}

/* A pass over the sealed entries, in slices. It starts zeroed. */
typedef struct SealedScan {
    MapCursor cursor;
    MapEntry *entries;
    size_t count;
    size_t limit; /* for the next slice, judged by the size of the rows so far */
} SealedScan;

/* Gets the next slice. The previous one is no longer valid. */
static bool scan_sealed(Pending *pending, SealedScan *scan)
{
    enum { FIRST_LIMIT = 4, SLICE_BYTES = 1 << 20 };
    arena_reset(&pending->scratch);
    if (scan->cursor.done || !long_work_pause(pending->work))
        return false;
    scan->count = map_scan(pending->sealed, &scan->cursor, scan->limit ? scan->limit : FIRST_LIMIT,
                           &pending->scratch, &scan->entries);
    size_t size = 1;
    for (size_t i = 0; i < scan->count; i++)
        size += scan->entries[i].value.len;
    scan->limit = MIN(scan->count * SLICE_BYTES / size + 1, DELTA_ROWS);
    return true;
}

Checksum pending_seal(Pending *pending, size_t shard, const Output *output)
{
    map_swap(pending->open, pending->sealed);
    Checksum difference = { 0 };
    for (SealedScan scan = { 0 }; scan_sealed(pending, &scan);) {
        RowChange *changes = NULL;
        size_t count = 0;
        for (size_t i = 0; i < scan.count; i++) {
            MapEntry *entry = &scan.entries[i];
            if (output->write)
                list_changes(*entry, &pending->scratch, &changes, &count);
            for (BagItem item; bag_take(&entry->value, &item);)
                checksum_add(&difference, item.bytes, item.weight);
        }
        if (count)
            output->write(output->context, shard, changes, count);
    }
    return difference;
}

void pending_confirm(Pending *pending)
{
    map_clear(pending->sealed);
}

void pending_unseal(Pending *pending)
{
    if (pending_is_empty(pending))
        map_swap(pending->open, pending->sealed);
    for (SealedScan scan = { 0 }; scan_sealed(pending, &scan);) {
        for (size_t i = 0; i < scan.count; i++) {
            MapEntry *entry = &scan.entries[i];
            MapKey key = map_key(pending->open, entry->key);
            for (BagItem item; bag_take(&entry->value, &item);)
                bag_add_stored(pending->open, &key, item, &pending->bag);
        }
    }
    map_clear(pending->sealed);
}
