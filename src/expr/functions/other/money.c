/* Implements arithmetic on money, and its casts. */
#include <math.h>

#include "expr/functions/family.h"
#include "freshet/types/numeric.h"

enum { MULTIPLY, DIVIDE };

bool fail_money_range(Error *err)
{
    return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "money out of range");
}

static bool result_cents(FunctionCall *call, __int128 cents, Value *out)
{
    return cents == (int64_t)cents ? result_int(out, (int64_t)cents) : fail_money_range(call->err);
}

/* The variant is the sign of the second operand. */
static bool add(FunctionCall *call, const Value *args, Value *out)
{
    return result_cents(call, args[0].i + (__int128)call->variant * args[1].i, out);
}

/* A quotient is cut off, and not rounded. */
static bool by_integer(FunctionCall *call, const Value *args, Value *out)
{
    if (call->variant == MULTIPLY)
        return result_cents(call, (__int128)args[0].i * args[1].i, out);
    return args[1].i ? result_cents(call, (__int128)args[0].i / args[1].i, out)
                     : fail_division_by_zero(call->err);
}

static bool by_float(FunctionCall *call, const Value *args, Value *out)
{
    bool money_first = call_arg_type(call, 0) == TYPE_MONEY;
    double cents = (double)args[!money_first].i, factor = args[money_first].f;
    if (call->variant == DIVIDE && factor == 0)
        return fail_division_by_zero(call->err);
    double result = call->variant == DIVIDE ? cents / factor : cents * factor;
    if (isinf(result) && !isinf(factor))
        return fail_float_range(call->err, "overflow");
    result = rint(result);
    return result >= -0x1p63 && result < 0x1p63 ? result_int(out, (int64_t)result)
                                                : fail_money_range(call->err);
}

static bool ratio(FunctionCall *call, const Value *args, Value *out)
{
    return args[1].i ? result_float(out, (double)args[0].i / (double)args[1].i)
                     : fail_division_by_zero(call->err);
}

#define SCALING(type, eval)                                                                        \
    BINARY("*", TYPE_MONEY, type, TYPE_MONEY, eval, .variant = MULTIPLY),                          \
        BINARY("*", type, TYPE_MONEY, TYPE_MONEY, eval, .variant = MULTIPLY),                      \
        BINARY("/", TYPE_MONEY, type, TYPE_MONEY, eval, .variant = DIVIDE)

static const Function rows[] = {
    BINARY("+", TYPE_MONEY, TYPE_MONEY, TYPE_MONEY, add, .variant = 1),
    BINARY("-", TYPE_MONEY, TYPE_MONEY, TYPE_MONEY, add, .variant = -1),
    BINARY("/", TYPE_MONEY, TYPE_MONEY, TYPE_FLOAT8, ratio),
    SCALING(TYPE_INT2, by_integer),
    SCALING(TYPE_INT4, by_integer),
    SCALING(TYPE_INT8, by_integer),
    SCALING(TYPE_FLOAT4, by_float),
    SCALING(TYPE_FLOAT8, by_float),
};

const FunctionFamily money_family = { rows, COUNT_OF(rows) };

bool cast_to_money(FunctionCall *call, const Value *args, Value *out)
{
    Value number = call_arg_type(call, 0) == TYPE_NUMERIC ? args[0] : numeric_small(args[0].i, 0);
    int64_t cents;
    return numeric_to_money(number, call->arena, &cents, call->err) && result_int(out, cents);
}

bool cast_from_money(FunctionCall *call, const Value *args, Value *out)
{
    *out = numeric_from_int128(args[0].i, MONEY_SCALE, call->arena);
    return true;
}
