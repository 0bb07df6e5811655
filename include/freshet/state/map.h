/*
 * Key to value, both any bytes.
 *
 * Bytes that a map returns are borrowed until that key is next written, or until the next call on
 * the store. Bytes passed in are copied, and must not be borrowed from the entry being written.
 */
#pragma once

#include "freshet/state/store.h"

typedef struct MapKey {
    Bytes bytes;
    uint64_t hash; /* set by map_key or map_prepare; the key's place in a scan of this map */
} MapKey;

MapKey map_key(const Map *map, Bytes bytes);

/*
 * Hashes a slice's keys and gets their entries ready all at once: into the processor's cache, and
 * from disk in one sorted read. Only a matter of speed.
 */
void map_prepare(Map *map, MapKey *keys, size_t count);

bool map_get(Map *map, const MapKey *key, Bytes *value);
void map_put(Map *map, const MapKey *key, Bytes value);
void map_delete(Map *map, const MapKey *key);

uint64_t map_count(const Map *map);

/* Cheap enough to call at every publish: no disk work for a map that never reached the disk. */
void map_clear(Map *map);

/* Exchanges contents in constant time. Keys hashed for either map must be hashed again. */
void map_swap(Map *a, Map *b);

/*
 * A scan goes in order of hash, which stays the same through writes and restarts. A cursor starts
 * zeroed, and may be stored: it has passed exactly the keys whose hash is below `next`.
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
 * The next entries: up to `limit`, and more only where hashes tie. They are borrowed from the map
 * or live in `arena`. A scan leaves on disk what is on disk.
 */
size_t map_scan(Map *map, MapCursor *cursor, size_t limit, Arena *arena, MapEntry **entries);
