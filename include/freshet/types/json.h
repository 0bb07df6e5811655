/*
 * The json type, and the making of json and jsonb (see jsonb.h) from SQL values.
 *
 * A json value is its text, in `data` and `len`. SQL gives it no equality or order, but
 * value_compare and the key form order it bytewise, so that ties between rows can be broken.
 */
#pragma once

#include "freshet/types/jsonb.h"

/* As to_json and to_jsonb do; `to` is TYPE_JSON or TYPE_JSONB. NULL becomes JSON's null. */
bool json_from_value(TypeId to, Type type, Value value, const Zone *zone, Arena *arena, Value *out,
                     Error *err);

/* As array_to_json(array, true) does. Not for NULL. */
bool json_from_array_in_lines(Type type, Value array, const Zone *zone, Arena *arena, Value *out,
                              Error *err);

/*
 * Makes one array or object. Set the first members and leave the rest zero; add the elements, or a
 * key and a value in turn; finish. Call json_builder_free whether or not all of that succeeded.
 * Of equal keys json keeps all, and jsonb the last.
 */
typedef struct JsonBuilder {
    TypeId type; /* TYPE_JSON or TYPE_JSONB */
    bool object;
    bool aggregate; /* space json as json_agg and json_object_agg do, not as json_build_array */
    const Zone *zone;

    size_t count;       /* of keys and values */
    JsonbWriter writer; /* json uses only its `out` */
} JsonBuilder;

/* Fails for NULL, with the aggregates' message, and for arrays, json and jsonb. */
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

/* The rest take text that has passed that check. */

/* Of the first value in `text`. */
JsonbKind json_text_kind(Bytes text);

/* Takes the next string, number, word or punctuation mark. Empty at the end. */
Bytes json_text_take_token(Bytes *text);

/* The contents of a decodable string token; in `arena` if it has escapes. */
Bytes json_text_unquote(Bytes token, Arena *arena);

/* Steps through an array or an object. */
typedef struct JsonTextWalk {
    Bytes rest;
    bool object;
    Bytes key; /* a string token */
    Bytes value;
} JsonTextWalk;

JsonTextWalk json_text_walk(Bytes container);
bool json_text_next(JsonTextWalk *walk);

/* Of an array or an object. */
size_t json_text_count(Bytes container);
