/*
 * Implements exact sums. A sum keeps one limb above its highest term, which is room for the carries
 * of 2^63 terms.
 */
#include "exact_sum.h"

#include <gmp.h>

enum { LIMB_BYTES = sizeof(uint64_t), FRACTION_BITS = 52 };

static uint64_t sign_fill(const ExactSum *sum)
{
    return sum->count && sum->limbs[sum->count - 1] >> 63 ? UINT64_MAX : 0;
}

static void widen(ExactSum *sum, uint32_t low, uint32_t end, Arena *arena)
{
    if (sum->count) {
        end = MAX(end, sum->low + sum->count);
        low = MIN(low, sum->low);
    }
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, end - low);
    if (sum->count) {
        uint32_t shift = sum->low - low;
        for (uint32_t i = 0; shift + i < end - low; i++)
            limbs[shift + i] = i < sum->count ? sum->limbs[i] : sign_fill(sum);
    }
    *sum = (ExactSum){ limbs, low, end - low };
}

void exact_sum_add(ExactSum *sum, const uint64_t *magnitude, uint32_t count, uint32_t low,
                   int64_t weight, Arena *arena)
{
    uint32_t end = low + count + 1;
    if (!sum->limbs || low < sum->low || end > sum->low + sum->count)
        widen(sum, low, end, arena);
    uint64_t *limbs = sum->limbs + (low - sum->low);
    uint32_t reach = sum->low + sum->count - low;
    __int128 carry = 0;
    for (uint32_t i = 0; i < reach; i++) {
        carry += (__int128)(i < count ? magnitude[i] : 0) * weight + limbs[i];
        limbs[i] = (uint64_t)carry;
        carry >>= 64;
    }
}

/*
 * The absolute value of a finite double is the return value times 2^shift times the smallest
 * double.
 */
static uint64_t mantissa_of(double f, uint32_t *shift)
{
    uint64_t bits;
    memcpy(&bits, &f, sizeof bits);
    uint64_t mantissa = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    uint32_t exponent = (bits >> FRACTION_BITS) & 0x7ff;
    *shift = exponent ? exponent - 1 : 0;
    return exponent ? mantissa | UINT64_C(1) << FRACTION_BITS : mantissa;
}

void exact_sum_add_double(ExactSum *sum, double f, int64_t weight, Arena *arena)
{
    uint32_t shift;
    unsigned __int128 shifted = mantissa_of(f, &shift);
    shifted <<= shift % 64;
    uint64_t limbs[] = { (uint64_t)shifted, (uint64_t)(shifted >> 64) };
    if (shifted)
        exact_sum_add(sum, limbs, 2, shift / 64, f < 0 ? -weight : weight, arena);
}

void exact_sum_add_product(ExactSum *sum, double a, double b, int64_t weight, Arena *arena)
{
    uint32_t a_shift, b_shift;
    unsigned __int128 product = mantissa_of(a, &a_shift);
    product *= mantissa_of(b, &b_shift);
    uint32_t shift = a_shift + b_shift;
    unsigned __int128 low = product << shift % 64;
    uint64_t limbs[] = { (uint64_t)low, (uint64_t)(low >> 64),
                         (uint64_t)((product >> 64) >> (64 - shift % 64)) };
    if (product)
        exact_sum_add(sum, limbs, 3, shift / 64, (a < 0) != (b < 0) ? -weight : weight, arena);
}

/* Returns the absolute value, as sum->count limbs. */
static const uint64_t *exact_sum_magnitude(const ExactSum *sum, Arena *arena, bool *negative)
{
    *negative = sign_fill(sum);
    if (!*negative)
        return sum->limbs;
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, sum->count);
    mpn_neg(limbs, sum->limbs, sum->count);
    return limbs;
}

void exact_sum_add_sum(ExactSum *sum, const ExactSum *term, int64_t weight, Arena *arena)
{
    bool negative;
    const uint64_t *limbs = exact_sum_magnitude(term, arena, &negative);
    if (term->count)
        exact_sum_add(sum, limbs, term->count, term->low, negative ? -weight : weight, arena);
}

