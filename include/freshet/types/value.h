/*
 * One SQL value in 16 bytes. It does not know its type, and borrows the bytes that it points to.
 *
 *   boolean, integers       i
 *   real, double precision  f; a real is a float, widened
 *   date                    i: days from 2000-01-01; INT32_MIN and INT32_MAX are the infinities
 *   time                    i: microseconds from midnight
 *   timestamp, timestamptz  i: microseconds from 2000-01-01; INT64_MIN and INT64_MAX likewise
 *   text types, bytea       data and len; text is valid UTF-8 without NUL; char(n) is padded
 *   uuid, interval          data and len (16), not aligned
 *   numeric                 see numeric.h
 *   json, jsonb             see json.h and jsonb.h
 *   timetz, inet, cidr      see timetz.h and network.h
 *   money                   i: cents
 *   bit, varbit             data and len: the characters 0 and 1
 *   citext, enums           data and len: the text or the label
 *   carried types           data and len: PostgreSQL's text form
 *   arrays                  see array.h
 *
 * `len` is 0 whenever a value points to nothing, so a value can be copied without its type.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/types/type.h"

typedef struct Value {
    union {
        int64_t i;
        double f;
        const uint8_t *data;
    };
    uint32_t len;
    int16_t scale; /* numeric only */
    uint8_t form;  /* numeric only */
    bool null;
} Value;

#define VALUE_NULL ((Value){ .null = true })

static inline Value value_int(int64_t i)
{
    return (Value){ .i = i };
}

static inline Value value_float(double f)
{
    return (Value){ .f = f };
}

static inline Value value_of_bytes(Bytes bytes)
{
    return (Value){ .data = bytes.data, .len = (uint32_t)bytes.len };
}

static inline Bytes value_bytes(Value value)
{
    return bytes_of(value.data, value.len);
}

/*
 * Whether two values have the same representation. This is stricter than SQL's equality: 1.0
 * differs from 1.00. Two empty texts may count as different, because their pointers are compared.
 */
static inline bool value_identical(Value a, Value b)
{
    if (a.null || b.null)
        return a.null == b.null;
    if (a.scale != b.scale || a.form != b.form)
        return false;
    return a.len || b.len ? bytes_equal(value_bytes(a), value_bytes(b)) : a.i == b.i;
}

/* Returns a copy of the value whose bytes live as long as `arena`. */
static inline Value value_copy(Arena *arena, Value value)
{
    if (value.len)
        value.data = arena_copy(arena, value_bytes(value)).data;
    return value;
}

typedef struct Zone Zone; /* zone.h */

/*
 * Compares two values that are not NULL, in SQL's order. Text is ordered by the type's collation.
 */
int value_compare(Type type, Value a, Value b);

/*
 * Parses text as PostgreSQL's input function does, and applies the type's modifier as an assignment
 * would.
 */
bool value_parse(Type type, Bytes text, const Zone *zone, Arena *arena, Value *out, Error *err);

/* Prints a value as PostgreSQL's output function does by default. It must not be NULL. */
void value_format(Type type, Value value, const Zone *zone, Buf *out);

/*
 * Appends PostgreSQL's binary form of a value, without the length before it. It must not be NULL.
 */
void value_send(Type type, Value value, Buf *out);

/*
 * Makes a value fit the type's modifier: rounds numbers and times, pads char(n). Text that is too
 * long is cut if `explicit_cast`, and otherwise an error unless only spaces are lost.
 */
bool value_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value, Error *err);
