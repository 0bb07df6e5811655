/* Undoes what JSON does to a column's value: escapes, base64 for bytes, objects for structs. */
#include "freshet/cdc/json_column.h"

#include "freshet/cdc/binary_text.h"

/* A decimal's bytes are not kept, so short ones stay on the stack. */
enum { SHORT_BASE64 = 64 };

static bool decode_base64(const Wire *wire, Bytes text, uint8_t *room, Bytes *out, Error *err)
{
    out->data = room;
    if (base64_decode(text, false, room, &out->len))
        return true;
    error_fill(err, SQLSTATE_INVALID_TEXT, "the string is not valid base64");
    return wire->described ? false : wire_hint(wire, err);
}

static bool read_decimal(const Wire *wire, Bytes base64, int64_t scale, Arena *arena, Value *out,
                         Error *err)
{
    uint8_t stack[SHORT_BASE64];
    uint8_t *room = base64.len <= sizeof stack ? stack : arena_alloc(arena, base64.len);
    Bytes unscaled;
    return decode_base64(wire, base64, room, &unscaled, err) &&
           wire_read_decimal(wire, unscaled, scale, arena, out, err);
}

static bool read_string(const Wire *wire, const Token *token, Arena *arena, Value *out, Error *err)
{
    Bytes text = token_inside(*token);
    if (token->kind == TOKEN_ESCAPED_STRING) {
        if (!token_unescape(*token, arena, &text, err))
            return false;
        if (memchr(text.data, 0, text.len))
            return error_set(err, SQLSTATE_INVALID_CHARACTER,
                             "the string holds a NUL (\\u0000), which PostgreSQL cannot store");
    }
    if (wire->kind == WIRE_DECIMAL)
        return read_decimal(wire, text, wire->scale, arena, out, err);
    if (wire->kind != WIRE_BYTES)
        return wire_read_text(wire, text, arena, out, err);
    Bytes bytes;
    return decode_base64(wire, text, arena_alloc(arena, text.len), &bytes, err) &&
           wire_read_bytes(wire, bytes, arena, out, err);
}

/* The one struct that a column can hold is VariableScaleDecimal. */
static bool read_struct(const Wire *wire, Token object, Arena *arena, Value *out, Error *err)
{
    Token scale_token = { 0 }, value = { 0 };
    for (TokenWalk walk = token_walk(object); token_next(&walk);) {
        if (json_token_is(walk.name, "scale"))
            scale_token = walk.value;
        else if (json_token_is(walk.name, "value"))
            value = walk.value;
    }
    int64_t scale;
    if (!token_to_int64(scale_token, &scale) || !token_is_string(value))
        return wire_refuse(wire, "an object", err);
    Bytes base64;
    return token_unescape(value, arena, &base64, err) &&
           read_decimal(wire, base64, scale, arena, out, err);
}

bool json_column_read_other(const Wire *wire, const Token *token, Arena *arena, Value *out,
                            Error *err)
{
    if (token->kind == TOKEN_ARRAY && type_is_array(wire->type.id))
        return json_column_read_array(wire, *token, arena, out, err);
    switch (token->kind) {
    case TOKEN_INTEGER:
    case TOKEN_NUMBER:
        return wire_read_digits(wire, token->text, arena, out, err);
    case TOKEN_STRING:
    case TOKEN_ESCAPED_STRING:
        return read_string(wire, token, arena, out, err);
    case TOKEN_FALSE:
    case TOKEN_TRUE:
        return wire_read_bool(wire, token->kind == TOKEN_TRUE, out, err);
    case TOKEN_OBJECT:
        return read_struct(wire, *token, arena, out, err);
    default:
        return wire_refuse(wire, token_describe(*token), err);
    }
}
