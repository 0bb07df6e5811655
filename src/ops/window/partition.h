/*
 * One partition of a window, and ways to move about in it.
 *
 * A place is a byte string that sorts among the rows' keys. A row's key is 00, its ORDER BY keys,
 * 00, and the keys that break ties; up to that second 00 it is the key of its group of peers.
 * Adding 01 to either key gives a place just past it. So any run of rows is a pair of places, which
 * stay valid whatever rows come and go.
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
    Bytes peers; /* the start of `key` */
    Bytes row;   /* in the exact form */
    int64_t weight;
} Entry;

typedef struct Partition {
    Op *op;
    Bytes key;
    Index *rows;
    Index *changes; /* the net changes to `rows` since the last flush */
    Buf held, sought;
    Arena trials[2]; /* for frame_reach: the group that it has reached, and the one on trial */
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

/* What the indexes hold for a row of the window's input. It borrows from `out`. */
IndexRow partition_encode(const Op *op, const Delta *delta, size_t row, Buf *out);
Entry entry_of(const IndexRow *row);

/* The entry's values, which borrow from it. */
Value *entry_values(const Partition *partition, const Entry *entry, Arena *arena);

/* The first entry of `index` at or after a place, or the last before it. It is copied. */
bool partition_next(const Partition *partition, Index *index, Bytes place, Arena *arena,
                    Entry *out);
bool partition_previous(const Partition *partition, Bytes place, Arena *arena, Entry *out);

/*
 * Moves `entry`, which need not exist, by `steps` rows or groups of peers, as far as there are any.
 * Returns how many steps were left to take.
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

/* The entry is borrowed until the next call. Like a walk, it ends all other borrowing from state.
 */
bool scan_next(Scan *scan, Entry *out);

void partition_free(Partition *partition);
