/* Defines the types whose values are text that is not compared as text: enums, carried, citext. */
#include "freshet/types/collation.h"
#include "freshet/types/named.h"
#include "types/stored.h"

static bool enum_parse(const TypeInput *in, Value *out, Error *err)
{
    const NamedType *named = type_definition(in->type);
    Bytes label = enum_current_label(named, in->text);
    *out = value_of_bytes(arena_copy(in->arena, label));
    return enum_check_label(named, label, err);
}

/* Labels that the enum no longer has come last, in byte order. */
static int enum_compare(Type type, Value a, Value b)
{
    const NamedType *named = type_definition(type);
    size_t left = enum_position(named, value_bytes(a));
    size_t right = enum_position(named, value_bytes(b));
    return left == right ? class_compare_bytes(a, b) : THREE_WAY(left, right);
}

static void enum_key(Type type, Value value, bool ordered, Buf *out)
{
    if (ordered)
        stored_put_int(out, (int64_t)enum_position(type_definition(type), value_bytes(value)));
    buf_put_bytes(out, value_bytes(value));
    buf_put_byte(out, 0);
}

Bytes citext_fold(Type type, Bytes text, Arena *arena)
{
    const NamedType *named = type_base(type).named;
    return collation_lower(named ? named->folding : NULL, text, arena);
}

static int citext_compare(Type type, Value a, Value b)
{
    Arena scratch = { 0 };
    Type text = { .id = TYPE_TEXT, .mod = -1, .collation = type.collation };
    int order = value_compare(text, value_of_bytes(citext_fold(type, value_bytes(a), &scratch)),
                              value_of_bytes(citext_fold(type, value_bytes(b), &scratch)));
    arena_free(&scratch);
    return order;
}

static void citext_key(Type type, Value value, bool ordered, Buf *out)
{
    Arena scratch = { 0 };
    Type text = { .id = TYPE_TEXT, .mod = -1, .collation = type.collation };
    key_put(text, value_of_bytes(citext_fold(type, value_bytes(value), &scratch)), ordered, out);
    arena_free(&scratch);
}

/* Enums and carried types have no fixed oid. These are those of anyenum and anyelement. */
const TypeClass enum_class = {
    .name = "anyenum",
    .sql_name = "enum",
    .oid = 3500,
    .storage = STORAGE_NAMED,
    .parse = enum_parse,
    .format = class_format_text,
    .send = class_send_bytes,
    .named_compare = enum_compare,
    .named_key = enum_key,
};

const TypeClass carried_class = {
    .name = "anyelement",
    .sql_name = "carried type",
    .oid = 2283,
    .storage = STORAGE_TEXT,
    .incomparable = true,
    .parse = class_parse_text,
    .format = class_format_text,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
};

/* Nor has citext. This is that of cstring, which no column can have. */
const TypeClass citext_class = {
    .name = "citext",
    .sql_name = "citext",
    .oid = 2275,
    .storage = STORAGE_NAMED,
    .parse = class_parse_text,
    .format = class_format_text,
    .send = class_send_bytes,
    .named_compare = citext_compare,
    .named_key = citext_key,
    .has_multiple_representations = class_always,
};
