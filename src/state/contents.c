/*
 * Creates, loads, changes, freezes, moves and evicts the entries of one map.
 *
 * Every write first finds the old value, on disk if necessary. That keeps `count` exact, and tells
 * a delete whether it must also be written to disk.
 */
#include "contents.h"

#include <assert.h>

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"

MapContents *contents_new(Disk *disk, uint64_t id, uint64_t seed)
{
    MapContents *contents = MEM_NEW(MapContents, 1);
    contents->disk = disk;
    contents->id = id;
    contents->seed = seed;
    return contents;
}

void contents_unload(MapContents *contents)
{
    hash_table_free(&contents->table);
    heap_free(&contents->heap);
}

void contents_free(MapContents *contents)
{
    contents_unload(contents);
    free(contents);
}

size_t contents_memory(const MapContents *contents)
{
    return contents->heap.size + hash_table_memory(&contents->table);
}

static void set_value(HashEntry *entry, Bytes value)
{
    entry->value_len = (uint32_t)value.len;
    if (value.len)
        memcpy(entry->bytes + entry->key_len, value.data, value.len);
}

static uintptr_t new_entry(MapContents *contents, Bytes key, Bytes value)
{
    assert(key.len + value.len < UINT32_MAX);
    HashEntry *entry = heap_alloc(&contents->heap, sizeof *entry + key.len + value.len);
    entry->key_len = (uint32_t)key.len;
    if (key.len)
        memcpy(entry->bytes, key.data, key.len);
    set_value(entry, value);
    return (uintptr_t)entry;
}

static void add_entry(MapContents *contents, const MapKey *key, Bytes value, unsigned flags)
{
    uintptr_t entry = new_entry(contents, key->bytes, value);
    hash_table_insert(&contents->table, (Slot){ key->hash, entry | flags });
}

static bool is_frozen(const MapContents *contents, const Slot *slot)
{
    return contents->frozen && !(slot->ref & SLOT_DIRTY);
}

static void release_entry(MapContents *contents, const Slot *slot)
{
    HashEntry *entry = slot_entry(slot);
    if (is_frozen(contents, slot))
        *MEM_PUSH(contents->replaced, contents->replaced_count) = entry;
    else
        heap_release(&contents->heap, entry, entry_size(entry));
}

static void mark_dirty(MapContents *contents, Slot *slot)
{
    if (!(slot->ref & SLOT_DIRTY)) {
        hash_table_mark_dirty(&contents->table, slot);
        contents->dirty_count++;
    }
}

static void remove_slot(MapContents *contents, Slot *slot)
{
    contents->dirty_count -= slot->ref & SLOT_DIRTY;
    hash_table_remove(&contents->table, slot);
}

static void overwrite(MapContents *contents, Slot *slot, Bytes value)
{
    HashEntry *entry = slot_entry(slot);
    size_t size = sizeof *entry + entry->key_len + value.len;
    if (heap_block_size(size) == heap_block_size(entry_size(entry)) && !is_frozen(contents, slot)) {
        set_value(entry, value);
    } else {
        uintptr_t replacement = new_entry(contents, entry_key(entry), value);
        release_entry(contents, slot);
        slot->ref = replacement | (slot->ref & SLOT_FLAGS);
    }
    mark_dirty(contents, slot);
}

void contents_put(MapContents *contents, const MapKey *key, Bytes value)
{
    Slot *slot = contents_find(contents, key);
    if (!slot || slot->ref & SLOT_ABSENT) {
        contents->count++;
        contents->resident_count++;
        contents->bytes += key->bytes.len + value.len;
    } else {
        contents->bytes += value.len - slot_entry(slot)->value_len;
        slot->ref |= SLOT_USED;
    }
    if (slot) {
        overwrite(contents, slot, value);
        slot->ref &= ~(uintptr_t)SLOT_ABSENT;
    } else {
        add_entry(contents, key, value, SLOT_DIRTY);
        contents->dirty_count++;
    }
}

void contents_delete(MapContents *contents, const MapKey *key)
{
    Slot *slot = contents_find(contents, key);
    if (!slot || slot->ref & SLOT_ABSENT)
        return;
    contents->count--;
    contents->resident_count--;
    contents->bytes -= key->bytes.len + slot_entry(slot)->value_len;
    if (slot->ref & SLOT_STORED) {
        overwrite(contents, slot, (Bytes){ 0 });
        slot->ref = (slot->ref | SLOT_ABSENT) & ~(uintptr_t)SLOT_USED;
    } else {
        release_entry(contents, slot);
        remove_slot(contents, slot);
    }
}

