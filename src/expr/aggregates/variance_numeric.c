/*
 * Computes variance and standard deviation of integers and numeric, from exact sums of x and of
 * x^2. The variance is n * sum(x^2) - sum(x)^2, divided by n * n for a population or by n * (n - 1)
 * for a sample. As in PostgreSQL, the quotient has the usual scale of a numeric division, and its
 * square root has the same scale.
 */
#include "aggregate_internal.h"
#include "expr/functions/family.h"
#include "freshet/types/numeric.h"
#include "variance.h"

typedef struct SquareSums {
    NumericSum x;
    NumericSum xx;
    int64_t overflows; /* inputs whose square is too large for numeric */
} SquareSums;

static void add_numeric(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    SquareSums *sums = accumulator;
    fold_sum_numeric.add(&sums->x, args, weight, arena);
    Value square;
    Error err = { 0 };
    if (numeric_multiply(args[0], args[0], arena, &square, &err)) {
        fold_sum_numeric.add(&sums->xx, &square, weight, arena);
    } else {
        sums->overflows += weight;
        error_clear(&err);
    }
}

static void add_integer(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    Value x = numeric_small(args[0].i, 0);
    add_numeric(accumulator, &x, weight, arena);
}

/* Computes n * sum(x^2) - sum(x)^2, or NaN if any input is not finite. */
static bool numerator_of(const SquareSums *sums, Arena *arena, Value *out, Error *err)
{
    Value x, xx;
    if (!fold_sum_numeric.finish(&sums->x, arena, &x, err))
        return false;
    *out = (Value){ .form = NUMERIC_NAN };
    if (!numeric_is_finite(x))
        return true;
    if (sums->overflows)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "value overflows numeric format");
    return fold_sum_numeric.finish(&sums->xx, arena, &xx, err) &&
           numeric_multiply(xx, numeric_small(sums->x.count, 0), arena, &xx, err) &&
           numeric_multiply(x, x, arena, &x, err) && numeric_subtract(xx, x, arena, out, err);
}

static bool finish(const SquareSums *sums, unsigned flags, Arena *arena, Value *out, Error *err)
{
    int64_t count = sums->x.count;
    int64_t degrees_of_freedom = count - ((flags & VARIANCE_SAMPLE) != 0);
    if (degrees_of_freedom <= 0)
        return result_null(out);
    if (!numerator_of(sums, arena, out, err))
        return false;
    if (!numeric_is_finite(*out))
        return true;
    if (numeric_sign(*out) <= 0) {
        *out = numeric_small(0, 0);
        return true;
    }
    Value divisor = numeric_from_int128((__int128)count * degrees_of_freedom, 0, arena);
    return numeric_divide(*out, divisor, arena, out, err) &&
           (!(flags & VARIANCE_SQUARE_ROOT) || numeric_sqrt(*out, out->scale, arena, out, err));
}

static void save(const void *accumulator, Buf *out)
{
    const SquareSums *sums = accumulator;
    fold_sum_numeric.save(&sums->x, out);
    fold_sum_numeric.save(&sums->xx, out);
    buf_put_signed(out, sums->overflows);
}

static void load(void *accumulator, Bytes *in, Arena *arena)
{
    SquareSums *sums = accumulator;
    fold_sum_numeric.load(&sums->x, in, arena);
    fold_sum_numeric.load(&sums->xx, in, arena);
    sums->overflows = take_signed(in);
}

DEFINE_VARIANCE_FOLDS(integer, SquareSums, add_integer);
DEFINE_VARIANCE_FOLDS(numeric, SquareSums, add_numeric);
