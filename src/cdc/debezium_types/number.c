/* Converts booleans, integers, floats and decimals. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "freshet/types/numeric.h"
#include "wire_internal.h"

enum { SCALE_MAX = 16383, SCALE_MIN = -131072 };

/* Java prints a float in at most 9 digits, and a float widened to a double in at least 13. */
enum { FLOAT_DIGITS_MAX = 9, WIDENED_DIGITS_MIN = 13 };

/* A numeric column does not take a count of days or microseconds, since the unit can change. */
static bool takes_number(const WireType *wire)
{
    return wire_is_number(wire) && (wire->kind == WIRE_PLAIN || wire->kind == WIRE_DECIMAL);
}

static bool assign_money(const WireType *wire, Value number, Value *out, Error *err)
{
    Arena scratch = { 0 };
    *out = value_int(0);
    bool ok = numeric_to_money(number, &scratch, &out->i, err) &&
              (numeric_min_scale(number) <= MONEY_SCALE || wire_permit_rounding(wire, err));
    arena_free(&scratch);
    return ok;
}

static bool assign_numeric(const WireType *wire, Value number, Value *out, Error *err)
{
    if (wire->type.id == TYPE_MONEY)
        return assign_money(wire, number, out, err);
    if (wire->type.id == TYPE_NUMERIC) {
        *out = number;
        return true;
    }
    *out = (Value){ 0 };
    if (wire_family(wire) == FAMILY_FLOAT)
        return numeric_to_float(wire->type.id, number, &out->f, err);
    return numeric_to_int(wire->type.id, number, &out->i, err) &&
           (number.scale == 0 || numeric_min_scale(number) == 0 || wire_permit_rounding(wire, err));
}

bool wire_read_bool(const WireType *wire, bool value, Value *out, Error *err)
{
    if (wire->type.id == TYPE_BIT || wire->type.id == TYPE_VARBIT) {
        *out = value_of_bytes(bytes_str(value ? "1" : "0"));
        return true;
    }
    if (wire->type.id == TYPE_CARRIED) {
        *out = WIRE_UNSENT;
        return true;
    }
    /* MySQL's tinyint(1) comes as a boolean or an integer, so integer columns take both. */
    if (wire->type.id != TYPE_BOOL && wire_family(wire) != FAMILY_INTEGER)
        return wire_refuse(wire, "a boolean", err);
    *out = value_int(value);
    return true;
}

static bool read_negative_as_unsigned(const WireType *wire, int64_t value, Arena *arena, Value *out,
                                      Error *err)
{
    if (wire->sign == SIGN_UNSIGNED)
        return assign_numeric(wire, numeric_from_int128((uint64_t)value, 0, arena), out, err);
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "%" PRId64 " is also how the BIGINT UNSIGNED value %" PRIu64 " is sent", value,
               (uint64_t)value);
    error_hint(err, "Name the column in column_encodings as unsigned, or as signed if it can be "
                    "negative upstream.");
    return false;
}

/* Fails if the value is too large for a double to tell the column's values apart. */
static bool check_double(const WireType *wire, double real, size_t digits, Error *err)
{
    int precision, scale = 0;
    bool has_scale =
        wire->type.id != TYPE_NUMERIC || type_numeric_limits(wire->type, &precision, &scale);
    if (wire->source->rounds_excess_digits || (digits <= DBL_DIG && fabs(real) < 1e15) ||
        (has_scale && fabs(real) * pow(10, scale) < 1 / DBL_EPSILON))
        return true;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "TiCDC sends a DECIMAL as a double, which may have lost digits of this value");
    error_hint(err, "Set excess_digits to round, to accept values that are right to %d digits.",
               DBL_DIG);
    return false;
}

bool wire_read_integer(const WireType *wire, int64_t value, Arena *arena, Value *out, Error *err)
{
    TypeId id = wire->type.id;
    if (wire_family(wire) == FAMILY_TIME)
        return wire_read_time_count(wire, value, arena, out, err);
    if (id == TYPE_CARRIED) {
        *out = wire_read_carried_integer(wire, value, arena);
        return true;
    }
    if (id == TYPE_MONEY)
        return assign_money(wire, numeric_small(value, 0), out, err);
    if (!takes_number(wire) && (id != TYPE_BOOL || wire->kind != WIRE_PLAIN))
        return wire_refuse(wire, "an integer", err);
    if (value < 0 && wire->sign >= SIGN_UNSIGNED)
        return read_negative_as_unsigned(wire, value, arena, out, err);
    if (wire->is_double && !check_double(wire, (double)value, 0, err))
        return false;
    if ((id == TYPE_INT4 && value != (int32_t)value) ||
        (id == TYPE_INT2 && value != (int16_t)value) || (id == TYPE_BOOL && (uint64_t)value > 1))
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "value %" PRId64 " is out of range for type %s", value, type_name(id));
    if (wire_family(wire) != FAMILY_FLOAT) {
        *out = id == TYPE_NUMERIC ? numeric_small(value, 0) : value_int(value);
        return true;
    }
    *out = value_float(id == TYPE_FLOAT4 ? (float)value : (double)value);
    return (__int128)out->f == value || wire_permit_rounding(wire, err);
}

static size_t count_significant(Bytes digits)
{
    size_t count = 0, zeros = 0;
    for (size_t i = 0; i < digits.len && (digits.data[i] | 0x20) != 'e'; i++) {
        if (digits.data[i] == '0') {
            zeros += count > 0;
        } else if (digits.data[i] >= '1' && digits.data[i] <= '9') {
            count += zeros + 1;
            zeros = 0;
        }
    }
    return count;
}

