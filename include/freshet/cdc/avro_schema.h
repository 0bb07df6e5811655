/*
 * Parses Avro schemas, and keeps the properties that Kafka Connect's converters add. (avro-c drops
 * those, and they hold every unit and scale.)
 *
 * Connect never writes a recursive type, so those are refused. A schema's depth and its size with
 * all names expanded are then finite, and limited here, so that no walk over one needs a guard.
 */
#pragma once

#include <jansson.h>

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

enum { AVRO_MAX_DEPTH = 24, AVRO_MAX_TYPES = 100000, AVRO_MAX_SCHEMA_MB = 8 };

typedef enum AvroKind {
    AVRO_KIND_NULL,
    AVRO_KIND_BOOLEAN,
    AVRO_KIND_INT,
    AVRO_KIND_LONG,
    AVRO_KIND_FLOAT,
    AVRO_KIND_DOUBLE,
    AVRO_KIND_BYTES,
    AVRO_KIND_STRING,
    AVRO_KIND_FIXED,
    AVRO_KIND_ENUM,
    AVRO_KIND_ARRAY,
    AVRO_KIND_MAP,
    AVRO_KIND_RECORD,
    AVRO_KIND_UNION
} AvroKind;

typedef struct AvroType AvroType;

/* A record's field, a union's branch, an enum's symbol, or the items of an array or a map. */
typedef struct AvroMember {
    const char *name;      /* of a field or a symbol */
    const AvroType *type;  /* NULL for a symbol */
    json_t *default_value; /* a field's default, or NULL */
} AvroMember;

struct AvroType {
    AvroKind kind;
    const char *name; /* the full name of a record, an enum or a fixed */
    json_t *properties;
    AvroMember *members;
    size_t count; /* the number of members; for a fixed, of bytes */
    size_t depth;
    size_t types;
    bool is_empty; /* its values take no bytes */
};

typedef struct AvroSchema {
    const AvroType *root;
    json_t *parts;
    Arena arena;
} AvroSchema;

/*
 * `parts` is an array of schemas: the last is the one wanted, and each can use the names that those
 * before it define. The error for an unknown name has SQLSTATE_UNDEFINED_OBJECT.
 */
AvroSchema *avro_schema_new(json_t *parts, Error *err);
AvroSchema *avro_schema_parse(Bytes text, Error *err);
void avro_schema_free(AvroSchema *schema);

/* Parses a schema's text into a new JSON value, for `parts`. */
json_t *avro_schema_load(Bytes text, Error *err);

/* T for the unions [null, T], [T, null] and [T]; any other type is returned as it is. */
const AvroType *avro_without_null(const AvroType *type);
