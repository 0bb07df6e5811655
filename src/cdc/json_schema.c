/*
 * Reads the schema that the JSON converter embeds. Only each column's type, logical name and scale
 * matter. Defaults are ignored: a null is a NULL.
 */
#include "freshet/cdc/json_column.h"

size_t json_column_find(const Schema *schema, Token name, size_t guess)
{
    for (size_t i = 0; i < schema->count; i++) {
        size_t column = (guess + i) % schema->count;
        if (json_token_is(name, schema->columns[column].name))
            return column;
    }
    return schema->count;
}

static Token row_schema(Token envelope)
{
    Token before = { 0 };
    for (TokenWalk walk = token_walk(token_member(envelope, "fields")); token_next(&walk);) {
        Token name = token_member(walk.value, "field");
        if (json_token_is(name, "after"))
            return walk.value;
        if (json_token_is(name, "before"))
            before = walk.value;
    }
    return before;
}

/* Parameters are strings, so the scale is a number inside one. */
static bool read_scale(Token field, int *scale, Error *err)
{
    Token token = token_member(token_member(field, "parameters"), "scale");
    if (token.kind == TOKEN_STRING) {
        Bytes text = token_inside(token);
        if (!token_scan(text.data, text.data + text.len, 0, &token) || token.text.len != text.len)
            token.kind = TOKEN_ABSENT;
    }
    int64_t value;
    if (!token_to_int64(token, &value) || value != (int)value)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "the schema gives the decimal no scale");
    *scale = (int)value;
    return true;
}

static bool describe_column(const SourceDef *source, size_t column, Token field, Wire *wire,
                            Arena *scratch, Error *err)
{
    if (json_token_is(token_member(field, "type"), "array"))
        field = token_member(field, "items");
    Token name = token_member(field, "name");
    Bytes logical_name = { 0 };
    if (token_is_string(name) && !token_unescape(name, scratch, &logical_name, err))
        return false;
    bool is_bytes = json_token_is(token_member(field, "type"), "bytes");
    *wire = wire_described(source, column, logical_name, is_bytes);
    return wire->kind != WIRE_DECIMAL || read_scale(field, &wire->scale, err);
}

bool json_columns_describe(const SourceDef *source, Token schema, bool envelope, Wire *wires,
                           Arena *scratch, Error *err)
{
    const Schema *declared = &source->schema;
    for (size_t column = 0; column < declared->count; column++)
        wires[column] = wire_declared(source, column);

    Token fields = token_member(envelope ? row_schema(schema) : schema, "fields");
    size_t guess = 0;
    for (TokenWalk walk = token_walk(fields); token_next(&walk);) {
        size_t column = json_column_find(declared, token_member(walk.value, "field"), guess);
        if (column == declared->count)
            continue;
        guess = column + 1;
        if (!describe_column(source, column, walk.value, &wires[column], scratch, err)) {
            error_context(err, "field \"%s\"", declared->columns[column].name);
            return false;
        }
    }
    return true;
}
