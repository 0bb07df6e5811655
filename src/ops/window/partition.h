/*
 * Declares one partition of a window, and the ways to seek and walk in it.
 *
 * A row's key is the byte 00, its ORDER BY keys, another 00, and the keys that break ties. The part
 * before the second 00 is the key of its group of peers. A position is any byte string that sorts
 * among those keys, and appending 01 to either kind of key gives the position just past it. So any
 * run of rows is described by two positions, which stay valid as rows are added and removed.
 */
#pragma once

#include "ops/ordering.h"

#define PLACE_FIRST ((Bytes){ 0 })
#define PLACE_END bytes_str("\x01")

enum { PLACE_SEPARATOR = 0, PLACE_PAST = 1 };

/* The rows at or after `from` and before `to`. */
typedef struct Span {
    Bytes from, to;
} Span;

typedef struct Entry {
    Bytes key;
    Bytes peers; /* the prefix of `key` that its peers share */
    Bytes row;   /* encoded with value_encode */
    int64_t weight;
} Entry;

typedef struct Partition {
    Op *op;
    Bytes key;
    Index *rows;
    Index *changes; /* the net changes to `rows` since the last flush */
    Buf held, sought;
    Arena trials[2]; /* frame_reach alternates these between two adjacent groups */
} Partition;

Bytes place_past(Arena *arena, Bytes key);

static inline bool place_before(Bytes a, Bytes b)
{
    return bytes_compare(a, b) < 0;
}

static inline Bytes place_min(Bytes a, Bytes b)
{
    return place_before(a, b) ? a : b;
}

static inline Bytes place_max(Bytes a, Bytes b)
{
    return place_before(a, b) ? b : a;
}

/* Encodes a row of the window's input for the indexes. The result borrows from `out`. */
IndexRow partition_encode(const Op *op, const Delta *delta, size_t row, Buf *out);
Entry entry_of(const IndexRow *row);

/* The entry's values, which borrow from it. */
Value *entry_values(const Partition *partition, const Entry *entry, Arena *arena);

/*
 * These copy to `arena` the first entry of `index` at or after a position, or the last row before
 * it.
 */
bool partition_next(const Partition *partition, Index *index, Bytes place, Arena *arena,
                    Entry *out);
bool partition_previous(const Partition *partition, Bytes place, Arena *arena, Entry *out);

/*
 * Moves `entry`, which need not be stored, by `steps` rows or groups of peers, stopping at the edge
 * of the partition. Returns how many steps could not be taken.
 */
int64_t partition_walk(Partition *partition, Entry *entry, int64_t steps, bool by_peers,
                       Arena *arena);

/* Set the first three fields. A partition has one scan or walk at a time. */
typedef struct Scan {
    Partition *partition;
    Index *index;
    Span span;
    IndexRow at;
    bool started;
} Scan;

/*
 * The entry is valid until the next call. Like partition_walk, this lets the store evict, which
 * invalidates all other bytes borrowed from state.
 */
bool scan_next(Scan *scan, Entry *out);

void partition_free(Partition *partition);
