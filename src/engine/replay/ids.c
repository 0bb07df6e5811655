/* A replay's id mappings, which are maps in its store. */
#include "freshet/ops/ids.h"
#include "replay_internal.h"

Map *replay_mapping(Replay *replay, Bytes name)
{
    Buf whole = { 0 };
    buf_printf(&whole, "ids/%.*s", BYTES_ARGS(name));
    Map *mapping = store_map(replay->store, buf_str(&whole));
    buf_free(&whole);
    return mapping;
}

/* 0 if the map lacks the key. */
static int64_t get_number(Map *map, Bytes name)
{
    MapKey key = map_key(map, name);
    Bytes stored;
    return map_get(map, &key, &stored) ? take_signed(&stored) : 0;
}

static void put_number(Map *map, Bytes name, int64_t number)
{
    MapKey key = map_key(map, name);
    Buf value = { 0 };
    buf_put_signed(&value, number);
    map_put(map, &key, buf_bytes(&value));
    buf_free(&value);
}

void replay_note_id(Replay *replay, Bytes mapping, Bytes value, int64_t id)
{
    Map *highest = store_map(replay->store, "highest ids");
    put_number(replay_mapping(replay, mapping), value, id);
    if (id > get_number(highest, mapping))
        put_number(highest, mapping, id);
}

/* Each mapping counts on from its highest id, in the order in which values are met. */
static void give_id(Replay *replay, IdEntry *entry)
{
    Map *mapping = replay_mapping(replay, entry->mapping);
    MapKey key = map_key(mapping, entry->value);
    Bytes stored;
    if (map_get(mapping, &key, &stored)) {
        entry->id = take_signed(&stored);
    } else {
        entry->id = get_number(store_map(replay->store, "highest ids"), entry->mapping) + 1;
        replay_note_id(replay, entry->mapping, entry->value, entry->id);
    }
}

bool replay_supply_ids(Replay *replay, Pipeline *pipeline)
{
    Arena arena = { 0 };
    bool any = false;
    IdEntry *entries;
    while (pipeline_wanted_count(pipeline)) {
        size_t count = pipeline_wanted_ids(pipeline, SLICE_EVENTS, &arena, &entries);
        for (size_t i = 0; i < count; i++)
            give_id(replay, &entries[i]);
        pipeline_supply_ids(pipeline, entries, count);
        arena_reset(&arena);
        any = true;
    }
    arena_free(&arena);
    return any;
}
