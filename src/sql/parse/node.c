/* Accessors for the nodes of a parse tree. */
#include "freshet/sql/parse.h"
#include "freshet/types/collation.h"
#include "freshet/types/named.h"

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

/* Returns a type modifier as text, or NULL if it is neither a constant nor a name. */
static const char *modifier_text(Arena *arena, const json_t *node)
{
    int32_t integer;
    if (node_integer(node, &integer))
        return arena_printf(arena, "%d", integer);
    const json_t *constant = node_as(node, "A_Const");
    const json_t *parts = json_object_get(node_as(node, "ColumnRef"), "fields");
    if (json_array_size(parts) == 1)
        return node_string(json_array_get(parts, 0));
    const char *number = field_text(json_object_get(constant, "fval"), "fval");
    return number ? number : field_text(json_object_get(constant, "sval"), "sval");
}

static bool read_type(Arena *arena, const TypeSet *declared, const json_t *type_name, Type *out,
                      Error *err)
{
    const json_t *names = json_object_get(type_name, "names");
    size_t name_count = json_array_size(names);
    if (name_count > 3)
        return error_set(err, SQLSTATE_SYNTAX_ERROR, "a type's name has too many parts");
    if (field_flag(type_name, "setof"))
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "SETOF is not supported");

    const json_t *typmods = json_object_get(type_name, "typmods");
    const char **modifiers = ARENA_NEW(arena, const char *, json_array_size(typmods));
    for (size_t i = 0; i < json_array_size(typmods); i++) {
        if (!(modifiers[i] = modifier_text(arena, json_array_get(typmods, i))))
            return error_set(err, SQLSTATE_SYNTAX_ERROR,
                             "type modifiers must be simple constants or identifiers");
    }
    /* As in PostgreSQL, an array's declared sizes and number of dimensions mean nothing. */
    WrittenType written = {
        .schema = name_count > 1 ? node_string(json_array_get(names, name_count - 2)) : NULL,
        .name = node_string(json_array_get(names, name_count - 1)),
        .modifiers = modifiers,
        .modifier_count = json_array_size(typmods),
        .is_array = json_object_get(type_name, "arrayBounds") != NULL,
    };
    return type_resolve(arena, declared, &written, out, err);
}

bool parse_type(Arena *arena, const TypeSet *declared, const json_t *type_name, Type *out,
                Error *err)
{
    if (read_type(arena, declared, type_name, out, err))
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
