/*
 * What a map holds: the entries in memory, which overrule the disk, and the rest under `id` on
 * disk. Swapping and clearing maps exchange and replace whole Contents.
 */
#pragma once

#include "disk.h"

typedef struct Contents {
    struct Contents *next_discarded;
    Table table;
    Heap heap;
    Disk *disk;

    uint64_t id;
    uint64_t seed;
    uint64_t count;
    uint64_t bytes; /* of all keys and values */

    uint64_t resident_count; /* the part of `count` that is in memory */
    uint64_t warm_below;     /* every key with a lower hash is in memory */
    size_t dirty_count;
    bool on_disk; /* something may have been written under `id` */
    bool evicted; /* something has been, since the store was opened */

    /* While a checkpoint reads them, clean entries are replaced rather than changed or freed. */
    bool frozen;
    Entry **replaced;
    size_t replaced_count;
} Contents;

Contents *contents_new(Disk *disk, uint64_t id, uint64_t seed);
void contents_free(Contents *contents);

/* Frees all that is in memory. The contents are then good only for contents_free. */
void contents_unload(Contents *contents);

static inline bool contents_is_resident(const Contents *contents)
{
    return contents->resident_count == contents->count;
}

/* Whether a key that is not in memory could be on disk. */
static inline bool contents_may_store(const Contents *contents, uint64_t hash)
{
    return !contents_is_resident(contents) && hash >= contents->warm_below;
}

/* Reads keys, sorted by hash, from disk. Each then has a slot, if only an absent one. */
void contents_load(Contents *contents, const MapKey *keys, size_t count);

/* The key's slot, from disk if need be. NULL and an absent slot both mean that it has no value. */
static inline Slot *contents_find(Contents *contents, const MapKey *key)
{
    Slot *slot = table_find(&contents->table, key->hash, key->bytes);
    if (slot || !contents_may_store(contents, key->hash))
        return slot;
    contents_load(contents, key, 1);
    return table_find(&contents->table, key->hash, key->bytes);
}

void contents_put(Contents *contents, const MapKey *key, Bytes value);
void contents_delete(Contents *contents, const MapKey *key);

size_t contents_memory(const Contents *contents);

/* Loads the next entries in order of hash, until they take about `memory` bytes. */
void contents_warm(Contents *contents, size_t memory);

typedef enum Eviction { EVICT_NONE, EVICT_UNUSED, EVICT_ALL } Eviction;

/*
 * Frees the heap's oldest chunk: its entries are evicted, or moved to the newest. Returns the bytes
 * moved. Not while a checkpoint runs.
 */
size_t contents_recycle(Contents *contents, Eviction eviction);

/* Takes the dirty entries, of which there must be some. They stay as they are until the thaw. */
DiskChanges contents_freeze(Contents *contents);

/* Frees the changes. If they were not `written`, they are dirty again. */
void contents_thaw(Contents *contents, DiskChanges *changes, bool written);
