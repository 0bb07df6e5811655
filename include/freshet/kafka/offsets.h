/*
 * Holds the next offset to read in each partition of a topic. A zeroed Offsets is the very start.
 */
#pragma once

#include "freshet/base/buf.h"
#include <assert.h>

/* Stands for the first offset that the partition still has. It compares as less than offset 0. */
#define OFFSET_BEGINNING INT64_C(-2)

typedef struct Offsets {
    int64_t *next;
    size_t count; /* partitions beyond it are at 0 */
} Offsets;

static inline int64_t offsets_get(const Offsets *offsets, size_t partition)
{
    assert(offsets->next || offsets->count == 0);
    return partition < offsets->count ? offsets->next[partition] : 0;
}

void offsets_set(Offsets *offsets, size_t partition, int64_t next);
void offsets_copy(Offsets *to, const Offsets *from);
void offsets_free(Offsets *offsets);

/* Whether `offsets` is at or past `goal` in every partition. */
bool offsets_reach(const Offsets *offsets, const Offsets *goal);

static inline bool offsets_equal(const Offsets *a, const Offsets *b)
{
    return offsets_reach(a, b) && offsets_reach(b, a);
}

/* Whether no partition is past offset 0. */
static inline bool offsets_are_at_start(const Offsets *offsets)
{
    return offsets_reach(&(Offsets){ 0 }, offsets);
}

/* How many offsets lie between the two, in the partitions where `goal` is ahead. */
uint64_t offsets_distance(const Offsets *offsets, const Offsets *goal);

void offsets_encode(const Offsets *offsets, Buf *out);
void offsets_decode(Offsets *offsets, Bytes *in);
