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
typedef enum RangeCheck {
    CHECK_NONE,
    CHECK_INFINITE,
    CHECK_BEYOND_ONE,
    CHECK_BELOW_ONE,
    CHECK_NEGATIVE,
    CHECK_NOT_POSITIVE,
    CHECK_RESULT /* a result that overflows or underflows */
} RangeCheck;

static bool check(RangeCheck range_check, double x, double result, Error *err)
{
    if ((range_check == CHECK_INFINITE && isinf(x)) ||
        (range_check == CHECK_BEYOND_ONE && fabs(x) > 1) ||
        (range_check == CHECK_BELOW_ONE && x < 1))
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "input is out of range");
    if (range_check == CHECK_NEGATIVE && x < 0)
        return error_set(err, SQLSTATE_INVALID_POWER,
                         "cannot take square root of a negative number");
    if (range_check == CHECK_NOT_POSITIVE && x <= 0)
        return error_set(err, SQLSTATE_INVALID_LOGARITHM, "cannot take logarithm of %s",
                         x < 0 ? "a negative number" : "zero");
    if (range_check == CHECK_RESULT && isfinite(x) && x != 0 && (isinf(result) || result == 0))
        return fail_float_range(err, result == 0 ? "underflow" : "overflow");
    return true;
}

/* Each entry is a SQL name, a C function and a RangeCheck. */
#define FUNCTIONS_OF_ONE(X)                                                                        \
    X(sign, sign, CHECK_NONE)                                                                      \
    X(sqrt, sqrt, CHECK_NEGATIVE)                                                                  \
    X(cbrt, cbrt, CHECK_NONE)                                                                      \
    X(exp, exp, CHECK_RESULT)                                                                      \
    X(ln, log, CHECK_NOT_POSITIVE)                                                                 \
    X(log, log10, CHECK_NOT_POSITIVE)                                                              \
    X(log10, log10, CHECK_NOT_POSITIVE)                                                            \
    X(degrees, to_degrees, CHECK_RESULT)                                                           \
    X(radians, to_radians, CHECK_RESULT)                                                           \
    X(sin, sin, CHECK_INFINITE)                                                                    \
    X(cos, cos, CHECK_INFINITE)                                                                    \
    X(tan, tan, CHECK_INFINITE)                                                                    \
    X(cot, cotangent, CHECK_INFINITE)                                                              \
    X(asin, asin, CHECK_BEYOND_ONE)                                                                \
    X(acos, acos, CHECK_BEYOND_ONE)                                                                \
    X(atan, atan, CHECK_NONE)                                                                      \
    X(sind, sine_degrees, CHECK_INFINITE)                                                          \
    X(cosd, cosine_degrees, CHECK_INFINITE)                                                        \
    X(tand, tangent_degrees, CHECK_INFINITE)                                                       \
    X(cotd, cotangent_degrees, CHECK_INFINITE)                                                     \
    X(asind, arcsine_degrees, CHECK_BEYOND_ONE)                                                    \
    X(acosd, arccosine_degrees, CHECK_BEYOND_ONE)                                                  \
    X(atand, arctangent_degrees, CHECK_NONE)                                                       \
    X(sinh, sinh, CHECK_NONE)                                                                      \
    X(cosh, cosh, CHECK_NONE)                                                                      \
    X(tanh, tanh, CHECK_NONE)                                                                      \
    X(asinh, asinh, CHECK_NONE)                                                                    \
    X(acosh, acosh, CHECK_BELOW_ONE)                                                               \
    X(atanh, atanh, CHECK_BEYOND_ONE)

#define DEFINE_EVAL(name, function, range_check)                                                   \
    static bool eval_##name(FunctionCall *call, const Value *args, Value *out)                     \
    {                                                                                              \
        *out = value_float(function(args[0].f));                                                   \
        return check(range_check, args[0].f, out->f, call->err);                                   \
    }

FUNCTIONS_OF_ONE(DEFINE_EVAL)

static bool pi(FunctionCall *call, const Value *args, Value *out)
{
    (void)call, (void)args;
    return result_float(out, M_PI);
}

enum { RADIANS, DEGREES };

static bool arctangent2(FunctionCall *call, const Value *args, Value *out)
{
    double radians = atan2(args[0].f, args[1].f);
    return result_float(out, call->variant == DEGREES ? radians / atan(1) * 45 : radians);
}

bool bucket_check(int64_t count, bool any_nan, bool bounds_finite, bool bounds_equal, Error *err)
{
    const char *problem = count <= 0       ? "count must be greater than zero"
                          : any_nan        ? "operand, lower bound, and upper bound cannot be NaN"
                          : !bounds_finite ? "lower and upper bounds must be finite"
                          : bounds_equal   ? "lower bound cannot equal upper bound"
                                           : NULL;
    return !problem || error_set(err, SQLSTATE_INVALID_BUCKET, "%s", problem);
}

static bool width_bucket(FunctionCall *call, const Value *args, Value *out)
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

#define ROW(name, function, range_check) UNARY(#name, TYPE_FLOAT8, TYPE_FLOAT8, eval_##name),

static const Function rows[] = {
    UNARY("|/", TYPE_FLOAT8, TYPE_FLOAT8, eval_sqrt),
    UNARY("||/", TYPE_FLOAT8, TYPE_FLOAT8, eval_cbrt),
    BINARY("atan2", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, arctangent2, .variant = RADIANS),
    BINARY("atan2d", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, arctangent2, .variant = DEGREES),
    { .name = "pi", .result = TYPE_FLOAT8, .eval = pi },
    { .name = "width_bucket",
      .args = { TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, TYPE_INT4 },
      .result = TYPE_INT4,
      .eval = width_bucket },
    FUNCTIONS_OF_ONE(ROW)
};

const FunctionFamily math_family = { rows, COUNT_OF(rows) };
