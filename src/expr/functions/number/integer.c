/*
 * Implements arithmetic on smallint, integer and bigint. It is done in 64 bits, and then checked
 * against the result's type.
 */
#include "expr/functions/family.h"
#include "freshet/types/digits.h"

bool fail_integer_range(Error *err, TypeId type)
{
    return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "%s out of range", type_name(type));
}

static inline bool checked(FunctionCall *call, bool overflowed, int64_t result, Value *out)
{
    TypeId type = call->expr->type.id;
    if (overflowed || (type == TYPE_INT4 && result != (int32_t)result) ||
        (type == TYPE_INT2 && result != (int16_t)result))
        return fail_integer_range(call->err, type);
    return result_int(out, result);
}

static bool add(FunctionCall *call, const Value *args, Value *out)
{
    int64_t sum;
    bool overflowed = __builtin_add_overflow(args[0].i, args[1].i, &sum);
    return checked(call, overflowed, sum, out);
}

static bool subtract(FunctionCall *call, const Value *args, Value *out)
{
    int64_t difference;
    bool overflowed = __builtin_sub_overflow(args[0].i, args[1].i, &difference);
    return checked(call, overflowed, difference, out);
}

static bool multiply(FunctionCall *call, const Value *args, Value *out)
{
    int64_t product;
    bool overflowed = __builtin_mul_overflow(args[0].i, args[1].i, &product);
    return checked(call, overflowed, product, out);
}

static bool negate(FunctionCall *call, const Value *args, Value *out)
{
    return subtract(call, (Value[]){ value_int(0), args[0] }, out);
}

/* The processor traps when it divides INT64_MIN by -1, so that divisor is handled separately. */
static bool divide(FunctionCall *call, const Value *args, Value *out)
{
    if (args[1].i == 0)
        return fail_division_by_zero(call->err);
    return args[1].i == -1 ? negate(call, args, out) : result_int(out, args[0].i / args[1].i);
}

static bool modulo(FunctionCall *call, const Value *args, Value *out)
{
    if (args[1].i == 0)
        return fail_division_by_zero(call->err);
    return result_int(out, args[1].i == -1 ? 0 : args[0].i % args[1].i);
}

static bool absolute(FunctionCall *call, const Value *args, Value *out)
{
    return args[0].i < 0 ? negate(call, args, out) : result_int(out, args[0].i);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static bool gcd(FunctionCall *call, const Value *args, Value *out)
{
    uint64_t divisor = common_divisor(magnitude_of(args[0].i), magnitude_of(args[1].i));
    return checked(call, divisor > INT64_MAX, (int64_t)divisor, out);
}

static bool lcm(FunctionCall *call, const Value *args, Value *out)
{
    uint64_t a = magnitude_of(args[0].i);
    uint64_t b = magnitude_of(args[1].i);
    int64_t multiple = 0;
    bool overflowed = a && b && __builtin_mul_overflow(a / common_divisor(a, b), b, &multiple);
    return checked(call, overflowed, multiple, out);
}

/* The variant is the operator's character. */
static bool bitwise(FunctionCall *call, const Value *args, Value *out)
{
    switch (call->variant) {
    case '&':
        return result_int(out, args[0].i & args[1].i);
    case '|':
        return result_int(out, args[0].i | args[1].i);
    case '#':
        return result_int(out, args[0].i ^ args[1].i);
    default:
        return result_int(out, ~args[0].i);
    }
}

/* The count is taken modulo 64 for a bigint, and otherwise 32. Bits that leave the type are lost.
 */
static bool shift(FunctionCall *call, const Value *args, Value *out)
{
    TypeId type = call->expr->type.id;
    int64_t count = args[1].i & (type == TYPE_INT8 ? 63 : 31);
    if (call->variant == '>')
        return result_int(out, args[0].i >> count);
    int64_t bits = (int64_t)((uint64_t)args[0].i << count);
    return result_int(out, type == TYPE_INT2   ? (int16_t)bits
                           : type == TYPE_INT4 ? (int32_t)bits
                                               : bits);
}

#define BITS(type)                                                                                 \
    BINARY("&", type, type, type, bitwise, .variant = '&'),                                        \
        BINARY("|", type, type, type, bitwise, .variant = '|'),                                    \
        BINARY("#", type, type, type, bitwise, .variant = '#'),                                    \
        UNARY("~", type, type, bitwise, .variant = '~'),                                           \
        BINARY("<<", type, TYPE_INT4, type, shift, .variant = '<'),                                \
        BINARY(">>", type, TYPE_INT4, type, shift, .variant = '>')

#define PAIR(left, right, result)                                                                  \
    BINARY("+", left, right, result, add), BINARY("-", left, right, result, subtract),             \
        BINARY("*", left, right, result, multiply), BINARY("/", left, right, result, divide)

#define MIXED(narrow, wide) PAIR(narrow, wide, wide), PAIR(wide, narrow, wide)

#define WIDTH(type)                                                                                \
    PAIR(type, type, type), BINARY("%", type, type, type, modulo),                                 \
        BINARY("mod", type, type, type, modulo), UNARY("-", type, type, negate),                   \
        UNARY("+", type, type, NULL, .flags = FN_IDENTITY), UNARY("abs", type, type, absolute),    \
        UNARY("@", type, type, absolute), BITS(type)

static const Function rows[] = {
    WIDTH(TYPE_INT2),
    WIDTH(TYPE_INT4),
    WIDTH(TYPE_INT8),
    MIXED(TYPE_INT2, TYPE_INT4),
    MIXED(TYPE_INT2, TYPE_INT8),
    MIXED(TYPE_INT4, TYPE_INT8),
    BINARY("gcd", TYPE_INT4, TYPE_INT4, TYPE_INT4, gcd),
    BINARY("gcd", TYPE_INT8, TYPE_INT8, TYPE_INT8, gcd),
    BINARY("lcm", TYPE_INT4, TYPE_INT4, TYPE_INT4, lcm),
    BINARY("lcm", TYPE_INT8, TYPE_INT8, TYPE_INT8, lcm),
};

const FunctionFamily integer_family = { rows, COUNT_OF(rows) };
