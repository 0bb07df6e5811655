/*
 * Keeps the figures of each map, of each store, and of the budget that the stores share.
 *
 * A write only adds to a counter of its own range. The first write after an update also puts the
 * map on its store's list of touched maps, and an update visits only those. The shared figures
 * change only when a chunk is allocated or freed, so threads seldom write the same cache line.
 */
#include "store_internal.h"

enum {
    REPORT_STEP = 32 << 10,
    DUE_BYTES = 1 << 20,
    SHRINK_STEP = 512,       /* segments */
    GARBAGE_MIN = 256 << 10, /* less garbage than this is not worth moving entries for */
};

void account_open(Store *store)
{
    pthread_mutex_lock(&store->shared->mutex);
    TAILQ_INSERT_TAIL(&store->shared->by_size[0], store, size_link);
    pthread_mutex_unlock(&store->shared->mutex);
}

void account_close(Store *store)
{
    pthread_mutex_lock(&store->shared->mutex);
    TAILQ_REMOVE(&store->shared->by_size[store->size_class], store, size_link);
    pthread_mutex_unlock(&store->shared->mutex);
}

static void push_touched(Store *store, Map *map)
{
    if (map->is_touched || atomic_exchange(&map->is_touched, true))
        return;
    map->previous_touched = NULL;
    map->next_touched = atomic_exchange(&store->touched, map);
    if (map->next_touched)
        map->next_touched->previous_touched = map;
}

void account_touch(Map *map)
{
    push_touched(map->store, map);
}

void account_report(Map *map, MapContents *range)
{
    account_touch(map);
    map->store->written += range->unreported;
    range->unreported = 0;
    range->unreported_max = REPORT_STEP;
    range->heap.now = map->store->shared->now;
}

bool store_is_due(const Store *store)
{
    return atomic_load_explicit(&store->written, memory_order_relaxed) >= DUE_BYTES;
}

static uint64_t disk_bytes(const Map *map)
{
    return map->bytes + map->entries * DISK_ENTRY_OVERHEAD;
}

static void untouch(Map *map)
{
    if (map->previous_touched)
        map->previous_touched->next_touched = map->next_touched;
    else
        map->store->touched = map->next_touched;
    if (map->next_touched)
        map->next_touched->previous_touched = map->previous_touched;
    map->is_touched = false;
}

void account_move(Map *map, Store *heir)
{
    Store *store = map->store;
    if (map->is_touched)
        untouch(map);
    if (store->largest == map) {
        store->largest = NULL;
        store->is_largest_unknown = true;
    }
    store->memory -= map->memory;
    store->frozen_memory -= MIN(store->frozen_memory, map->memory);
    store->disk_bytes -= disk_bytes(map);
    if (!heir) {
        store->shared->memory_used -= map->memory;
        return;
    }
    heir->memory += map->memory;
    heir->frozen_memory += map->memory;
    heir->disk_bytes += disk_bytes(map);
    push_touched(heir, map);
}

static bool has_much_garbage(const MapContents *range)
{
    return range->heap.used - range->heap.live > range->heap.live + GARBAGE_MIN;
}

static bool needs_compaction(const MapContents *range)
{
    return has_much_garbage(range) || hash_table_is_sparse(&range->table);
}

static MapContents *next_to_compact(const Map *map)
{
    for (MapContents *range = map->body.ranges; range < body_end(&map->body); range++) {
        if (needs_compaction(range))
            return range;
    }
    return NULL;
}

/* Gives back the memory that deletes and evictions have freed. Returns false if more is to do. */
static bool compact(const Map *map)
{
    bool in_steps = store_works_in_steps(map->store);
    MapContents *range = next_to_compact(map);
    for (bool may_go_on = true; range && may_go_on; may_go_on = !in_steps) {
        if (has_much_garbage(range))
            contents_free_oldest_chunk(range, EVICT_NONE);
        else
            hash_table_shrink(&range->table, in_steps ? SHRINK_STEP : SIZE_MAX);
        range = next_to_compact(map);
    }
    if (range)
        store_wake_root(map->store->shared);
    return !range;
}

static void offer_as_largest(Store *store, Map *map)
{
    if ((!store->largest || map->memory > store->largest->memory) && body_oldest(&map->body))
        store->largest = map;
}

static void update_memory(Map *map)
{
    Store *store = map->store;
    size_t old = map->memory;
    map->memory = body_memory(&map->body);
    if (map->memory != old) {
        store->memory += map->memory - old;
        store->shared->memory_used += map->memory - old;
    }
    if (store->largest == map && (map->memory < old || !body_oldest(&map->body)))
        store->is_largest_unknown = true;
    offer_as_largest(store, map);
}

/* Returns by how much the map's disk_bytes have changed, modulo 2^64. */
static uint64_t update_usage(Map *map)
{
    uint64_t old = disk_bytes(map);
    StoreUsage usage = body_usage(&map->body);
    atomic_store_explicit(&map->entries, usage.entries, memory_order_relaxed);
    atomic_store_explicit(&map->bytes, usage.bytes, memory_order_relaxed);
    for (MapContents *range = map->body.ranges; range < body_end(&map->body); range++)
        range->unreported = range->unreported_max = 0;
    return disk_bytes(map) - old;
}

/* Shows other threads the store's largest map, by which they judge whether it should evict. */
static void publish_largest(Store *store)
{
    if (store->is_largest_unknown) {
        store->is_largest_unknown = false;
        store->largest = NULL;
        for (size_t i = 0; i < store->names.count; i++)
            offer_as_largest(store, store->names.maps[i]);
    }
    const Map *largest = store->largest;
    size_t size = largest ? largest->memory : 0;
    uint64_t created = largest ? body_oldest(&largest->body)->heap.oldest->created : 0;
    atomic_store_explicit(&store->largest_size, size, memory_order_relaxed);
    atomic_store_explicit(&store->largest_created, created, memory_order_relaxed);

    unsigned size_class = size ? 63 - (unsigned)__builtin_clzll(size) : 0;
    if (size_class == store->size_class)
        return;
    StoreShared *shared = store->shared;
    pthread_mutex_lock(&shared->mutex);
    TAILQ_REMOVE(&shared->by_size[store->size_class], store, size_link);
    TAILQ_INSERT_HEAD(&shared->by_size[size_class], store, size_link);
    store->size_class = size_class;
    pthread_mutex_unlock(&shared->mutex);
}

void account_update(Store *store, bool compacts)
{
    if (!store->touched && !store->is_largest_unknown)
        return;
    size_t before = store->memory;
    uint64_t disk_change = 0;
    for (Map *map = atomic_exchange(&store->touched, NULL), *next; map; map = next) {
        next = map->next_touched;
        atomic_store_explicit(&map->is_touched, false, memory_order_relaxed);
        if (compacts ? !compact(map) : next_to_compact(map) != NULL)
            account_touch(map);
        update_memory(map);
        disk_change += update_usage(map);
    }
    store->disk_bytes += disk_change;
    if (store->memory > before) {
        store->growth += store->memory - before;
        store->shared->now += store->memory - before;
    }
    publish_largest(store);
}

uint64_t account_disk_bytes(StoreShared *shared)
{
    uint64_t sum = 0;
    pthread_mutex_lock(&shared->mutex);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        for (Store *store = TAILQ_FIRST(&shared->by_size[i]); store;
             store = TAILQ_NEXT(store, size_link))
            sum += store->disk_bytes;
    }
    pthread_mutex_unlock(&shared->mutex);
    return sum;
}
