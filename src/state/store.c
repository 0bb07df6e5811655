/* Opens and closes a store, and keeps its list of named structures. */
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

/*
 * The budget is divided into this many parts. RocksDB gets one, and another is reserved for the
 * state to grow while a checkpoint runs.
 */
enum { BUDGET_PARTS = 8 };

static bool open_folder(Store *store, const StoreOptions *options, Error *err)
{
    const char *dir = options->dir;
    StateFolder *folder = store->folder =
        (options->snapshot ? folder_snapshot : folder_open)(dir, err);
    if (error_is_set(err))
        folder_hint_if_disk_full(err);
    if (!folder)
        return !error_is_set(err);
    bool is_new = folder->checkpoint == 0;
    return disk_open(store->disk, dir, folder->live_path, is_new, err) &&
           (is_new || checkpoint_restore(store, err));
}

Store *store_open(const StoreOptions *options, Error *err)
{
    Store *store = MEM_NEW(Store, 1);
    size_t part = options->memory_budget / BUDGET_PARTS;
    store->disk = disk_new(part);
    store->memory_ceiling = options->memory_budget - part;
    store->memory_limit = store->memory_ceiling - part;
    store->wakeup = options->wakeup;
    if (options->dir && !open_folder(store, options, err)) {
        store_close(store);
        return NULL;
    }
    return store;
}

static void free_handle(Map *map)
{
    if (map->index)
        index_free(map->index);
    buf_free(&map->path);
    free(map->name);
    free(map);
}

static MapContents *pop_discarded(Store *store)
{
    MapContents *contents = store->discarded;
    if (contents)
        store->discarded = contents->next_discarded;
    return contents;
}

void store_close(Store *store)
{
    if (!store)
        return;
    checkpoint_collect(store, true);
    watch_end(store, "");
    free(store->watches);
    for (size_t i = 0; i < store->map_count; i++) {
        contents_free(store->maps[i]->contents);
        free_handle(store->maps[i]);
    }
    free(store->maps);
    for (MapContents *contents; (contents = pop_discarded(store));)
        contents_free(contents);
    disk_free(store->disk);
    if (store->folder)
        folder_close(store->folder);
    error_clear(&store->checkpoint_error);
    free(store);
}

Map *store_add(Store *store, StructureKind kind, Bytes name, uint64_t id, uint64_t seed)
{
    Map *map = MEM_NEW(Map, 1);
    map->contents = contents_new(store->disk, id, seed);
    map->store = store;
    map->kind = kind;
    map->name = mem_string(name);
    store->maps = mem_realloc(store->maps, (store->map_count + 1) * sizeof(Map *));
    store->maps[store->map_count++] = map;
    watch_assign_journal(map);
    return map;
}

Map *store_structure(Store *store, StructureKind kind, const char *name)
{
    for (size_t i = 0; i < store->map_count; i++) {
        if (store->maps[i]->kind == kind && strcmp(store->maps[i]->name, name) == 0)
            return store->maps[i];
    }
    return store_add(store, kind, bytes_str(name), store->next_id++, random_u64());
}

Map *store_map(Store *store, const char *name)
{
    return store_structure(store, STRUCTURE_MAP, name);
}

Index *store_index(Store *store, const char *name)
{
    Map *pages = store_structure(store, STRUCTURE_INDEX, name);
    if (!pages->index)
        pages->index = index_new(pages);
    return pages->index;
}

void store_drop(Store *store, const char *prefix)
{
    watch_end(store, prefix);
    size_t kept = 0;
    for (size_t i = 0; i < store->map_count; i++) {
        Map *map = store->maps[i];
        if (bytes_starts_with(bytes_str(map->name), bytes_str(prefix))) {
            watch_record_all(map);
            store_discard(store, map->contents);
            free_handle(map);
        } else {
            store->maps[kept++] = map;
        }
    }
    store->map_count = kept;
}

void store_discard(Store *store, MapContents *contents)
{
    if (!contents->on_disk) {
        contents_free(contents);
        return;
    }
    if (!contents->frozen)
        contents_unload(contents);
    contents->next_discarded = atomic_exchange(&store->discarded, contents);
}

void store_purge(Store *store)
{
    for (MapContents *contents; (contents = pop_discarded(store));) {
        disk_drop(store->disk, contents->id);
        contents_free(contents);
    }
}

bool store_check(const Store *store, Error *err)
{
    return disk_check(store->disk, err);
}

Map *store_map_under(Store *store, const char *prefix, const char *name)
{
    Buf whole = { 0 };
    buf_printf(&whole, "%s%s", prefix, name);
    Map *map = store_map(store, buf_str(&whole));
    buf_free(&whole);
    return map;
}
