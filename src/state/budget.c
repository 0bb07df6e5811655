/*
 * Keeps a store's memory under its budget, and preloads entries from disk into spare memory.
 *
 * Eviction uses the second-chance algorithm: the oldest chunk of one heap is freed, and its
 * recently used entries move to the heap's newest chunk. The heap chosen is the one with the
 * greatest product of its size and the age of its oldest chunk. That way, a large mirror that
 * passes through memory does not push out the small totals that every event needs.
 *
 * Nothing is evicted while a checkpoint runs, because the live database must not receive changes
 * that are newer than the checkpoint. Memory may then grow to `memory_ceiling`, after which the
 * owner waits for the checkpoint to end.
 */
#include "store_internal.h"

enum {
    GARBAGE_MIN = 256 << 10, /* less garbage than this is not worth moving entries for */
    PRELOAD_STEP = 256 << 10,
    PRELOAD_ENTRY_OVERHEAD = 128,
    PRELOAD_STRUCTURE_OVERHEAD = 4096,
};

static size_t garbage(const MapContents *contents)
{
    return contents->heap.used - contents->heap.live;
}

/* Gives back the memory that deletes have freed. */
static void compact(MapContents *contents)
{
    while (garbage(contents) > contents->heap.live + GARBAGE_MIN)
        contents_free_oldest_chunk(contents, EVICT_NONE);
    hash_table_shrink(&contents->table);
}

static size_t memory_used(const Store *store)
{
    size_t used = 0;
    for (size_t i = 0; i < store->map_count; i++)
        used += contents_memory(store->maps[i]->contents);
    return used;
}

static MapContents *next_to_evict(const Store *store)
{
    MapContents *victim = NULL;
    double best_score = 0;
    for (size_t i = 0; i < store->map_count; i++) {
        MapContents *contents = store->maps[i]->contents;
        const Chunk *chunk = contents->heap.oldest;
        double score = chunk ? (double)(store->epoch - chunk->created_epoch + 1) *
                                   (double)contents_memory(contents)
                             : 0;
        if (score > best_score) {
            best_score = score;
            victim = contents;
        }
    }
    return victim;
}

static void evict(Store *store)
{
    size_t moved = 0;
    for (MapContents *contents; memory_used(store) > store->memory_limit;) {
        if (!(contents = next_to_evict(store)))
            return;
        /* If every entry was used recently, moving them all would cause one long pause. */
        Eviction eviction = moved > store->memory_limit / 8 ? EVICT_ALL : EVICT_UNUSED;
        if (garbage(contents) > contents->heap.live / 2)
            eviction = EVICT_NONE;
        size_t bytes = contents_free_oldest_chunk(contents, eviction);
        moved += eviction == EVICT_NONE ? 0 : bytes;
    }
}

/*
 * An evicted structure is preloaded only if all of it fits. Otherwise eviction and preloading would
 * keep undoing each other.
 */
static bool worth_preloading(const MapContents *contents, size_t room)
{
    if (contents_is_resident(contents))
        return false;
    return !contents->evicted || 2 * contents->bytes + PRELOAD_ENTRY_OVERHEAD * contents->count +
                                         PRELOAD_STRUCTURE_OVERHEAD <
                                     room;
}

/*
 * Picks the smallest structure, because one stops reading the disk only when all of it is in
 * memory.
 */
static MapContents *next_to_preload(const Store *store, size_t *room)
{
    size_t ceiling = store->memory_limit - store->memory_limit / 4;
    size_t used = memory_used(store);
    if (used >= ceiling)
        return NULL;
    *room = ceiling - used;
    MapContents *smallest = NULL;
    for (size_t i = 0; i < store->map_count; i++) {
        MapContents *contents = store->maps[i]->contents;
        if (worth_preloading(contents, *room) && (!smallest || contents->bytes < smallest->bytes))
            smallest = contents;
    }
    return smallest;
}

static bool preload(Store *store)
{
    size_t room;
    MapContents *contents = next_to_preload(store, &room);
    if (!contents)
        return false;
    contents_preload(contents, MIN(room, PRELOAD_STEP));
    Error err = { 0 };
    bool ok = store_check(store, &err);
    error_clear(&err);
    return ok && next_to_preload(store, &room);
}

void store_pin(Store *store)
{
    store->pins++;
}

void store_unpin(Store *store)
{
    store->pins--;
}

bool store_maintain(Store *store, bool idle)
{
    if (store->pins)
        return false;
    store->epoch++;
    if (store->running)
        checkpoint_collect(store, memory_used(store) > store->memory_ceiling);
    for (size_t i = 0; i < store->map_count; i++) {
        MapContents *contents = store->maps[i]->contents;
        contents->heap.epoch = store->epoch;
        if (!store->running)
            compact(contents);
    }
    if (!store->running) {
        store_purge(store);
        evict(store);
    }
    return idle && preload(store);
}
