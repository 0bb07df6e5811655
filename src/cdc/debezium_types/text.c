/* Converts strings and bytes, and recognises the placeholders among them. */
#include "base64.h"
#include "freshet/base/hex.h"
#include "freshet/types/utf8.h"
#include "wire_internal.h"

#define REPLACEMENT "\xef\xbf\xbd"

enum { UTF8_MAX = 4, ESCAPE_LEN = 6 };

bool wire_hint_invalid_text(Error *err)
{
    error_hint(err, "Set invalid_text to replace, to store U+FFFD in its place.");
    return false;
}

bool wire_is_valid_text(Bytes text)
{
    Error err = { 0 };
    bool valid = utf8_check(text, &err);
    error_clear(&err);
    return valid;
}

Bytes wire_replace_invalid(Bytes text, Arena *arena)
{
    Buf out = { 0 };
    while (text.len) {
        uint8_t first = text.data[0];
        size_t len = first < 0xc0 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : UTF8_MAX;
        bool valid = len == 1 ? first > 0 && first < 0x80
                              : len <= text.len && wire_is_valid_text(bytes_of(text.data, len));
        Bytes character = take_bytes(&text, valid ? len : 1);
        buf_put_bytes(&out, valid ? character : bytes_str(REPLACEMENT));
    }
    Bytes result = arena_copy(arena, buf_bytes(&out));
    buf_free(&out);
    return result;
}

bool wire_clean_text(const WireType *wire, Bytes *text, Arena *arena, Error *err)
{
    if (utf8_check(*text, err))
        return true;
    error_clear(err);
    if (wire->source->invalid_text == INVALID_TEXT_REPLACE) {
        *text = wire_replace_invalid(*text, arena);
        return true;
    }
    error_fill(err, SQLSTATE_INVALID_CHARACTER,
               "the string holds %s, which PostgreSQL cannot store",
               memchr(text->data, 0, text->len) ? "a NUL (\\u0000)" : "invalid UTF-8");
    return wire_hint_invalid_text(err);
}

/* Debezium drops high zero bytes, and knows only the most bits that a varbit can have. */
static size_t count_bits(const WireType *wire, Bytes bytes)
{
    size_t count = bytes.len * 8;
    while (count && !(bytes.data[(count - 1) / 8] >> (count - 1) % 8 & 1))
        count--;
    if (wire->type.id == TYPE_VARBIT)
        return count;
    return MAX(count, (size_t)(wire->type.id == TYPE_BIT && wire->type.mod > 0 ? wire->type.mod
                                                                               : wire->length));
}

static bool read_bit_string(const WireType *wire, Bytes bytes, Arena *arena, Value *out)
{
    size_t count = count_bits(wire, bytes);
    uint8_t *digits = arena_alloc(arena, count);
    for (size_t bit = 0; bit < count; bit++)
        digits[count - 1 - bit] =
            bit / 8 < bytes.len && bytes.data[bit / 8] >> bit % 8 & 1 ? '1' : '0';
    *out = value_of_bytes(bytes_of(digits, count));
    /* Unless a varbit is as long as it can be, it may have had zeros in front. */
    if (wire->type.id == TYPE_VARBIT && (int64_t)count != wire->type.mod)
        out->form = FORM_GUESSED;
    return true;
}

/* Bits come with the lowest byte first. This gives `len` bytes, with the highest first. */
static Bytes reverse_bytes(Bytes bytes, size_t len, Arena *arena)
{
    uint8_t *reversed = arena_zalloc(arena, len);
    for (size_t i = 0; i < MIN(bytes.len, len); i++)
        reversed[len - 1 - i] = bytes.data[i];
    return bytes_of(reversed, len);
}

static bool read_bits(const WireType *wire, Bytes bytes, Arena *arena, Value *out, Error *err)
{
    if (wire_family(wire) == FAMILY_TEXT || wire->type.id == TYPE_BIT ||
        wire->type.id == TYPE_VARBIT)
        return read_bit_string(wire, bytes, arena, out);
    /* A zero byte in front keeps the highest bit from being taken for a sign. */
    if (wire_is_number(wire))
        return wire_read_decimal(wire, reverse_bytes(bytes, bytes.len + 1, arena), 0, arena, out,
                                 err);
    if (wire->type.id != TYPE_BYTEA)
        return wire_refuse(wire, "bytes", err);
    *out = value_of_bytes(reverse_bytes(bytes, (count_bits(wire, bytes) + 7) / 8, arena));
    return true;
}

static bool parse_unknown(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    *out = WIRE_UNAVAILABLE;
    return bytes_equal(text, wire->placeholder) ||
           value_parse(wire->type, text, NULL, arena, out, err);
}

bool wire_read_bytes(const WireType *wire, Bytes bytes, Arena *arena, Value *out, Error *err)
{
    if (wire->type.id == TYPE_CARRIED) {
        *out = wire_read_carried_bytes(wire, bytes);
        return true;
    }
    /* An array of a type that Debezium does not know can come whole, as the bytes of its text. */
    if ((wire->is_unknown || wire->type.id == ARRAY_OF(TYPE_CARRIED)) && wire->kind == WIRE_BYTES)
        return parse_unknown(wire, bytes, arena, out, err);
    if (wire->kind == WIRE_DECIMAL)
        return wire_read_decimal(wire, bytes, wire->scale, arena, out, err);
    if (wire->kind == WIRE_BITS)
        return read_bits(wire, bytes, arena, out, err);
    if (wire->type.id != TYPE_BYTEA)
        return wire_refuse(wire, "bytes", err);
    *out = bytes_equal(bytes, wire->placeholder) ? WIRE_UNAVAILABLE : value_of_bytes(bytes);
    return true;
}

