/* Defines the numeric type: its text and binary forms, its precision and scale, and its casts. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "numeric_internal.h"
#include "types/scan.h"
#include "types/type_class.h"

enum {
    MAX_PRECISION = 1000,
    SCALE_BITS = 11, /* of the typmod, in two's complement; the precision starts at bit 16 */
    MAX_EXPONENT = INT32_MAX / 2 - 1
};

static bool parse_special(Bytes text, Value *out)
{
    *out = numeric_special(NUMERIC_NAN);
    if (text_is(text, "nan"))
        return true;
    *out = numeric_special(scan_minus(&text) ? NUMERIC_MINUS_INFINITY : NUMERIC_INFINITY);
    return text_is(text, "inf") || text_is(text, "infinity");
}

typedef struct DecimalText {
    bool negative;
    Bytes whole;
    Bytes fraction;
    int64_t exponent;
} DecimalText;

static bool decimal_value(DecimalText decimal, Arena *arena, Value *out, Error *err)
{
    while (scan_char(&decimal.whole, '0'))
        continue;
    size_t count = decimal.whole.len + decimal.fraction.len;
    int64_t scale = (int64_t)decimal.fraction.len - decimal.exponent;
    if (scale > NUMERIC_MAX_SCALE ||
        decimal.whole.len > NUMERIC_MAX_WHOLE_DIGITS + NUMERIC_MAX_SCALE)
        return numeric_overflow(err);
    if (count < UINT64_DIGITS && scale >= 0) {
        __int128 unscaled = digits_value(decimal.whole) * powers_of_ten[decimal.fraction.len] +
                            digits_value(decimal.fraction);
        *out = numeric_from_int128(decimal.negative ? -unscaled : unscaled, (int)scale, arena);
        return true;
    }
    mpz_t z;
    mpz_init_set_str(z,
                     arena_printf(arena, "%s0%.*s%.*s", decimal.negative ? "-" : "",
                                  BYTES_ARGS(decimal.whole), BYTES_ARGS(decimal.fraction)),
                     10);
    return numeric_store(z, (int)scale, arena, out, err);
}

static bool numeric_parse(const TypeInput *in, Value *out, Error *err)
{
    Bytes rest = text_trim(in->text);
    if (parse_special(rest, out))
        return true;
    DecimalText decimal = { .negative = scan_minus(&rest) };
    decimal.whole = scan_while(&rest, is_digit);
    if (scan_char(&rest, '.'))
        decimal.fraction = scan_while(&rest, is_digit);
    if (decimal.whole.len + decimal.fraction.len == 0)
        return class_bad_syntax(in, err);
    if (scan_char(&rest, 'e') || scan_char(&rest, 'E')) {
        scan_while(&rest, is_space);
        bool negative = scan_minus(&rest);
        if (!is_digit(scan_peek(rest)))
            return class_bad_syntax(in, err);
        uint64_t exponent = scan_number(&rest);
        if (exponent > MAX_EXPONENT)
            return numeric_overflow(err);
        decimal.exponent = negative ? -(int64_t)exponent : (int64_t)exponent;
    }
    return rest.len ? class_bad_syntax(in, err) : decimal_value(decimal, in->arena, out, err);
}

static void numeric_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    if (numeric_sign(value) < 0)
        buf_put_byte(out, '-');
    if (!numeric_is_finite(value)) {
        buf_put_str(out, value.form == NUMERIC_NAN ? "NaN" : "Infinity");
        return;
    }
    NumericDigits digits;
    numeric_digits(value, &digits);
    digits_put_scaled(out, digits.text, value.scale);
    numeric_digits_release(&digits);
}

static void send_header(Buf *out, int groups, int weight, uint16_t sign, int scale)
{
    buf_put_be16(out, (uint16_t)groups);
    buf_put_be16(out, (uint16_t)weight);
    buf_put_be16(out, sign);
    buf_put_be16(out, (uint16_t)scale);
}

static void send_digits(Buf *out, Bytes digits, int scale, bool negative)
{
    int padding = (4 - ((int)digits.len - scale) % 4) % 4; /* zeros that fill the first group */
    int weight = ((int)digits.len - scale + padding) / 4 - 1;
    while (digits.len && digits.data[digits.len - 1] == '0')
        digits.len--;
    int groups = digits.len ? (padding + (int)digits.len + 3) / 4 : 0;
    send_header(out, groups, groups ? weight : 0, negative ? 0x4000 : 0, scale);
    for (; digits.len; padding = 0) {
        Bytes group = take_bytes(&digits, (size_t)(4 - padding));
        buf_put_be16(out, (uint16_t)(digits_value(group) * powers_of_ten[4 - padding - group.len]));
    }
}

static void numeric_send(Type type, Value value, Buf *out)
{
    enum { INFINITY_SCALE = 32 }; /* meaningless, but what PostgreSQL sends */

    (void)type;
    if (value.form == NUMERIC_NAN) {
        send_header(out, 0, 0, 0xc000, 0);
    } else if (!numeric_is_finite(value)) {
        send_header(out, 0, 0, value.form == NUMERIC_INFINITY ? 0xd000 : 0xf000, INFINITY_SCALE);
    } else {
        NumericDigits digits;
        numeric_digits(value, &digits);
        send_digits(out, digits.text, value.scale, numeric_sign(value) < 0);
        numeric_digits_release(&digits);
    }
}

