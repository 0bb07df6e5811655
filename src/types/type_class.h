/*
 * Declares TypeClass, which holds the functions that implement one SQL type. A new type needs a
 * TypeId, a TypeClass in the file for its kind of type, a row in each table of type.c, and literals
 * in tests/support/literals.c.
 */
#pragma once

#include "freshet/types/value.h"

/* PostgreSQL adds this to the lengths and precisions in the typmods of text types and numeric. */
enum { TYPMOD_BIAS = 4 };

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

/* How a Value holds the type, which decides its stored forms (row.c). */
typedef enum ValueStorage {
    STORAGE_BYTES, /* data and len; the class supplies the key */
    STORAGE_TEXT,  /* data and len, without NUL, in byte order */
    STORAGE_NAMED, /* data and len, without NUL; the order depends on the Type's NamedType */
    STORAGE_INT,
    STORAGE_FLOAT,
    STORAGE_NUMERIC,
    STORAGE_INTERVAL,
    STORAGE_ARRAY
} ValueStorage;

typedef struct TypeInput {
    Type type;
    Bytes text; /* valid UTF-8 */
    const Zone *zone;
    Arena *arena;
} TypeInput;

/* None of these functions is called with a NULL value. */
typedef struct TypeClass {
    const char *name;     /* in pg_type */
    const char *sql_name; /* in messages */
    uint32_t oid;
    ValueStorage storage;
    bool incomparable; /* SQL cannot compare the type, but it still needs `compare` and `key` */
    bool (*parse)(const TypeInput *in, Value *out, Error *err);
    void (*format)(Type type, Value value, const Zone *zone, Buf *out);
    void (*send)(Type type, Value value, Buf *out);

    /* Absent for STORAGE_INT. */
    int (*compare)(Value a, Value b);

    /* For STORAGE_BYTES: appends the key form, apart from its first byte. */
    void (*key)(Value value, Buf *out);

    /* For STORAGE_NAMED, in place of those two. */
    int (*named_compare)(Type type, Value a, Value b);
    void (*named_key)(Type type, Value value, bool ordered, Buf *out);

    /* Absent if equal values always have equal bytes. */
    bool (*has_multiple_representations)(Type type);

    /*
     * These are for types that take modifiers. `format_name` and `apply_typmod` are called only if
     * the type has one.
     */
    bool (*parse_typmod)(Type *type, const int32_t *mods, size_t count, Error *err);
    void (*format_name)(Type type, Buf *out);
    bool (*apply_typmod)(Type type, bool explicit_cast, Arena *arena, Value *value, Error *err);
} TypeClass;

extern const TypeClass *const type_classes[TYPE_ARRAY + TYPE_COUNT];

/* One class serves every array type. It has no name and no oid. */
extern const TypeClass array_class;
int array_compare(Type type, Value a, Value b);
void array_key(Type type, Value array, bool ordered, Buf *out);
bool array_parse(const TypeInput *in, Value *out, Error *err);
void array_format(Type type, Value array, const Zone *zone, Buf *out);

extern const TypeClass bool_class, int2_class, int4_class, int8_class, float4_class, float8_class,
    numeric_class, unknown_class, text_class, varchar_class, bpchar_class, bytea_class, uuid_class,
    date_class, time_class, timestamp_class, timestamptz_class, interval_class, json_class,
    jsonb_class, timetz_class, money_class, inet_class, cidr_class, bit_class, varbit_class,
    citext_class, enum_class, carried_class;

/*
 * Appends the ascending key, under the type's collation. Unless it is `ordered`, an enum's key is
 * only its label. Defined in key.c.
 */
void key_put(Type type, Value value, bool ordered, Buf *out);

/* jsonb's `compare` and `key`, with the strings ordered by a collation. Defined in json/jsonb.c. */
int jsonb_collated_compare(const Collation *collation, Value a, Value b);
void jsonb_collated_key(const Collation *collation, Value value, Buf *out);

/*
 * Returns the bytes of a text value that are compared: for char(n), all but the padding. Defined in
 * text.c.
 */
Bytes text_to_compare(TypeId id, Value value);

/* Whether PostgreSQL or a common extension has a carried type of this name. In named/resolve.c. */
bool name_is_known_type(const char *name);

/* Functions that several classes share. Defined in type.c. */
bool class_parse_text(const TypeInput *in, Value *out, Error *err);
void class_format_text(Type type, Value value, const Zone *zone, Buf *out);
/* Checks the modifier of a type that has a length. */
bool class_check_length(const char *name, const int32_t *mods, size_t count, int32_t max,
                        Error *err);
int class_compare_bytes(Value a, Value b);
void class_send_int32(Type type, Value value, Buf *out);
void class_send_int64(Type type, Value value, Buf *out);
void class_send_bytes(Type type, Value value, Buf *out);
/* For `has_multiple_representations`: always true, and true unless the type has a modifier. */
bool class_always(Type type);
bool class_unless_typmod(Type type);

/* Reports "invalid input syntax for type ...", and returns false. */
static inline bool class_bad_syntax(const TypeInput *in, Error *err)
{
    return error_set(err, SQLSTATE_INVALID_TEXT, "invalid input syntax for type %s: \"%.*s\"",
                     type_name(in->type.id), BYTES_ARGS(in->text));
}
