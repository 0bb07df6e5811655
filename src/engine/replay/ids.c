/* Each mapping counts on from its highest id, in the order in which values are met. */
#include "ids.h"

#include "freshet/base/memory.h"
#include "freshet/state/map.h"

Map *replay_ids_mapping(Store *store, Bytes name)
{
    Buf full_name = { 0 };
    buf_printf(&full_name, "ids/%.*s", BYTES_ARGS(name));
    Map *mapping = store_map(store, buf_str(&full_name));
    buf_free(&full_name);
    return mapping;
}

static Map *highest_ids(Store *store)
{
    return store_map(store, "highest ids");
}

/* Sets `number` to 0 if the map lacks the key. */
static bool get_number(Map *map, Bytes name, int64_t *number)
{
    MapKey key = map_key(map, name);
    Bytes stored;
    bool found = map_get(map, &key, &stored);
    *number = found ? take_signed(&stored) : 0;
    return found;
}

static void put_number(Map *map, Bytes name, int64_t number)
{
    MapKey key = map_key(map, name);
    Buf value = { 0 };
    buf_put_signed(&value, number);
    map_put(map, &key, buf_bytes(&value));
    buf_free(&value);
}

void replay_ids_put(Store *store, Bytes mapping, Bytes value, int64_t id)
{
    put_number(replay_ids_mapping(store, mapping), value, id);
    int64_t highest;
    get_number(highest_ids(store), mapping, &highest);
    if (id > highest)
        put_number(highest_ids(store), mapping, id);
}

static void find_or_add(Store *store, IdEntry *entry)
{
    if (get_number(replay_ids_mapping(store, entry->mapping), entry->value, &entry->id))
        return;
    get_number(highest_ids(store), entry->mapping, &entry->id);
    replay_ids_put(store, entry->mapping, entry->value, ++entry->id);
}

bool replay_ids_supply(Store *store, TableNode *node)
{
    const IdEntry *wanted;
    size_t count = table_node_wanted_ids(node, &wanted);
    if (count == 0)
        return false;
    IdEntry *entries = MEM_NEW(IdEntry, count);
    for (size_t i = 0; i < count; i++) {
        entries[i] = wanted[i];
        find_or_add(store, &entries[i]);
    }
    table_node_supply_ids(node, entries);
    free(entries);
    return true;
}
