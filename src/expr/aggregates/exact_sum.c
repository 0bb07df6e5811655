/*
 * Implements exact sums. A sum keeps one limb above its highest term, which is room for the carries
 * of 2^63 terms.
 */
#include "exact_sum.h"

#include <gmp.h>

enum { LIMB_BYTES = sizeof(uint64_t), FRACTION_BITS = 52 };

static uint64_t sign_fill(const Tally *tally)
{
    return tally->count && tally->limbs[tally->count - 1] >> 63 ? UINT64_MAX : 0;
}

static void widen(Tally *tally, uint32_t low, uint32_t end, Arena *arena)
{
    if (tally->count) {
        end = MAX(end, tally->low + tally->count);
        low = MIN(low, tally->low);
    }
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, end - low);
    if (tally->count) {
        uint32_t shift = tally->low - low;
        for (uint32_t i = 0; shift + i < end - low; i++)
            limbs[shift + i] = i < tally->count ? tally->limbs[i] : sign_fill(tally);
    }
    *tally = (Tally){ limbs, low, end - low };
}

void tally_add(Tally *tally, const uint64_t *magnitude, uint32_t count, uint32_t low,
               int64_t weight, Arena *arena)
{
    uint32_t end = low + count + 1;
    if (!tally->limbs || low < tally->low || end > tally->low + tally->count)
        widen(tally, low, end, arena);
    uint64_t *limbs = tally->limbs + (low - tally->low);
    uint32_t reach = tally->low + tally->count - low;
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

void tally_add_double(Tally *tally, double f, int64_t weight, Arena *arena)
{
    uint32_t shift;
    unsigned __int128 shifted = mantissa_of(f, &shift);
    shifted <<= shift % 64;
    uint64_t limbs[] = { (uint64_t)shifted, (uint64_t)(shifted >> 64) };
    if (shifted)
        tally_add(tally, limbs, 2, shift / 64, f < 0 ? -weight : weight, arena);
}

void tally_add_product(Tally *tally, double a, double b, int64_t weight, Arena *arena)
{
    uint32_t a_shift, b_shift;
    unsigned __int128 product = mantissa_of(a, &a_shift);
    product *= mantissa_of(b, &b_shift);
    uint32_t shift = a_shift + b_shift;
    unsigned __int128 low = product << shift % 64;
    uint64_t limbs[] = { (uint64_t)low, (uint64_t)(low >> 64),
                         (uint64_t)((product >> 64) >> (64 - shift % 64)) };
    if (product)
        tally_add(tally, limbs, 3, shift / 64, (a < 0) != (b < 0) ? -weight : weight, arena);
}

/* Returns the absolute value, as sum->count limbs. */
static const uint64_t *tally_magnitude(const Tally *tally, Arena *arena, bool *negative)
{
    *negative = sign_fill(tally);
    if (!*negative)
        return tally->limbs;
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, tally->count);
    mpn_neg(limbs, tally->limbs, tally->count);
    return limbs;
}

void tally_add_tally(Tally *tally, const Tally *term, int64_t weight, Arena *arena)
{
    bool negative;
    const uint64_t *limbs = tally_magnitude(term, arena, &negative);
    if (term->count)
        tally_add(tally, limbs, term->count, term->low, negative ? -weight : weight, arena);
}

Tally tally_multiply(const Tally *a, const Tally *b, Arena *arena)
{
    Tally product = { 0 };
    if (a->count == 0 || b->count == 0)
        return product;
    bool a_negative, b_negative;
    const uint64_t *left = tally_magnitude(a, arena, &a_negative);
    const uint64_t *right = tally_magnitude(b, arena, &b_negative);
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, a->count + b->count);
    if (a->count >= b->count) /* GMP wants the longer factor first */
        mpn_mul(limbs, left, a->count, right, b->count);
    else
        mpn_mul(limbs, right, b->count, left, a->count);
    tally_add(&product, limbs, a->count + b->count, a->low + b->low,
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

int64_t tally_leading(const Tally *tally, Arena *arena, int *exponent)
{
    bool negative;
    const uint64_t *limbs = tally_magnitude(tally, arena, &negative);
    int64_t bits = leading(limbs, tally->count, (int)tally->low, exponent);
    return negative ? -bits : bits;
}

int64_t tally_leading_quotient(const Tally *tally, int64_t first, int64_t second, Arena *arena,
                               int *exponent)
{
    enum { EXTRA_LIMBS = 3 }; /* one for each divisor to use up, and one for the result */
    bool negative;
    const uint64_t *magnitude = tally_magnitude(tally, arena, &negative);
    uint32_t count = tally->count + EXTRA_LIMBS;
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, count);
    for (uint32_t i = 0; i < tally->count; i++)
        limbs[EXTRA_LIMBS + i] = magnitude[i];
    bool inexact = mpn_divrem_1(limbs, 0, limbs, count, (uint64_t)first) != 0;
    inexact |= mpn_divrem_1(limbs, 0, limbs, count, (uint64_t)second) != 0;
    int64_t bits = leading(limbs, count, (int)tally->low - EXTRA_LIMBS, exponent) | inexact;
    return negative ? -bits : bits;
}

/*
 * Saves the bytes, without the low zero bytes and the high bytes that repeat the sign, and then
 * their offset.
 */
void tally_save(const Tally *tally, Buf *out)
{
    const uint8_t *bytes = (const uint8_t *)tally->limbs;
    size_t start = 0;
    size_t end = (size_t)tally->count * LIMB_BYTES;
    while (start < end && bytes[start] == 0)
        start++;
    while (end > start + 1 && bytes[end - 1] == (bytes[end - 2] & 0x80 ? 0xff : 0))
        end--;
    buf_put_varint(out, end - start);
    if (start < end) {
        buf_put(out, bytes + start, end - start);
        buf_put_varint(out, (size_t)tally->low * LIMB_BYTES + start);
    }
}

void tally_load(Tally *tally, Bytes *in, Arena *arena)
{
    Bytes saved = take_sized(in);
    if (saved.len == 0)
        return;
    uint64_t start = take_varint(in);
    size_t offset = start % LIMB_BYTES;
    size_t end = offset + saved.len;
    tally->low = (uint32_t)(start / LIMB_BYTES);
    tally->count = (uint32_t)((end + LIMB_BYTES - 1) / LIMB_BYTES) + 1;
    tally->limbs = ARENA_NEW(arena, uint64_t, tally->count);
    uint8_t *bytes = (uint8_t *)tally->limbs;
    memcpy(bytes + offset, saved.data, saved.len);
    if (saved.data[saved.len - 1] & 0x80)
        memset(bytes + end, 0xff, (size_t)tally->count * LIMB_BYTES - end);
}
