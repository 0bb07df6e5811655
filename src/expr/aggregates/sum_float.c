/*
 * Computes sum and avg of floats. Every double is a whole multiple of the smallest one, 2^-1074, so
 * the sum is kept exactly as an integer and rounded only once. Adding 1e300 and retracting it
 * therefore leaves no rounding error.
 */
#include <math.h>

#include "aggregate_internal.h"
#include "exact_sum.h"
#include "expr/functions/family.h"

/* The special inputs, which are counted rather than summed. */
enum { SPECIAL_NAN, SPECIAL_INFINITY, SPECIAL_MINUS_INFINITY, SPECIAL_MINUS_ZERO, SPECIAL_COUNT };

typedef struct FloatSum {
    ExactSum finite;
    int64_t count;           /* of all inputs */
    int64_t *special_counts; /* SPECIAL_COUNT counts; NULL until one is needed */
} FloatSum;

static void count_special(FloatSum *total, int kind, int64_t weight, Arena *arena)
{
    if (!total->special_counts)
        total->special_counts = ARENA_NEW(arena, int64_t, SPECIAL_COUNT);
    total->special_counts[kind] += weight;
}

static int64_t special_count(const FloatSum *total, int kind)
{
    return total->special_counts ? total->special_counts[kind] : 0;
}

static void add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    FloatSum *total = accumulator;
    double f = args[0].f;
    total->count += weight;
    if (isnan(f))
        count_special(total, SPECIAL_NAN, weight, arena);
    else if (isinf(f))
        count_special(total, f > 0 ? SPECIAL_INFINITY : SPECIAL_MINUS_INFINITY, weight, arena);
    else if (f != 0)
        exact_sum_add_double(&total->finite, f, weight, arena);
    else if (signbit(f))
        count_special(total, SPECIAL_MINUS_ZERO, weight, arena);
}

/* The sum is about the return value times 2^exponent. */
static int64_t leading_bits(const ExactSum *sum, Arena *arena, int *exponent)
{
    int64_t bits = exact_sum_leading(sum, arena, exponent);
    *exponent += DOUBLE_MIN_EXPONENT;
    return bits;
}

/* Sets the result and returns true if it does not depend on the finite inputs. */
static bool is_decided(const FloatSum *total, Value *out)
{
    bool above = special_count(total, SPECIAL_INFINITY);
    bool below = special_count(total, SPECIAL_MINUS_INFINITY);
    if (total->count == 0)
        return result_null(out);
    if (special_count(total, SPECIAL_NAN) || (above && below))
        return result_float(out, NAN);
    return (above || below) && result_float(out, above ? INFINITY : -INFINITY);
}

static bool sum_as(TypeId type, const FloatSum *total, Arena *arena, Value *out, Error *err)
{
    if (is_decided(total, out))
        return true;
    if (special_count(total, SPECIAL_MINUS_ZERO) == total->count)
        return result_float(out, -0.0);
    int exponent;
    int64_t bits = leading_bits(&total->finite, arena, &exponent);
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

/*
 * The sum is rounded and then divided, as in PostgreSQL. A sum too large for a double is divided
 * before it is scaled.
 */
static bool avg(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)err;
    const FloatSum *total = accumulator;
    if (is_decided(total, out))
        return true;
    int exponent;
    double bits = (double)leading_bits(&total->finite, arena, &exponent);
    double sum = ldexp(bits, exponent);
    double count = (double)total->count;
    return result_float(out, isinf(sum) ? ldexp(bits / count, exponent) : sum / count);
}

static void save(const void *accumulator, Buf *out)
{
    const FloatSum *total = accumulator;
    buf_put_signed(out, total->count);
    exact_sum_save(&total->finite, out);
    uint8_t present = 0;
    for (int kind = 0; kind < SPECIAL_COUNT; kind++)
        present |= (special_count(total, kind) != 0) << kind;
    buf_put_byte(out, present);
    for (int kind = 0; kind < SPECIAL_COUNT; kind++) {
        if (present >> kind & 1)
            buf_put_signed(out, special_count(total, kind));
    }
}

static void load(void *accumulator, Bytes *in, Arena *arena)
{
    FloatSum *total = accumulator;
    total->count = take_signed(in);
    exact_sum_load(&total->finite, in, arena);
    uint8_t present = take_byte(in);
    for (int kind = 0; kind < SPECIAL_COUNT; kind++) {
        if (present >> kind & 1)
            count_special(total, kind, take_signed(in), arena);
    }
}

const Fold fold_sum_real = { sizeof(FloatSum), add, sum_real, save, load };
const Fold fold_sum_double = { sizeof(FloatSum), add, sum_double, save, load };
const Fold fold_avg_float = { sizeof(FloatSum), add, avg, save, load };
