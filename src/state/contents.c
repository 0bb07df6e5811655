/*
 * Creates, loads, changes, moves and evicts the entries of one map.
 *
 * Every write first finds the old value, on disk if necessary. That keeps `count` exact, and tells
 * a delete whether it must also be written to disk.
 */
#include "contents.h"

#include <assert.h>

#include "freeze.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"

/* Every evicting thread has a copy of what it writes, which the budget does not count. */
enum { WRITE_MAX = 512 << 10 };

void contents_init(MapContents *contents, Disk *disk, uint64_t id, uint64_t seed,
                   unsigned range_bits, size_t range)
{
    uint64_t first_hash = (uint64_t)range << 1 << (63 - range_bits);
    *contents = (MapContents){ .table.range_bits = range_bits,
                               .disk = disk,
                               .id = id,
                               .seed = seed,
                               .first_hash = first_hash,
                               .resident_below = first_hash };
    pthread_mutex_init(&contents->journal_mutex, NULL);
}

void contents_destroy(MapContents *contents)
{
    hash_table_free(&contents->table);
    heap_free(&contents->heap);
    freeze_free(contents->freeze);
    pthread_mutex_destroy(&contents->journal_mutex);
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
        *MEM_PUSH(contents->freeze->replaced, contents->freeze->replaced_count) = entry;
    else
        heap_release(&contents->heap, entry, entry_size(entry));
}

void contents_mark_dirty(MapContents *contents, Slot *slot)
{
    if (!(slot->ref & SLOT_DIRTY)) {
        hash_table_mark_dirty(&contents->table, slot);
        contents->dirty_count++;
    }
}

void contents_remove_slot(MapContents *contents, Slot *slot)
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
    contents_mark_dirty(contents, slot);
}

static inline Slot *find_to_change(MapContents *contents, const MapKey *key)
{
    if (contents->unlisted_count)
        contents_list_segment(contents, key->hash);
    return contents_find(contents, key);
}

void contents_put(MapContents *contents, const MapKey *key, Bytes value)
{
    Slot *slot = find_to_change(contents, key);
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
    Slot *slot = find_to_change(contents, key);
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
        contents_remove_slot(contents, slot);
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

size_t contents_load(MapContents *contents, const MapKey *keys, size_t count)
{
    size_t before = contents->heap.live;
    disk_read(contents->disk, contents->id, keys, count, cache_disk_value, contents);
    return contents->heap.live - before;
}

bool contents_preload(MapContents *contents, size_t memory)
{
    uint64_t last_hash = contents->first_hash | UINT64_MAX >> contents->table.range_bits;
    DiskScan *scan = disk_scan_open(contents->disk, contents->id, contents->resident_below);
    MapKey key;
    Bytes value;
    bool has_more = true;
    for (size_t taken = 0; !contents_is_resident(contents);) {
        has_more = disk_scan_next(scan, &key, &value) && key.hash <= last_hash;
        if (!has_more)
            break;
        bool ties = key.hash == contents->resident_below;
        contents->resident_below = key.hash;
        if (taken > memory && !ties)
            break;
        cache_disk_value(contents, &key, &value);
        taken += key.bytes.len + value.len + 4 * sizeof(Slot);
    }
    disk_scan_close(scan);
    return has_more;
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
    contents_remove_slot(contents, slot);
}

/*
 * Returns the slot of the chunk's next live entry that starts before `end`, or NULL. The heap no
 * longer counts that entry.
 */
static Slot *take_live_entry(MapContents *contents, const Chunk *chunk, size_t *offset, size_t end)
{
    while (*offset < end) {
        const HashEntry *entry = (const HashEntry *)(chunk->blocks + *offset);
        size_t size = heap_block_size(entry_size(entry));
        *offset += size;

        /* A freed block still has its lengths, but no slot points to it. */
        uint64_t hash = hash_bytes(entry_key(entry), contents->seed);
        Slot *slot = hash_table_find_entry(&contents->table, hash, entry);
        if (slot) {
            contents->heap.live -= size;
            return slot;
        }
    }
    return NULL;
}

/* Copies the slot's entry to the newest chunk, and returns its size. */
static size_t renew_entry(MapContents *contents, Slot *slot)
{
    const HashEntry *entry = slot_entry(slot);
    slot->ref =
        new_entry(contents, entry_key(entry), entry_value(entry)) | (slot->ref & SLOT_FLAGS);
    return heap_block_size(entry_size(entry));
}

/* Takes copies of dirty slots. Returns the bytes that had to be moved instead. */
static size_t write_and_evict(MapContents *contents, Slot *dirty, size_t count)
{
    qsort(dirty, count, sizeof *dirty, compare_slots);
    bool written = disk_write(contents->disk, contents->id, dirty, count);
    contents->on_disk |= written;
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        Slot *slot = hash_table_find_entry(&contents->table, dirty[i].hash, slot_entry(&dirty[i]));
        if (written)
            evict_slot(contents, slot);
        else
            moved += renew_entry(contents, slot);
    }
    return moved;
}

