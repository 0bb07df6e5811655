/* Defines the types text, varchar and char, and the type of literals that have no type yet. */
#include "freshet/types/utf8.h"
#include "type_class.h"

enum { MAX_CHARACTERS = 10 * 1024 * 1024 };

static Bytes without_padding(Value value)
{
    while (value.len && value.data[value.len - 1] == ' ')
        value.len--;
    return value_bytes(value);
}

Bytes text_to_compare(TypeId id, Value value)
{
    return id == TYPE_BPCHAR ? without_padding(value) : value_bytes(value);
}

static int bpchar_compare(Value a, Value b)
{
    return bytes_compare(without_padding(a), without_padding(b));
}

static void bpchar_key(Value value, Buf *out)
{
    buf_put_bytes(out, without_padding(value));
    buf_put_byte(out, 0);
}

static bool length_parse_typmod(Type *type, const int32_t *mods, size_t count, Error *err)
{
    const char *name = type->id == TYPE_BPCHAR ? "char" : "varchar";
    if (!class_check_length(name, mods, count, MAX_CHARACTERS, err))
        return false;
    type->mod = mods[0] + TYPMOD_BIAS;
    return true;
}

static void length_format_name(Type type, Buf *out)
{
    buf_printf(out, "%s(%d)", type_name(type.id), type.mod - TYPMOD_BIAS);
}

static bool varchar_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                                 Error *err)
{
    (void)arena;
    int limit = type.mod - TYPMOD_BIAS;
    Bytes kept = utf8_prefix(value_bytes(*value), (size_t)limit);
    if (kept.len < value->len && !explicit_cast && without_padding(*value).len > kept.len)
        return error_set(err, SQLSTATE_STRING_TRUNCATION, "value too long for type %s(%d)",
                         type_name(type.id), limit);
    *value = value_of_bytes(kept);
    return true;
}

static bool bpchar_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                                Error *err)
{
    size_t wanted = (size_t)(type.mod - TYPMOD_BIAS);
    size_t length = utf8_length(value_bytes(*value));
    if (length >= wanted)
        return varchar_apply_typmod(type, explicit_cast, arena, value, err);
    size_t size = value->len + wanted - length;
    uint8_t *padded = memset(arena_alloc(arena, size), ' ', size);
    if (value->len)
        memcpy(padded, value->data, value->len);
    *value = value_of_bytes(bytes_of(padded, size));
    return true;
}

const TypeClass unknown_class = {
    .name = "unknown",
    .sql_name = "unknown",
    .oid = 705,
    .storage = STORAGE_TEXT,
    .parse = class_parse_text,
    .format = class_format_text,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
};

const TypeClass text_class = {
    .name = "text",
    .sql_name = "text",
    .oid = 25,
    .storage = STORAGE_TEXT,
    .parse = class_parse_text,
    .format = class_format_text,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
};

const TypeClass varchar_class = {
    .name = "varchar",
    .sql_name = "character varying",
    .oid = 1043,
    .storage = STORAGE_TEXT,
    .parse = class_parse_text,
    .format = class_format_text,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
    .parse_typmod = length_parse_typmod,
    .format_name = length_format_name,
    .apply_typmod = varchar_apply_typmod,
};

const TypeClass bpchar_class = {
    .name = "bpchar",
    .sql_name = "character",
    .oid = 1042,
    .storage = STORAGE_BYTES,
    .parse = class_parse_text,
    .format = class_format_text,
    .send = class_send_bytes,
    .compare = bpchar_compare,
    .key = bpchar_key,
    .has_multiple_representations = class_unless_typmod,
    .parse_typmod = length_parse_typmod,
    .format_name = length_format_name,
    .apply_typmod = bpchar_apply_typmod,
};