static bool numeric_parse_typmod(Type *type, const int32_t *mods, size_t count, Error *err)
{
    if (count > 2)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid NUMERIC type modifier");
    int scale = count == 2 ? mods[1] : 0;
    if (mods[0] < 1 || mods[0] > MAX_PRECISION)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "NUMERIC precision %d must be between 1 and %d", mods[0], MAX_PRECISION);
    if (scale < -MAX_PRECISION || scale > MAX_PRECISION)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "NUMERIC scale %d must be between %d and %d", scale, -MAX_PRECISION,
                         MAX_PRECISION);
    type->mod = (mods[0] << 16 | (scale & ((1 << SCALE_BITS) - 1))) + TYPMOD_BIAS;
    return true;
}

static int declared_precision(Type type)
{
    return (type.mod - TYPMOD_BIAS) >> 16;
}

static int declared_scale(Type type)
{
    int bits = (type.mod - TYPMOD_BIAS) & ((1 << SCALE_BITS) - 1);
    return bits > MAX_PRECISION ? bits - (1 << SCALE_BITS) : bits;
}

bool type_numeric_limits(Type type, int *precision, int *scale)
{
    if (type.id != TYPE_NUMERIC || type.mod < TYPMOD_BIAS)
        return false;
    *precision = declared_precision(type);
    *scale = declared_scale(type);
    return true;
}

static void numeric_format_name(Type type, Buf *out)
{
    buf_printf(out, "numeric(%d,%d)", declared_precision(type), declared_scale(type));
}

static int unscaled_digit_count(Value value)
{
    if (value.form == NUMERIC_SMALL)
        return digits_count(magnitude_of(value.i));
    NumericDigits digits;
    numeric_digits(value, &digits);
    int count = (int)digits.text.len;
    numeric_digits_release(&digits);
    return count;
}

static bool numeric_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                                 Error *err)
{
    (void)explicit_cast;
    int precision = declared_precision(type);
    int scale = declared_scale(type);
    int whole = precision - scale;
    Value rounded;
    if (!numeric_round(*value, scale, ROUND_HALF_AWAY, arena, &rounded, err))
        return false;
    bool finite = numeric_is_finite(rounded);
    if (numeric_sign(rounded) == 0 ||
        (finite && unscaled_digit_count(rounded) - rounded.scale <= whole)) {
        *value = rounded;
        return true;
    }
    error_fill(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "numeric field overflow");
    if (finite)
        error_detail(
            err,
            "A field with precision %d, scale %d must round to an absolute value less than %s%d.",
            precision, scale, whole ? "10^" : "", whole ? whole : 1);
    else
        error_detail(err, "A field with precision %d, scale %d cannot hold an infinite value.",
                     precision, scale);
    return false;
}

Value numeric_from_float(TypeId type, double value, Arena *arena)
{
    if (isnan(value))
        return numeric_special(NUMERIC_NAN);
    char text[32];
    snprintf(text, sizeof text, "%.*g", type == TYPE_FLOAT4 ? FLT_DIG : DBL_DIG, value);
    TypeInput in = { .type = type_of(TYPE_NUMERIC), .text = bytes_str(text), .arena = arena };
    Value result;
    Error impossible = { 0 }; /* every float is within numeric's limits */
    numeric_parse(&in, &result, &impossible);
    return result;
}

bool numeric_to_float(TypeId type, Value value, double *out, Error *err)
{
    /* One division rounds correctly if both operands are exact in the type. */
    bool single = type == TYPE_FLOAT4;
    if (value.form == NUMERIC_SMALL && value.scale <= (single ? 10 : UINT64_DIGITS - 1) &&
        magnitude_of(value.i) >> (single ? FLT_MANT_DIG : DBL_MANT_DIG) == 0) {
        uint64_t unit = powers_of_ten[value.scale];
        *out = single ? (float)value.i / (float)unit : (double)value.i / (double)unit;
        return true;
    }
    Arena scratch = { 0 };
    Buf text = { 0 };
    Value parsed;
    numeric_format(type_of(TYPE_NUMERIC), value, NULL, &text);
    bool ok = value_parse(type_of(type), buf_bytes(&text), NULL, &scratch, &parsed, err);
    if (ok)
        *out = parsed.f;
    buf_free(&text);
    arena_free(&scratch);
    return ok;
}

bool numeric_to_int(TypeId type, Value value, int64_t *out, Error *err)
{
    if (!numeric_is_finite(value))
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "cannot convert %s to %s",
                         value.form == NUMERIC_NAN ? "NaN" : "infinity", type_name(type));
    int64_t max = type == TYPE_INT2 ? INT16_MAX : type == TYPE_INT4 ? INT32_MAX : INT64_MAX;
    Arena scratch = { 0 };
    bool fits = numeric_round(value, 0, ROUND_HALF_AWAY, &scratch, &value, err) &&
                value.form == NUMERIC_SMALL && value.i <= max && value.i >= -max - 1;
    arena_free(&scratch);
    if (!fits)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "%s out of range", type_name(type));
    *out = value.i;
    return true;
}

const TypeClass numeric_class = {
    .name = "numeric",
    .sql_name = "numeric",
    .oid = 1700,
    .storage = STORAGE_NUMERIC,
    .parse = numeric_parse,
    .format = numeric_format,
    .send = numeric_send,
    .compare = numeric_compare,
    .has_multiple_representations = class_unless_typmod,
    .parse_typmod = numeric_parse_typmod,
    .format_name = numeric_format_name,
    .apply_typmod = numeric_apply_typmod,
};
