/*
 * The two stored forms of values.
 *
 * The exact form is compact and canonical: two values have the same bytes only if they would print
 * the same. A row is its values' exact forms, one after another.
 *
 * The key form cannot be read back. memcmp on it gives SQL's order and equality (1.0 = 1.00, NULL
 * equal to NULL), and no key is a prefix of another, so keys of several columns are concatenated.
 */
#pragma once

#include "freshet/types/value.h"

void value_encode(Type type, Value value, Buf *out);

/* Takes one value from the front of `in`. The result borrows those bytes. */
Value value_decode(Type type, Bytes *in);

/* The same, but returns the value's exact form, for comparing or copying it. */
static inline Bytes value_take_encoded(Type type, Bytes *in)
{
    Bytes start = *in;
    value_decode(type, in);
    return bytes_of(start.data, start.len - in->len);
}

void row_encode(const Schema *schema, const Value *row, Buf *out);
void row_decode(const Schema *schema, Bytes encoded, Value *row);

typedef struct KeyOrder {
    bool descending;
    bool nulls_first;
} KeyOrder;

/*
 * Appends a key for grouping and lookups. It is ascending with NULL last, and holds text as its
 * bytes whatever the collation. An enum is held as its label, whatever its position.
 */
void key_encode(Type type, Value value, Buf *out);

/*
 * Appends a key for sorting. Text follows the type's collation, so a new version of the collation's
 * library invalidates the key.
 */
void key_encode_ordered(Type type, Value value, KeyOrder order, Buf *out);

/* Prints a row for a message, as PostgreSQL prints a record: (1,"a b",). */
void row_format(const Schema *schema, const Value *row, const Zone *zone, Buf *out);
