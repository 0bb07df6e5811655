/* Implements maps: hashing keys, prefetching a batch of them, and scanning memory and disk. */
#include <assert.h>

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

enum {
    ENTRY_OVERHEAD = 48, /* roughly the memory of an entry besides its key and value */
};

/* Tells the store of the range's first change since store_maintain, and then of every few kB. */
static void note_use(Map *map, MapContents *contents, size_t bytes)
{
    contents->unreported += bytes + ENTRY_OVERHEAD;
    if (contents->unreported > contents->unreported_max)
        account_report(map, contents);
}

MapKey map_key(const Map *map, Bytes bytes)
{
    return (MapKey){ bytes, hash_bytes(bytes, map->body.seed) };
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t left = ((const MapKey *)a)->hash;
    uint64_t right = ((const MapKey *)b)->hash;
    return (left > right) - (left < right);
}

static void load_missing(Map *map, const MapKey *keys, size_t count)
{
    MapKey *missing = NULL;
    size_t missing_count = 0;
    for (const MapKey *key = keys; key < keys + count; key++) {
        const MapContents *contents = body_range(&map->body, key->hash);
        if (contents_may_be_on_disk(contents, key->hash) &&
            !hash_table_find(&contents->table, key->hash, key->bytes))
            *MEM_PUSH(missing, missing_count) = *key;
    }
    if (!missing)
        return;
    qsort(missing, missing_count, sizeof *missing, compare_hashes);
    for (size_t first = 0, end = 0; first < missing_count; first = end) {
        MapContents *contents = body_range(&map->body, missing[first].hash);
        while (end < missing_count && body_range(&map->body, missing[end].hash) == contents)
            end++;
        note_use(map, contents, 0);
        note_use(map, contents, contents_load(contents, missing + first, end - first));
    }
    free(missing);
}

static inline void prefetch_slot(const HashTable *table, uint64_t hash)
{
    const Slot *home = segment_home(hash_table_segment(table, hash), hash);
    __builtin_prefetch(home);
    __builtin_prefetch(home + 3);
}

static inline void prefetch_entry(const HashTable *table, uint64_t hash)
{
    const Slot *slot = segment_probe(hash_table_segment(table, hash), hash);
    /* For a new key, the next access is to the run of slots that its insertion will shift. */
    const void *next = slot->hash == hash ? (const void *)slot_entry(slot) : slot + 4;
    __builtin_prefetch(next);
    __builtin_prefetch((const uint8_t *)next + 63);
}

/*
 * A lookup misses the processor's cache twice, at the slot and at the entry. The first loop
 * overlaps the misses on slots, and the second those on entries.
 */
static void prefetch(const HashTable *table, const MapKey *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        prefetch_slot(table, keys[i].hash);
    for (size_t i = 0; i < count; i++)
        prefetch_entry(table, keys[i].hash);
}

/* The same for keys of any ranges. */
static void prefetch_divided(const MapBody *body, const MapKey *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const HashTable *table = &body_range(body, keys[i].hash)->table;
        if (table->count)
            prefetch_slot(table, keys[i].hash);
    }
    for (size_t i = 0; i < count; i++) {
        const HashTable *table = &body_range(body, keys[i].hash)->table;
        if (table->count)
            prefetch_entry(table, keys[i].hash);
    }
}

void map_prefetch(Map *map, const MapKey *keys, size_t count)
{
    const MapBody *body = &map->body;
    if (body->range_bits)
        prefetch_divided(body, keys, count);
    else if (body->ranges->table.count)
        prefetch(&body->ranges->table, keys, count);
    if (body->range_bits || !contents_is_resident(body->ranges))
        load_missing(map, keys, count);
}

void map_prepare(Map *map, MapKey *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        keys[i].hash = hash_bytes(keys[i].bytes, map->body.seed);
    map_prefetch(map, keys, count);
}

bool map_get(Map *map, const MapKey *key, Bytes *value)
{
    MapContents *contents = body_range(&map->body, key->hash);
    Slot *slot = hash_table_find(&contents->table, key->hash, key->bytes);
    if (!slot && contents_may_be_on_disk(contents, key->hash)) {
        load_missing(map, key, 1);
        slot = hash_table_find(&contents->table, key->hash, key->bytes);
    }
    if (!slot || slot->ref & SLOT_ABSENT)
        return false;
    slot->ref |= SLOT_USED;
    *value = entry_value(slot_entry(slot));
    return true;
}

void map_put(Map *map, const MapKey *key, Bytes value)
{
    if (map->journal)
        watch_record_key(map, key);
    MapContents *contents = body_range(&map->body, key->hash);
    note_use(map, contents, key->bytes.len + value.len);
    contents_put(contents, key, value);
}

