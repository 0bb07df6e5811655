/* Defines the types bytea and uuid. */
#include "freshet/base/hex.h"
#include "freshet/types/utf8.h"
#include "scan.h"
#include "type_class.h"

enum { UUID_SIZE = 16 };

static bool take_nibble(Bytes *in, uint8_t *byte, Error *err)
{
    if (in->len == 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "invalid hexadecimal data: odd number of digits");
    int nibble = hex_digit(scan_peek(*in));
    if (nibble < 0) {
        Bytes character = utf8_prefix(*in, 1);
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid hexadecimal digit: \"%.*s\"",
                         BYTES_ARGS(character));
    }
    take_byte(in);
    *byte = (uint8_t)(*byte << 4 | nibble);
    return true;
}

static bool take_hex_byte(Bytes *in, uint8_t *byte, Error *err)
{
    *byte = 0;
    for (int i = 0; i < 2; i++) {
        if (!take_nibble(in, byte, err))
            return false;
    }
    return true;
}

/* Takes a plain byte, two backslashes, or a backslash and three octal digits. */
static bool take_escaped_byte(Bytes *in, uint8_t *byte, Error *err)
{
    *byte = take_byte(in);
    if (*byte != '\\' || scan_char(in, '\\'))
        return true;
    for (int i = 0; i < 3; i++) {
        uint8_t digit = take_byte(in);
        if (digit < '0' || digit > (i == 0 ? '3' : '7'))
            return error_set(err, SQLSTATE_INVALID_TEXT, "invalid input syntax for type bytea");
        *byte = (uint8_t)(*byte << 3 | (digit - '0'));
    }
    return true;
}

static bool separates_hex(int c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static bool bytea_parse(const TypeInput *in, Value *out, Error *err)
{
    Bytes rest = in->text;
    bool hex = bytes_starts_with(rest, bytes_str("\\x"));
    take_bytes(&rest, hex ? 2 : 0);
    uint8_t *bytes = arena_alloc(in->arena, rest.len);
    size_t len = 0;
    while (rest.len) {
        if (hex && scan_while(&rest, separates_hex).len)
            continue;
        if (!(hex ? take_hex_byte : take_escaped_byte)(&rest, &bytes[len++], err))
            return false;
    }
    *out = value_of_bytes(bytes_of(bytes, len));
    return true;
}

static void bytea_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    buf_put_str(out, "\\x");
    hex_put(out, value_bytes(value));
}

static void bytea_key(Value value, Buf *out)
{
    uint8_t *at = buf_reserve(out, 2 * (size_t)value.len + 1);
    for (size_t i = 0; i < value.len; i++) {
        uint8_t byte = value.data[i];
        if (byte <= 1) {
            *at++ = 1;
            byte++;
        }
        *at++ = byte;
    }
    *at++ = 0;
    out->len = (size_t)(at - out->data);
}

/* Braces are optional, and so is a hyphen after any group of four digits. */
static bool uuid_parse(const TypeInput *in, Value *out, Error *err)
{
    uint8_t *bytes = arena_alloc(in->arena, UUID_SIZE);
    Bytes rest = in->text;
    bool braces = scan_char(&rest, '{');
    for (size_t i = 0; i < UUID_SIZE; i++) {
        if (i > 0 && i % 2 == 0)
            scan_char(&rest, '-');
        if (!take_hex_byte(&rest, &bytes[i], err))
            return class_bad_syntax(in, err);
    }
    if ((braces && !scan_char(&rest, '}')) || rest.len)
        return class_bad_syntax(in, err);
    *out = value_of_bytes(bytes_of(bytes, UUID_SIZE));
    return true;
}

static void uuid_format(Type type, Value value, const Zone *zone, Buf *out)
{
    static const uint8_t groups[] = { 4, 2, 2, 2, 6 };

    (void)type, (void)zone;
    Bytes rest = value_bytes(value);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (i > 0)
            buf_put_byte(out, '-');
        hex_put(out, take_bytes(&rest, groups[i]));
    }
}

static void uuid_key(Value value, Buf *out)
{
    buf_put(out, value.data, UUID_SIZE);
}

const TypeClass bytea_class = {
    .name = "bytea",
    .sql_name = "bytea",
    .oid = 17,
    .storage = STORAGE_BYTES,
    .parse = bytea_parse,
    .format = bytea_format,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
    .key = bytea_key,
};

const TypeClass uuid_class = {
    .name = "uuid",
    .sql_name = "uuid",
    .oid = 2950,
    .storage = STORAGE_BYTES,
    .parse = uuid_parse,
    .format = uuid_format,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
    .key = uuid_key,
};
