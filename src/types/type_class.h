/*
 * What the registry knows of a type. To add one: a TypeId, a TypeClass in its family's file, a row
 * in each table of type.c, and literals in tests/support/literals.c.
 */
#pragma once

#include "freshet/types/value.h"

/* PostgreSQL adds this to the lengths and precisions in the typmods of text types and numeric. */
enum { TYPMOD_BIAS = 4 };

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

/* How a Value holds the type, which decides its stored forms (row.c). */
typedef enum Storage {
    STORAGE_BYTES, /* data and len; the class supplies the key */
    STORAGE_TEXT,  /* data and len, without NUL, in byte order */
    STORAGE_INT,
    STORAGE_FLOAT,
    STORAGE_NUMERIC,
    STORAGE_INTERVAL,
    STORAGE_ARRAY
} Storage;

typedef struct TypeInput {
    Type type;
    Bytes text; /* valid UTF-8 */
    const Zone *zone;
    Arena *arena;
} TypeInput;

/* No function here is given NULL. */
typedef struct TypeClass {
    const char *name;     /* in pg_type */
    const char *sql_name; /* in messages */
    uint32_t oid;
    Storage storage;
    bool incomparable; /* in SQL; it still needs `compare` and `key` */
    bool (*parse)(const TypeInput *in, Value *out, Error *err);
    void (*format)(Type type, Value value, const Zone *zone, Buf *out);
    void (*send)(Type type, Value value, Buf *out);

    /* Absent for STORAGE_INT. */
    int (*compare)(Value a, Value b);

    /* For STORAGE_BYTES: the key after its first byte. */
    void (*key)(Value value, Buf *out);

    /* Absent if equal values always have equal bytes. */
    bool (*has_spellings)(Type type);

    /* For types with modifiers. `spell` and `fit` are called only if there is one. */
    bool (*modify)(Type *type, const int32_t *mods, size_t count, Error *err);
    void (*spell)(Type type, Buf *out);
    bool (*fit)(Type type, bool explicit_cast, Arena *arena, Value *value, Error *err);
} TypeClass;

extern const TypeClass *const type_classes[TYPE_ARRAY + TYPE_COUNT];

/* One class serves every array type. It has no name and no oid. */
extern const TypeClass array_class;
int array_compare(Type type, Value a, Value b);
void array_key(Type type, Value array, Buf *out);
bool array_parse(const TypeInput *in, Value *out, Error *err);
void array_format(Type type, Value array, const Zone *zone, Buf *out);

extern const TypeClass bool_class, int2_class, int4_class, int8_class, float4_class, float8_class,
    numeric_class, unknown_class, text_class, varchar_class, bpchar_class, bytea_class, uuid_class,
    date_class, time_class, timestamp_class, timestamptz_class, interval_class, json_class,
    jsonb_class;

/* key.c: the ascending key, under the type's collation. */
void key_put(Type type, Value value, Buf *out);

/* jsonb.c: its class's `compare` and `key`, with the strings under a collation. */
int jsonb_collated_compare(const Collation *collation, Value a, Value b);
void jsonb_collated_key(const Collation *collation, Value value, Buf *out);

/* text.c: what counts in a comparison, for a value of any text type. */
Bytes text_compared(TypeId id, Value value);

/* Members that several families share. */
int class_compare_bytes(Value a, Value b);
void class_send_int32(Type type, Value value, Buf *out);
void class_send_int64(Type type, Value value, Buf *out);
void class_send_bytes(Type type, Value value, Buf *out);
bool class_always(Type type);
bool class_unless_modified(Type type);

/* Reports "invalid input syntax for type ...", and returns false. */
static inline bool class_bad_syntax(const TypeInput *in, Error *err)
{
    return error_set(err, SQLSTATE_INVALID_TEXT, "invalid input syntax for type %s: \"%.*s\"",
                     type_name(in->type.id), BYTES_ARGS(in->text));
}