void map_delete(Map *map, const MapKey *key)
{
    if (map->journal)
        watch_record_key(map, key);
    MapContents *contents = body_range(&map->body, key->hash);
    note_use(map, contents, key->bytes.len);
    contents_delete(contents, key);
}

uint64_t map_count(const Map *map)
{
    return body_usage(&map->body).entries;
}

void map_clear(Map *map)
{
    watch_record_all(map);
    StoreShared *shared = map->store->shared;
    MapBody old = map->body;
    map->body = body_new(shared->disk, shared->next_id++, old.seed, old.range_bits);
    cleaner_discard(map->store, &old);
    account_touch(map);
}

/* An empty map is cheap to divide, and would be costly once it has filled again. */
static void keep_division(Map *map, size_t range_count)
{
    if (map_count(map) == 0)
        map_divide(map, range_count);
}

void map_swap(Map *a, Map *b)
{
    assert(a->store == b->store);
    watch_record_all(a);
    watch_record_all(b);
    MapBody body = a->body;
    a->body = b->body;
    b->body = body;
    account_touch(a);
    account_touch(b);
    keep_division(a, map_range_count(b));
    keep_division(b, map_range_count(a));
    watch_record_all(a);
    watch_record_all(b);
}

size_t map_divide(Map *map, size_t range_count)
{
    unsigned range_bits = 0;
    while ((size_t)1 << range_bits < MIN(range_count, MAP_RANGES_MAX))
        range_bits++;
    if (range_count > map->store->most_ranges)
        map->store->most_ranges = range_count;
    if (range_bits > map->body.range_bits &&
        body_divide(&map->body, range_bits, map->store->shared->now))
        account_touch(map);
    if (map->journal) /* so that the threads seldom want the same one of its mutexes */
        map_divide(map->journal, range_count);
    return map_range_count(map);
}

size_t map_range_count(const Map *map)
{
    return (size_t)1 << map->body.range_bits;
}

size_t map_range_of(const Map *map, uint64_t hash)
{
    return top_bits(hash, map->body.range_bits);
}

/* A scan merges two sorted inputs, memory and disk. This holds the next entry of each. */
typedef struct ScanMerge {
    const MapBody *body;
    Slot *slot;     /* NULL once memory has no more */
    DiskScan *scan; /* NULL once the disk has no more */
    MapKey stored_key;
    Bytes stored_value;
} ScanMerge;

static void skip_absent(ScanMerge *merge)
{
    while (merge->slot && merge->slot->ref & SLOT_ABSENT)
        merge->slot = body_next(merge->body, merge->slot);
}

/* Moves to the next entry on disk whose key is not in memory. */
static void advance_disk(ScanMerge *merge)
{
    while (disk_scan_next(merge->scan, &merge->stored_key, &merge->stored_value)) {
        const HashTable *table = &body_range(merge->body, merge->stored_key.hash)->table;
        if (!hash_table_find(table, merge->stored_key.hash, merge->stored_key.bytes))
            return;
    }
    disk_scan_close(merge->scan);
    merge->scan = NULL;
}

static bool disk_is_next(const ScanMerge *merge)
{
    return merge->scan && (!merge->slot || merge->stored_key.hash < merge->slot->hash);
}

static MapEntry take_next(ScanMerge *merge, Arena *arena)
{
    MapEntry next;
    if (disk_is_next(merge)) {
        next.key = arena_copy(arena, merge->stored_key.bytes);
        next.value = arena_copy(arena, merge->stored_value);
        advance_disk(merge);
        return next;
    }
    const HashEntry *entry = slot_entry(merge->slot);
    merge->slot = body_next(merge->body, merge->slot);
    skip_absent(merge);
    return (MapEntry){ entry_key(entry), entry_value(entry) };
}

size_t map_scan(Map *map, MapCursor *cursor, size_t limit, Arena *arena, MapEntry **entries)
{
    *entries = NULL;
    if (cursor->done || limit == 0)
        return 0;
    const MapBody *body = &map->body;
    ScanMerge merge = { .body = body, .slot = body_seek(body, cursor->next) };
    skip_absent(&merge);
    const MapContents *contents = body_first_not_resident(body, cursor->next);
    if (contents) {
        uint64_t from = MAX(cursor->next, contents->resident_below);
        merge.scan = disk_scan_open(contents->disk, contents->id, from);
        advance_disk(&merge);
    }

    size_t count = 0;
    while (merge.slot || merge.scan) {
        uint64_t hash = disk_is_next(&merge) ? merge.stored_key.hash : merge.slot->hash;
        bool ties = hash == cursor->next;
        cursor->next = hash;
        if (count >= limit && !ties)
            break;
        MapEntry entry = take_next(&merge, arena);
        *ARENA_PUSH(arena, *entries, count) = entry;
    }
    cursor->done = !merge.slot && !merge.scan;
    if (merge.scan)
        disk_scan_close(merge.scan);
    return count;
}
