/*
 * Declares the json type, and the functions that build json and jsonb (see jsonb.h) from SQL
 * values.
 *
 * A json value is its text, in `data` and `len`. SQL gives it no equality or order, but
 * value_compare and the key form order it bytewise, so that ties between rows can be broken.
 */
#pragma once

#include "freshet/types/jsonb.h"

/*
 * Converts a value as to_json and to_jsonb do. `to` is TYPE_JSON or TYPE_JSONB. NULL becomes JSON's
 * null.
 */
bool json_from_value(TypeId to, Type type, Value value, const Zone *zone, Arena *arena, Value *out,
                     Error *err);

/* Converts an array as array_to_json(array, true) does. The array must not be NULL. */
bool json_from_array_in_lines(Type type, Value array, const Zone *zone, Arena *arena, Value *out,
                              Error *err);

/*
 * Builds one JSON array or object. Set the members up to `zone` and leave the rest zero. Then add
 * the elements, or a key and a value in turn, and call json_builder_finish. Call json_builder_free
 * whether or not that succeeded. If keys repeat, json keeps them all and jsonb keeps the last.
 */
typedef struct JsonBuilder {
    TypeId type; /* TYPE_JSON or TYPE_JSONB */
    bool object;
    bool aggregate; /* put spaces where json_agg does, not where json_build_array does */
    const Zone *zone;

    size_t count;       /* of keys and values */
    JsonbWriter writer; /* json uses only its `out` */
} JsonBuilder;

/*
 * Adds an object's key. It fails for arrays, json and jsonb, and for NULL with the message that
 * json_object_agg gives.
 */
bool json_builder_key(JsonBuilder *builder, Type type, Value key, Error *err);
bool json_builder_add(JsonBuilder *builder, Type type, Value value, Error *err);
bool json_builder_finish(JsonBuilder *builder, Arena *arena, Value *out, Error *err);
void json_builder_free(JsonBuilder *builder);

/* Writes `text` as a JSON string. */
void json_text_quote(Bytes text, Buf *out);

/*
 * Checks UTF-8 text as json's input function does. If `decodable`, the escapes must also spell
 * valid text, which rules out \u0000 and half a surrogate pair.
 */
bool json_text_check(Bytes text, bool decodable, Error *err);

/* The functions below take text that has passed json_text_check. */

/* Returns the kind of the first value in `text`. */
JsonbKind json_text_kind(Bytes text);

/* Takes the next string, number, word or punctuation mark. Returns empty bytes at the end. */
Bytes json_text_take_token(Bytes *text);

/*
 * Returns the contents of a decodable string token. They are in `arena` if the token has escapes.
 */
Bytes json_text_unquote(Bytes token, Arena *arena);

/* An iterator over the elements of an array or the members of an object. */
typedef struct JsonTextWalk {
    Bytes rest;
    bool object;
    Bytes key; /* a string token */
    Bytes value;
} JsonTextWalk;

JsonTextWalk json_text_walk(Bytes container);
bool json_text_next(JsonTextWalk *walk);

/* Returns the number of elements of an array, or of members of an object. */
size_t json_text_count(Bytes container);