/* Caches what the disk holds for a key, unless memory already has the key, which is then newer. */
static void cache_disk_value(void *context, const MapKey *key, const Bytes *value)
{
    MapContents *contents = context;
    if (hash_table_find(&contents->table, key->hash, key->bytes))
        return;
    if (value) {
        add_entry(contents, key, *value, SLOT_STORED);
        contents->resident_count++;
    } else {
        add_entry(contents, key, (Bytes){ 0 }, SLOT_ABSENT);
    }
}

void contents_load(MapContents *contents, const MapKey *keys, size_t count)
{
    disk_read(contents->disk, contents->id, keys, count, cache_disk_value, contents);
}

void contents_preload(MapContents *contents, size_t memory)
{
    DiskScan *scan = disk_scan_open(contents->disk, contents->id, contents->resident_below);
    MapKey key;
    Bytes value;
    for (size_t taken = 0; !contents_is_resident(contents);) {
        if (!disk_scan_next(scan, &key, &value)) {
            disk_report_damage(contents->disk, "A structure has fewer entries than were stored.");
            break;
        }
        bool ties = key.hash == contents->resident_below;
        contents->resident_below = key.hash;
        if (taken > memory && !ties)
            break;
        cache_disk_value(contents, &key, &value);
        taken += key.bytes.len + value.len + 4 * sizeof(Slot);
    }
    disk_scan_close(scan);
}

static int compare_slots(const void *a, const void *b)
{
    uint64_t left = ((const Slot *)a)->hash;
    uint64_t right = ((const Slot *)b)->hash;
    return (left > right) - (left < right);
}

static void evict_slot(MapContents *contents, Slot *slot)
{
    if (!(slot->ref & SLOT_ABSENT)) {
        contents->resident_count--;
        contents->resident_below = MIN(contents->resident_below, slot->hash);
        contents->evicted = true;
    }
    remove_slot(contents, slot);
}

size_t contents_free_oldest_chunk(MapContents *contents, Eviction eviction)
{
    Chunk *chunk = heap_take_oldest(&contents->heap);
    Slot *unwritten = NULL;
    size_t unwritten_count = 0;
    size_t moved = 0;
    for (size_t offset = 0, size; offset < chunk->used; offset += size) {
        const HashEntry *entry = (const HashEntry *)(chunk->blocks + offset);
        size = heap_block_size(entry_size(entry));

        /* A freed block still has its lengths, but no slot points to it. */
        uint64_t hash = hash_bytes(entry_key(entry), contents->seed);
        Slot *slot = hash_table_find_entry(&contents->table, hash, entry);
        if (!slot)
            continue;
        contents->heap.live -= size;
        if (eviction == EVICT_NONE || (eviction == EVICT_UNUSED && slot->ref & SLOT_USED)) {
            uintptr_t kept = eviction == EVICT_NONE ? SLOT_FLAGS : SLOT_FLAGS ^ SLOT_USED;
            slot->ref =
                new_entry(contents, entry_key(entry), entry_value(entry)) | (slot->ref & kept);
            moved += size;
            continue;
        }
        if (slot->ref & SLOT_DIRTY)
            *MEM_PUSH(unwritten, unwritten_count) = *slot;
        evict_slot(contents, slot);
    }
    if (unwritten) {
        qsort(unwritten, unwritten_count, sizeof *unwritten, compare_slots);
        disk_write(contents->disk, contents->id, unwritten, unwritten_count);
        contents->on_disk = true;
    }
    free(unwritten);
    chunk_free(chunk);
    hash_table_shrink(&contents->table);
    return moved;
}

DiskChanges contents_freeze(MapContents *contents)
{
    DiskChanges changes = {
        .id = contents->id,
        .slots = region_alloc(contents->dirty_count * sizeof(Slot)),
        .count = contents->dirty_count,
    };
    hash_table_take_dirty(&contents->table, changes.slots);
    contents->dirty_count = 0;
    contents->frozen = true;
    contents->on_disk = true;
    return changes;
}

void contents_unfreeze(MapContents *contents, DiskChanges *changes, bool written)
{
    contents->frozen = false;
    for (const Slot *frozen_slot = changes->slots; frozen_slot < changes->slots + changes->count;
         frozen_slot++) {
        if (written && !(frozen_slot->ref & SLOT_ABSENT))
            continue;
        Slot *slot =
            hash_table_find_entry(&contents->table, frozen_slot->hash, slot_entry(frozen_slot));
        if (!slot) /* replaced since the freeze, and so already dirty */
            continue;
        if (written) {
            release_entry(contents, slot);
            remove_slot(contents, slot);
        } else {
            mark_dirty(contents, slot);
        }
    }
    region_free(changes->slots, changes->count * sizeof(Slot));

    for (size_t i = 0; i < contents->replaced_count; i++)
        heap_release(&contents->heap, contents->replaced[i], entry_size(contents->replaced[i]));
    free(contents->replaced);
    contents->replaced = NULL;
    contents->replaced_count = 0;
}
