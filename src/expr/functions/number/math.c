/*
 * Implements roots, logarithms, trigonometry and width_bucket in double precision, with the C
 * library.
 */
#include <math.h>

#include "expr/functions/family.h"

#define RADIANS_PER_DEGREE (M_PI / 180)

/*
 * The functions in degrees must be exact at 30, 45 and 60 degrees. So each is divided by its own
 * computed value at one of those angles, and used on the part of the first quadrant that ends
 * there.
 */

static double sine_to_30(double degrees)
{
    return sin(degrees * RADIANS_PER_DEGREE) / sin(30 * RADIANS_PER_DEGREE) / 2;
}

static double cosine_to_60(double degrees)
{
    return 1 - (1 - cos(degrees * RADIANS_PER_DEGREE)) / (1 - cos(60 * RADIANS_PER_DEGREE)) / 2;
}

static double sine_degrees(double degrees)
{
    double angle = fabs(fmod(degrees, 360));
    bool negative = (signbit(degrees) != 0) != (angle > 180);
    angle = angle > 180 ? 360 - angle : angle;
    angle = angle > 90 ? 180 - angle : angle;
    double sine = angle <= 30 ? sine_to_30(angle) : cosine_to_60(90 - angle);
    return negative ? -sine : sine;
}

static double cosine_degrees(double degrees)
{
    double angle = fabs(fmod(degrees, 360));
    angle = angle > 180 ? 360 - angle : angle;
    bool negative = angle > 90;
    angle = negative ? 180 - angle : angle;
    double cosine = angle <= 60 ? cosine_to_60(angle) : sine_to_30(90 - angle);
    return negative ? -cosine : cosine;
}

/* Adding zero turns -0 into 0. */
static double tangent_degrees(double degrees)
{
    return sine_degrees(degrees) / cosine_degrees(degrees) /
               (sine_degrees(45) / cosine_degrees(45)) +
           0.0;
}

static double cotangent_degrees(double degrees)
{
    return cosine_degrees(degrees) / sine_degrees(degrees) /
               (cosine_degrees(45) / sine_degrees(45)) +
           0.0;
}

static double arcsine_degrees(double x)
{
    if (x < 0)
        return -arcsine_degrees(-x);
    return x <= 0.5 ? asin(x) / asin(0.5) * 30 : 90 - acos(x) / acos(0.5) * 60;
}

static double arccosine_degrees(double x)
{
    return x <= 0.5 ? 90 - arcsine_degrees(x) : acos(x) / acos(0.5) * 60;
}

static double arctangent_degrees(double x)
{
    return atan(x) / atan(1) * 45;
}

static double cotangent(double x)
{
    return 1 / tan(x);
}

static double to_degrees(double radians)
{
    return radians / RADIANS_PER_DEGREE;
}

static double to_radians(double degrees)
{
    return degrees * RADIANS_PER_DEGREE;
}

static double sign(double x)
{
    return (x > 0) - (x < 0);
}

/* The arguments or results for which a function fails. NaN never fails. */
typedef enum Guard {
    NOTHING,
    INFINITE,
    BEYOND_ONE,
    BELOW_ONE,
    NEGATIVE,
    NOT_POSITIVE,
    LOST_RESULT /* a result that overflows or underflows */
} Guard;

static bool check(Guard guard, double x, double result, Error *err)
{
    if ((guard == INFINITE && isinf(x)) || (guard == BEYOND_ONE && fabs(x) > 1) ||
        (guard == BELOW_ONE && x < 1))
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "input is out of range");
    if (guard == NEGATIVE && x < 0)
        return error_set(err, SQLSTATE_INVALID_POWER,
                         "cannot take square root of a negative number");
    if (guard == NOT_POSITIVE && x <= 0)
        return error_set(err, SQLSTATE_INVALID_LOGARITHM, "cannot take logarithm of %s",
                         x < 0 ? "a negative number" : "zero");
    if (guard == LOST_RESULT && isfinite(x) && x != 0 && (isinf(result) || result == 0))
        return fail_float_range(err, result == 0 ? "underflow" : "overflow");
    return true;
}

