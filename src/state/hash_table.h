/*
 * This hash table keeps its slots in order of hash, which is also the order on disk.
 *
 * A hash's top bits choose a segment through a directory, and its next bits choose a home slot in
 * that segment. An entry is at or after its home slot (linear probing), and each run of occupied
 * slots is kept sorted. A full segment splits on its own (extendible hashing). So growth causes no
 * long pause, and keys that arrive in order of hash, as they do from a scan or from disk, cannot
 * build one long run. A zeroed HashTable is empty.
 *
 * A table may hold only one range of hashes, which all have the same top `range_bits` bits. The
 * directory then uses the bits after those.
 */
#pragma once

#include "heap.h"

typedef struct HashEntry {
    uint32_t key_len;
    uint32_t value_len;
    uint8_t bytes[]; /* the key, then the value */
} HashEntry;

enum {
    SLOT_DIRTY = 1,  /* changed since it was last given to the disk to write */
    SLOT_ABSENT = 2, /* the key has no value, whatever the disk says */
    SLOT_STORED = 4, /* the disk may hold a value for the key */
    SLOT_USED = 8,   /* used since eviction last examined it */
    SLOT_FLAGS = HEAP_ALIGN - 1,
};

typedef struct Slot {
    uint64_t hash;
    uintptr_t ref; /* a HashEntry's address and SLOT_ flags; 0 in an empty slot */
} Slot;

typedef struct Segment {
    Slot *slots; /* the last one is always empty */
    uint16_t size;
    uint16_t home_count;
    uint16_t count;
    uint8_t depth;       /* how many top bits its hashes share */
    bool dirty : 1;      /* may hold a dirty slot */
    bool unlisted : 1;   /* its dirty slots are a checkpoint's, and must be taken before a change */
    bool generation : 1; /* if it is not the table's, the slots are in `old_heap` */
} Segment;

typedef struct HashTable {
    Segment **directory; /* 2^depth pointers; a segment of lower depth has several in a row */
    unsigned depth;
    unsigned range_bits;
    size_t count;
    size_t peak_count;
    size_t segment_count;
    Heap heap;

    /* While the table shrinks, its segments move from `old_heap` to `heap` in order of hash. */
    Heap *old_heap;
    uint64_t next_to_move;
    bool generation;
} HashTable;

static inline Bytes entry_key(const HashEntry *entry)
{
    return bytes_of(entry->bytes, entry->key_len);
}

static inline Bytes entry_value(const HashEntry *entry)
{
    return bytes_of(entry->bytes + entry->key_len, entry->value_len);
}

static inline size_t entry_size(const HashEntry *entry)
{
    return sizeof *entry + entry->key_len + entry->value_len;
}

static inline HashEntry *slot_entry(const Slot *slot)
{
    return (HashEntry *)(slot->ref & ~(uintptr_t)SLOT_FLAGS); // NOLINT(performance-no-int-to-ptr)
}

/* `count` may be 0. */
static inline size_t top_bits(uint64_t hash, unsigned count)
{
    return hash >> 1 >> (63 - count);
}

/* The table must have a directory, as it does while `count` is not 0. */
static inline Segment *hash_table_segment(const HashTable *table, uint64_t hash)
{
    return table->directory[top_bits(hash << table->range_bits, table->depth)];
}

/* The first hash of the next segment. `hash` is one of this segment's. */
static inline uint64_t segment_end(const Segment *segment, uint64_t hash)
{
    return (hash | UINT64_MAX >> segment->depth) + 1;
}

static inline Slot *segment_home(const Segment *segment, uint64_t hash)
{
    return segment->slots + ((hash << segment->depth >> 32) * segment->home_count >> 32);
}

/* Where `hash` is, or would be inserted. */
static inline Slot *segment_probe(const Segment *segment, uint64_t hash)
{
    Slot *slot = segment_home(segment, hash);
    while (slot->ref && slot->hash < hash)
        slot++;
    return slot;
}

/* Returns the key's slot, or NULL. Any insertion or removal may move slots, but not entries. */
static inline Slot *hash_table_find(const HashTable *table, uint64_t hash, Bytes key)
{
    if (table->count == 0)
        return NULL;
    Slot *slot = segment_probe(hash_table_segment(table, hash), hash);
    for (; slot->hash == hash && slot->ref; slot++) {
        if (bytes_equal(entry_key(slot_entry(slot)), key))
            return slot;
    }
    return NULL;
}

/* Returns the slot that points to exactly this entry, or NULL. */
Slot *hash_table_find_entry(const HashTable *table, uint64_t hash, const HashEntry *entry);

/* The key must not be in the table yet. */
Slot *hash_table_insert(HashTable *table, Slot slot);
void hash_table_remove(HashTable *table, Slot *slot);

static inline void hash_table_mark_dirty(HashTable *table, Slot *slot)
{
    slot->ref |= SLOT_DIRTY;
    hash_table_segment(table, slot->hash)->dirty = true;
}

/* Marks the dirty segments as unlisted. */
void hash_table_mark_unlisted(HashTable *table);

/* Copies the dirty slots to `out` in order, marks them clean and stored, and returns their number.
 */
size_t segment_take_dirty(Segment *segment, Slot *out);

/*
 * The first slot whose hash is at least `hash`, which is 0 or in the table's range, and the slot
 * after another; NULL at the end.
 */
Slot *hash_table_seek(const HashTable *table, uint64_t hash);
Slot *hash_table_next(const HashTable *table, Slot *slot);

size_t hash_table_memory(const HashTable *table);

static inline bool hash_table_is_sparse(const HashTable *table)
{
    return table->count < (table->peak_count + 3) / 4 || table->old_heap;
}

/*
 * Gives back the memory of a sparse table, most of which has emptied. It moves about
 * `segment_count` segments at most, and the table is sparse until all have moved. None may be
 * unlisted.
 */
void hash_table_shrink(HashTable *table, size_t segment_count);
void hash_table_free(HashTable *table);
