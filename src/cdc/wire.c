/* Chooses each column's representation, and converts all values but those of the time types. */
#include "freshet/cdc/wire.h"

#include <inttypes.h>
#include <stdio.h>

#include "freshet/cdc/binary_text.h"
#include "freshet/cdc/wire_time.h"
#include "freshet/types/numeric.h"

enum { SCALE_MAX = 16383, SCALE_MIN = -131072, LABEL_MAX = 128 };

typedef struct LogicalType {
    const char *name;
    WireKind kind;
    WireUnit unit;
} LogicalType;

/* Logical types on strings are not listed: their text says all there is to know. */
static const LogicalType logical_types[] = {
    { "org.apache.kafka.connect.data.Decimal", WIRE_DECIMAL, UNIT_MICROSECONDS },
    { "org.apache.kafka.connect.data.Date", WIRE_DATE, UNIT_MICROSECONDS },
    { "org.apache.kafka.connect.data.Time", WIRE_TIME, UNIT_MILLISECONDS },
    { "org.apache.kafka.connect.data.Timestamp", WIRE_TIMESTAMP, UNIT_MILLISECONDS },
    { "io.debezium.time.Date", WIRE_DATE, UNIT_MICROSECONDS },
    { "io.debezium.time.Time", WIRE_TIME, UNIT_MILLISECONDS },
    { "io.debezium.time.MicroTime", WIRE_TIME, UNIT_MICROSECONDS },
    { "io.debezium.time.NanoTime", WIRE_TIME, UNIT_NANOSECONDS },
    { "io.debezium.time.Timestamp", WIRE_TIMESTAMP, UNIT_MILLISECONDS },
    { "io.debezium.time.MicroTimestamp", WIRE_TIMESTAMP, UNIT_MICROSECONDS },
    { "io.debezium.time.NanoTimestamp", WIRE_TIMESTAMP, UNIT_NANOSECONDS },
    { "io.debezium.time.MicroDuration", WIRE_DURATION, UNIT_MICROSECONDS },
    { "io.debezium.time.NanoDuration", WIRE_DURATION, UNIT_NANOSECONDS },
};

typedef enum Family {
    FAMILY_OTHER,
    FAMILY_INTEGER,
    FAMILY_FLOAT,
    FAMILY_NUMERIC,
    FAMILY_TEXT,
    FAMILY_TIME
} Family;

static Family family_of(const Wire *wire)
{
    static const uint8_t families[TYPE_ARRAY + TYPE_COUNT] = {
        [TYPE_INT2] = FAMILY_INTEGER,     [TYPE_INT4] = FAMILY_INTEGER,
        [TYPE_INT8] = FAMILY_INTEGER,     [TYPE_FLOAT4] = FAMILY_FLOAT,
        [TYPE_FLOAT8] = FAMILY_FLOAT,     [TYPE_NUMERIC] = FAMILY_NUMERIC,
        [TYPE_TEXT] = FAMILY_TEXT,        [TYPE_VARCHAR] = FAMILY_TEXT,
        [TYPE_BPCHAR] = FAMILY_TEXT,      [TYPE_DATE] = FAMILY_TIME,
        [TYPE_TIME] = FAMILY_TIME,        [TYPE_TIMESTAMP] = FAMILY_TIME,
        [TYPE_TIMESTAMPTZ] = FAMILY_TIME, [TYPE_INTERVAL] = FAMILY_TIME,
    };
    return families[wire->type.id];
}

static bool holds_numbers(const Wire *wire)
{
    Family family = family_of(wire);
    return family == FAMILY_INTEGER || family == FAMILY_FLOAT || family == FAMILY_NUMERIC;
}

static WireUnit declared_unit(TimePrecision precision, Type type)
{
    if (precision == TIME_CONNECT)
        return UNIT_MILLISECONDS;
    if (precision == TIME_NANOSECONDS)
        return UNIT_NANOSECONDS;
    bool adapts = precision == TIME_ADAPTIVE ||
                  (precision == TIME_ADAPTIVE_MICROSECONDS && type.id == TYPE_TIMESTAMP);
    return adapts && type.mod >= 0 && type.mod <= 3 ? UNIT_MILLISECONDS : UNIT_MICROSECONDS;
}

static Wire declared_scalar(const SourceDef *source, Type type)
{
    Wire wire = { .source = source, .type = type };
    int precision;
    switch (wire.type.id) {
    case TYPE_NUMERIC:
        if (source->decimal_handling == DECIMAL_PRECISE &&
            type_numeric_limits(wire.type, &precision, &wire.scale))
            wire.kind = WIRE_DECIMAL;
        break;
    case TYPE_BYTEA:
        if (source->binary_handling == BINARY_BYTES)
            wire.kind = WIRE_BYTES;
        break;
    case TYPE_DATE:
        wire.kind = WIRE_DATE;
        break;
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
        if (source->time_precision != TIME_ISOSTRING)
            wire.kind = wire.type.id == TYPE_TIME ? WIRE_TIME : WIRE_TIMESTAMP;
        wire.unit = declared_unit(source->time_precision, wire.type);
        break;
    case TYPE_INTERVAL:
        wire.kind = WIRE_DURATION;
        break;
    default:
        break;
    }
    return wire;
}

