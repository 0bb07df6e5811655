/* Declares the SQL types, and the schema of a relation. */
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
    TYPE_TIMETZ,
    TYPE_MONEY,
    TYPE_INET,
    TYPE_CIDR,
    TYPE_BIT,
    TYPE_VARBIT,
    TYPE_CITEXT, /* from here on, a type has another oid in each database */
    TYPE_ENUM,   /* this and the next stand for many types: see named.h */
    TYPE_CARRIED,
    TYPE_COUNT,        /* the number of types that are not arrays */
    TYPE_ARRAY = 0x40, /* added to the id of the element: see ARRAY_OF */
} TypeId;

/*
 * An array of arrays has the same type id as a flat array. ELEMENT_OF leaves a scalar type
 * unchanged.
 */
#define ARRAY_OF(id) ((TypeId)((id) | TYPE_ARRAY))
#define ELEMENT_OF(id) ((TypeId)((id) & (TYPE_ARRAY - 1)))

typedef struct Collation Collation; /* collation.h */
typedef struct NamedType NamedType; /* named.h */
typedef struct TypeSet TypeSet;     /* named.h */

/* The modifier and the collation of an array apply to its elements. */
typedef struct Type {
    TypeId id;
    int32_t mod; /* PostgreSQL's typmod, in its encoding; -1 for none */
    /* Borrowed. NULL stands for the default collation: see type_for_ordering. */
    const Collation *collation;
    /* Borrowed. The enum, domain or carried type that this is, or is an array of. Usually NULL. */
    const NamedType *named;
} Type;

static inline Type type_of(TypeId id)
{
    return (Type){ .id = id, .mod = -1 };
}

static inline bool type_is_array(TypeId id)
{
    return id & TYPE_ARRAY;
}

/* Removes the domains over arrays, and leaves what the elements are. Defined in named.c. */
const NamedType *named_of_elements(const NamedType *named);

static inline Type type_array(Type element)
{
    if (element.named)
        element.named = named_of_elements(element.named);
    element.id = ARRAY_OF(element.id);
    return element;
}

static inline Type type_element(Type array)
{
    if (array.named)
        array.named = named_of_elements(array.named);
    array.id = ELEMENT_OF(array.id);
    return array;
}

static inline bool type_is_collatable(TypeId id)
{
    id = ELEMENT_OF(id);
    return id == TYPE_TEXT || id == TYPE_VARCHAR || id == TYPE_BPCHAR || id == TYPE_CITEXT;
}

static inline bool type_is_enum(TypeId id)
{
    return ELEMENT_OF(id) == TYPE_ENUM;
}

static inline bool type_is_carried(TypeId id)
{
    return ELEMENT_OF(id) == TYPE_CARRIED;
}

/* Whether every PostgreSQL database has the type, and knows it by type_oid. */
static inline bool type_is_standard(Type type)
{
    return !type.named && ELEMENT_OF(type.id) < TYPE_CITEXT;
}

/*
 * Whether two types are the same but for their modifiers, collations and domains. Unlike comparing
 * ids, this tells one enum or carried type from another.
 */
bool type_same(Type a, Type b);

/*
 * Returns the type by which a mirror keys a column. Such a key never depends on a collation, so
 * citext is keyed as it is spelt.
 */
static inline Type type_for_identity(Type type)
{
    if (ELEMENT_OF(type.id) == TYPE_CITEXT)
        return type_of(type_is_array(type.id) ? ARRAY_OF(TYPE_TEXT) : TYPE_TEXT);
    return type;
}

/*
 * Whether the type's order depends on a collation. Strings inside jsonb always use the default one.
 */
static inline bool type_orders_text(TypeId id)
{
    return type_is_collatable(id) || ELEMENT_OF(id) == TYPE_JSONB;
}

/*
 * Returns the type with the default collation filled in, for ordering values. value_compare and
 * key_encode_ordered do not know the default collation, so without this they order such text by
 * bytes.
 */
static inline Type type_for_ordering(Type type, const Collation *default_collation)
{
    if (!type.collation && type_orders_text(type.id))
        type.collation = default_collation;
    return type;
}

/*
 * Whether SQL can compare, group and sort the type. It cannot for json, and Freshet cannot for
 * carried types. value_compare and the key form work on every type, so that any row can be told
 * from another.
 */
bool type_is_comparable(TypeId id);

/*
 * Finds a type by the name that PostgreSQL's parser gives it ("int4", "bpchar"), and applies its
 * modifiers. It knows only the built-in types: type_resolve in named.h knows all.
 */
bool type_lookup(const char *name, const int32_t *mods, size_t mod_count, Type *out, Error *err);

/* Prints a type as format_type() does: "numeric(10,2)", "timestamp(3) with time zone". */
void type_format(Type type, Buf *out);

/* Returns the type's SQL name without modifiers, for messages. */
const char *type_name(TypeId id);

/* Like type_name, but names the enum, domain or carried type. */
void type_put_name(Type type, Buf *out);

/* Unless type_is_standard, the result only tells the id from other ids, and no server knows it. */
uint32_t type_oid(TypeId id);

/* Gets the declared precision and scale of a numeric type. Returns false if it has none. */
bool type_numeric_limits(Type type, int *precision, int *scale);

/* Whether equal values can differ in their bytes: 1.0 and 1.00, 0 and -0, '1 mon' and '30 days'. */
bool type_has_multiple_representations(Type type);

typedef struct Column {
    const char *name;
    Type type;
    bool nullable;
} Column;

typedef struct Schema {
    Column *columns;
    size_t count;
} Schema;
