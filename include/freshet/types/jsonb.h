/*
 * Declares the jsonb type. A value is a tree stored in `data` and `len`, and each node of the tree
 * is a run of bytes that is itself a complete jsonb value. Reading a member therefore copies and
 * parses nothing: an element is found in constant time, and a key by binary search. Two values have
 * the same bytes only if they print the same. Strings compare bytewise.
 */
#pragma once

#include "freshet/types/value.h"

/* How deeply arrays and objects can nest in json and jsonb. This limit bounds all recursion. */
enum { JSON_MAX_NESTING = 1000 };

/* The kinds of JSON value, in the order in which they sort. */
typedef enum JsonbKind {
    JSONB_NULL,
    JSONB_STRING,
    JSONB_NUMBER,
    JSONB_BOOLEAN,
    JSONB_ARRAY,
    JSONB_OBJECT
} JsonbKind;

static inline JsonbKind jsonb_kind(Bytes node)
{
    return (JsonbKind)node.data[0];
}

static inline bool jsonb_is_scalar(Bytes node)
{
    return jsonb_kind(node) < JSONB_ARRAY;
}

static inline bool jsonb_is_string(Bytes node, Bytes text)
{
    return take_byte(&node) == JSONB_STRING && bytes_equal(node, text);
}

/* Returns the name that jsonb_typeof gives: "string", "boolean" and so on. */
const char *jsonb_kind_name(JsonbKind kind);

/* Returns the text, numeric or boolean that a scalar node holds, or NULL for JSON's null. */
Value jsonb_scalar(Bytes node);

/*
 * The children of a node: an array's elements, or an object's keys and values in turn. A scalar has
 * none. Keys are string nodes without duplicates, sorted by length and then by bytes.
 */
typedef struct JsonbItems {
    size_t count;
    const uint8_t *node;
    const uint8_t *bounds;
    size_t width;
} JsonbItems;

JsonbItems jsonb_items(Bytes node);
Bytes jsonb_item(const JsonbItems *items, size_t index);

/* Finds the index of the value under `key` among an object's items. */
bool jsonb_find(const JsonbItems *object, Bytes key, size_t *index);

/*
 * Compares two nodes inside documents. For whole documents use value_compare, which sorts [] first.
 */
int jsonb_compare_nodes(const Collation *collation, Bytes a, Bytes b);

/*
 * These print as the output function and jsonb_pretty do. jsonb_print_pretty fails if the
 * indentation makes the text too large.
 */
void jsonb_print(Bytes node, Buf *out);
bool jsonb_print_pretty(Bytes node, Buf *out, Error *err);

/*
 * Writes one value, depth first. A zeroed JsonbWriter is empty. An object's keys may come in any
 * order, and the last of equal keys wins. After a failure the writer can only be freed.
 */
typedef struct JsonbWriter {
    Buf out;
    Buf starts;    /* size_t: where each node of the open containers begins */
    size_t open;   /* the index in `starts` of the innermost open container */
    Arena scratch; /* lasts as long as the writer */
} JsonbWriter;

void jsonb_write_node(JsonbWriter *writer, Bytes node);

/* `scalar` has the form that jsonb_scalar returns. A number must be finite. */
void jsonb_write_scalar(JsonbWriter *writer, JsonbKind kind, Value scalar);

/* Checks and converts JSON text. */
bool jsonb_write_text(JsonbWriter *writer, Bytes text, Error *err);

void jsonb_write_open(JsonbWriter *writer, JsonbKind kind);

/* Fails if the container is nested too deeply or is too large. */
bool jsonb_write_close(JsonbWriter *writer, Error *err);

/* Frees the writer. If `written` is true, it first copies the value to `out`. Returns `written`. */
bool jsonb_writer_end(JsonbWriter *writer, bool written, Arena *arena, Value *out);
