/* Implements the operators, functions and casts of bit strings, whose values are their digits. */
#include "expr/functions/family.h"
#include "freshet/types/array.h"

#define SQLSTATE_LENGTH_MISMATCH "22026"

/* Makes the result a string of zeros, and returns its digits. */
static uint8_t *result_zeros(FunctionCall *call, size_t count, Value *out)
{
    uint8_t *digits = arena_alloc(call->arena, count + 1);
    for (size_t i = 0; i < count; i++)
        digits[i] = '0';
    *out = value_of_bytes(bytes_of(digits, count));
    return digits;
}

/* The variant is the operator's symbol. The digits 0 and 1 differ only in their lowest bit. */
static bool combine(FunctionCall *call, const Value *args, Value *out)
{
    int symbol = call->variant;
    if (args[0].len != args[1].len)
        return error_set(call->err, SQLSTATE_LENGTH_MISMATCH,
                         "cannot %s bit strings of different sizes",
                         symbol == '&'   ? "AND"
                         : symbol == '|' ? "OR"
                                         : "XOR");
    uint8_t *digits = result_zeros(call, args[0].len, out);
    for (size_t i = 0; i < args[0].len; i++) {
        uint8_t a = args[0].data[i], b = args[1].data[i];
        digits[i] |= symbol == '&' ? a & b : symbol == '|' ? a | b : a ^ b;
    }
    return true;
}

static bool invert(FunctionCall *call, const Value *args, Value *out)
{
    uint8_t *digits = result_zeros(call, args[0].len, out);
    for (size_t i = 0; i < args[0].len; i++)
        digits[i] = args[0].data[i] ^ 1;
    return true;
}

/* The variant is 1 for a shift to the left, and -1 for one to the right. */
static bool shift(FunctionCall *call, const Value *args, Value *out)
{
    uint8_t *digits = result_zeros(call, args[0].len, out);
    for (int64_t i = 0; i < args[0].len; i++) {
        int64_t from = i + call->variant * args[1].i;
        if (from >= 0 && from < args[0].len)
            digits[i] = args[0].data[from];
    }
    return true;
}

static bool concatenate(FunctionCall *call, const Value *args, Value *out)
{
    call->scratch.len = 0;
    buf_put_bytes(&call->scratch, value_bytes(args[0]));
    buf_put_bytes(&call->scratch, value_bytes(args[1]));
    return result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

/* The variant is the number of bits in the unit. */
static bool length(FunctionCall *call, const Value *args, Value *out)
{
    return result_int(out, ((int64_t)args[0].len + call->variant - 1) / call->variant);
}

static bool count_ones(FunctionCall *call, const Value *args, Value *out)
{
    bool is_bytea = call_arg_type(call, 0) == TYPE_BYTEA;
    int64_t count = 0;
    for (size_t i = 0; i < args[0].len; i++)
        count += is_bytea ? __builtin_popcount(args[0].data[i]) : args[0].data[i] == '1';
    return result_int(out, count);
}

/* Nothing is found in an empty string, not even an empty one. */
static bool position(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    if (!args[0].len || !args[1].len)
        return result_int(out, args[0].len > 0);
    const uint8_t *found = memmem(args[0].data, args[0].len, args[1].data, args[1].len);
    return result_int(out, found ? found - args[0].data + 1 : 0);
}

static bool substring(FunctionCall *call, const Value *args, Value *out)
{
    bool has_length = call->expr->arg_count == 3;
    if (has_length && args[2].i < 0)
        return error_set(call->err, SQLSTATE_SUBSTRING_ERROR,
                         "negative substring length not allowed");
    int64_t start = MAX(args[1].i - 1, 0);
    int64_t end = has_length ? args[1].i - 1 + args[2].i : INT64_MAX;
    Bytes rest = value_bytes(args[0]);
    take_bytes(&rest, (size_t)start);
    return result_bytes(out, take_bytes(&rest, (size_t)MAX(end - start, 0)));
}

static bool check_index(FunctionCall *call, const Value *args)
{
    return (args[1].i >= 0 && args[1].i < args[0].len) ||
           error_set(call->err, SQLSTATE_ARRAY_SUBSCRIPT, "bit index %d out of valid range (0..%d)",
                     (int)args[1].i, (int)args[0].len - 1);
}

static bool get_bit(FunctionCall *call, const Value *args, Value *out)
{
    return check_index(call, args) && result_int(out, args[0].data[args[1].i] == '1');
}

static bool set_bit(FunctionCall *call, const Value *args, Value *out)
{
    if (!check_index(call, args))
        return false;
    if (args[2].i != 0 && args[2].i != 1)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "new bit must be 0 or 1");
    uint8_t *digits = memcpy(result_zeros(call, args[0].len, out), args[0].data, args[0].len);
    digits[args[1].i] = args[2].i ? '1' : '0';
    return true;
}