static bool read_binary_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    BinaryHandling handling = wire->source->binary_handling;
    if (handling == BINARY_BYTES)
        return wire_refuse(wire, "a string", err);
    uint8_t *bytes = arena_alloc(arena, text.len);
    size_t len;
    if (handling == BINARY_HEX
            ? !hex_decode(text, bytes, &len)
            : !base64_decode(text, handling == BINARY_BASE64_URL_SAFE, bytes, &len)) {
        error_fill(err, SQLSTATE_INVALID_TEXT, "the string is not valid %s",
                   handling == BINARY_HEX ? "hexadecimal" : "base64");
        return wire_hint(wire, err);
    }
    return wire_read_bytes(wire, bytes_of(bytes, len), arena, out, err);
}

/* The code of the \uXXXX at `at`, or -1. */
static int escape_at(Bytes text, size_t at)
{
    uint8_t code[4];
    size_t len;
    if (at + ESCAPE_LEN > text.len || text.data[at] != '\\' || text.data[at + 1] != 'u' ||
        !hex_decode(bytes_of(text.data + at + 2, 4), code, &len))
        return -1;
    return code[0] << 8 | code[1];
}

/* A document can spell NUL and half a surrogate pair in escapes, which jsonb refuses. */
static Bytes replace_escapes(Bytes document, Arena *arena)
{
    uint8_t *copy = arena_memdup(arena, document.data, document.len);
    for (size_t at = 0; at < document.len; at += document.data[at] == '\\' ? 2 : 1) {
        int code = escape_at(document, at);
        if (code >= 0xd800 && code < 0xdc00 &&
            (escape_at(document, at + ESCAPE_LEN) & ~0x3ff) == 0xdc00)
            at += ESCAPE_LEN;
        else if (code == 0 || (code & ~0x7ff) == 0xd800)
            memcpy(copy + at, (const uint8_t[]){ '\\', 'u', 'f', 'f', 'f', 'd' }, ESCAPE_LEN);
    }
    return bytes_of(copy, document.len);
}

static bool read_document(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    if (wire->type.id == TYPE_JSONB && wire->source->invalid_text == INVALID_TEXT_REPLACE)
        text = replace_escapes(text, arena);
    if (value_parse(wire->type, text, NULL, arena, out, err))
        return true;
    return error_is(err, SQLSTATE_UNTRANSLATABLE_CHARACTER) && wire_hint_invalid_text(err);
}

/* The placeholder of an hstore is {"P":"P"}, where P is the usual placeholder. */
static bool is_map_placeholder(Bytes text, Bytes placeholder)
{
    return text.len == 2 * placeholder.len + 7 &&
           bytes_equal(take_bytes(&text, 2), bytes_str("{\"")) &&
           bytes_equal(take_bytes(&text, placeholder.len), placeholder) &&
           bytes_equal(take_bytes(&text, 3), bytes_str("\":\"")) &&
           bytes_equal(take_bytes(&text, placeholder.len), placeholder) &&
           bytes_equal(text, bytes_str("\"}"));
}

bool wire_read_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    WireFamily family = wire_family(wire);
    Bytes decoded;
    if ((wire->is_unknown || wire->type.id == ARRAY_OF(TYPE_CARRIED)) &&
        wire_decode_unknown(wire, text, arena, &decoded))
        return parse_unknown(wire, decoded, arena, out, err);
    if (family == FAMILY_TIME)
        return wire_read_time_text(wire, text, arena, out, err);
    if (bytes_equal(text, wire->placeholder) || is_map_placeholder(text, wire->placeholder)) {
        *out = WIRE_UNAVAILABLE;
        return true;
    }
    if (family == FAMILY_TEXT) {
        *out = value_of_bytes(text);
        return true;
    }
    if (family == FAMILY_DOCUMENT)
        return read_document(wire, text, arena, out, err);
    if (wire_is_number(wire))
        return wire_read_number_text(wire, text, arena, out, err);
    if (wire->type.id == TYPE_BYTEA)
        return read_binary_text(wire, text, arena, out, err);
    switch (wire->type.id) {
    case TYPE_CARRIED:
        *out = wire_read_carried_text(wire, text, arena);
        return true;
    case TYPE_ENUM:
        if (value_parse(wire->type, text, NULL, arena, out, err))
            return true;
        error_hint(err, "If the label was added upstream, add it to the type's definition.");
        return false;
    case TYPE_UUID:
    case TYPE_TIMETZ:
    case TYPE_INET:
    case TYPE_CIDR:
    case TYPE_BIT:
    case TYPE_VARBIT:
        return value_parse(wire->type, text, NULL, arena, out, err);
    default:
        return wire_refuse(wire, "a string", err);
    }
}
