/* Chooses each column's representation, and says why a value does not suit its column. */
#include "freshet/cdc/debezium_types.h"

#include <stdio.h>

#include "freshet/base/hash.h"
#include "freshet/types/numeric.h"
#include "freshet/types/row.h"
#include "freshet/types/utf8.h"
#include "wire_internal.h"

#define DEFAULT_PLACEHOLDER "__debezium_unavailable_value"

enum { LABEL_MAX = 128, PADDED_BITS_MAX = 1 << 20, UNSIGNED_DIGITS = 20 };

typedef struct LogicalType {
    const char *name;
    WireKind kind;
    WireUnit unit;
} LogicalType;

/*
 * Logical types that are sent as strings are not listed, since their text needs no unit or scale.
 */
static const LogicalType logical_types[] = {
    { "org.apache.kafka.connect.data.Decimal", WIRE_DECIMAL, UNIT_MICROSECONDS },
    { "org.apache.kafka.connect.data.Date", WIRE_DATE, UNIT_MICROSECONDS },
    { "org.apache.kafka.connect.data.Time", WIRE_TIME, UNIT_MILLISECONDS },
    { "org.apache.kafka.connect.data.Timestamp", WIRE_TIMESTAMP, UNIT_MILLISECONDS },
    { "io.debezium.data.Bits", WIRE_BITS, UNIT_MICROSECONDS },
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

static bool is_like_mysql(DatabaseKind database)
{
    return database == DATABASE_MYSQL || database == DATABASE_TIDB;
}

/* Whether the connector chooses the unit by the upstream column's precision. */
static bool unit_adapts(TimePrecision precision, Type type, DatabaseKind database)
{
    return (precision == TIME_ADAPTIVE && !is_like_mysql(database)) ||
           (precision <= TIME_ADAPTIVE_MICROSECONDS && type.id == TYPE_TIMESTAMP);
}

static WireUnit declared_unit(TimePrecision precision, Type type, DatabaseKind database)
{
    if (precision == TIME_CONNECT)
        return UNIT_MILLISECONDS;
    if (precision == TIME_NANOSECONDS)
        return UNIT_NANOSECONDS;
    if (!unit_adapts(precision, type, database))
        return UNIT_MICROSECONDS;
    /* Other databases have other default precisions, and some have more than six digits. */
    if ((database > DATABASE_POSTGRES && type.mod < 0) ||
        (database >= DATABASE_SQL_SERVER && type.mod == 6))
        return UNIT_UNKNOWN;
    return type.mod >= 0 && type.mod <= 3 ? UNIT_MILLISECONDS : UNIT_MICROSECONDS;
}

static WireType wire_of(const SourceDef *source, size_t column)
{
    const char *placeholder = source->unavailable_value;
    ColumnOptions options = source_column_options(source, column);
    return (WireType){ .source = source,
                       .type = source->schema.columns[column].type,
                       .placeholder = bytes_str(placeholder ? placeholder : DEFAULT_PLACEHOLDER),
                       .is_unknown = type_is_array_of_domain(source->schema.columns[column].type),
                       .sign = options.encoding == ENCODING_UNSIGNED ? SIGN_UNSIGNED
                               : options.encoding == ENCODING_SIGNED ? SIGN_SIGNED
                                                                     : SIGN_UNSPECIFIED };
}

void wire_set_bit_length(WireType *wire, int length)
{
    if (length > 0 && length <= PADDED_BITS_MAX)
        wire->length = length;
}

/* In MySQL, ZEROFILL implies UNSIGNED, and SERIAL stands for BIGINT UNSIGNED. */
bool wire_names_unsigned(Bytes type_name)
{
    while (type_name.len) {
        const uint8_t *space = memchr(type_name.data, ' ', type_name.len);
        Bytes word = take_bytes(&type_name, space ? (size_t)(space - type_name.data) : SIZE_MAX);
        take_byte(&type_name);
        if (equals_ignoring_case(word, "unsigned") || equals_ignoring_case(word, "zerofill") ||
            equals_ignoring_case(word, "serial"))
            return true;
    }
    return false;
}

/* numeric(20,0) is how a BIGINT UNSIGNED is declared, but a signed column fits it too. */
static bool may_be_unsigned(const WireType *wire)
{
    int precision, scale;
    return wire->type.id == TYPE_NUMERIC && type_numeric_limits(wire->type, &precision, &scale) &&
           precision == UNSIGNED_DIGITS && scale == 0 &&
           (!wire->described || (wire->kind == WIRE_PLAIN && wire->length == 64));
}

bool wire_equal(const WireType *a, const WireType *b)
{
    return a->kind == b->kind && a->unit == b->unit && a->scale == b->scale &&
           a->length == b->length && a->default_hash == b->default_hash && a->sign == b->sign &&
           a->described == b->described && a->unit_is_given == b->unit_is_given &&
           a->unit_is_assumed == b->unit_is_assumed && a->is_double == b->is_double &&
           a->is_unknown == b->is_unknown && a->step_ns == b->step_ns;
}

WireType wire_for_database(WireType wire, DatabaseKind database)
{
    static const uint16_t steps_ns[DATABASE_KIND_COUNT] = {
        [DATABASE_POSTGRES] = 1000, [DATABASE_MYSQL] = 1000, [DATABASE_SQL_SERVER] = 100
    };
    if (!wire.step_ns)
        wire.step_ns = steps_ns[database];
    if (wire.sign == SIGN_UNSPECIFIED && is_like_mysql(database) && may_be_unsigned(&wire))
        wire.sign = SIGN_AMBIGUOUS;
    /* TiCDC sends every DECIMAL as a double, and its schemas call base64 a string. */
    wire.is_double &= database == DATABASE_TIDB && wire_family(&wire) != FAMILY_FLOAT;
    if (database == DATABASE_TIDB && wire.type.id == TYPE_BYTEA && wire.kind == WIRE_PLAIN &&
        wire.source->binary_handling == BINARY_BYTES)
        wire.kind = WIRE_BYTES;
    return wire;
}

static void apply_column_options(WireType *wire, ColumnOptions options)
{
    if (options.encoding == ENCODING_BITS) {
        wire->kind = WIRE_BITS;
        wire_set_bit_length(wire, options.bit_length);
    } else if (options.encoding >= ENCODING_MILLISECONDS &&
               options.encoding <= ENCODING_NANOSECONDS) {
        wire->unit_is_given = true;
        wire->unit_is_assumed = false;
        wire->unit = options.encoding == ENCODING_MILLISECONDS   ? UNIT_MILLISECONDS
                     : options.encoding == ENCODING_MICROSECONDS ? UNIT_MICROSECONDS
                                                                 : UNIT_NANOSECONDS;
    }
}

uint64_t wire_hash(const WireType *wire, Value value, Buf *scratch)
{
    scratch->len = 0;
    if (wire->type.id == TYPE_NUMERIC)
        key_encode(wire->type, value, scratch);
    else
        value_encode(wire->type, value, scratch);
    return hash_bytes(buf_bytes(scratch), 0) | 1;
}

void wire_set_default(WireType *wire, Value value, Arena *scratch)
{
    Error ignored = { 0 };
    Buf encoded = { 0 };
    if (!wire_is_placeholder(value) &&
        value_apply_typmod(wire->type, false, scratch, &value, &ignored))
        wire->default_hash = wire_hash(wire, value, &encoded);
    error_clear(&ignored);
    buf_free(&encoded);
}

static void declare_default(WireType *wire, const char *text)
{
    Arena scratch = { 0 };
    Error ignored = { 0 };
    Value value;
    if (value_parse(wire->type, bytes_str(text), NULL, &scratch, &value, &ignored))
        wire_set_default(wire, value, &scratch);
    error_clear(&ignored);
    arena_free(&scratch);
}

WireType wire_declared(const SourceDef *source, size_t column, DatabaseKind database)
{
    WireType wire = wire_of(source, column);
    Type type = type_element(wire.type);
    int precision;
    switch (wire.is_unknown ? TYPE_UNKNOWN : type.id) {
    case TYPE_NUMERIC:
        if (source->decimal_handling == DECIMAL_PRECISE &&
            type_numeric_limits(type, &precision, &wire.scale))
            wire.kind = WIRE_DECIMAL;
        wire.is_double = wire.scale > 0;
        break;
    case TYPE_MONEY:
        if (source->decimal_handling == DECIMAL_PRECISE)
            wire.kind = WIRE_DECIMAL;
        wire.scale = MONEY_SCALE;
        break;
    case TYPE_BIT:
    case TYPE_VARBIT:
        wire.kind = WIRE_BITS;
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
        if (source->time_precision < TIME_ISOSTRING)
            wire.kind = type.id == TYPE_TIME ? WIRE_TIME : WIRE_TIMESTAMP;
        wire.unit = declared_unit(source->time_precision, type, database);
        wire.unit_is_assumed = type.mod < 0 && unit_adapts(source->time_precision, type, database);
        break;
    case TYPE_INTERVAL:
        wire.kind = WIRE_DURATION;
        break;
    default:
        break;
    }
    ColumnOptions options = source_column_options(source, column);
    apply_column_options(&wire, options);
    if (options.sent_default && source->schema.columns[column].nullable)
        declare_default(&wire, options.sent_default);
    return wire_for_database(wire, database);
}

void wires_declare(const SourceDef *source, WireType *wires)
{
    size_t count = source->schema.count;
    for (size_t i = 0; i < DATABASE_KIND_COUNT * count; i++)
        wires[i] = wire_declared(source, i % count, (DatabaseKind)(i / count));
}

WireType wire_described(const SourceDef *source, size_t column, Bytes logical_name, bool is_bytes)
{
    WireType wire = wire_of(source, column);
    wire.kind = is_bytes ? WIRE_BYTES : WIRE_PLAIN;
    wire.described = wire.unit_is_given = true;
    for (size_t i = 0; i < COUNT_OF(logical_types); i++) {
        if (bytes_equal(logical_name, bytes_str(logical_types[i].name))) {
            wire.kind = logical_types[i].kind;
            wire.unit = logical_types[i].unit;
        }
    }
    if (wire.kind == WIRE_BYTES && (wire.type.id == TYPE_BIT || wire.type.id == TYPE_VARBIT))
        wire.kind = WIRE_BITS;
    if (wire.kind == WIRE_BITS)
        wire_set_bit_length(&wire, source_column_options(source, column).bit_length);
    return wire;
}

void source_put_encodings(const SourceDef *source, Buf *out)
{
    buf_put_byte(out, source->envelope);
    buf_put_sized(out, bytes_str(source->unavailable_value ? source->unavailable_value
                                                           : DEFAULT_PLACEHOLDER));
    for (size_t column = 0; column < source->schema.count; column++) {
        ColumnOptions options = source_column_options(source, column);
        if (options.encoding == ENCODING_DEFAULT || options.encoding == ENCODING_SIGNED)
            continue;
        buf_put_sized(out, bytes_str(source->schema.columns[column].name));
        buf_put_byte(out, options.encoding);
        buf_put_signed(out, options.bit_length);
    }
}

bool wire_is_wider(const WireType *wire)
{
    Type type = type_element(wire->type);
    int precision, scale;
    if (wire->kind == WIRE_PLAIN)
        return (type.id == TYPE_INT2 && wire->length > 16) ||
               (type.id == TYPE_INT4 && wire->length > 32);
    return wire->kind == WIRE_DECIMAL && type.id == TYPE_NUMERIC &&
           type_numeric_limits(type, &precision, &scale) &&
           (wire->scale > scale ||
            (wire->length && (int64_t)wire->length - wire->scale > precision - scale));
}

static const char *hint_for(const WireType *wire)
{
    TypeId id = wire->type.id;
    if (id == TYPE_BYTEA && wire->kind != WIRE_BITS &&
        (!wire->described || wire->kind == WIRE_PLAIN))
        return "Set binary_handling to the connector's binary.handling.mode.";
    if (!wire->described && id == TYPE_NUMERIC)
        return "Declare the upstream column's precision and scale, and set decimal_handling to the "
               "connector's decimal.handling.mode.";
    if (!wire->described && (id == TYPE_TIME || id == TYPE_TIMESTAMP))
        return "Declare the upstream column's precision, and set time_precision to the connector's "
               "time.precision.mode, or give the unit in column_encodings.";
    return "Declare the column with the type that it has upstream.";
}

const char *wire_label(Bytes text, Arena *arena)
{
    Bytes valid = wire_replace_invalid(bytes_of(text.data, MIN(text.len, 8 * LABEL_MAX)), arena);
    text = utf8_prefix(valid, LABEL_MAX);
    size_t len = text.len;
    char *label = arena_alloc(arena, len + sizeof "...");
    for (size_t i = 0; i < len; i++)
        label[i] = (char)(text.data[i] < ' ' || text.data[i] == 0x7f ? '?' : text.data[i]);
    snprintf(label + len, sizeof "...", "%s", len < valid.len ? "..." : "");
    return label;
}

bool wire_hint(const WireType *wire, Error *err)
{
    error_hint(err, "%s", hint_for(wire));
    return false;
}

bool wire_refuse(const WireType *wire, const char *what, Error *err)
{
    static const char *const meanings[] = {
        [WIRE_BYTES] = "bytes",
        [WIRE_DECIMAL] = "a decimal",
        [WIRE_BITS] = "bits",
        [WIRE_DATE] = "a date",
        [WIRE_TIME] = "a time",
        [WIRE_DURATION] = "an interval",
        [WIRE_TIMESTAMP] = "a timestamp without time zone",
    };
    Buf name = { 0 };
    type_put_name(wire->type, &name);
    error_fill(err, SQLSTATE_DATATYPE_MISMATCH, "cannot read %s as %s", what, buf_str(&name));
    buf_free(&name);
    if (wire->described && wire->kind != WIRE_PLAIN)
        error_detail(err, "The event's schema says that the field holds %s.", meanings[wire->kind]);
    return wire_hint(wire, err);
}

bool wire_permit_rounding(const WireType *wire, Error *err)
{
    if (wire->source->rounds_excess_digits)
        return true;
    Buf type = { 0 };
    type_format(wire->type, &type);
    error_fill(err, SQLSTATE_DATA_EXCEPTION, "the value has more digits than type %s keeps",
               buf_str(&type));
    error_hint(err, "Declare a type that holds the upstream column's values, or set excess_digits "
                    "to round.");
    buf_free(&type);
    return false;
}

bool wire_fit(const WireType *wire, Arena *arena, Value *value, Error *err)
{
    Value sent = *value;
    if (!value_apply_typmod(wire->type, false, arena, value, err)) {
        if (wire->kind == WIRE_DECIMAL && !wire->described)
            return wire_hint(wire, err);
        error_hint(err, "If the column was widened upstream, declare it so.");
        return false;
    }
    TypeId id = ELEMENT_OF(wire->type.id);
    if (id == TYPE_BPCHAR || value_identical(sent, *value) ||
        value_compare(wire->type, sent, *value) == 0)
        return true;
    if (id != TYPE_VARCHAR)
        return wire_permit_rounding(wire, err);
    return error_set(err, SQLSTATE_STRING_TRUNCATION,
                     "value too long for its column, which would cut its trailing spaces");
}