Wire wire_declared(const SourceDef *source, size_t column)
{
    Type type = source->schema.columns[column].type;
    Wire wire = declared_scalar(source, type_element(type));
    wire.type = type;
    return wire;
}

Wire wire_described(const SourceDef *source, size_t column, Bytes logical_name, bool is_bytes)
{
    Wire wire = { .source = source,
                  .type = source->schema.columns[column].type,
                  .kind = is_bytes ? WIRE_BYTES : WIRE_PLAIN,
                  .described = true };
    for (size_t i = 0; i < COUNT_OF(logical_types); i++) {
        if (bytes_equal(logical_name, bytes_str(logical_types[i].name))) {
            wire.kind = logical_types[i].kind;
            wire.unit = logical_types[i].unit;
        }
    }
    return wire;
}

static const char *hint_for(const Wire *wire)
{
    TypeId id = wire->type.id;
    if (id == TYPE_BYTEA && (!wire->described || wire->kind == WIRE_PLAIN))
        return "Set binary_handling to the connector's binary.handling.mode.";
    if (!wire->described && id == TYPE_NUMERIC)
        return "Declare the upstream column's precision and scale, and set decimal_handling to the "
               "connector's decimal.handling.mode.";
    if (!wire->described && (id == TYPE_TIME || id == TYPE_TIMESTAMP))
        return "Declare the upstream column's precision, and set time_precision to the connector's "
               "time.precision.mode.";
    return "Declare the column with the type that it has upstream.";
}

const char *wire_label(Bytes text, Arena *arena)
{
    size_t len = MIN(text.len, LABEL_MAX);
    while (len > 0 && len < text.len && (text.data[len] & 0xc0) == 0x80)
        len--;
    char *label = arena_alloc(arena, len + sizeof "...");
    for (size_t i = 0; i < len; i++)
        label[i] = (char)(text.data[i] < ' ' || text.data[i] == 0x7f ? '?' : text.data[i]);
    snprintf(label + len, sizeof "...", "%s", len < text.len ? "..." : "");
    return label;
}

bool wire_hint(const Wire *wire, Error *err)
{
    error_hint(err, "%s", hint_for(wire));
    return false;
}

bool wire_refuse(const Wire *wire, const char *what, Error *err)
{
    static const char *const meanings[] = {
        [WIRE_BYTES] = "bytes",          [WIRE_DECIMAL] = "a decimal",
        [WIRE_DATE] = "a date",          [WIRE_TIME] = "a time",
        [WIRE_DURATION] = "an interval", [WIRE_TIMESTAMP] = "a timestamp without time zone",
    };
    error_fill(err, SQLSTATE_DATATYPE_MISMATCH, "cannot read %s as %s", what,
               type_name(wire->type.id));
    if (wire->described && wire->kind != WIRE_PLAIN)
        error_detail(err, "The event's schema says that the field holds %s.", meanings[wire->kind]);
    return wire_hint(wire, err);
}

/* A count of days or microseconds is not a number to a column, since its unit can change. */
static bool takes_number(const Wire *wire)
{
    return holds_numbers(wire) && (wire->kind == WIRE_PLAIN || wire->kind == WIRE_DECIMAL);
}

static bool assign_numeric(const Wire *wire, Value number, Value *out, Error *err)
{
    if (wire->type.id == TYPE_NUMERIC) {
        *out = number;
        return true;
    }
    *out = (Value){ 0 };
    if (family_of(wire) == FAMILY_FLOAT)
        return numeric_to_float(wire->type.id, number, &out->f, err);
    return numeric_to_int(wire->type.id, number, &out->i, err);
}

bool wire_read_bool(const Wire *wire, bool value, Value *out, Error *err)
{
    /* MySQL's tinyint(1) comes as either, so integer columns take both too. */
    if (wire->type.id != TYPE_BOOL && family_of(wire) != FAMILY_INTEGER)
        return wire_refuse(wire, "a boolean", err);
    *out = value_int(value);
    return true;
}