static const Function rows[] = {
    BINARY("&", TYPE_BIT, TYPE_BIT, TYPE_BIT, combine, .variant = '&'),
    BINARY("|", TYPE_BIT, TYPE_BIT, TYPE_BIT, combine, .variant = '|'),
    BINARY("#", TYPE_BIT, TYPE_BIT, TYPE_BIT, combine, .variant = '#'),
    UNARY("~", TYPE_BIT, TYPE_BIT, invert),
    BINARY("<<", TYPE_BIT, TYPE_INT4, TYPE_BIT, shift, .variant = 1),
    BINARY(">>", TYPE_BIT, TYPE_INT4, TYPE_BIT, shift, .variant = -1),
    BINARY("||", TYPE_VARBIT, TYPE_VARBIT, TYPE_VARBIT, concatenate),
    UNARY("length", TYPE_BIT, TYPE_INT4, length, .variant = 1),
    UNARY("bit_length", TYPE_BIT, TYPE_INT4, length, .variant = 1),
    UNARY("octet_length", TYPE_BIT, TYPE_INT4, length, .variant = 8),
    UNARY("bit_count", TYPE_BIT, TYPE_INT8, count_ones),
    UNARY("bit_count", TYPE_BYTEA, TYPE_INT8, count_ones),
    BINARY("position", TYPE_BIT, TYPE_BIT, TYPE_INT4, position),
    BINARY("substring", TYPE_BIT, TYPE_INT4, TYPE_BIT, substring),
    TERNARY("substring", TYPE_BIT, TYPE_INT4, TYPE_INT4, TYPE_BIT, substring),
    BINARY("get_bit", TYPE_BIT, TYPE_INT4, TYPE_INT4, get_bit),
    TERNARY("set_bit", TYPE_BIT, TYPE_INT4, TYPE_INT4, TYPE_BIT, set_bit),
};

const FunctionFamily bit_string_family = { rows, COUNT_OF(rows) };

/* The result has the number's lowest bits, with its sign repeated in front if there is room. */
bool cast_integer_to_bits(FunctionCall *call, const Value *args, Value *out)
{
    size_t count = (size_t)MAX(call->expr->type.mod, 1);
    uint8_t *digits = result_zeros(call, count, out);
    for (size_t bit = 0; bit < count; bit++)
        digits[count - 1 - bit] |= (uint64_t)args[0].i >> MIN(bit, (size_t)63) & 1;
    return true;
}

bool cast_bits_to_integer(FunctionCall *call, const Value *args, Value *out)
{
    TypeId type = call->expr->type.id;
    if (args[0].len > (type == TYPE_INT4 ? 32 : 64))
        return fail_integer_range(call->err, type);
    uint64_t number = 0;
    for (size_t i = 0; i < args[0].len; i++)
        number = number << 1 | (args[0].data[i] & 1);
    return result_int(out, type == TYPE_INT4 ? (int32_t)number : (int64_t)number);
}
