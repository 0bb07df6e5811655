/* SQL types, and the columns of a relation. */
#pragma once

#include "freshet/base/error.h"

typedef enum TypeId {
    TYPE_UNKNOWN, /* a quoted literal or NULL whose context has not typed it yet */
    TYPE_BOOL,
    TYPE_INT2,
    TYPE_INT4,
    TYPE_INT8,
    TYPE_FLOAT4,
    TYPE_FLOAT8,
    TYPE_NUMERIC,
    TYPE_TEXT,
    TYPE_VARCHAR,
    TYPE_BPCHAR,
    TYPE_BYTEA,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_INTERVAL,
    TYPE_UUID,
    TYPE_COUNT
} TypeId;

typedef struct Type {
    TypeId id;
    int32_t mod; /* PostgreSQL's typmod, in its encoding; -1 for none */
} Type;

static inline Type type_of(TypeId id)
{
    return (Type){ .id = id, .mod = -1 };
}

/* From a name as PostgreSQL's grammar leaves it ("int4", "bpchar") and its modifiers. */
bool type_lookup(const char *name, const int32_t *mods, size_t mod_count, Type *out, Error *err);

/* As format_type() spells it: "numeric(10,2)", "timestamp(3) with time zone". */
void type_format(Type type, Buf *out);

/* format_type() without modifiers, for messages. */
const char *type_name(TypeId id);
uint32_t type_oid(TypeId id);

/* The declared precision and scale of a numeric; false if it has none. */
bool type_numeric_limits(Type type, int *precision, int *scale);

/* Whether equal values can differ in their bytes: 1.0 and 1.00, 0 and -0, '1 mon' and '30 days'. */
bool type_has_spellings(Type type);

typedef struct Column {
    const char *name;
    Type type;
    bool nullable;
} Column;

typedef struct Schema {
    Column *columns;
    size_t count;
} Schema;
