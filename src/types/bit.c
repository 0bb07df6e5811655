/* Defines the types bit and bit varying. A value is its text, whose bytes sort as the bits do. */
#include "freshet/types/utf8.h"
#include "scan.h"
#include "type_class.h"

#define SQLSTATE_LENGTH_MISMATCH "22026"

enum { MAX_BITS = 10 * 1024 * 1024 * 8 };

static bool bit_parse(const TypeInput *in, Value *out, Error *err)
{
    static const char digits[] = "0123456789abcdef";
    Bytes rest = in->text;
    int prefix = to_lower(scan_peek(rest));
    if (prefix == 'b' || prefix == 'x')
        take_byte(&rest);
    int width = prefix == 'x' ? 4 : 1;
    uint8_t *bits = arena_alloc(in->arena, rest.len * (size_t)width + 1);
    size_t count = 0;
    for (; rest.len; take_byte(&rest)) {
        const char *digit = memchr(digits, to_lower(scan_peek(rest)), (size_t)1 << width);
        if (!digit)
            return error_set(err, SQLSTATE_INVALID_TEXT, "\"%.*s\" is not a valid %s digit",
                             BYTES_ARGS(utf8_prefix(rest, 1)),
                             width == 1 ? "binary" : "hexadecimal");
        for (int shift = width - 1; shift >= 0; shift--)
            bits[count++] = (digit - digits) >> shift & 1 ? '1' : '0';
    }
    *out = value_of_bytes(bytes_of(bits, count));
    return true;
}

static void bit_send(Type type, Value value, Buf *out)
{
    (void)type;
    buf_put_be32(out, value.len);
    for (size_t start = 0; start < value.len; start += 8) {
        unsigned byte = 0;
        for (size_t i = start; i < start + 8; i++)
            byte = byte << 1 | (i < value.len && value.data[i] == '1');
        buf_put_byte(out, (uint8_t)byte);
    }
}

static bool bit_parse_typmod(Type *type, const int32_t *mods, size_t count, Error *err)
{
    if (!class_check_length(type_classes[type->id]->name, mods, count, MAX_BITS, err))
        return false;
    type->mod = mods[0];
    return true;
}

static void bit_format_name(Type type, Buf *out)
{
    buf_printf(out, "%s(%d)", type_name(type.id), type.mod);
}

static bool bit_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value, Error *err)
{
    uint32_t length = (uint32_t)type.mod;
    if (value->len == length || (type.id == TYPE_VARBIT && value->len < length))
        return true;
    if (!explicit_cast && type.id == TYPE_VARBIT)
        return error_set(err, SQLSTATE_STRING_TRUNCATION,
                         "bit string too long for type bit varying(%u)", length);
    if (!explicit_cast)
        return error_set(err, SQLSTATE_LENGTH_MISMATCH,
                         "bit string length %u does not match type bit(%u)", value->len, length);
    uint8_t *bits = arena_alloc(arena, length);
    for (size_t i = 0; i < length; i++)
        bits[i] = i < value->len ? value->data[i] : '0';
    *value = value_of_bytes(bytes_of(bits, length));
    return true;
}

#define BIT_CLASS(type_name, type_sql_name, type_oid)                                              \
    {                                                                                              \
        .name = (type_name), .sql_name = (type_sql_name), .oid = (type_oid),                       \
        .storage = STORAGE_TEXT, .parse = bit_parse, .format = class_format_text,                  \
        .send = bit_send, .compare = class_compare_bytes, .parse_typmod = bit_parse_typmod,        \
        .format_name = bit_format_name, .apply_typmod = bit_apply_typmod                           \
    }

const TypeClass bit_class = BIT_CLASS("bit", "bit", 1560);
const TypeClass varbit_class = BIT_CLASS("varbit", "bit varying", 1562);
