/*
 * Implements arithmetic on real and double precision. A result of type real is computed as a double
 * and then rounded again. A double is wide enough that, for the four basic operators, this equals
 * rounding once.
 */
#include <math.h>

#include "expr/functions/family.h"

const char *float_special_name(double f)
{
    return isnan(f) ? "NaN" : f < 0 ? "-Infinity" : "Infinity";
}

bool fail_float_range(Error *err, const char *what)
{
    return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "value out of range: %s", what);
}

/*
 * Reports overflow if finite arguments gave an infinity, and underflow for a zero unless
 * `may_be_zero`.
 */
static inline bool checked(FunctionCall *call, const Value *args, double result, bool may_be_zero,
                           Value *out)
{
    if (call->expr->type.id == TYPE_FLOAT4)
        result = (float)result;
    if (isinf(result) && !isinf(args[0].f) && !isinf(args[1].f))
        return fail_float_range(call->err, "overflow");
    if (result == 0 && !may_be_zero)
        return fail_float_range(call->err, "underflow");
    return result_float(out, result);
}

static bool add(FunctionCall *call, const Value *args, Value *out)
{
    return checked(call, args, args[0].f + args[1].f, true, out);
}

static bool subtract(FunctionCall *call, const Value *args, Value *out)
{
    return checked(call, args, args[0].f - args[1].f, true, out);
}

static bool multiply(FunctionCall *call, const Value *args, Value *out)
{
    return checked(call, args, args[0].f * args[1].f, args[0].f == 0 || args[1].f == 0, out);
}

static bool divide(FunctionCall *call, const Value *args, Value *out)
{
    if (args[1].f == 0 && !isnan(args[0].f))
        return fail_division_by_zero(call->err);
    return checked(call, args, args[0].f / args[1].f, args[0].f == 0 || isinf(args[1].f), out);
}

static bool power(FunctionCall *call, const Value *args, Value *out)
{
    double base = args[0].f;
    double exponent = args[1].f;
    if (base == 0 && exponent < 0)
        return error_set(call->err, SQLSTATE_INVALID_POWER,
                         "zero raised to a negative power is undefined");
    if (base < 0 && floor(exponent) < exponent)
        return error_set(call->err, SQLSTATE_INVALID_POWER,
                         "a negative number raised to a non-integer power yields a complex result");
    bool may_be_zero = base == 0 || isinf(base) || isinf(exponent);
    return checked(call, args, pow(base, exponent), may_be_zero, out);
}

/* The functions of one argument that cannot fail. */
enum { NEGATE, ABS, ROUND, TRUNC, FLOOR, CEIL };

static double negated(double f)
{
    return -f;
}

static bool apply(FunctionCall *call, const Value *args, Value *out)
{
    static double (*const functions[])(double) = {
        [NEGATE] = negated, [ABS] = fabs,    [ROUND] = rint,
        [TRUNC] = trunc,    [FLOOR] = floor, [CEIL] = ceil,
    };
    return result_float(out, functions[call->variant](args[0].f));
}

#define PAIR(left, right, result)                                                                  \
    BINARY("+", left, right, result, add), BINARY("-", left, right, result, subtract),             \
        BINARY("*", left, right, result, multiply), BINARY("/", left, right, result, divide)

#define WIDTH(type)                                                                                \
    PAIR(type, type, type), UNARY("-", type, type, apply, .variant = NEGATE),                      \
        UNARY("+", type, type, NULL, .flags = FN_IDENTITY),                                        \
        UNARY("abs", type, type, apply, .variant = ABS),                                           \
        UNARY("@", type, type, apply, .variant = ABS)

static const Function rows[] = {
    WIDTH(TYPE_FLOAT4),
    WIDTH(TYPE_FLOAT8),
    PAIR(TYPE_FLOAT4, TYPE_FLOAT8, TYPE_FLOAT8),
    PAIR(TYPE_FLOAT8, TYPE_FLOAT4, TYPE_FLOAT8),
    BINARY("^", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, power),
    BINARY("pow", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, power),
    BINARY("power", TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, power),
    UNARY("round", TYPE_FLOAT8, TYPE_FLOAT8, apply, .variant = ROUND),
    UNARY("trunc", TYPE_FLOAT8, TYPE_FLOAT8, apply, .variant = TRUNC),
    UNARY("floor", TYPE_FLOAT8, TYPE_FLOAT8, apply, .variant = FLOOR),
    UNARY("ceil", TYPE_FLOAT8, TYPE_FLOAT8, apply, .variant = CEIL),
    UNARY("ceiling", TYPE_FLOAT8, TYPE_FLOAT8, apply, .variant = CEIL),
};

const FunctionFamily float_family = { rows, COUNT_OF(rows) };
