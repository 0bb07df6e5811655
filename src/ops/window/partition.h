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

#define POSITION_FIRST ((Bytes){ 0 })
#define POSITION_END bytes_str("\x01")

enum { POSITION_SEPARATOR = 0, POSITION_PAST = 1 };

/* The rows at or after `from` and before `to`. */
typedef struct RowSpan {
    Bytes from, to;
} RowSpan;

typedef struct WindowEntry {
    Bytes key;
    Bytes peers; /* the prefix of `key` that its peers share */
    Bytes row;   /* encoded with value_encode */
    int64_t weight;
} WindowEntry;

typedef struct WindowPartition {
    Op *op;
    Bytes key;
    Index *rows;
    Index *changes; /* the net changes to `rows` since the last flush */
    Buf row_copy, seek_key;
    Arena search_arenas[2]; /* frame_first_affected alternates these between two adjacent groups */
} WindowPartition;

Bytes position_past(Arena *arena, Bytes key);

static inline bool position_before(Bytes a, Bytes b)
{
    return bytes_compare(a, b) < 0;
}

static inline Bytes position_min(Bytes a, Bytes b)
{
    return position_before(a, b) ? a : b;
}

static inline Bytes position_max(Bytes a, Bytes b)
{
    return position_before(a, b) ? b : a;
}

/* Encodes a row of the window's input for the indexes. The result borrows from `out`. */
IndexRow partition_encode(const Op *op, const Delta *delta, size_t row, Buf *out);
WindowEntry entry_of(const IndexRow *row);

/* The entry's values, which borrow from it. */
Value *entry_values(const WindowPartition *partition, const WindowEntry *entry, Arena *arena);

/*
 * These copy to `arena` the first entry of `index` at or after a position, or the last row before
 * it.
 */
bool partition_next(const WindowPartition *partition, Index *index, Bytes position, Arena *arena,
                    WindowEntry *out);
bool partition_previous(const WindowPartition *partition, Bytes position, Arena *arena,
                        WindowEntry *out);

/*
 * Moves `entry`, which need not be stored, by `steps` rows or groups of peers, stopping at the edge
 * of the partition. Returns how many steps could not be taken.
 */
int64_t partition_walk(WindowPartition *partition, WindowEntry *entry, int64_t steps, bool by_peers,
                       Arena *arena);

/* Set the first three fields. A partition has one scan or walk at a time. */
typedef struct PartitionScan {
    WindowPartition *partition;
    Index *index;
    RowSpan span;
    IndexRow at;
    bool started;
} PartitionScan;

/*
 * The entry is valid until the next call. Like partition_walk, this lets the store evict, which
 * invalidates all other bytes borrowed from state.
 */
bool partition_scan_next(PartitionScan *scan, WindowEntry *out);

void partition_free(WindowPartition *partition);
