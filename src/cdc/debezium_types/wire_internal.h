/* Declares what the files of this folder share. */
#pragma once

#include <jansson.h>

#include "freshet/cdc/debezium_types.h"
#include "freshet/cdc/unsent.h"
#include "freshet/types/named.h"

typedef enum WireFamily {
    FAMILY_OTHER,
    FAMILY_INTEGER,
    FAMILY_FLOAT,
    FAMILY_NUMERIC,
    FAMILY_TEXT,
    FAMILY_DOCUMENT,
    FAMILY_TIME
} WireFamily;

static inline WireFamily wire_family(const WireType *wire)
{
    static const uint8_t families[TYPE_ARRAY + TYPE_COUNT] = {
        [TYPE_INT2] = FAMILY_INTEGER,     [TYPE_INT4] = FAMILY_INTEGER,
        [TYPE_INT8] = FAMILY_INTEGER,     [TYPE_FLOAT4] = FAMILY_FLOAT,
        [TYPE_FLOAT8] = FAMILY_FLOAT,     [TYPE_NUMERIC] = FAMILY_NUMERIC,
        [TYPE_TEXT] = FAMILY_TEXT,        [TYPE_VARCHAR] = FAMILY_TEXT,
        [TYPE_BPCHAR] = FAMILY_TEXT,      [TYPE_DATE] = FAMILY_TIME,
        [TYPE_TIME] = FAMILY_TIME,        [TYPE_TIMESTAMP] = FAMILY_TIME,
        [TYPE_TIMESTAMPTZ] = FAMILY_TIME, [TYPE_INTERVAL] = FAMILY_TIME,
        [TYPE_JSON] = FAMILY_DOCUMENT,    [TYPE_JSONB] = FAMILY_DOCUMENT,
        [TYPE_MONEY] = FAMILY_NUMERIC,    [TYPE_CITEXT] = FAMILY_TEXT,
    };
    return families[wire->type.id];
}

static inline bool wire_is_number(const WireType *wire)
{
    WireFamily family = wire_family(wire);
    return family == FAMILY_INTEGER || family == FAMILY_FLOAT || family == FAMILY_NUMERIC;
}

/* For a value with more digits than its column keeps: fails, unless the source may round. */
bool wire_permit_rounding(const WireType *wire, Error *err);

/* Fails if a count of an inferred unit is far more likely to be one of another unit. */
bool wire_check_unit(const WireType *wire, int64_t count, Error *err);

/*
 * Finds the multiple of 2^64 that a timestamp in nanoseconds has lost, or fails if it is unclear.
 */
bool wire_count_wraps(const WireType *wire, int64_t count, int *wraps, Error *err);

bool wire_read_number_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err);
bool wire_read_time_count(const WireType *wire, int64_t count, Arena *arena, Value *out,
                          Error *err);
bool wire_read_time_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err);

bool wire_is_valid_text(Bytes text);

/* How Debezium sends a carried type. */
typedef enum CarriedForm {
    CARRIED_UNKNOWN, /* not at all; or its text, perhaps as bytes */
    CARRIED_BYTES,   /* not at all, or the bytes of its text */
    CARRIED_TEXT,
    CARRIED_TSTZRANGE,
    CARRIED_OID,
    CARRIED_HSTORE,
    CARRIED_GEOMETRY, /* from here on, as a struct or an array */
    CARRIED_POINT,
    CARRIED_CIRCLE,
    CARRIED_LINE,
    CARRIED_BOX,
    CARRIED_PATH,
    CARRIED_POLYGON,
    CARRIED_VECTOR,
    CARRIED_SPARSE_VECTOR
} CarriedForm;

/* carried.c */
CarriedForm carried_form(Type type);
Value wire_read_carried_text(const WireType *wire, Bytes text, Arena *arena);
Value wire_read_carried_bytes(const WireType *wire, Bytes bytes);
Value wire_read_carried_integer(const WireType *wire, int64_t number, Arena *arena);

/* Decodes a string that may be the bytes of a text. Returns false if it cannot be that. */
bool wire_decode_unknown(const WireType *wire, Bytes text, Arena *arena, Bytes *out);

/* geometry.c. Returns false if the object is not what Debezium sends for that form. */
bool geometry_put_text(CarriedForm form, const json_t *object, Arena *arena, Buf *out);
