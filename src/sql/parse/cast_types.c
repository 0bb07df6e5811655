/* Walks a parse tree for the names of types. */
#include "freshet/sql/cast_types.h"

#include "freshet/sql/parse.h"

static void add_type(Arena *arena, const TypeSet *declared, const json_t *names, TypeSet *found)
{
    size_t count = json_array_size(names);
    WrittenType written = {
        .schema = count > 1 ? node_string(json_array_get(names, count - 2)) : NULL,
        .name = node_string(json_array_get(names, count - 1)),
    };
    Type type;
    Error ignored = { 0 };
    if (type_resolve(arena, declared, &written, &type, &ignored) && !type_is_standard(type) &&
        (type.id != TYPE_CARRIED || type.named->kind == NAMED_DOMAIN ||
         strcmp(written.name, "hstore") == 0))
        *ARENA_PUSH(arena, found->types, found->count) = type;
    error_clear(&ignored);
}

static void walk(Arena *arena, const TypeSet *declared, json_t *node, TypeSet *found)
{
    const json_t *names = json_object_get(json_object_get(node, "typeName"), "names");
    if (names)
        add_type(arena, declared, names, found);
    for (size_t i = 0; i < json_array_size(node); i++)
        walk(arena, declared, json_array_get(node, i), found);
    for (void *at = json_object_iter(node); at; at = json_object_iter_next(node, at))
        walk(arena, declared, json_object_iter_value(at), found);
}

const TypeSet *query_cast_types(Arena *arena, const TypeSet *declared, const char *text)
{
    TypeSet *found = ARENA_NEW(arena, TypeSet, 1);
    Error ignored = { 0 };
    json_t *statements = parse_sql(bytes_str(text), &ignored);
    walk(arena, declared, statements, found);
    json_decref(statements);
    error_clear(&ignored);
    return found;
}
