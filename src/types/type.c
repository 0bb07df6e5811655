/* Holds the registry of types, and the functions that dispatch to a type's TypeClass. */
#include "freshet/base/suggest.h"
#include "freshet/types/collation.h"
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
};
_Static_assert(COUNT_OF(array_types) == TYPE_COUNT, "every type needs a row in array_types");

/* PostgreSQL has these, so it would mislead to say that they do not exist. */
static const char *const unsupported_types[] = {
    "bit",       "box",       "char",     "cidr",   "circle",  "daterange", "inet",
    "int4range", "int8range", "jsonpath", "line",   "lseg",    "macaddr",   "macaddr8",
    "money",     "name",      "numrange", "oid",    "path",    "pg_lsn",    "point",
    "polygon",   "regclass",  "regtype",  "timetz", "tsquery", "tsrange",   "tstzrange",
    "tsvector",  "varbit",    "xml"
};

static bool find_type(const char *name, TypeId *out, Error *err)
{
    for (TypeId id = 0; id < TYPE_COUNT; id++) {
        if (strcmp(name, type_classes[id]->name) == 0) {
            *out = id;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(unsupported_types); i++) {
        if (strcmp(name, unsupported_types[i]) == 0)
            return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "type \"%s\" is not supported",
                             name);
    }
    Suggestion suggestion = { .typed = name };
    for (TypeId id = TYPE_BOOL; id < TYPE_COUNT; id++) {
        suggestion_offer(&suggestion, type_classes[id]->sql_name);
        suggestion_offer(&suggestion, type_classes[id]->name);
    }
    error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "type \"%s\" does not exist", name);
    suggestion_hint(&suggestion, err);
    return false;
}

bool type_lookup(const char *name, const int32_t *mods, size_t mod_count, Type *out, Error *err)
{
    TypeId id;
    if (!find_type(name, &id, err))
        return false;
    *out = type_of(id);
    if (mod_count == 0)
        return true;
    if (!type_classes[id]->parse_typmod)
        return error_set(err, SQLSTATE_SYNTAX_ERROR, "type modifier is not allowed for type \"%s\"",
                         name);
    return type_classes[id]->parse_typmod(out, mods, mod_count, err);
}

void type_format(Type type, Buf *out)
{
    const TypeClass *class = type_classes[type.id];
    if (type_is_array(type.id)) {
        type_format(type_element(type), out);
        buf_put_str(out, "[]");
        return;
    }
    if (type.mod >= 0 && class->format_name)
        class->format_name(type, out);
    else /* a bare "character" would mean character(1) */
        buf_put_str(out, type.id == TYPE_BPCHAR ? class->name : class->sql_name);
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
