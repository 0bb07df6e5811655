/* Implements Debezium's and Confluent's rules for sanitising field names. */
#include "field_name.h"

#include "freshet/types/utf8.h"

static bool is_digit(uint32_t code)
{
    return code >= '0' && code <= '9';
}

static bool is_alphanumeric(uint32_t code)
{
    return is_digit(code) || (code >= 'A' && code <= 'Z') || (code >= 'a' && code <= 'z');
}

/* Debezium sanitises one UTF-16 code unit at a time, as Java stores strings. */
static void put_unit(Sanitising how, uint32_t unit, Buf *out)
{
    bool leading_digit = out->len == 0 && is_digit(unit);
    if (how == SANITISE_AVRO_UNICODE && (leading_digit || !is_alphanumeric(unit))) {
        buf_printf(out, unit < 0x100 ? "_u%04x" : "_u%x", unit);
        return;
    }
    if (leading_digit)
        buf_put_byte(out, '_');
    buf_put_byte(out, is_alphanumeric(unit) ? (uint8_t)unit : '_');
}

static void put_adjusted(Sanitising how, Bytes name, Buf *out)
{
    while (name.len) {
        uint32_t code = utf8_take(&name);
        if (code > 0xffff) {
            put_unit(how, 0xd800 + ((code - 0x10000) >> 10), out);
            code = 0xdc00 + (code & 0x3ff);
        }
        put_unit(how, code, out);
    }
}

/* Confluent's converter encodes the name as for a URL, and then replaces what Avro forbids. */
static void put_scrubbed(Bytes name, Buf *out)
{
    for (size_t i = 0; i < name.len; i++) {
        uint8_t byte = name.data[i];
        if (i == 0 && byte != '_' && (is_digit(byte) || !is_alphanumeric(byte)))
            buf_put_byte(out, 'x');
        if (is_alphanumeric(byte))
            buf_put_byte(out, byte);
        else if (strchr("_-.* ", byte))
            buf_put_byte(out, '_');
        else
            buf_printf(out, "_%02X", byte);
    }
}

const char *field_name_sanitise(Sanitising how, const char *name, Arena *arena)
{
    Buf out = { 0 };
    if (how == SANITISE_NONE)
        buf_put_str(&out, name);
    else if (how == SANITISE_CONFLUENT)
        put_scrubbed(bytes_str(name), &out);
    else
        put_adjusted(how, bytes_str(name), &out);
    const char *result = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return result;
}
