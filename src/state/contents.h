/*
 * MapContents is the data of one map: the entries in memory, which take precedence, and the rest on
 * disk under `id`. map_swap and map_clear exchange or replace a whole MapContents.
 */
#pragma once

#include "disk.h"

typedef struct MapContents {
    struct MapContents *next_discarded;
    HashTable table;
    Heap heap;
    Disk *disk;

    uint64_t id;
    uint64_t seed;
    uint64_t count;
    uint64_t bytes; /* of all keys and values */

    uint64_t resident_count; /* the part of `count` that is in memory */
    uint64_t resident_below; /* every key with a lower hash is in memory */
    size_t dirty_count;
    bool on_disk; /* something may have been written under `id` */
    bool evicted; /* an entry has been evicted since the store was opened */

    /*
     * While a checkpoint reads the clean entries, they are not changed or freed. A write makes a
     * new entry, and the old one waits in `replaced`.
     */
    bool frozen;
    HashEntry **replaced;
    size_t replaced_count;
} MapContents;

MapContents *contents_new(Disk *disk, uint64_t id, uint64_t seed);
void contents_free(MapContents *contents);

/* Frees the entries in memory. Afterwards only contents_free may be called. */
void contents_unload(MapContents *contents);

static inline bool contents_is_resident(const MapContents *contents)
{
    return contents->resident_count == contents->count;
}

/* Whether a key that is not in memory could be on disk. */
static inline bool contents_may_be_on_disk(const MapContents *contents, uint64_t hash)
{
    return !contents_is_resident(contents) && hash >= contents->resident_below;
}

/*
 * Reads the keys, which are sorted by hash, from disk. Each gets a slot, marked absent if it has no
 * value.
 */
void contents_load(MapContents *contents, const MapKey *keys, size_t count);

/* Returns the key's slot, loading it if necessary. NULL or an absent slot means it has no value. */
static inline Slot *contents_find(MapContents *contents, const MapKey *key)
{
    Slot *slot = hash_table_find(&contents->table, key->hash, key->bytes);
    if (slot || !contents_may_be_on_disk(contents, key->hash))
        return slot;
    contents_load(contents, key, 1);
    return hash_table_find(&contents->table, key->hash, key->bytes);
}

void contents_put(MapContents *contents, const MapKey *key, Bytes value);
void contents_delete(MapContents *contents, const MapKey *key);

size_t contents_memory(const MapContents *contents);

/* Loads the next entries in order of hash, until they take about `memory` bytes. */
void contents_preload(MapContents *contents, size_t memory);

typedef enum Eviction { EVICT_NONE, EVICT_UNUSED, EVICT_ALL } Eviction;

/*
 * Frees the heap's oldest chunk. Its entries are evicted or moved to the newest chunk, as
 * `eviction` says. Returns the bytes moved. It must not be called while a checkpoint runs.
 */
size_t contents_free_oldest_chunk(MapContents *contents, Eviction eviction);

/*
 * Returns the dirty entries, of which there must be at least one, and marks them clean. They do not
 * change or move until contents_unfreeze.
 */
DiskChanges contents_freeze(MapContents *contents);

/* Ends the freeze, and frees `changes`. Unless they were `written`, the entries are dirty again. */
void contents_unfreeze(MapContents *contents, DiskChanges *changes, bool written);
