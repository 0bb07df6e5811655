/* Inserts into, removes from and resizes the ordered hash table. */
#include "hash_table.h"

#include "freshet/base/memory.h"

/*
 * A table starts as one small segment, which doubles until it is full size. After that it splits.
 */
enum { SEGMENT_MIN = 8, SEGMENT_FULL = 512, MERGED_MAX = SEGMENT_FULL / 2 };

static void segment_init(HashTable *table, Segment *segment, unsigned size, unsigned depth)
{
    *segment = (Segment){
        .slots = memset(heap_alloc(&table->heap, size * sizeof(Slot)), 0, size * sizeof(Slot)),
        .size = size,
        .home_count = size - 1 - size / 16,
        .depth = depth,
        .unlisted = segment->unlisted,
        .generation = table->generation,
    };
}

static void release_slots(HashTable *table, const Segment *segment)
{
    if (segment->generation == table->generation)
        heap_release(&table->heap, segment->slots, segment->size * sizeof(Slot));
}

/* Copies the occupied slots to `out`, which has room for one more, and releases their memory. */
static size_t take_slots(HashTable *table, const Segment *segment, Slot *out)
{
    size_t count = 0;
    for (size_t i = 0; i < segment->size; i++) {
        out[count] = segment->slots[i];
        count += segment->slots[i].ref != 0;
    }
    release_slots(table, segment);
    return count;
}

static Segment *segment_new(HashTable *table, unsigned size, unsigned depth)
{
    Segment *segment = MEM_NEW(Segment, 1);
    segment_init(table, segment, size, depth);
    table->segment_count++;
    return segment;
}

static bool segment_is_full(const Segment *segment)
{
    return segment->count >= segment->home_count - segment->home_count / 4;
}

/* Adds slots after the last home slot, for a run that has reached the end of the segment. */
static void segment_extend(HashTable *table, Segment *segment)
{
    size_t size = segment->size + segment->size / 4U;
    Slot *slots = memset(heap_alloc(&table->heap, size * sizeof(Slot)), 0, size * sizeof(Slot));
    memcpy(slots, segment->slots, segment->size * sizeof(Slot));
    release_slots(table, segment);
    segment->slots = slots;
    segment->size = size;
    segment->generation = table->generation;
}

/* Fills an empty segment from sorted slots. */
static void segment_fill(HashTable *table, Segment *segment, const Slot *slots, size_t count)
{
    size_t next = 0;
    uintptr_t flags = 0;
    for (size_t i = 0; i < count; i++) {
        size_t home = (size_t)(segment_home(segment, slots[i].hash) - segment->slots);
        next = MAX(next, home);
        segment->slots[next++] = slots[i];
        flags |= slots[i].ref;
        if (next == segment->size)
            segment_extend(table, segment);
    }
    segment->count = count;
    segment->dirty = flags & SLOT_DIRTY;
}

static void double_directory(HashTable *table)
{
    size_t size = (size_t)2 << table->depth++;
    table->directory = mem_realloc(table->directory, size * sizeof(Segment *));
    for (size_t i = size - 1; i > 0; i--)
        table->directory[i] = table->directory[i / 2];
}

/* How many directory entries point to the segment. */
static size_t segment_span(const HashTable *table, const Segment *segment)
{
    return (size_t)1 << (table->range_bits + table->depth - segment->depth);
}

/* Makes the directory point to the segment, which is to hold `hash`. */
static void enter_segment(HashTable *table, Segment *segment, uint64_t hash)
{
    size_t span = segment_span(table, segment);
    size_t first = top_bits(hash << table->range_bits, table->depth) & ~(span - 1);
    for (size_t i = 0; i < span; i++)
        table->directory[first + i] = segment;
}

/* Doubles or splits the segment of `hash`. */
static void grow(HashTable *table, uint64_t hash)
{
    Segment *segment = hash_table_segment(table, hash);
    Slot slots[SEGMENT_FULL];
    size_t count = take_slots(table, segment, slots);

    if (segment->home_count < SEGMENT_FULL / 2) {
        segment_init(table, segment, 2U << (32 - __builtin_clz(segment->home_count)),
                     segment->depth);
        segment_fill(table, segment, slots, count);
        return;
    }

    if (segment_span(table, segment) == 1)
        double_directory(table);
    unsigned depth = segment->depth + 1U;
    size_t low = 0;
    while (low < count && !(slots[low].hash >> (64 - depth) & 1))
        low++;
    segment_init(table, segment, SEGMENT_FULL, depth);
    segment_fill(table, segment, slots, low);
    Segment *upper = segment_new(table, SEGMENT_FULL, depth);
    upper->unlisted = segment->unlisted;
    segment_fill(table, upper, slots + low, count - low);

    enter_segment(table, upper, hash | UINT64_C(1) << (64 - depth));
}

Slot *hash_table_insert(HashTable *table, Slot slot)
{
    if (!table->directory) {
        table->directory = MEM_NEW(Segment *, 1);
        table->directory[0] = segment_new(table, SEGMENT_MIN, table->range_bits);
    }
    while (segment_is_full(hash_table_segment(table, slot.hash)))
        grow(table, slot.hash);

    Segment *segment = hash_table_segment(table, slot.hash);
    segment->count++;
    segment->dirty |= slot.ref & SLOT_DIRTY;
    table->count++;
    table->peak_count = MAX(table->peak_count, table->count);

    size_t place = (size_t)(segment_probe(segment, slot.hash) - segment->slots);
    size_t end = place;
    for (Slot *slots = segment->slots; slot.ref; end++) {
        Slot displaced = slots[end];
        slots[end] = slot;
        slot = displaced;
    }
    if (end == segment->size)
        segment_extend(table, segment);
    return segment->slots + place;
}