bool wire_read_integer(const Wire *wire, int64_t value, Arena *arena, Value *out, Error *err)
{
    TypeId id = wire->type.id;
    if (family_of(wire) == FAMILY_TIME)
        return wire_read_time_count(wire, value, arena, out, err);
    if (!takes_number(wire) && (id != TYPE_BOOL || wire->kind != WIRE_PLAIN))
        return wire_refuse(wire, "an integer", err);
    if ((id == TYPE_INT4 && value != (int32_t)value) ||
        (id == TYPE_INT2 && value != (int16_t)value) || (id == TYPE_BOOL && (uint64_t)value > 1))
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "value %" PRId64 " is out of range for type %s", value, type_name(id));
    if (family_of(wire) == FAMILY_FLOAT)
        *out = value_float(id == TYPE_FLOAT4 ? (float)value : (double)value);
    else
        *out = id == TYPE_NUMERIC ? numeric_small(value, 0) : value_int(value);
    return true;
}

bool wire_read_digits(const Wire *wire, Bytes digits, Arena *arena, Value *out, Error *err)
{
    if (!takes_number(wire))
        return wire_refuse(wire, "a fractional or very large number", err);
    if (family_of(wire) == FAMILY_FLOAT)
        return value_parse(wire->type, digits, NULL, arena, out, err);
    Value number;
    return value_parse(type_of(TYPE_NUMERIC), digits, NULL, arena, &number, err) &&
           assign_numeric(wire, number, out, err);
}

bool wire_read_decimal(const Wire *wire, Bytes unscaled, int64_t scale, Arena *arena, Value *out,
                       Error *err)
{
    if (!holds_numbers(wire))
        return wire_refuse(wire, "a decimal", err);
    if (unscaled.len == 0)
        return error_set(err, SQLSTATE_INVALID_TEXT, "the decimal has no bytes");
    if (scale < SCALE_MIN || scale > SCALE_MAX)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "the decimal's scale %" PRId64 " is out of range", scale);
    Value number;
    return numeric_from_twos_complement(unscaled, (int)scale, arena, &number, err) &&
           assign_numeric(wire, number, out, err);
}

bool wire_read_bytes(const Wire *wire, Bytes bytes, Arena *arena, Value *out, Error *err)
{
    if (wire->kind == WIRE_DECIMAL)
        return wire_read_decimal(wire, bytes, wire->scale, arena, out, err);
    if (wire->type.id != TYPE_BYTEA)
        return wire_refuse(wire, "bytes", err);
    *out = value_of_bytes(bytes);
    return true;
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

static bool read_number_text(const Wire *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    const char *special = special_number(text);
    if (special)
        return wire_read_digits(wire, bytes_str(special), arena, out, err);
    /* "1234" is base64 too, so only a schema or the option can say that it is digits. */
    if (!wire->described && wire->source->decimal_handling != DECIMAL_STRING) {
        wire_refuse(wire, "a string", err);
        if (wire->type.id != TYPE_NUMERIC)
            error_hint(err, "Declare the column with the type that it has upstream, or set "
                            "decimal_handling to the connector's decimal.handling.mode.");
        return false;
    }
    return wire_read_digits(wire, text, arena, out, err) || wire_hint(wire, err);
}

static bool read_binary_text(const Wire *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    BinaryHandling handling = wire->source->binary_handling;
    if (bytes_equal(text, bytes_str(WIRE_PLACEHOLDER))) {
        *out = value_of_bytes(text);
        return true;
    }
    if (handling == BINARY_BYTES)
        return wire_refuse(wire, "a string", err);
    uint8_t *bytes = arena_alloc(arena, text.len);
    size_t len;
    if (handling == BINARY_HEX
            ? !hex_decode(text, bytes, &len)
            : !base64_decode(text, handling == BINARY_BASE64_URL_SAFE, bytes, &len)) {
        error_fill(err, SQLSTATE_INVALID_TEXT, "the string is not valid %s",
                   handling == BINARY_HEX ? "hexadecimal" : "base64");
        return wire_hint(wire, err);
    }
    *out = value_of_bytes(bytes_of(bytes, len));
    return true;
}

/* The placeholder is passed on as it is: no json or jsonb value has those bytes. */
static bool read_document(const Wire *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    *out = value_of_bytes(text);
    return wire_is_placeholder(wire, *out) || value_parse(wire->type, text, NULL, arena, out, err);
}

bool wire_read_text(const Wire *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    if (family_of(wire) == FAMILY_TEXT) {
        *out = value_of_bytes(text);
        return true;
    }
    if (family_of(wire) == FAMILY_TIME)
        return wire_read_time_text(wire, text, arena, out, err);
    if (holds_numbers(wire))
        return read_number_text(wire, text, arena, out, err);
    if (wire->type.id == TYPE_BYTEA)
        return read_binary_text(wire, text, arena, out, err);
    if (wire->type.id == TYPE_UUID)
        return value_parse(wire->type, text, NULL, arena, out, err);
    if (wire->type.id == TYPE_JSON || wire->type.id == TYPE_JSONB)
        return read_document(wire, text, arena, out, err);
    return wire_refuse(wire, "a string", err);
}
