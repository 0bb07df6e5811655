/*
 * Declares ExactSum, a sum of integers of any size. It is in two's complement, and holds only the
 * range of 64-bit limbs that its terms have touched: a sum of doubles can span 2,098 bits, but
 * usually needs 192. A zeroed ExactSum is 0.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef struct ExactSum {
    uint64_t *limbs; /* least significant first */
    uint32_t low;    /* limbs[0] counts units of 2^(64 * low) */
    uint32_t count;
} ExactSum;

/* Adds weight * magnitude * 2^(64 * low), where `magnitude` is `count` limbs. */
void exact_sum_add(ExactSum *sum, const uint64_t *magnitude, uint32_t count, uint32_t low,
                   int64_t weight, Arena *arena);

/* Every finite double is a whole multiple of 2^DOUBLE_MIN_EXPONENT. */
enum { DOUBLE_MIN_EXPONENT = -1074 };

/*
 * These add weight * f in units of 2^DOUBLE_MIN_EXPONENT, and weight * a * b in units of its
 * square.
 */
void exact_sum_add_double(ExactSum *sum, double f, int64_t weight, Arena *arena);
void exact_sum_add_product(ExactSum *sum, double a, double b, int64_t weight, Arena *arena);

void exact_sum_add_sum(ExactSum *sum, const ExactSum *term, int64_t weight, Arena *arena);
ExactSum exact_sum_multiply(const ExactSum *a, const ExactSum *b, Arena *arena);

/*
 * Returns the leading 63 bits of the sum, which is about that number times 2^exponent. The last bit
 * is set if any later bit is, so converting the result to a float rounds just as the whole sum
 * would.
 */
int64_t exact_sum_leading(const ExactSum *sum, Arena *arena, int *exponent);

/* The same for the sum divided by `first` and by `second`, which are positive. */
int64_t exact_sum_leading_quotient(const ExactSum *sum, int64_t first, int64_t second, Arena *arena,
                                   int *exponent);

/* Equal sums are saved as equal bytes. */
void exact_sum_save(const ExactSum *sum, Buf *out);
void exact_sum_load(ExactSum *sum, Bytes *in, Arena *arena);