void hash_table_remove(HashTable *table, Slot *slot)
{
    Segment *segment = hash_table_segment(table, slot->hash);
    for (; slot[1].ref && segment_home(segment, slot[1].hash) <= slot; slot++)
        slot[0] = slot[1];
    *slot = (Slot){ 0 };
    segment->count--;
    table->count--;
}

Slot *hash_table_find_entry(const HashTable *table, uint64_t hash, const HashEntry *entry)
{
    if (table->count == 0)
        return NULL;
    Slot *slot = segment_probe(hash_table_segment(table, hash), hash);
    for (; slot->hash == hash && slot->ref; slot++) {
        if (slot_entry(slot) == entry)
            return slot;
    }
    return NULL;
}

static size_t directory_size(const HashTable *table)
{
    return table->directory ? (size_t)1 << table->depth : 0;
}

void hash_table_mark_unlisted(HashTable *table)
{
    for (size_t i = 0; i < directory_size(table); i += segment_span(table, table->directory[i]))
        table->directory[i]->unlisted = table->directory[i]->dirty;
}

size_t segment_take_dirty(Segment *segment, Slot *out)
{
    size_t count = 0;
    for (Slot *slot = segment->slots, *end = slot + segment->size; slot < end; slot++) {
        if (slot->ref & SLOT_DIRTY) {
            slot->ref = (slot->ref ^ SLOT_DIRTY) | SLOT_STORED;
            out[count++] = *slot;
        }
    }
    segment->dirty = segment->unlisted = false;
    return count;
}

/* The first occupied slot from `slot` on. `slot` must be in the segment of `hash`. */
static Slot *skip_empty(const HashTable *table, uint64_t hash, Slot *slot)
{
    for (const Segment *segment = hash_table_segment(table, hash);;) {
        for (const Slot *end = segment->slots + segment->size; slot < end; slot++) {
            if (slot->ref)
                return slot;
        }
        hash = segment_end(segment, hash);
        if (hash << table->range_bits == 0)
            return NULL;
        segment = hash_table_segment(table, hash);
        slot = segment->slots;
    }
}

Slot *hash_table_seek(const HashTable *table, uint64_t hash)
{
    if (table->count == 0)
        return NULL;
    return skip_empty(table, hash, segment_probe(hash_table_segment(table, hash), hash));
}

Slot *hash_table_next(const HashTable *table, Slot *slot)
{
    return skip_empty(table, slot->hash, slot + 1);
}

size_t hash_table_memory(const HashTable *table)
{
    return table->heap.size + (table->old_heap ? table->old_heap->size : 0) +
           directory_size(table) * sizeof(Segment *) + table->segment_count * sizeof(Segment);
}

static void rebuild(HashTable *table)
{
    HashTable smaller = { .range_bits = table->range_bits };
    for (Slot *slot = hash_table_seek(table, 0); slot; slot = hash_table_next(table, slot))
        hash_table_insert(&smaller, *slot);
    hash_table_free(table);
    *table = smaller;
}

/* Returns the segment from which this one was split, if that lies before it and both fit in one. */
static Segment *find_partner(const HashTable *table, const Segment *segment, uint64_t hash)
{
    if (segment->depth == table->range_bits)
        return NULL;
    uint64_t bit = UINT64_C(1) << (64 - segment->depth);
    Segment *lower = hash_table_segment(table, hash & ~bit);
    bool fits = lower->depth == segment->depth && lower->count + segment->count <= MERGED_MAX;
    return hash & bit && fits ? lower : NULL;
}

/* Moves the segment of `hash` to the new heap, and merges it with those before it if it can. */
static void move_segment(HashTable *table, uint64_t hash)
{
    Segment *segment = hash_table_segment(table, hash);
    Segment *lower = find_partner(table, segment, hash);
    do {
        Slot slots[SEGMENT_FULL];
        size_t count = lower ? take_slots(table, lower, slots) : 0;
        count += take_slots(table, segment, slots + count);
        segment_init(table, segment, SEGMENT_FULL, segment->depth - (lower != NULL));
        segment_fill(table, segment, slots, count);
        if (lower) {
            enter_segment(table, segment, hash);
            free(lower);
            table->segment_count--;
        }
    } while ((lower = find_partner(table, segment, hash)));
    table->next_to_move = segment_end(segment, hash);
}

static void free_old_heap(HashTable *table)
{
    if (table->old_heap)
        heap_free(table->old_heap);
    free(table->old_heap);
    table->old_heap = NULL;
}

void hash_table_shrink(HashTable *table, size_t segment_count)
{
    if (!hash_table_is_sparse(table))
        return;
    if (table->segment_count <= segment_count) {
        rebuild(table);
        return;
    }
    if (!table->old_heap) {
        table->old_heap = memcpy(MEM_NEW(Heap, 1), &table->heap, sizeof(Heap));
        table->heap = (Heap){ 0 };
        table->generation = !table->generation;
        table->next_to_move = 0;
        table->peak_count = table->count;
    }
    for (; table->old_heap && segment_count; segment_count--) {
        move_segment(table, table->next_to_move);
        if (table->next_to_move << table->range_bits == 0)
            free_old_heap(table);
    }
}

void hash_table_free(HashTable *table)
{
    for (size_t i = 0; i < directory_size(table);) {
        Segment *segment = table->directory[i];
        i += segment_span(table, segment);
        free(segment);
    }
    free(table->directory);
    free_old_heap(table);
    heap_free(&table->heap);
    *table = (HashTable){ .range_bits = table->range_bits };
}
