/*
 * An exact sum of integers of any size. It is in two's complement, and holds only the run of 64-bit
 * limbs that its terms have touched: a sum of doubles spans 2,098 bits, but usually needs 192.
 * A zeroed Tally is 0.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef struct Tally {
    uint64_t *limbs; /* least significant first */
    uint32_t low;    /* limbs[0] counts 2^(64 * low) */
    uint32_t count;
} Tally;

/* Adds weight * magnitude * 2^(64 * low), where `magnitude` is `count` limbs. */
void tally_add(Tally *tally, const uint64_t *magnitude, uint32_t count, uint32_t low,
               int64_t weight, Arena *arena);

/* The absolute value as tally->count limbs. */
const uint64_t *tally_magnitude(const Tally *tally, Arena *arena, bool *negative);

/* Equal sums are saved as equal bytes. */
void tally_save(const Tally *tally, Buf *out);
void tally_load(Tally *tally, Bytes *in, Arena *arena);
