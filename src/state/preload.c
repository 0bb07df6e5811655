/*
 * Loads entries from disk into spare memory, while the root's thread is idle.
 *
 * The stores that may have entries on disk wait in a queue. One whose structures do not fit is set
 * aside until there is more room, so that an idle moment visits no store in vain.
 */
#include "store_internal.h"

enum {
    PRELOAD_STEP = 256 << 10,
    ENTRY_OVERHEAD = 128,
    STRUCTURE_OVERHEAD = 4096,
    VISITS_MAX = 16,     /* how many small structures one step loads */
    BUSY_PARTS_MAX = 16, /* how many held parts one step passes over */
};

/* The caller has the shared mutex. */
static void move_to(Store *store, StoreList *list)
{
    if (store->preload_list)
        TAILQ_REMOVE(store->preload_list, store, preload_link);
    if (list)
        TAILQ_INSERT_TAIL(list, store, preload_link);
    store->preload_list = list;
}

static void set_list(Store *store, StoreList *list)
{
    pthread_mutex_lock(&store->shared->mutex);
    if (store->preload_list != list)
        move_to(store, list);
    pthread_mutex_unlock(&store->shared->mutex);
}

void preload_request(Store *store)
{
    set_list(store, &store->shared->to_preload);
}

void preload_cancel(Store *store)
{
    set_list(store, NULL);
}

static void set_aside(Store *store, size_t room_needed)
{
    StoreShared *shared = store->shared;
    pthread_mutex_lock(&shared->mutex);
    if (TAILQ_EMPTY(&shared->too_large) || room_needed < shared->least_room)
        shared->least_room = room_needed;
    move_to(store, &shared->too_large);
    pthread_mutex_unlock(&shared->mutex);
}

/* Returns the first store of the queue that the caller can hold, and holds it. */
static Store *hold_next(StoreShared *shared, size_t room)
{
    pthread_mutex_lock(&shared->mutex);
    while (room > shared->least_room && !TAILQ_EMPTY(&shared->too_large))
        move_to(TAILQ_FIRST(&shared->too_large), &shared->to_preload);
    Store *store = TAILQ_FIRST(&shared->to_preload);
    for (size_t busy = 1; store && !store_is_root(store) && pthread_mutex_trylock(&store->lock);
         busy++) {
        move_to(store, &shared->to_preload);
        store = busy < BUSY_PARTS_MAX ? TAILQ_FIRST(&shared->to_preload) : NULL;
    }
    pthread_mutex_unlock(&shared->mutex);
    return store;
}

/*
 * An evicted structure is preloaded only if all of it fits. Otherwise eviction and preloading would
 * keep undoing each other.
 */
static size_t room_needed(const Map *map)
{
    for (const MapContents *range = map->body.ranges; range < body_end(&map->body); range++) {
        if (range->evicted)
            return 2 * map->bytes + ENTRY_OVERHEAD * map->entries + STRUCTURE_OVERHEAD;
    }
    return 0;
}

/*
 * Picks the smallest structure, because one stops reading the disk only when all of it is in
 * memory. Returns about how many bytes it has loaded.
 */
static size_t preload(Store *store, size_t room)
{
    Map *smallest = NULL;
    size_t least_room = SIZE_MAX;
    for (size_t i = 0; i < store->names.count && !store->is_cancelled; i++) {
        Map *map = store->names.maps[i];
        if (!body_first_not_resident(&map->body, 0))
            continue;
        size_t needed = room_needed(map);
        least_room = MIN(least_room, needed);
        if (needed < room && (!smallest || map->bytes < smallest->bytes))
            smallest = map;
    }
    if (!smallest) {
        if (least_room < SIZE_MAX)
            set_aside(store, least_room);
        else
            preload_cancel(store);
        return 0;
    }
    body_preload(&smallest->body, MIN(room, PRELOAD_STEP), store->shared->now);
    account_touch(smallest);
    account_update(store, false);
    store->growth = 0;
    return smallest->bytes + ENTRY_OVERHEAD * smallest->entries;
}

bool preload_step(StoreShared *shared)
{
    size_t ceiling = shared->memory_limit - shared->memory_limit / 4;
    for (size_t visits = 0, loaded = 0; visits < VISITS_MAX && loaded < PRELOAD_STEP; visits++) {
        size_t used = shared->memory_used;
        Store *store = used < ceiling ? hold_next(shared, ceiling - used) : NULL;
        if (!store)
            return false;
        loaded += preload(store, ceiling - used);
        if (!store_is_root(store))
            pthread_mutex_unlock(&store->lock);
    }
    Error err = { 0 };
    bool ok = disk_check(shared->disk, &err);
    error_clear(&err);
    return ok;
}
