/*
 * The jsonb type. A value is a tree in `data` and `len`, whose every node is a run of bytes that is
 * itself a whole value. So reading a member copies and parses nothing: an element is found in
 * constant time, and a key by binary search. Two values have the same bytes only if they print the
 * same. Strings compare bytewise.
 */
#pragma once

#include "freshet/types/value.h"

/* The most arrays and objects inside one another, in json and jsonb. It bounds all recursion. */
enum { JSON_MAX_NESTING = 1000 };

/* In the order in which they sort. */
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

/* "string", "boolean" and so on. */
const char *jsonb_kind_name(JsonbKind kind);

/* The text, numeric or boolean that a node of that kind holds. NULL for null. */
Value jsonb_scalar(Bytes node);

/*
 * What a node holds: an array's elements, or an object's keys and values in turn, or nothing. Keys
 * are string nodes, without duplicates, the shorter first.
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

/* The order of two nodes within documents. At the top, value_compare differs for []. */
int jsonb_compare_nodes(const Collation *collation, Bytes a, Bytes b);

/* As the output function does, and as jsonb_pretty does, whose indents can make it too large. */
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

/* `scalar` is as jsonb_scalar returns it. A number is finite. */
void jsonb_write_scalar(JsonbWriter *writer, JsonbKind kind, Value scalar);

/* Checks and converts JSON text. */
bool jsonb_write_text(JsonbWriter *writer, Bytes text, Error *err);

void jsonb_write_open(JsonbWriter *writer, JsonbKind kind);

/* Fails if the container is nested too deeply or is too large. */
bool jsonb_write_close(JsonbWriter *writer, Error *err);

/* Frees the writer, and if `written` copies its value to `out` first. Returns `written`. */
bool jsonb_writer_end(JsonbWriter *writer, bool written, Arena *arena, Value *out);
