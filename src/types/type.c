/* Holds the registry of types, and the functions that dispatch to a type's TypeClass. */
#include "freshet/types/collation.h"
#include "freshet/types/named.h"
#include "freshet/types/utf8.h"
#include "type_class.h"

__extension__ const TypeClass *const type_classes[TYPE_ARRAY + TYPE_COUNT] = {
    [TYPE_ARRAY... TYPE_ARRAY + TYPE_COUNT - 1] = &array_class,
    [TYPE_UNKNOWN] = &unknown_class,
    [TYPE_BOOL] = &bool_class,
    [TYPE_INT2] = &int2_class,
    [TYPE_INT4] = &int4_class,
    [TYPE_INT8] = &int8_class,
    [TYPE_FLOAT4] = &float4_class,
    [TYPE_FLOAT8] = &float8_class,
    [TYPE_NUMERIC] = &numeric_class,
    [TYPE_TEXT] = &text_class,
    [TYPE_VARCHAR] = &varchar_class,
    [TYPE_BPCHAR] = &bpchar_class,
    [TYPE_BYTEA] = &bytea_class,
    [TYPE_DATE] = &date_class,
    [TYPE_TIME] = &time_class,
    [TYPE_TIMESTAMP] = &timestamp_class,
    [TYPE_TIMESTAMPTZ] = &timestamptz_class,
    [TYPE_INTERVAL] = &interval_class,
    [TYPE_UUID] = &uuid_class,
    [TYPE_JSON] = &json_class,
    [TYPE_JSONB] = &jsonb_class,
    [TYPE_TIMETZ] = &timetz_class,
    [TYPE_MONEY] = &money_class,
    [TYPE_INET] = &inet_class,
    [TYPE_CIDR] = &cidr_class,
    [TYPE_BIT] = &bit_class,
    [TYPE_VARBIT] = &varbit_class,
    [TYPE_CITEXT] = &citext_class,
    [TYPE_ENUM] = &enum_class,
    [TYPE_CARRIED] = &carried_class,
};

/* The names and oids of the array types, indexed by the id of the element. */
static const struct {
    const char *sql_name;
    uint32_t oid;
} array_types[] = {
    [TYPE_BOOL] = { "boolean[]", 1000 },
    [TYPE_INT2] = { "smallint[]", 1005 },
    [TYPE_INT4] = { "integer[]", 1007 },
    [TYPE_INT8] = { "bigint[]", 1016 },
    [TYPE_FLOAT4] = { "real[]", 1021 },
    [TYPE_FLOAT8] = { "double precision[]", 1022 },
    [TYPE_NUMERIC] = { "numeric[]", 1231 },
    [TYPE_TEXT] = { "text[]", 1009 },
    [TYPE_VARCHAR] = { "character varying[]", 1015 },
    [TYPE_BPCHAR] = { "character[]", 1014 },
    [TYPE_BYTEA] = { "bytea[]", 1001 },
    [TYPE_DATE] = { "date[]", 1182 },
    [TYPE_TIME] = { "time without time zone[]", 1183 },
    [TYPE_TIMESTAMP] = { "timestamp without time zone[]", 1115 },
    [TYPE_TIMESTAMPTZ] = { "timestamp with time zone[]", 1185 },
    [TYPE_INTERVAL] = { "interval[]", 1187 },
    [TYPE_UUID] = { "uuid[]", 2951 },
    [TYPE_JSON] = { "json[]", 199 },
    [TYPE_JSONB] = { "jsonb[]", 3807 },
    [TYPE_TIMETZ] = { "time with time zone[]", 1270 },
    [TYPE_MONEY] = { "money[]", 791 },
    [TYPE_INET] = { "inet[]", 1041 },
    [TYPE_CIDR] = { "cidr[]", 651 },
    [TYPE_BIT] = { "bit[]", 1561 },
    [TYPE_VARBIT] = { "bit varying[]", 1563 },
    [TYPE_CITEXT] = { "citext[]", 1263 },
    [TYPE_ENUM] = { "enum[]", 2277 },
    [TYPE_CARRIED] = { "carried type[]", 2287 },
};
_Static_assert(COUNT_OF(array_types) == TYPE_COUNT, "every type needs a row in array_types");

/* Whether the type is written with brackets, which a domain over an array is not. */
static bool has_brackets(Type type)
{
    return type_is_array(type.id) && type_element(type).named == type.named;
}

