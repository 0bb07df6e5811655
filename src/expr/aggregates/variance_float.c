/*
 * Computes variance, covariance and correlation of floats. The textbook formula, n * sum(xy) -
 * sum(x) * sum(y), can lose every digit to cancellation in floating point. Here the sums and their
 * difference are exact integers, in units of the smallest double or of its square, and only the
 * quotient is rounded.
 */
#include <math.h>

#include "aggregate_internal.h"
#include "exact_sum.h"
#include "expr/functions/family.h"
#include "variance.h"

enum { X, Y, XX, YY, XY, SUM_COUNT };

typedef struct Moments {
    int64_t count;
    int64_t
        non_finite[2]; /* how often X and Y are NaN or infinite, which makes their moments NaN */
    ExactSum sums[SUM_COUNT];
} Moments;

static void add_variable(Moments *moments, int variable, double f, int64_t weight, Arena *arena)
{
    if (!isfinite(f)) {
        moments->non_finite[variable] += weight;
        return;
    }
    exact_sum_add_double(&moments->sums[variable], f, weight, arena);
    exact_sum_add_product(&moments->sums[XX + variable], f, f, weight, arena);
}

static void add_one(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    Moments *moments = accumulator;
    moments->count += weight;
    add_variable(moments, X, args[0].f, weight, arena);
}

static void add_pair(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    Moments *moments = accumulator;
    add_one(moments, args, weight, arena);
    add_variable(moments, Y, args[1].f, weight, arena);
    if (isfinite(args[0].f) && isfinite(args[1].f))
        exact_sum_add_product(&moments->sums[XY], args[0].f, args[1].f, weight, arena);
}

/* The number bits * 2^exponent, which can be far outside the range of a double. */
typedef struct WideFloat {
    double bits;
    int exponent;
} WideFloat;

/*
 * Computes (n * sum(ab) - sum(a) * sum(b)) / (n * degrees_of_freedom), to the precision of a
 * double.
 */
static WideFloat covariance(const Moments *moments, int a, int b, int ab,
                            int64_t degrees_of_freedom, Arena *arena)
{
    if (moments->non_finite[a] || moments->non_finite[b])
        return (WideFloat){ .bits = NAN };
    ExactSum product = exact_sum_multiply(&moments->sums[a], &moments->sums[b], arena);
    ExactSum difference = { 0 };
    exact_sum_add_sum(&difference, &moments->sums[ab], moments->count, arena);
    exact_sum_add_sum(&difference, &product, -1, arena);
    int exponent;
    int64_t bits = exact_sum_leading_quotient(&difference, moments->count, degrees_of_freedom,
                                              arena, &exponent);
    return (WideFloat){ (double)bits, exponent + 2 * DOUBLE_MIN_EXPONENT };
}

static WideFloat root_of(WideFloat square)
{
    int odd = square.exponent % 2 != 0;
    return (WideFloat){ sqrt(ldexp(square.bits, odd)), (square.exponent - odd) / 2 };
}

static bool finish(const Moments *moments, unsigned flags, Arena *arena, Value *out, Error *err)
{
    int64_t degrees_of_freedom = moments->count - ((flags & VARIANCE_SAMPLE) != 0);
    if (degrees_of_freedom <= 0)
        return result_null(out);
    WideFloat moment = flags & VARIANCE_OF_PAIRS
                           ? covariance(moments, X, Y, XY, degrees_of_freedom, arena)
                           : covariance(moments, X, X, XX, degrees_of_freedom, arena);
    if (flags & VARIANCE_SQUARE_ROOT)
        moment = root_of(moment);
    double result = ldexp(moment.bits, moment.exponent);
    return isinf(result) ? fail_float_range(err, "overflow") : result_float(out, result);
}

static bool corr(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)err;
    const Moments *moments = accumulator;
    if (moments->count == 0)
        return result_null(out);
    WideFloat xx = covariance(moments, X, X, XX, 1, arena);
    WideFloat yy = covariance(moments, Y, Y, YY, 1, arena);
    WideFloat xy = covariance(moments, X, Y, XY, 1, arena);
    if (xx.bits == 0 || yy.bits == 0)
        return result_null(out);
    WideFloat norm = root_of((WideFloat){ xx.bits * yy.bits, xx.exponent + yy.exponent });
    double ratio = ldexp(xy.bits / norm.bits, xy.exponent - norm.exponent);
    return result_float(out, fabs(ratio) > 1 ? copysign(1, ratio) : ratio);
}

static void save(const void *accumulator, Buf *out)
{
    const Moments *moments = accumulator;
    buf_put_signed(out, moments->count);
    buf_put_signed(out, moments->non_finite[X]);
    buf_put_signed(out, moments->non_finite[Y]);
    for (int i = 0; i < SUM_COUNT; i++)
        exact_sum_save(&moments->sums[i], out);
}

static void load(void *accumulator, Bytes *in, Arena *arena)
{
    Moments *moments = accumulator;
    moments->count = take_signed(in);
    moments->non_finite[X] = take_signed(in);
    moments->non_finite[Y] = take_signed(in);
    for (int i = 0; i < SUM_COUNT; i++)
        exact_sum_load(&moments->sums[i], in, arena);
}

DEFINE_VARIANCE_FOLDS(float, Moments, add_one);
DEFINE_VARIANCE_FOLD(covar_pop, Moments, add_pair, VARIANCE_OF_PAIRS);
DEFINE_VARIANCE_FOLD(covar_samp, Moments, add_pair, VARIANCE_OF_PAIRS | VARIANCE_SAMPLE);
const Fold fold_corr = { sizeof(Moments), add_pair, corr, save, load };
