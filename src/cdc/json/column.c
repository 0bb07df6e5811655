/* Undoes what JSON does to a column's value: escapes, base64 for bytes, objects for structs. */
#include "column.h"

#include "cdc/debezium_types/base64.h"

/* A decimal's bytes are not kept, so short ones stay on the stack. */
enum { SHORT_BASE64 = 64 };

static bool decode_base64(const WireType *wire, Bytes text, uint8_t *room, Bytes *out, Error *err)
{
    out->data = room;
    if (base64_decode(text, false, room, &out->len))
        return true;
    error_fill(err, SQLSTATE_INVALID_TEXT, "the string is not valid base64");
    return wire->described ? false : wire_hint(wire, err);
}

bool json_column_base64(const WireType *wire, Bytes text, Arena *arena, Bytes *out, Error *err)
{
    return decode_base64(wire, text, arena_alloc(arena, text.len), out, err);
}

static bool read_decimal(const WireType *wire, Bytes base64, Arena *arena, Value *out, Error *err)
{
    uint8_t stack[SHORT_BASE64];
    uint8_t *room = base64.len <= sizeof stack ? stack : arena_alloc(arena, base64.len);
    Bytes unscaled;
    return decode_base64(wire, base64, room, &unscaled, err) &&
           wire_read_decimal(wire, unscaled, wire->scale, arena, out, err);
}

static bool unescape(const WireType *wire, JsonToken string, Arena *arena, Bytes *out, Error *err)
{
    if (wire->source->invalid_text == INVALID_TEXT_REPLACE)
        *out = token_text(string, arena);
    else if (!token_unescape(string, arena, out, err))
        return wire_hint_invalid_text(err);
    return !memchr(out->data, 0, out->len) || wire_clean_text(wire, out, arena, err);
}

static bool read_string(const WireType *wire, const JsonToken *token, Arena *arena, Value *out,
                        Error *err)
{
    Bytes text = token_inside(*token);
    if (token->kind == TOKEN_ESCAPED_STRING && !unescape(wire, *token, arena, &text, err))
        return false;
    if (wire->kind == WIRE_DECIMAL)
        return read_decimal(wire, text, arena, out, err);
    if (wire->kind != WIRE_BYTES && wire->kind != WIRE_BITS)
        return wire_read_text(wire, text, arena, out, err);
    Bytes bytes;
    return json_column_base64(wire, text, arena, &bytes, err) &&
           wire_read_bytes(wire, bytes, arena, out, err);
}

/* A json or jsonb column takes any struct, map or array as it is written. */
static bool read_container(const WireType *wire, JsonToken token, Arena *arena, Value *out,
                           Error *err)
{
    if (wire->type.id == TYPE_JSON || wire->type.id == TYPE_JSONB)
        return wire_read_text(wire, token.text, arena, out, err);
    if (wire->type.id == TYPE_CARRIED) {
        *out = wire_read_carried_json(wire, token.text, arena);
        return true;
    }
    if (token.kind == TOKEN_OBJECT)
        return json_column_read_struct(wire, token, arena, out, err);
    return type_is_array(wire->type.id) ? json_column_read_array(wire, token, arena, out, err)
                                        : wire_refuse(wire, "an array", err);
}

bool json_column_read_other(const WireType *wire, const JsonToken *token, Arena *arena, Value *out,
                            Error *err)
{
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
    case TOKEN_ARRAY:
        return read_container(wire, *token, arena, out, err);
    default:
        return wire_refuse(wire, token_describe(*token), err);
    }
}