/* Evicts or moves the chunk's entries from `examined` up to `end`. Returns the bytes moved. */
static size_t examine(MapContents *contents, Chunk *chunk, size_t end, Eviction eviction)
{
    Slot *dirty = NULL;
    size_t dirty_count = 0, moved = 0;
    for (Slot *slot; (slot = take_live_entry(contents, chunk, &chunk->examined, end));) {
        if (eviction == EVICT_NONE) {
            moved += renew_entry(contents, slot);
        } else if (eviction == EVICT_UNUSED && slot->ref & SLOT_USED) {
            slot->ref ^= SLOT_USED;
            moved += renew_entry(contents, slot);
        } else if (slot->ref & SLOT_DIRTY) {
            *MEM_PUSH(dirty, dirty_count) = *slot;
        } else {
            evict_slot(contents, slot);
        }
    }
    if (dirty)
        moved += write_and_evict(contents, dirty, dirty_count);
    free(dirty);
    return moved;
}

/* It starts at the beginning, because a block that a step has passed may have been reused. */
size_t contents_free_oldest_chunk(MapContents *contents, Eviction eviction)
{
    Chunk *chunk = heap_take_oldest(&contents->heap);
    chunk->examined = 0;
    size_t moved = 0;
    while (chunk->examined < chunk->used)
        moved += examine(contents, chunk, MIN(chunk->examined + WRITE_MAX, chunk->used), eviction);
    chunk_free(chunk);
    return moved;
}

size_t contents_evict_step(MapContents *contents, Eviction eviction)
{
    Heap *heap = &contents->heap;
    Chunk *chunk = heap->oldest;
    if (chunk->used - chunk->examined <= EVICTION_STEP)
        return contents_free_oldest_chunk(contents, eviction);
    /* The entries that move must leave this chunk. */
    heap_forget_free_blocks(heap);
    if (heap->open == chunk)
        heap->open = NULL;
    return examine(contents, chunk, chunk->examined + EVICTION_STEP, eviction);
}

void contents_move_entries(MapContents *contents, MapContents *ranges)
{
    while (contents->heap.oldest) {
        Chunk *chunk = heap_take_oldest(&contents->heap);
        size_t offset = 0;
        for (const Slot *slot; (slot = take_live_entry(contents, chunk, &offset, chunk->used));) {
            MapContents *to = &ranges[top_bits(slot->hash, ranges->table.range_bits)];
            const HashEntry *entry = slot_entry(slot);
            add_entry(to, &(MapKey){ entry_key(entry), slot->hash }, entry_value(entry),
                      slot->ref & SLOT_FLAGS);
            to->dirty_count += slot->ref & SLOT_DIRTY;
            to->resident_count += !(slot->ref & SLOT_ABSENT);
        }
        chunk_free(chunk);
    }
    contents->count -= contents->resident_count;
}
