/*
 * Works out the value that Debezium takes a column's DEFAULT to be, which it sends in place of
 * NULL. Debezium takes a literal as it is. It does not evaluate any other expression, and uses the
 * type's zero value instead.
 */
#include "ddl_internal.h"

static const char *zero_of(TypeId id)
{
    switch (id) {
    case TYPE_TEXT:
    case TYPE_VARCHAR:
    case TYPE_BPCHAR:
    case TYPE_CITEXT:
    case TYPE_BYTEA:
        return "";
    case TYPE_JSON:
    case TYPE_JSONB:
        return "{}";
    case TYPE_UUID:
        return "00000000-0000-0000-0000-000000000000";
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return "1970-01-01 00:00:00+00";
    case TYPE_TIME:
        return "00:00";
    case TYPE_ENUM:
    case TYPE_CARRIED:
        return NULL;
    default:
        return "0";
    }
}

const char *ddl_sent_default(Arena *arena, const json_t *expression, Type type)
{
    while (node_as(expression, "TypeCast"))
        expression = json_object_get(node_fields(expression), "arg");
    const json_t *constant = node_as(expression, "A_Const"), *value;
    int32_t integer;
    if (!constant)
        return zero_of(type.id);
    if (node_integer(expression, &integer))
        return arena_printf(arena, "%d", integer);
    if ((value = json_object_get(constant, "boolval")))
        return field_flag(value, "boolval") ? "true" : "false";
    if ((value = json_object_get(constant, "fval")))
        return arena_strdup(arena, field_text(value, "fval"));
    if ((value = json_object_get(constant, "bsval")))
        return arena_strdup(arena, field_text(value, "bsval"));
    if (!(value = json_object_get(constant, "sval")))
        return NULL;
    return arena_strdup(arena, field_text(value, "sval") ? field_text(value, "sval") : "");
}
