/*
 * How Debezium represents a column's values, and their conversion to the declared type.
 *
 * Nothing here knows JSON. A format's reader hands over booleans, integers, digits, text and bytes;
 * the column's Wire says what they mean. The results are not yet fitted to the type's modifier.
 */
#pragma once

#include "freshet/catalog/definition.h"

typedef enum WireKind {
    WIRE_PLAIN,   /* a boolean, number or string that means what it says */
    WIRE_BYTES,   /* bytes */
    WIRE_DECIMAL, /* the bytes of an integer, to be divided by 10^scale */
    WIRE_DATE,    /* days from 1970 */
    WIRE_TIME,    /* units from midnight */
    WIRE_TIMESTAMP,
    WIRE_DURATION
} WireKind;

typedef enum WireUnit { UNIT_MICROSECONDS, UNIT_MILLISECONDS, UNIT_NANOSECONDS } WireUnit;

typedef struct Wire {
    const SourceDef *source;
    Type type; /* as declared; for an array, the members below describe its elements */
    WireKind kind;
    WireUnit unit;
    int scale;
    bool described; /* by the record's schema, rather than by `type` and the source's options */
} Wire;

/* For records without a schema. */
Wire wire_declared(const SourceDef *source, size_t column);

/* From a schema's logical name, which may be unknown or empty. The caller sets `scale`. */
Wire wire_described(const SourceDef *source, size_t column, Bytes logical_name, bool is_bytes);

bool wire_read_bool(const Wire *wire, bool value, Value *out, Error *err);
bool wire_read_integer(const Wire *wire, int64_t value, Arena *arena, Value *out, Error *err);

/* A number with a fraction or an exponent, or beyond 64 bits. */
bool wire_read_digits(const Wire *wire, Bytes digits, Arena *arena, Value *out, Error *err);

/* `text` is UTF-8 without NUL. The result may borrow it, or `bytes`. */
bool wire_read_text(const Wire *wire, Bytes text, Arena *arena, Value *out, Error *err);
bool wire_read_bytes(const Wire *wire, Bytes bytes, Arena *arena, Value *out, Error *err);

/* A decimal that brings its own scale. */
bool wire_read_decimal(const Wire *wire, Bytes unscaled, int64_t scale, Arena *arena, Value *out,
                       Error *err);

/* Fails, saying that `what` ("a string") does not suit the column, and what would settle it. */
bool wire_refuse(const Wire *wire, const char *what, Error *err);

/* Adds that hint to another error. Returns false. */
bool wire_hint(const Wire *wire, Error *err);

/* A name or a value from an event, made short and printable for a message. */
const char *wire_label(Bytes text, Arena *arena);

/* What stands in for a TOAST value that an update left alone. */
#define WIRE_PLACEHOLDER "__debezium_unavailable_value"

/* For a value that is not NULL. An array's placeholder is read as these bytes, which no array is.
 */
static inline bool wire_is_placeholder(const Wire *wire, Value value)
{
    TypeId id = wire->type.id;
    return value.len == sizeof WIRE_PLACEHOLDER - 1 &&
           (id == TYPE_TEXT || id == TYPE_VARCHAR || id == TYPE_BPCHAR || id == TYPE_BYTEA ||
            id == TYPE_JSON || id == TYPE_JSONB || type_is_array(id)) &&
           memcmp(value.data, WIRE_PLACEHOLDER, value.len) == 0;
}
