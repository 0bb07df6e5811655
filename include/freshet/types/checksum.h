/*
 * Identifies the contents of a table, whatever the order of its rows. Checksums of disjoint parts
 * add up to the checksum of the whole, so one can be kept up to date from changes alone.
 */
#pragma once

#include "freshet/base/hash.h"

typedef struct Checksum {
    int64_t count;
    uint64_t hash; /* the sum of the rows' hashes */
} Checksum;

/* `row` is as row_encode writes it. A negative weight removes the row. */
static inline void checksum_add(Checksum *checksum, Bytes row, int64_t weight)
{
    checksum->count += weight;
    checksum->hash += hash_bytes(row, 0) * (uint64_t)weight;
}

static inline bool checksum_equal(Checksum a, Checksum b)
{
    return a.count == b.count && a.hash == b.hash;
}
