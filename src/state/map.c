/* Implements maps: hashing keys, prefetching a batch of them, and scanning memory and disk. */
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

MapKey map_key(const Map *map, Bytes bytes)
{
    return (MapKey){ bytes, hash_bytes(bytes, map->contents->seed) };
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t left = ((const MapKey *)a)->hash;
    uint64_t right = ((const MapKey *)b)->hash;
    return (left > right) - (left < right);
}

static void load_missing(MapContents *contents, const MapKey *keys, size_t count)
{
    MapKey *missing = NULL;
    size_t missing_count = 0;
    for (const MapKey *key = keys; key < keys + count; key++) {
        if (contents_may_be_on_disk(contents, key->hash) &&
            !hash_table_find(&contents->table, key->hash, key->bytes))
            *MEM_PUSH(missing, missing_count) = *key;
    }
    if (!missing)
        return;
    qsort(missing, missing_count, sizeof *missing, compare_hashes);
    contents_load(contents, missing, missing_count);
    free(missing);
}

/*
 * A lookup misses the processor's cache twice, at the slot and at the entry. The first loop
 * overlaps the misses on slots, and the second those on entries.
 */
static void prefetch(const HashTable *table, const MapKey *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Slot *home = segment_home(hash_table_segment(table, keys[i].hash), keys[i].hash);
        __builtin_prefetch(home);
        __builtin_prefetch(home + 3);
    }
    for (size_t i = 0; i < count; i++) {
        const Slot *slot = segment_probe(hash_table_segment(table, keys[i].hash), keys[i].hash);
        /* For a new key, the next access is to the run of slots that its insertion will shift. */
        const void *next = slot->hash == keys[i].hash ? (const void *)slot_entry(slot) : slot + 4;
        __builtin_prefetch(next);
        __builtin_prefetch((const uint8_t *)next + 63);
    }
}

void map_prepare(Map *map, MapKey *keys, size_t count)
{
    MapContents *contents = map->contents;
    for (size_t i = 0; i < count; i++)
        keys[i].hash = hash_bytes(keys[i].bytes, contents->seed);
    if (contents->table.count)
        prefetch(&contents->table, keys, count);
    if (count && !contents_is_resident(contents))
        load_missing(contents, keys, count);
}

bool map_get(Map *map, const MapKey *key, Bytes *value)
{
    Slot *slot = contents_find(map->contents, key);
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
    contents_put(map->contents, key, value);
}

void map_delete(Map *map, const MapKey *key)
{
    if (map->journal)
        watch_record_key(map, key);
    contents_delete(map->contents, key);
}

uint64_t map_count(const Map *map)
{
    return map->contents->count;
}

void map_clear(Map *map)
{
    watch_record_all(map);
    MapContents *old = map->contents;
    map->contents = contents_new(old->disk, map->store->next_id++, old->seed);
    map->contents->heap.epoch = old->heap.epoch;
    store_discard(map->store, old);
}

void map_swap(Map *a, Map *b)
{
    watch_record_all(a);
    watch_record_all(b);
    MapContents *contents = a->contents;
    a->contents = b->contents;
    b->contents = contents;
    watch_record_all(a);
    watch_record_all(b);
}

/* A scan merges two sorted inputs, memory and disk. This holds the next entry of each. */
typedef struct ScanMerge {
    const HashTable *table;
    Slot *slot;     /* NULL once memory has no more */
    DiskScan *scan; /* NULL once the disk has no more */
    MapKey stored_key;
    Bytes stored_value;
} ScanMerge;

static void skip_absent(ScanMerge *merge)
{
    while (merge->slot && merge->slot->ref & SLOT_ABSENT)
        merge->slot = hash_table_next(merge->table, merge->slot);
}

/* Moves to the next entry on disk whose key is not in memory. */
static void advance_disk(ScanMerge *merge)
{
    while (disk_scan_next(merge->scan, &merge->stored_key, &merge->stored_value)) {
        if (!hash_table_find(merge->table, merge->stored_key.hash, merge->stored_key.bytes))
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
    merge->slot = hash_table_next(merge->table, merge->slot);
    skip_absent(merge);
    return (MapEntry){ entry_key(entry), entry_value(entry) };
}

size_t map_scan(Map *map, MapCursor *cursor, size_t limit, Arena *arena, MapEntry **entries)
{
    *entries = NULL;
    if (cursor->done || limit == 0)
        return 0;
    MapContents *contents = map->contents;
    ScanMerge merge = { .table = &contents->table,
                        .slot = hash_table_seek(&contents->table, cursor->next) };
    skip_absent(&merge);
    if (!contents_is_resident(contents)) {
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
