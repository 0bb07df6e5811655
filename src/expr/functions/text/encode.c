/*
 * Implements the functions that convert between text and bytes: encodings, code points, single
 * bytes and bits, and digests.
 */
#include <ctype.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <strings.h>

#include "freshet/base/hex.h"
#include "freshet/types/array.h"
#include "text_internal.h"

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool encode_hex(FunctionCall *call, Bytes bytes, Value *out)
{
    if (!text_fits(call, 2 * bytes.len))
        return false;
    uint8_t *hex = arena_alloc(call->arena, 2 * bytes.len);
    hex_encode(bytes, hex);
    return result_bytes(out, bytes_of(hex, 2 * bytes.len));
}

static bool encode_base64(FunctionCall *call, Bytes bytes, Value *out)
{
    enum { LINE_BYTES = 57, LINE_DIGITS = 76 };

    Buf *text = text_begin(call);
    while (bytes.len) {
        Bytes line = take_bytes(&bytes, LINE_BYTES);
        uint8_t *digits = buf_reserve(text, LINE_DIGITS + 1);
        text->len += (size_t)EVP_EncodeBlock(digits, line.data, (int)line.len);
        if (line.len == LINE_BYTES)
            buf_put_byte(text, '\n');
    }
    return text_finish(call, out);
}

static bool encode_escape(FunctionCall *call, Bytes bytes, Value *out)
{
    Buf *text = text_begin(call);
    while (bytes.len && text->len <= TEXT_MAX_BYTES) {
        uint8_t byte = take_byte(&bytes);
        if (byte == 0 || byte >= 0x80)
            buf_printf(text, "\\%03o", byte);
        else if (byte == '\\')
            buf_put_str(text, "\\\\");
        else
            buf_put_byte(text, byte);
    }
    return text_finish(call, out);
}

/* The hex and escape encodings are the two forms of a bytea literal. */
static bool read_literal(FunctionCall *call, const char *prefix, Bytes text, Value *out)
{
    Buf *literal = text_begin(call);
    buf_put_str(literal, prefix);
    buf_put_bytes(literal, text);
    return value_parse(type_of(TYPE_BYTEA), buf_bytes(literal), NULL, call->arena, out, call->err);
}

static bool decode_hex(FunctionCall *call, Bytes text, Value *out)
{
    return read_literal(call, "\\x", text, out);
}

static bool decode_escape(FunctionCall *call, Bytes text, Value *out)
{
    if (bytes_starts_with(text, bytes_str("\\x")))
        return error_set(call->err, SQLSTATE_INVALID_TEXT, "invalid input syntax for type bytea");
    return read_literal(call, "", text, out);
}

/*
 * As in PostgreSQL, more text may follow the padding. Each later group then gives as few bytes as
 * the padded one.
 */
static bool decode_base64(FunctionCall *call, Bytes text, Value *out)
{
    Buf *bytes = text_begin(call);
    uint32_t group = 0;
    size_t digits = 0;
    size_t group_bytes = 3;
    while (text.len) {
        Bytes symbol = text_take_character(&text);
        const char *digit = strchr(base64_digits, symbol.data[0]);
        if (!digit && strchr(" \t\n\r", symbol.data[0]))
            continue;
        if (!digit && symbol.data[0] != '=')
            return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                             "invalid symbol \"%.*s\" found while decoding base64 sequence",
                             BYTES_ARGS(symbol));
        if (!digit && group_bytes == 3) {
            if (digits < 2)
                return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                                 "unexpected \"=\" while decoding base64 sequence");
            group_bytes = digits - 1;
        }
        group = group << 6 | (digit ? (uint32_t)(digit - base64_digits) : 0);
        digits = (digits + 1) % 4;
        for (size_t i = 0; digits == 0 && i < group_bytes; i++)
            buf_put_byte(bytes, (uint8_t)(group >> (16 - 8 * i)));
    }
    if (digits)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "invalid base64 end sequence");
    return text_finish(call, out);
}

enum { ENCODE, DECODE };

static bool recode(FunctionCall *call, const Value *args, Value *out)
{
    static const struct {
        const char *name;
        bool (*ways[2])(FunctionCall *call, Bytes in, Value *out);
    } encodings[] = {
        { "base64", { encode_base64, decode_base64 } },
        { "escape", { encode_escape, decode_escape } },
        { "hex", { encode_hex, decode_hex } },
    };

    Bytes name = value_bytes(args[1]);
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (name.len == strlen(encodings[i].name) &&
            strncasecmp((const char *)name.data, encodings[i].name, name.len) == 0)
            return encodings[i].ways[call->variant](call, value_bytes(args[0]), out);
    }
    return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "unrecognized encoding: \"%.*s\"",
                     BYTES_ARGS(name));
}

/*
 * Implements convert_to and convert_from. Only the letters and digits of the encoding's name are
 * compared.
 */
static bool convert(FunctionCall *call, const Value *args, Value *out)
{
    Buf *name = text_begin(call);
    for (size_t i = 0; i < args[1].len; i++) {
        if (isalnum(args[1].data[i]))
            buf_put_byte(name, (uint8_t)tolower(args[1].data[i]));
    }
    if (strcmp(buf_str(name), "utf8") != 0 && strcmp(buf_str(name), "unicode") != 0)
        return error_set(call->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "encoding \"%.*s\" is not supported, only UTF8",
                         BYTES_ARGS(value_bytes(args[1])));
    *out = args[0];
    return utf8_check(value_bytes(args[0]), call->err);
}

