/* Reads the schemas and the values of columns, in the JSON of Kafka Connect's converter. */
#pragma once

#include "cdc/decode/column_match.h"
#include "freshet/cdc/debezium_types.h"
#include "token.h"

/*
 * Fills in a WireType for each of the source's columns from an embedded schema. That is a key's
 * schema, or with `envelope` a value's, flat or not. Columns that it does not describe go by their
 * declarations. `wires` has room for all the columns once for each DatabaseKind.
 */
bool json_columns_describe(const SourceDef *source, ColumnMatcher *matcher, JsonToken schema,
                           bool envelope, WireType *wires, Arena *scratch, Error *err);

/* For a column of an array type. */
bool json_column_read_array(const WireType *wire, JsonToken array, Arena *arena, Value *out,
                            Error *err);

/* For an object, unless the column is json or jsonb. */
bool json_column_read_struct(const WireType *wire, JsonToken object, Arena *arena, Value *out,
                             Error *err);

bool json_column_base64(const WireType *wire, Bytes text, Arena *arena, Bytes *out, Error *err);

/* The part of json_column_read that is not inlined. */
bool json_column_read_other(const WireType *wire, const JsonToken *token, Arena *arena, Value *out,
                            Error *err);

/* Converts a value that is present and not null. The result may borrow from the token. */
static inline bool json_column_read(const WireType *wire, const JsonToken *token, Arena *arena,
                                    Value *out, Error *err)
{
    int64_t integer;
    /* -0 is converted from its digits, because a float keeps the sign. */
    if (token->kind == TOKEN_INTEGER && parse_json_integer(token->text, &integer) &&
        (integer || token->text.len == 1))
        return wire_read_integer(wire, integer, arena, out, err);
    return json_column_read_other(wire, token, arena, out, err);
}
