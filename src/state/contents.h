/*
 * MapContents is the data of one range of a map's hashes: the entries in memory, which take
 * precedence, and the rest on disk under `id`. Most maps have a single range (see body.h).
 */
#pragma once

#include <pthread.h>

#include "disk.h"

typedef struct Freeze Freeze;

typedef struct MapContents {
    HashTable table;
    Heap heap;
    Disk *disk;

    uint64_t id;
    uint64_t seed;
    uint64_t first_hash;
    uint64_t count;
    uint64_t bytes; /* of all keys and values; only the sum over a map's ranges is right */

    uint64_t resident_count; /* the part of `count` that is in memory */
    uint64_t resident_below; /* every key with a lower hash is in memory */
    size_t dirty_count;
    bool on_disk; /* something may have been written under `id` */
    bool evicted; /* an entry has been evicted since the store was opened */
    /* The map was divided with entries on disk, so only the sum of its ranges' counts is right. */
    bool is_uncounted;

    /*
     * While a checkpoint reads the clean entries, they are not changed or freed. A write makes a
     * new entry, and the old one waits in `freeze`.
     */
    bool frozen;
    Freeze *freeze;        /* set from contents_freeze until contents_thaw has finished */
    size_t unlisted_count; /* frozen slots that are still marked dirty */

    /* The bytes written or loaded that the store does not know of, and how many that may be. */
    size_t unreported, unreported_max;

    pthread_mutex_t journal_mutex; /* in a journal, for the threads that write the watched map */
    uint8_t padding[CACHE_LINE];   /* another thread may be writing the memory that follows */
} MapContents;

/* The range holds the hashes whose top `range_bits` bits are `range`. */
void contents_init(MapContents *contents, Disk *disk, uint64_t id, uint64_t seed,
                   unsigned range_bits, size_t range);
void contents_destroy(MapContents *contents);

static inline bool contents_is_resident(const MapContents *contents)
{
    return contents->resident_count == contents->count && !contents->is_uncounted;
}

/* Whether a key that is not in memory could be on disk. */
static inline bool contents_may_be_on_disk(const MapContents *contents, uint64_t hash)
{
    return !contents_is_resident(contents) && hash >= contents->resident_below;
}

/*
 * Reads the keys, which are sorted by hash, from disk. Each gets a slot, marked absent if it has no
 * value. Returns about how much memory they take.
 */
size_t contents_load(MapContents *contents, const MapKey *keys, size_t count);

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

/* These change a slot of the table, and keep `dirty_count` right. */
void contents_mark_dirty(MapContents *contents, Slot *slot);
void contents_remove_slot(MapContents *contents, Slot *slot);

size_t contents_memory(const MapContents *contents);

/*
 * Loads the next entries in order of hash, until they take about `memory` bytes. Returns false if
 * the disk has no more.
 */
bool contents_preload(MapContents *contents, size_t memory);

typedef enum Eviction { EVICT_NONE, EVICT_UNUSED, EVICT_ALL } Eviction;

/*
 * Frees the heap's oldest chunk. Its entries are evicted or moved to the newest chunk, as
 * `eviction` says. Dirty entries are also moved if the disk is stalled. Returns the bytes moved.
 * The contents must have no `freeze`, and must not be part of a running checkpoint.
 */
size_t contents_free_oldest_chunk(MapContents *contents, Eviction eviction);

/*
 * Does the same in steps. It evicts or moves the entries in the next EVICTION_STEP bytes of the
 * oldest chunk, and frees the chunk once no more than that is left.
 */
enum { EVICTION_STEP = 128 << 10 };
size_t contents_evict_step(MapContents *contents, Eviction eviction);

/*
 * Moves every entry in memory to the one of `ranges` that holds its hash. The counts of the entries
 * on disk, and all `bytes`, stay behind.
 */
void contents_move_entries(MapContents *contents, MapContents *ranges);