static bool first_code_point(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    Bytes text = value_bytes(args[0]);
    return result_int(out, utf8_take(&text));
}

static bool character_of(FunctionCall *call, const Value *args, Value *out)
{
    int code = (int)args[0].i;
    if (code < 0)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "character number must be positive");
    if (code == 0)
        return error_set(call->err, SQLSTATE_LIMIT_EXCEEDED, "null character not permitted");
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return error_set(call->err, SQLSTATE_LIMIT_EXCEEDED,
                         "requested character %s for encoding: %d",
                         code > 0x10ffff ? "too large" : "not valid", code);
    utf8_put(text_begin(call), (uint32_t)code);
    return text_finish(call, out);
}

static bool to_hex(FunctionCall *call, const Value *args, Value *out)
{
    uint64_t mask = call_arg_type(call, 0) == TYPE_INT4 ? UINT32_MAX : UINT64_MAX;
    buf_printf(text_begin(call), "%" PRIx64, (uint64_t)args[0].i & mask);
    return text_finish(call, out);
}

/* The variant of get_field and set_field is the width of a field in bits. */
enum { BIT = 1, BYTE = 8 };

static bool check_index(FunctionCall *call, const Value *args)
{
    int64_t count = (int64_t)args[0].len * BYTE / call->variant;
    if (args[1].i >= 0 && args[1].i < count)
        return true;
    return error_set(call->err, SQLSTATE_ARRAY_SUBSCRIPT,
                     "index %" PRId64 " out of valid range, 0..%" PRId64, args[1].i, count - 1);
}

static bool get_field(FunctionCall *call, const Value *args, Value *out)
{
    if (!check_index(call, args))
        return false;
    int64_t bit = args[1].i * call->variant;
    return result_int(out, args[0].data[bit / BYTE] >> bit % BYTE & ((1 << call->variant) - 1));
}

static bool set_field(FunctionCall *call, const Value *args, Value *out)
{
    if (!check_index(call, args))
        return false;
    if (call->variant == BIT && args[2].i != 0 && args[2].i != 1)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "new bit must be 0 or 1");
    int64_t bit = args[1].i * call->variant;
    uint8_t *copy = memcpy(arena_alloc(call->arena, args[0].len), args[0].data, args[0].len);
    copy[bit / BYTE] &= (uint8_t) ~(((1 << call->variant) - 1) << bit % BYTE);
    copy[bit / BYTE] |= (uint8_t)((uint8_t)args[2].i << bit % BYTE);
    return result_bytes(out, bytes_of(copy, args[0].len));
}

/* The SQL function has the same name as the digest has in OpenSSL. */
static bool digest(FunctionCall *call, const Value *args, Value *out)
{
    const char *name = call->expr->function->name;
    uint8_t sum[EVP_MAX_MD_SIZE];
    size_t len;
    if (!EVP_Q_digest(NULL, name, NULL, args[0].data, args[0].len, sum, &len))
        return error_set(call->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "this system's OpenSSL does not provide %s", name);
    if (call->expr->type.id == TYPE_TEXT)
        return encode_hex(call, bytes_of(sum, len), out);
    return result_bytes(out, arena_copy(call->arena, bytes_of(sum, len)));
}

static const Function rows[] = {
    BINARY("encode", TYPE_BYTEA, TYPE_TEXT, TYPE_TEXT, recode, .variant = ENCODE),
    BINARY("decode", TYPE_TEXT, TYPE_TEXT, TYPE_BYTEA, recode, .variant = DECODE),
    BINARY("convert_to", TYPE_TEXT, TYPE_TEXT, TYPE_BYTEA, convert),
    BINARY("convert_from", TYPE_BYTEA, TYPE_TEXT, TYPE_TEXT, convert),
    UNARY("ascii", TYPE_TEXT, TYPE_INT4, first_code_point),
    UNARY("chr", TYPE_INT4, TYPE_TEXT, character_of),
    UNARY("to_hex", TYPE_INT4, TYPE_TEXT, to_hex),
    UNARY("to_hex", TYPE_INT8, TYPE_TEXT, to_hex),
    BINARY("get_byte", TYPE_BYTEA, TYPE_INT4, TYPE_INT4, get_field, .variant = BYTE),
    BINARY("get_bit", TYPE_BYTEA, TYPE_INT8, TYPE_INT4, get_field, .variant = BIT),
    TERNARY("set_byte", TYPE_BYTEA, TYPE_INT4, TYPE_INT4, TYPE_BYTEA, set_field, .variant = BYTE),
    TERNARY("set_bit", TYPE_BYTEA, TYPE_INT8, TYPE_INT4, TYPE_BYTEA, set_field, .variant = BIT),
    UNARY("md5", TYPE_TEXT, TYPE_TEXT, digest),
    UNARY("md5", TYPE_BYTEA, TYPE_TEXT, digest),
    UNARY("sha224", TYPE_BYTEA, TYPE_BYTEA, digest),
    UNARY("sha256", TYPE_BYTEA, TYPE_BYTEA, digest),
    UNARY("sha384", TYPE_BYTEA, TYPE_BYTEA, digest),
    UNARY("sha512", TYPE_BYTEA, TYPE_BYTEA, digest),
};

const FunctionFamily encode_family = { rows, COUNT_OF(rows) };
