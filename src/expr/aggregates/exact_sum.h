/*
 * Declares ExactSum, a sum of integers of any size. It is in two's complement, and holds only the
 * range of 64-bit limbs that its terms have touched: a sum of doubles can span 2,098 bits, but
 * usually needs 192. A zeroed ExactSum is 0.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef struct Tally {
    uint64_t *limbs; /* least significant first */
    uint32_t low;    /* limbs[0] counts units of 2^(64 * low) */
    uint32_t count;
} Tally;

/* Adds weight * magnitude * 2^(64 * low), where `magnitude` is `count` limbs. */
void tally_add(Tally *tally, const uint64_t *magnitude, uint32_t count, uint32_t low,
               int64_t weight, Arena *arena);

/* Every finite double is a whole multiple of 2^DOUBLE_LEAST_EXPONENT. */
enum { DOUBLE_LEAST_EXPONENT = -1074 };

/*
 * These add weight * f in units of 2^DOUBLE_LEAST_EXPONENT, and weight * a * b in units of its
 * square.
 */
void tally_add_double(Tally *tally, double f, int64_t weight, Arena *arena);
void tally_add_product(Tally *tally, double a, double b, int64_t weight, Arena *arena);

void tally_add_tally(Tally *tally, const Tally *term, int64_t weight, Arena *arena);
Tally tally_multiply(const Tally *a, const Tally *b, Arena *arena);

/*
 * Returns the leading 63 bits of the sum, which is about that number times 2^exponent. The last bit
 * is set if any later bit is, so converting the result to a float rounds just as the whole sum
 * would.
 */
int64_t tally_leading(const Tally *tally, Arena *arena, int *exponent);

/* The same for the sum divided by `first` and by `second`, which are positive. */
int64_t tally_leading_quotient(const Tally *tally, int64_t first, int64_t second, Arena *arena,
                               int *exponent);

/* Equal sums are saved as equal bytes. */
void tally_save(const Tally *tally, Buf *out);
void tally_load(Tally *tally, Bytes *in, Arena *arena);