/* Each entry is a SQL name, a C function and a RangeCheck. */
#define FUNCTIONS_OF_ONE(X)                                                                        \
    X(sign, sign, NOTHING)                                                                         \
    X(sqrt, sqrt, NEGATIVE)                                                                        \
    X(cbrt, cbrt, NOTHING)                                                                         \
    X(exp, exp, LOST_RESULT)                                                                       \
    X(ln, log, NOT_POSITIVE)                                                                       \
    X(log, log10, NOT_POSITIVE)                                                                    \
    X(log10, log10, NOT_POSITIVE)                                                                  \
    X(degrees, to_degrees, LOST_RESULT)                                                            \
    X(radians, to_radians, LOST_RESULT)                                                            \
    X(sin, sin, INFINITE)                                                                          \
    X(cos, cos, INFINITE)                                                                          \
    X(tan, tan, INFINITE)                                                                          \
    X(cot, cotangent, INFINITE)                                                                    \
    X(asin, asin, BEYOND_ONE)                                                                      \
    X(acos, acos, BEYOND_ONE)                                                                      \
    X(atan, atan, NOTHING)                                                                         \
    X(sind, sine_degrees, INFINITE)                                                                \
    X(cosd, cosine_degrees, INFINITE)                                                              \
    X(tand, tangent_degrees, INFINITE)                                                             \
    X(cotd, cotangent_degrees, INFINITE)                                                           \
    X(asind, arcsine_degrees, BEYOND_ONE)                                                          \
    X(acosd, arccosine_degrees, BEYOND_ONE)                                                        \
    X(atand, arctangent_degrees, NOTHING)                                                          \
    X(sinh, sinh, NOTHING)                                                                         \
    X(cosh, cosh, NOTHING)                                                                         \
    X(tanh, tanh, NOTHING)                                                                         \
    X(asinh, asinh, NOTHING)                                                                       \
    X(acosh, acosh, BELOW_ONE)                                                                     \
    X(atanh, atanh, BEYOND_ONE)

#define DEFINE_EVAL(name, function, guard)                                                         \
    static bool eval_##name(Call *call, const Value *args, Value *out)                             \
    {                                                                                              \
        *out = value_float(function(args[0].f));                                                   \
        return check(guard, args[0].f, out->f, call->err);                                         \
    }

FUNCTIONS_OF_ONE(DEFINE_EVAL)

static bool pi(Call *call, const Value *args, Value *out)
{
    (void)call, (void)args;
    return result_float(out, M_PI);
}

enum { RADIANS, DEGREES };

static bool direction(Call *call, const Value *args, Value *out)
{
    double radians = atan2(args[0].f, args[1].f);
    return result_float(out, call->variant == DEGREES ? radians / atan(1) * 45 : radians);
}

bool bucket_check(int64_t count, bool any_nan, bool bounds_finite, bool bounds_equal, Error *err)
{
    const char *fault = count <= 0       ? "count must be greater than zero"
                        : any_nan        ? "operand, lower bound, and upper bound cannot be NaN"
                        : !bounds_finite ? "lower and upper bounds must be finite"
                        : bounds_equal   ? "lower bound cannot equal upper bound"
                                         : NULL;
    return !fault || error_set(err, SQLSTATE_INVALID_BUCKET, "%s", fault);
}

static bool width_bucket(Call *call, const Value *args, Value *out)
{
    double x = args[0].f;
    double first = args[1].f;
    double last = args[2].f;
    double count = (double)args[3].i;
    if (!bucket_check(args[3].i, isnan(x) || isnan(first) || isnan(last),
                      isfinite(first) && isfinite(last), first == last, call->err))
        return false;
    if (first < last ? x < first : x > first)
        return result_int(out, 0);
    bool beyond = first < last ? x >= last : x <= last;
    double bucket = (beyond ? count : count * (x - first) / (last - first)) + 1;
    if (bucket < (double)INT32_MAX + 1)
        return result_int(out, (int64_t)bucket);
    return fail_integer_range(call->err, TYPE_INT4);
}

#define ROW(name, function, guard) UNARY(#name, TYPE_FLOAT8, TYPE_FLOAT8, eval_##name),

static const Function rows[] = {
    UNARY("|/", TYPE_FLOAT8, TYPE_FLOAT8, eval_sqrt),
    UNARY("||/", TYPE_FLOAT8, TYPE_FLOAT8, eval_cbrt),
    BINARY("atan2", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, direction, .variant = RADIANS),
    BINARY("atan2d", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, direction, .variant = DEGREES),
    { .name = "pi", .result = TYPE_FLOAT8, .eval = pi },
    { .name = "width_bucket",
      .args = { TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, TYPE_INT4 },
      .result = TYPE_INT4,
      .eval = width_bucket },
    FUNCTIONS_OF_ONE(ROW)
};

const Family math_family = { rows, COUNT_OF(rows) };
