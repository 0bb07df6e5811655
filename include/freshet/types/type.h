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
    TYPE_JSON,
    TYPE_JSONB,
    TYPE_COUNT,        /* of the types that are not arrays */
    TYPE_ARRAY = 0x40, /* added to the id of the element: see ARRAY_OF */
} TypeId;

/* An array of arrays is the same type, with more dimensions; and a scalar is its own element. */
#define ARRAY_OF(id) ((TypeId)((id) | TYPE_ARRAY))
#define ELEMENT_OF(id) ((TypeId)((id) & (TYPE_ARRAY - 1)))

typedef struct Collation Collation; /* collation.h */

/* The modifier and the collation of an array apply to its elements. */
typedef struct Type {
    TypeId id;
    int32_t mod; /* PostgreSQL's typmod, in its encoding; -1 for none */
    /* Borrowed; NULL for the default. See type_for_ordering. */
    const Collation *collation;
} Type;

static inline Type type_of(TypeId id)
{
    return (Type){ .id = id, .mod = -1 };
}

static inline bool type_is_array(TypeId id)
{
    return id & TYPE_ARRAY;
}

static inline Type type_array(Type element)
{
    element.id = ARRAY_OF(element.id);
    return element;
}

static inline Type type_element(Type array)
{
    array.id = ELEMENT_OF(array.id);
    return array;
}

static inline bool type_is_collatable(TypeId id)
{
    id = ELEMENT_OF(id);
    return id == TYPE_TEXT || id == TYPE_VARCHAR || id == TYPE_BPCHAR;
}

/* Whether its order depends on a collation. That of jsonb's strings is always the default. */
static inline bool type_orders_text(TypeId id)
{
    return type_is_collatable(id) || ELEMENT_OF(id) == TYPE_JSONB;
}

/*
 * The type under which to order values, given the default collation. value_compare and
 * key_encode_ordered know no default: without this, they order text that has no collation by bytes.
 */
static inline Type type_for_ordering(Type type, const Collation *default_collation)
{
    if (!type.collation && type_orders_text(type.id))
        type.collation = default_collation;
    return type;
}

/*
 * Whether SQL can compare, group and sort the type; json is one that it cannot. value_compare and
 * the key form work on every type, so that any row can be told from another.
 */
bool type_is_comparable(TypeId id);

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
