/*
 * sum and avg of floats. Every double is a whole number of the least one, 2^-1074, so the sum is
 * kept exactly as an integer and rounded once. Adding 1e300 and retracting it leaves no trace.
 */
#include <math.h>

#include "family.h"
#include "fold.h"
#include "tally.h"

enum { FRACTION_BITS = 52, LEAST_EXPONENT = -1074 };

/* The inputs that are counted rather than summed. */
enum { ODD_NAN, ODD_INFINITY, ODD_MINUS_INFINITY, ODD_MINUS_ZERO, ODD_COUNT };

typedef struct FloatSum {
    Tally tally;
    int64_t count; /* of all inputs */
    int64_t *odd;  /* ODD_COUNT counts; NULL until one is needed */
} FloatSum;

static void count_odd(FloatSum *total, int kind, int64_t weight, Arena *arena)
{
    if (!total->odd)
        total->odd = ARENA_NEW(arena, int64_t, ODD_COUNT);
    total->odd[kind] += weight;
}

static int64_t odd_count(const FloatSum *total, int kind)
{
    return total->odd ? total->odd[kind] : 0;
}

static void add_finite(Tally *tally, double f, int64_t weight, Arena *arena)
{
    uint64_t bits;
    memcpy(&bits, &f, sizeof bits);
    uint64_t mantissa = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    uint32_t exponent = (bits >> FRACTION_BITS) & 0x7ff;
    if (exponent) {
        mantissa |= UINT64_C(1) << FRACTION_BITS;
        exponent--;
    }
    unsigned __int128 shifted = (unsigned __int128)mantissa << (exponent % 64);
    uint64_t limbs[] = { (uint64_t)shifted, (uint64_t)(shifted >> 64) };
    tally_add(tally, limbs, 2, exponent / 64, f < 0 ? -weight : weight, arena);
}

static void add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    FloatSum *total = accumulator;
    double f = args[0].f;
    total->count += weight;
    if (isnan(f))
        count_odd(total, ODD_NAN, weight, arena);
    else if (isinf(f))
        count_odd(total, f > 0 ? ODD_INFINITY : ODD_MINUS_INFINITY, weight, arena);
    else if (f != 0)
        add_finite(&total->tally, f, weight, arena);
    else if (signbit(f))
        count_odd(total, ODD_MINUS_ZERO, weight, arena);
}

/*
 * The sum is the result times 2^exponent. The result has its first 63 bits, of which the last is
 * set if any later one is; so converting it to a float rounds just as the whole sum would.
 */
static int64_t leading_bits(const Tally *tally, Arena *arena, int *exponent)
{
    bool negative;
    const uint64_t *limbs = tally_magnitude(tally, arena, &negative);
    uint32_t count = tally->count;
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
    *exponent = LEAST_EXPONENT + 64 * (int)(tally->low + count) - zeros - 63;
    int64_t bits = (int64_t)(top >> 65) | inexact;
    return negative ? -bits : bits;
}

/* Gives the result if the finite inputs have no say in it. */
static bool is_decided(const FloatSum *total, Value *out)
{
    bool above = odd_count(total, ODD_INFINITY);
    bool below = odd_count(total, ODD_MINUS_INFINITY);
    if (total->count == 0)
        return result_null(out);
    if (odd_count(total, ODD_NAN) || (above && below))
        return result_float(out, NAN);
    return (above || below) && result_float(out, above ? INFINITY : -INFINITY);
}

static bool sum_as(TypeId type, const FloatSum *total, Arena *arena, Value *out, Error *err)
{
    if (is_decided(total, out))
        return true;
    if (odd_count(total, ODD_MINUS_ZERO) == total->count)
        return result_float(out, -0.0);
    int exponent;
    int64_t bits = leading_bits(&total->tally, arena, &exponent);
    double sum =
        type == TYPE_FLOAT4 ? ldexpf((float)bits, exponent) : ldexp((double)bits, exponent);
    return isinf(sum) ? fail_float_range(err, "overflow") : result_float(out, sum);
}

static bool sum_real(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    return sum_as(TYPE_FLOAT4, accumulator, arena, out, err);
}

static bool sum_double(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    return sum_as(TYPE_FLOAT8, accumulator, arena, out, err);
}

/* The rounded sum is divided, as in PostgreSQL; one too large for a double is scaled last. */
static bool avg(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)err;
    const FloatSum *total = accumulator;
    if (is_decided(total, out))
        return true;
    int exponent;
    double bits = (double)leading_bits(&total->tally, arena, &exponent);
    double sum = ldexp(bits, exponent);
    double count = (double)total->count;
    return result_float(out, isinf(sum) ? ldexp(bits / count, exponent) : sum / count);
}

static void save(const void *accumulator, Buf *out)
{
    const FloatSum *total = accumulator;
    buf_put_signed(out, total->count);
    tally_save(&total->tally, out);
    uint8_t present = 0;
    for (int kind = 0; kind < ODD_COUNT; kind++)
        present |= (odd_count(total, kind) != 0) << kind;
    buf_put_byte(out, present);
    for (int kind = 0; kind < ODD_COUNT; kind++) {
        if (present >> kind & 1)
            buf_put_signed(out, odd_count(total, kind));
    }
}

static void load(void *accumulator, Bytes *in, Arena *arena)
{
    FloatSum *total = accumulator;
    total->count = take_signed(in);
    tally_load(&total->tally, in, arena);
    uint8_t present = take_byte(in);
    for (int kind = 0; kind < ODD_COUNT; kind++) {
        if (present >> kind & 1)
            count_odd(total, kind, take_signed(in), arena);
    }
}

const Fold fold_sum_real = { sizeof(FloatSum), add, sum_real, save, load };
const Fold fold_sum_double = { sizeof(FloatSum), add, sum_double, save, load };
const Fold fold_avg_float = { sizeof(FloatSum), add, avg, save, load };
