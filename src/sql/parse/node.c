/* Accessors for the nodes of a parse tree. */
#include "freshet/sql/parse.h"
#include "freshet/types/collation.h"

enum { MAX_TYPE_MODIFIERS = 8 };

/* jansson's iterators take no const, though they change nothing. */
static void *first_member(const json_t *object)
{
    return json_object_iter((json_t *)object);
}

const char *node_kind(const json_t *node)
{
    return json_object_size(node) == 1 ? json_object_iter_key(first_member(node)) : "";
}

const json_t *node_fields(const json_t *node)
{
    return json_object_iter_value(first_member(node));
}

const json_t *node_as(const json_t *node, const char *kind)
{
    return json_object_get(node, kind);
}

const char *node_string(const json_t *node)
{
    const json_t *fields = node_as(node, "String");
    const char *text = field_text(fields, "sval");
    return fields && !text ? "" : text;
}

const char *field_text(const json_t *fields, const char *name)
{
    return json_string_value(json_object_get(fields, name));
}

bool field_is(const json_t *fields, const char *name, const char *text)
{
    const char *found = field_text(fields, name);
    return found && strcmp(found, text) == 0;
}

bool field_flag(const json_t *fields, const char *name)
{
    return json_is_true(json_object_get(fields, name));
}

size_t field_position(const json_t *fields)
{
    const json_t *location = json_object_get(fields, "location");
    return json_is_integer(location) ? (size_t)(json_integer_value(location) + 1) : 0;
}

static size_t earlier(size_t a, size_t b)
{
    return a && b ? MIN(a, b) : a + b;
}

size_t node_start(const json_t *node)
{
    size_t start = field_position(node);
    for (size_t i = 0; i < json_array_size(node); i++)
        start = earlier(start, node_start(json_array_get(node, i)));
    for (void *at = first_member(node); at; at = json_object_iter_next((json_t *)node, at))
        start = earlier(start, node_start(json_object_iter_value(at)));
    return start;
}

bool node_integer(const json_t *node, int32_t *out)
{
    const json_t *integer = json_object_get(node_as(node, "A_Const"), "ival");
    *out = (int32_t)json_integer_value(json_object_get(integer, "ival"));
    return integer != NULL;
}

static bool read_type(const json_t *type_name, Type *out, Error *err)
{
    const json_t *names = json_object_get(type_name, "names");
    size_t name_count = json_array_size(names);
    const char *first = node_string(json_array_get(names, 0));
    const char *name = node_string(json_array_get(names, name_count - 1));
    if (name_count > 2 || (name_count == 2 && strcmp(first, "pg_catalog") != 0))
        return error_set(err, SQLSTATE_UNDEFINED_OBJECT, "type \"%s.%s\" does not exist", first,
                         name);
    if (field_flag(type_name, "setof"))
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "SETOF is not supported");

    const json_t *written = json_object_get(type_name, "typmods");
    size_t count = json_array_size(written);
    int32_t mods[MAX_TYPE_MODIFIERS] = { 0 };
    if (count > MAX_TYPE_MODIFIERS)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid type modifier");
    for (size_t i = 0; i < count; i++) {
        if (!node_integer(json_array_get(written, i), &mods[i]))
            return error_set(err, SQLSTATE_SYNTAX_ERROR, "type modifiers must be integers");
    }
    if (!type_lookup(name, mods, count, out, err))
        return false;
    /* As in PostgreSQL, the declared sizes and the number of dimensions mean nothing. */
    if (!json_object_get(type_name, "arrayBounds"))
        return true;
    if (out->id == TYPE_UNKNOWN)
        return error_set(err, SQLSTATE_UNDEFINED_OBJECT, "type \"unknown[]\" does not exist");
    *out = type_array(*out);
    return true;
}

bool parse_type(const json_t *type_name, Type *out, Error *err)
{
    if (read_type(type_name, out, err))
        return true;
    err->position = field_position(type_name);
    return false;
}

bool parse_collation(Arena *arena, const json_t *clause, const Collation **out, Error *err)
{
    const json_t *names = json_object_get(clause, "collname");
    size_t count = json_array_size(names);
    if (count > 1 && strcmp(node_string(json_array_get(names, count - 2)), "pg_catalog") != 0)
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "a collation outside pg_catalog is not supported");
    else if (collation_open(arena, node_string(json_array_get(names, count - 1)), out, err))
        return true;
    err->position = field_position(clause);
    return false;
}

const json_t *parse_only_select(const json_t *statements, Error *err)
{
    const json_t *first = json_array_get(statements, 0);
    const json_t *second = json_array_get(statements, 1);
    if (node_as(first, "SelectStmt") && !second)
        return first;
    error_fill(err, SQLSTATE_SYNTAX_ERROR, "the query must be one SELECT statement");
    err->position = second ? node_start(second) : 1;
    return NULL;
}
