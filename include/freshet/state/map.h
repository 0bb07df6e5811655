/*
 * A map is stored state that maps keys to values, both arbitrary bytes.
 *
 * Bytes that a map returns are borrowed: they are valid until that key is next written, or until
 * the next call on the store. Bytes that are passed in are copied, and must not be borrowed from
 * the entry that is being written.
 */
#pragma once

#include "freshet/state/store.h"

typedef struct MapKey {
    Bytes bytes;
    uint64_t hash; /* set by map_key or map_prepare; it orders the keys in a scan of this map */
} MapKey;

MapKey map_key(const Map *map, Bytes bytes);

/*
 * Hashes a batch of keys and prefetches their entries: into the processor's cache, and from disk in
 * one sorted read. Using it instead of map_key changes only the speed.
 */
void map_prepare(Map *map, MapKey *keys, size_t count);

bool map_get(Map *map, const MapKey *key, Bytes *value);
void map_put(Map *map, const MapKey *key, Bytes value);
void map_delete(Map *map, const MapKey *key);

uint64_t map_count(const Map *map);

/*
 * Removes every entry. It is cheap enough to call at every publish, because it does no disk work
 * for a map that was never written to disk.
 */
void map_clear(Map *map);

/*
 * Exchanges the contents of two maps of one store or part, in constant time. Keys hashed for either
 * map must be hashed again.
 */
void map_swap(Map *a, Map *b);

/*
 * Divides the map's memory into ranges of hashes, and returns their number. That is `range_count`
 * rounded up to a power of two, and at most MAP_RANGES_MAX. But a map never gets fewer ranges than
 * it has, and keeps its number while a checkpoint reads it. So call this before each batch: it
 * costs nothing unless the number changes, which copies the entries and ends all borrowing.
 *
 * Until the next call on the store, different threads may then get, put, delete and prepare keys of
 * different ranges. Nothing else about the map depends on its ranges.
 */
enum { MAP_RANGES_MAX = 64 };
size_t map_divide(Map *map, size_t range_count);
size_t map_range_count(const Map *map);
size_t map_range_of(const Map *map, uint64_t hash);

/* Like map_prepare, for keys that are hashed already. */
void map_prefetch(Map *map, const MapKey *keys, size_t count);

/*
 * A scan returns entries in order of hash, and that order survives writes and restarts. A cursor
 * starts zeroed, and may be stored. It has passed exactly the keys whose hash is below `next`.
 */
typedef struct MapCursor {
    uint64_t next;
    bool done;
} MapCursor;

static inline bool map_cursor_passed(const MapCursor *cursor, uint64_t hash)
{
    return cursor->done || hash < cursor->next;
}

typedef struct MapEntry {
    Bytes key;
    Bytes value;
} MapEntry;

/*
 * Returns the next entries of a scan: at most `limit`, except that entries with equal hashes always
 * come together. They are borrowed from the map or allocated in `arena`. Entries that a scan reads
 * from disk are not added to the map's memory.
 */
size_t map_scan(Map *map, MapCursor *cursor, size_t limit, Arena *arena, MapEntry **entries);