ExactSum exact_sum_multiply(const ExactSum *a, const ExactSum *b, Arena *arena)
{
    ExactSum product = { 0 };
    if (a->count == 0 || b->count == 0)
        return product;
    bool a_negative, b_negative;
    const uint64_t *left = exact_sum_magnitude(a, arena, &a_negative);
    const uint64_t *right = exact_sum_magnitude(b, arena, &b_negative);
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, a->count + b->count);
    if (a->count >= b->count) /* GMP wants the longer factor first */
        mpn_mul(limbs, left, a->count, right, b->count);
    else
        mpn_mul(limbs, right, b->count, left, a->count);
    exact_sum_add(&product, limbs, a->count + b->count, a->low + b->low,
                  a_negative != b_negative ? -1 : 1, arena);
    return product;
}

/* Like exact_sum_leading, for a magnitude whose first limb counts units of 2^(64 * low). */
static int64_t leading(const uint64_t *limbs, uint32_t count, int low, int *exponent)
{
    while (count && limbs[count - 1] == 0)
        count--;
    *exponent = 0;
    if (count == 0)
        return 0;
    int zeros = __builtin_clzll(limbs[count - 1]);
    unsigned __int128 top = (unsigned __int128)limbs[count - 1] << 64;
    top = (top | (count > 1 ? limbs[count - 2] : 0)) << zeros;
    bool inexact = top << 63 != 0;
    for (uint32_t i = 0; i + 2 < count; i++)
        inexact |= limbs[i] != 0;
    *exponent = 64 * (low + (int)count) - zeros - 63;
    return (int64_t)(top >> 65) | inexact;
}

int64_t exact_sum_leading(const ExactSum *sum, Arena *arena, int *exponent)
{
    bool negative;
    const uint64_t *limbs = exact_sum_magnitude(sum, arena, &negative);
    int64_t bits = leading(limbs, sum->count, (int)sum->low, exponent);
    return negative ? -bits : bits;
}

int64_t exact_sum_leading_quotient(const ExactSum *sum, int64_t first, int64_t second, Arena *arena,
                                   int *exponent)
{
    enum { EXTRA_LIMBS = 3 }; /* one for each divisor to use up, and one for the result */
    bool negative;
    const uint64_t *magnitude = exact_sum_magnitude(sum, arena, &negative);
    uint32_t count = sum->count + EXTRA_LIMBS;
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, count);
    for (uint32_t i = 0; i < sum->count; i++)
        limbs[EXTRA_LIMBS + i] = magnitude[i];
    bool inexact = mpn_divrem_1(limbs, 0, limbs, count, (uint64_t)first) != 0;
    inexact |= mpn_divrem_1(limbs, 0, limbs, count, (uint64_t)second) != 0;
    int64_t bits = leading(limbs, count, (int)sum->low - EXTRA_LIMBS, exponent) | inexact;
    return negative ? -bits : bits;
}

/*
 * Saves the bytes, without the low zero bytes and the high bytes that repeat the sign, and then
 * their offset.
 */
void exact_sum_save(const ExactSum *sum, Buf *out)
{
    const uint8_t *bytes = (const uint8_t *)sum->limbs;
    size_t start = 0;
    size_t end = (size_t)sum->count * LIMB_BYTES;
    while (start < end && bytes[start] == 0)
        start++;
    while (end > start + 1 && bytes[end - 1] == (bytes[end - 2] & 0x80 ? 0xff : 0))
        end--;
    buf_put_varint(out, end - start);
    if (start < end) {
        buf_put(out, bytes + start, end - start);
        buf_put_varint(out, (size_t)sum->low * LIMB_BYTES + start);
    }
}

void exact_sum_load(ExactSum *sum, Bytes *in, Arena *arena)
{
    Bytes saved = take_sized(in);
    if (saved.len == 0)
        return;
    uint64_t start = take_varint(in);
    size_t offset = start % LIMB_BYTES;
    size_t end = offset + saved.len;
    sum->low = (uint32_t)(start / LIMB_BYTES);
    sum->count = (uint32_t)((end + LIMB_BYTES - 1) / LIMB_BYTES) + 1;
    sum->limbs = ARENA_NEW(arena, uint64_t, sum->count);
    uint8_t *bytes = (uint8_t *)sum->limbs;
    memcpy(bytes + offset, saved.data, saved.len);
    if (saved.data[saved.len - 1] & 0x80)
        memset(bytes + end, 0xff, (size_t)sum->count * LIMB_BYTES - end);
}