/* Whether the digits are those of `real`, printed as a double: 3.140000104904175 for 3.14. */
static bool is_widened(Bytes digits, double real, Arena *arena)
{
    Value wide;
    Error err = { 0 };
    bool same =
        value_parse(type_of(TYPE_FLOAT8), digits, NULL, arena, &wide, &err) && wide.f == real;
    error_clear(&err);
    return same;
}

static bool read_float(const WireType *wire, Bytes digits, Arena *arena, Value *out, Error *err)
{
    return value_parse(wire->type, digits, NULL, arena, out, err) &&
           (wire->type.id == TYPE_FLOAT8 || count_significant(digits) <= FLOAT_DIGITS_MAX ||
            is_widened(digits, out->f, arena) || wire_permit_rounding(wire, err));
}

static bool read_exact(const WireType *wire, Bytes digits, Arena *arena, Value *out, Error *err)
{
    if (!takes_number(wire))
        return wire_refuse(wire, "a fractional or very large number", err);
    if (wire_family(wire) == FAMILY_FLOAT)
        return read_float(wire, digits, arena, out, err);
    Value number;
    return value_parse(type_of(TYPE_NUMERIC), digits, NULL, arena, &number, err) &&
           assign_numeric(wire, number, out, err);
}

/*
 * Drops the digits that printing a float has added: the .0 of 100.0, or the tail of
 * 3.140000104904175.
 */
static bool drop_float_noise(const WireType *wire, Bytes digits, Arena *arena, Value *number,
                             Error *err)
{
    int precision, scale;
    if (!numeric_is_finite(*number))
        return true;
    if (!type_numeric_limits(wire->type, &precision, &scale)) {
        bool was_float = wire->described || wire->source->decimal_handling == DECIMAL_DOUBLE;
        return !was_float || numeric_round(*number, numeric_min_scale(*number), ROUND_HALF_AWAY,
                                           arena, number, err);
    }
    if (number->scale <= scale || count_significant(digits) < WIDENED_DIGITS_MIN)
        return true;
    Value rounded;
    double real;
    Error ignored = { 0 };
    if (numeric_round(*number, scale, ROUND_HALF_AWAY, arena, &rounded, &ignored) &&
        numeric_to_float(TYPE_FLOAT4, rounded, &real, &ignored) && is_widened(digits, real, arena))
        *number = rounded;
    error_clear(&ignored);
    return true;
}

/* Old releases of the Oracle connector send an interval's microseconds as a double. */
static bool read_duration(const WireType *wire, Bytes digits, Arena *arena, Value *out, Error *err)
{
    WireType count_wire = { .source = wire->source, .type = type_of(TYPE_INT8) };
    return read_exact(&count_wire, digits, arena, out, err) &&
           wire_read_time_count(wire, out->i, arena, out, err);
}

bool wire_read_digits(const WireType *wire, Bytes digits, Arena *arena, Value *out, Error *err)
{
    if (wire->type.id == TYPE_CARRIED) {
        *out = WIRE_UNSENT;
        return true;
    }
    if (wire->type.id == TYPE_INTERVAL && wire->kind == WIRE_DURATION)
        return read_duration(wire, digits, arena, out, err);
    if (wire->is_double && !(value_parse(type_of(TYPE_FLOAT8), digits, NULL, arena, out, err) &&
                             check_double(wire, out->f, count_significant(digits), err)))
        return false;
    bool is_decimal = wire->described && wire->kind == WIRE_DECIMAL;
    return read_exact(wire, digits, arena, out, err) &&
           (wire->type.id != TYPE_NUMERIC || is_decimal ||
            drop_float_noise(wire, digits, arena, out, err));
}

bool wire_read_decimal(const WireType *wire, Bytes unscaled, int64_t scale, Arena *arena,
                       Value *out, Error *err)
{
    *out = WIRE_UNSENT;
    if (!wire_is_number(wire))
        return wire->type.id == TYPE_CARRIED || wire_refuse(wire, "a decimal", err);
    if (unscaled.len == 0)
        return error_set(err, SQLSTATE_INVALID_TEXT, "the decimal has no bytes");
    if (scale < SCALE_MIN || scale > SCALE_MAX)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "the decimal's scale %" PRId64 " is out of range", scale);
    Value number;
    return numeric_from_twos_complement(unscaled, (int)scale, arena, &number, err) &&
           assign_numeric(wire, number, out, err);
}

/* PostgreSQL's word for what Java or Debezium calls a number that is not finite, or NULL. */
static const char *special_number(Bytes text)
{
    static const char *const words[][2] = {
        { "NaN", "NAN" },
        { "Infinity", "POSITIVE_INFINITY" },
        { "-Infinity", "NEGATIVE_INFINITY" },
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (bytes_equal(text, bytes_str(words[i][0])) || bytes_equal(text, bytes_str(words[i][1])))
            return words[i][0];
    return NULL;
}

bool wire_read_number_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    const char *special = special_number(text);
    if (special)
        return read_exact(wire, bytes_str(special), arena, out, err);
    /* "1234" is base64 too, so only a schema or the option can say that it is digits. */
    if (!wire->described && wire->source->decimal_handling != DECIMAL_STRING) {
        wire_refuse(wire, "a string", err);
        if (wire->type.id != TYPE_NUMERIC)
            error_hint(err, "Declare the column with the type that it has upstream, set "
                            "decimal_handling to the connector's decimal.handling.mode, or name a "
                            "bit(N) column in column_encodings.");
        return false;
    }
    return read_exact(wire, text, arena, out, err) || wire_hint(wire, err);
}
