/*
 * Parks the rows that need an unknown id, and releases them when the id is supplied.
 *
 * Parking keeps the guarantee that a row is retracted only after it was inserted. While an id is
 * missing, a row's insertion and its retraction are parked under the same key, where they cancel.
 * Once the id is known, every row that waited for it is released before any other row can pass.
 */
#include "freshet/ops/ids.h"

#include "freshet/state/index.h"
#include "freshet/state/map.h"
#include "pipeline_internal.h"

static const Bytes no_prefix = { (const uint8_t *)"", 0 };

static bool find_id(IdLookup *lookup, Bytes key, int64_t *id)
{
    Map *known = ((PipelineIds *)lookup)->known;
    MapKey hashed = map_key(known, key);
    Bytes stored;
    if (!map_get(known, &hashed, &stored))
        return false;
    *id = take_signed(&stored);
    return true;
}

void ids_open(Pipeline *pipeline)
{
    Store *store = pipeline->options.store;
    const char *prefix = pipeline->options.prefix;
    Arena *names = &pipeline->arena;
    PipelineIds *ids = &pipeline->ids;
    *ids = (PipelineIds){ .lookup.find = find_id,
                          .known = store_map(store, arena_printf(names, "%sids/known", prefix)),
                          .highest = store_map(store, arena_printf(names, "%sids/highest", prefix)),
                          .parked = store_index(store, arena_printf(names, "%sids/parked", prefix)),
                          .queue = store_index(store, arena_printf(names, "%sids/queue", prefix)) };
    IndexRow end = { 0 };
    if (index_seek(ids->queue, no_prefix, INDEX_FIRST, &end))
        ids->head = take_be64(&end.order);
    if (index_seek(ids->queue, no_prefix, INDEX_LAST, &end))
        ids->tail = take_be64(&end.order) + 1;
}

void ids_close(Pipeline *pipeline)
{
    buf_free(&pipeline->ids.prefix);
    buf_free(&pipeline->ids.encoded);
}

static Bytes parking_prefix(PipelineIds *ids, const Op *op, Bytes key)
{
    ids->prefix.len = 0;
    buf_put_varint(&ids->prefix, op->id);
    buf_put_bytes(&ids->prefix, key);
    return buf_bytes(&ids->prefix);
}

static void change_queue(PipelineIds *ids, uint64_t number, Bytes key, int64_t weight)
{
    uint64_t order = __builtin_bswap64(number);
    index_add(ids->queue, no_prefix, &(IndexRow){ bytes_of(&order, sizeof order), key, weight });
}

void ids_park(Op *op, const Delta *input, size_t row, Bytes key)
{
    PipelineIds *ids = &op->pipeline->ids;
    Bytes prefix = parking_prefix(ids, op, key);
    if (!index_seek(ids->parked, prefix, INDEX_FIRST, &(IndexRow){ 0 }))
        change_queue(ids, ids->tail++, key, 1);
    ids->encoded.len = 0;
    delta_encode(input, &op->plan->inputs[0]->schema, row, &ids->encoded);
    index_add(ids->parked, prefix,
              &(IndexRow){ .order = buf_bytes(&ids->encoded), .weight = input->weights[row] });
}

uint64_t pipeline_wanted_count(const Pipeline *pipeline)
{
    return pipeline->ids.tail - pipeline->ids.head;
}

/* The entry points into its key, so that key_of_entry can recover the key. */
static IdEntry entry_of_key(Bytes key)
{
    take_byte(&key);
    const uint8_t *mark = memchr(key.data, ID_KEY_MARK[0], key.len);
    Bytes mapping = take_bytes(&key, (size_t)(mark - key.data));
    take_byte(&key);
    return (IdEntry){ .mapping = mapping, .value = key };
}

static Bytes key_of_entry(const IdEntry *entry)
{
    return bytes_of(entry->mapping.data - 1, entry->mapping.len + entry->value.len + 2);
}

size_t pipeline_wanted_ids(Pipeline *pipeline, size_t limit, Arena *arena, IdEntry **entries)
{
    limit = MIN(limit, pipeline_wanted_count(pipeline));
    *entries = ARENA_NEW(arena, IdEntry, limit);
    IndexRow row = { 0 };
    size_t count = 0;
    while (count < limit &&
           index_seek(pipeline->ids.queue, no_prefix, count ? INDEX_AFTER : INDEX_FIRST, &row))
        (*entries)[count++] = entry_of_key(arena_copy(arena, row.payload));
    return count;
}

static void store_id(PipelineIds *ids, const IdEntry *entry)
{
    Buf *value = &ids->encoded;
    value->len = 0;
    buf_put_signed(value, entry->id);
    MapKey key = map_key(ids->known, key_of_entry(entry));
    map_put(ids->known, &key, buf_bytes(value));

    Bytes highest;
    key = map_key(ids->highest, entry->mapping);
    if (!map_get(ids->highest, &key, &highest) || take_signed(&highest) < entry->id) {
        buf_put_bytes(value, entry->value);
        map_put(ids->highest, &key, buf_bytes(value));
    }
}

static void release(Op *op, const IdEntry *entries, size_t count)
{
    PipelineIds *ids = &op->pipeline->ids;
    const Schema *schema = &op->plan->inputs[0]->schema;
    Arena arena = { 0 };
    Delta rows = delta_new(&arena, schema->count, DELTA_ROWS);
    for (size_t i = 0; i < count;) {
        Bytes prefix = parking_prefix(ids, op, key_of_entry(&entries[i]));
        IndexRow row = { 0 };
        if (!index_seek(ids->parked, prefix, INDEX_FIRST, &row)) {
            i++;
            continue;
        }
        Bytes encoded = arena_copy(&arena, row.order);
        delta_append_encoded(&rows, schema, encoded, row.weight);
        index_add(ids->parked, prefix, &(IndexRow){ .order = encoded, .weight = -row.weight });
        if (rows.count == DELTA_ROWS) {
            op_push(op, 0, &rows);
            arena_reset(&arena);
            rows = delta_new(&arena, schema->count, DELTA_ROWS);
        }
    }
    op_push(op, 0, &rows);
    arena_free(&arena);
}

void pipeline_supply_ids(Pipeline *pipeline, const IdEntry *entries, size_t count)
{
    PipelineIds *ids = &pipeline->ids;
    for (size_t i = 0; i < count; i++) {
        store_id(ids, &entries[i]);
        change_queue(ids, ids->head++, key_of_entry(&entries[i]), -1);
    }
    /* Parents first: what a child releases may retract a row that its parent has parked. */
    for (size_t i = 0; i < pipeline->op_count; i++) {
        if (pipeline->ops[i]->plan->input_count)
            release(pipeline->ops[i], entries, count);
    }
}

bool pipeline_highest_id(Pipeline *pipeline, const char *mapping, Arena *arena, IdEntry *entry)
{
    MapKey key = map_key(pipeline->ids.highest, bytes_str(mapping));
    Bytes stored;
    if (!map_get(pipeline->ids.highest, &key, &stored))
        return false;
    entry->mapping = key.bytes;
    entry->id = take_signed(&stored);
    entry->value = arena_copy(arena, stored);
    return true;
}