void type_format(Type type, Buf *out)
{
    const TypeClass *class = type_classes[type.id];
    if (has_brackets(type)) {
        type_format(type_element(type), out);
        buf_put_str(out, "[]");
    } else if (type.named) {
        buf_printf(out, "%s%s", type.named->sql, type.named->modifiers);
    } else if (type.mod >= 0 && class->format_name) {
        class->format_name(type, out);
    } else if (type.id == TYPE_BIT) { /* a bare "bit" would mean bit(1) */
        buf_put_str(out, "\"bit\"");
    } else { /* and a bare "character" character(1) */
        buf_put_str(out, type.id == TYPE_BPCHAR ? class->name : class->sql_name);
    }
}

void type_put_name(Type type, Buf *out)
{
    if (type.named)
        buf_printf(out, "%s%s", type.named->display, has_brackets(type) ? "[]" : "");
    else
        buf_put_str(out, type_name(type.id));
}

const char *type_name(TypeId id)
{
    return type_is_array(id) ? array_types[ELEMENT_OF(id)].sql_name : type_classes[id]->sql_name;
}

uint32_t type_oid(TypeId id)
{
    return type_is_array(id) ? array_types[ELEMENT_OF(id)].oid : type_classes[id]->oid;
}

bool type_is_comparable(TypeId id)
{
    return !type_classes[ELEMENT_OF(id)]->incomparable;
}

bool type_has_multiple_representations(Type type)
{
    const TypeClass *class = type_classes[type.id];
    return class->has_multiple_representations && class->has_multiple_representations(type);
}

int value_compare(Type type, Value a, Value b)
{
    const TypeClass *class = type_classes[type.id];
    if (class->storage == STORAGE_ARRAY)
        return array_compare(type, a, b);
    if (class->storage == STORAGE_NAMED)
        return class->named_compare(type, a, b);
    if (type.id == TYPE_JSONB)
        return jsonb_collated_compare(type.collation, a, b);
    if (!collation_is_bytewise(type.collation))
        return collation_compare(type.collation, text_to_compare(type.id, a),
                                 text_to_compare(type.id, b));
    return class->storage == STORAGE_INT ? THREE_WAY(a.i, b.i) : class->compare(a, b);
}

bool value_parse(Type type, Bytes text, const Zone *zone, Arena *arena, Value *out, Error *err)
{
    TypeInput in = { .type = type, .text = text, .zone = zone, .arena = arena };
    return utf8_check(text, err) && type_classes[type.id]->parse(&in, out, err) &&
           value_apply_typmod(type, false, arena, out, err);
}

void value_format(Type type, Value value, const Zone *zone, Buf *out)
{
    type_classes[type.id]->format(type, value, zone, out);
}

void value_send(Type type, Value value, Buf *out)
{
    type_classes[type.id]->send(type, value, out);
}

bool value_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value, Error *err)
{
    const TypeClass *class = type_classes[type.id];
    return type.mod < 0 || value->null || !class->apply_typmod ||
           class->apply_typmod(type, explicit_cast, arena, value, err);
}

bool class_parse_text(const TypeInput *in, Value *out, Error *err)
{
    (void)err;
    *out = value_of_bytes(arena_copy(in->arena, in->text));
    return true;
}

void class_format_text(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    buf_put_bytes(out, value_bytes(value));
}

bool class_check_length(const char *name, const int32_t *mods, size_t count, int32_t max,
                        Error *err)
{
    if (count != 1)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid type modifier");
    if (mods[0] < 1)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "length for type %s must be at least 1",
                         name);
    if (mods[0] > max)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "length for type %s cannot exceed %d",
                         name, max);
    return true;
}

int class_compare_bytes(Value a, Value b)
{
    return bytes_compare(value_bytes(a), value_bytes(b));
}

void class_send_int32(Type type, Value value, Buf *out)
{
    (void)type;
    buf_put_be32(out, (uint32_t)value.i);
}

void class_send_int64(Type type, Value value, Buf *out)
{
    (void)type;
    buf_put_be64(out, (uint64_t)value.i);
}

void class_send_bytes(Type type, Value value, Buf *out)
{
    (void)type;
    buf_put_bytes(out, value_bytes(value));
}

bool class_always(Type type)
{
    (void)type;
    return true;
}

bool class_unless_typmod(Type type)
{
    return type.mod < 0;
}
