/* Opens and closes a store, and creates and drops its structures. */
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

enum {
    /* RocksDB gets one share of the budget, and another is reserved for checkpoints and stalls. */
    BUDGET_SHARES = 8,
    NOTICEABLE_SHARES = 128,
    NOTICEABLE_MIN = 128 << 10,
};

static StoreShared *shared_new(const StoreOptions *options)
{
    StoreShared *shared = MEM_NEW(StoreShared, 1);
    size_t share = options->memory_budget / BUDGET_SHARES;
    shared->disk = disk_new(share);
    shared->wakeup = options->wakeup;
    shared->memory_ceiling = options->memory_budget - share;
    shared->memory_high = shared->memory_ceiling - share / 2;
    shared->memory_limit = shared->memory_ceiling - share;
    shared->noticeable = MAX(options->memory_budget / NOTICEABLE_SHARES, NOTICEABLE_MIN);
    pthread_mutex_init(&shared->mutex, NULL);
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        TAILQ_INIT(&shared->by_size[i]);
    TAILQ_INIT(&shared->to_preload);
    TAILQ_INIT(&shared->too_large);
    background_init(&shared->cleaner);
    return shared;
}

static void shared_free(StoreShared *shared)
{
    disk_free(shared->disk);
    if (shared->folder)
        folder_close(shared->folder);
    background_destroy(&shared->cleaner);
    error_clear(&shared->checkpoint_error);
    pthread_mutex_destroy(&shared->mutex);
    free(shared);
}

Store *store_new(StoreShared *shared)
{
    Store *store = MEM_NEW(Store, 1);
    store->shared = shared;
    store->first_checkpoint = shared->checkpoints_begun + 1;
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->names_mutex, NULL);
    if (shared->root)
        pthread_mutex_lock(&store->lock);
    else
        shared->root = store;
    account_open(store);
    return store;
}

void store_free(Store *store)
{
    preload_cancel(store);
    account_close(store);
    if (!store_is_root(store))
        pthread_mutex_unlock(&store->lock);
    pthread_mutex_destroy(&store->lock);
    pthread_mutex_destroy(&store->names_mutex);
    free(store->watches);
    free(store->names.maps);
    free(store);
}

static bool open_folder(StoreShared *shared, const StoreOptions *options, Error *err)
{
    const char *dir = options->dir;
    StateFolder *folder = shared->folder =
        (options->snapshot ? folder_snapshot : folder_open)(dir, err);
    if (error_is_set(err))
        folder_hint_if_disk_full(err);
    if (!folder)
        return !error_is_set(err);
    bool is_new = folder->checkpoint == 0;
    return disk_open(shared->disk, dir, folder->live_path, is_new, err) &&
           (is_new || catalog_restore(shared->root, err));
}

Store *store_open(const StoreOptions *options, Error *err)
{
    Store *root = store_new(shared_new(options));
    if (options->dir && !open_folder(root->shared, options, err)) {
        store_close(root);
        return NULL;
    }
    return root;
}

static void free_handle(Map *map)
{
    if (map->index)
        index_free(map->index);
    buf_free(&map->path);
    free(map->name);
    free(map);
}

static void free_with_structures(Store *store)
{
    if (!store_is_root(store))
        pthread_mutex_lock(&store->lock);
    watch_end(store, "");
    for (size_t i = 0; i < store->names.count; i++) {
        body_free(&store->names.maps[i]->body);
        free_handle(store->names.maps[i]);
    }
    store_free(store);
}

void store_close(Store *store)
{
    if (!store)
        return;
    StoreShared *shared = store->shared;
    checkpoint_close(store);
    cleaner_stop(shared);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        for (Store *member = TAILQ_FIRST(&shared->by_size[i]), *next; member; member = next) {
            next = TAILQ_NEXT(member, size_link);
            if (member != store)
                free_with_structures(member);
        }
    }
    free_with_structures(store);
    shared_free(shared);
}

Map *structure_new(Store *store, StructureKind kind, Bytes name, uint64_t id, uint64_t seed)
{
    Map *map = MEM_NEW(Map, 1);
    map->body = body_new(store->shared->disk, id, seed, 0);
    map->store = store;
    map->kind = kind;
    map->name = mem_string(name);
    watch_assign_journal(map);
    return map;
}

void structure_drop(Map *map)
{
    watch_record_all(map);
    account_move(map, NULL);
    cleaner_discard(map->store, &map->body);
    free_handle(map);
}

Map *store_structure(Store *store, StructureKind kind, const char *name)
{
    Map *map = names_find(store, kind, name);
    if (!map) {
        map = structure_new(store, kind, bytes_str(name), store->shared->next_id++, random_u64());
        names_add(store, (MapList){ &map, 1 });
    }
    return map;
}

Map *store_map(Store *store, const char *name)
{
    return store_structure(store, STRUCTURE_MAP, name);
}

Map *store_map_under(Store *store, const char *prefix, const char *name)
{
    Buf whole = { 0 };
    buf_printf(&whole, "%s%s", prefix, name);
    Map *map = store_map(store, buf_str(&whole));
    buf_free(&whole);
    return map;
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
    MapList dropped = names_take(store, prefix);
    for (size_t i = 0; i < dropped.count; i++)
        structure_drop(dropped.maps[i]);
    free(dropped.maps);
}

bool store_check(const Store *store, Error *err)
{
    return disk_check(store->shared->disk, err);
}
