/* A walk over the whole parse tree, which keeps track of the WITH queries in sight. */
#include "freshet/sql/references.h"

#include "freshet/catalog/name.h"
#include "freshet/sql/parse.h"

typedef struct Walk {
    Arena *arena;
    Reference *found;
    size_t count;
} Walk;

/* The first `count` queries of one WITH clause, and those further out. */
typedef struct Visible {
    const json_t *queries;
    size_t count;
    const struct Visible *outer;
} Visible;

static bool is_with_query(const Visible *visible, const char *name)
{
    for (; visible; visible = visible->outer) {
        for (size_t i = 0; i < visible->count; i++) {
            if (field_is(node_fields(json_array_get(visible->queries, i)), "ctename", name))
                return true;
        }
    }
    return false;
}

static void add_reference(Walk *walk, const Visible *visible, const json_t *fields)
{
    const char *schema = field_text(fields, "schemaname"), *name = field_text(fields, "relname");
    if (!schema && is_with_query(visible, name))
        return;
    Arena *arena = walk->arena;
    *ARENA_PUSH(arena, walk->found, walk->count) = (Reference){
        .name =
            name_of(arena, schema ? arena_strdup(arena, schema) : NULL, arena_strdup(arena, name)),
        .position = field_position(fields),
        .qualified = schema != NULL,
        .aliased = json_object_get(fields, "alias") != NULL,
    };
}

static void visit(Walk *walk, const Visible *outer, json_t *tree)
{
    for (size_t i = 0; i < json_array_size(tree); i++)
        visit(walk, outer, json_array_get(tree, i));

    const json_t *with = json_object_get(tree, "withClause");
    Visible visible = { json_object_get(with, "ctes"), 0, outer };
    size_t query_count = json_array_size(visible.queries);
    for (size_t i = 0; i < query_count; i++) {
        visible.count = field_flag(with, "recursive") ? query_count : i;
        visit(walk, &visible, json_array_get(visible.queries, i));
    }
    visible.count = query_count;

    const Visible *inner = with ? &visible : outer;
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, "RangeVar") == 0)
            add_reference(walk, inner, json_object_iter_value(at));
        else if (strcmp(key, "withClause") != 0 && strcmp(key, "lockingClause") != 0)
            visit(walk, inner, json_object_iter_value(at));
    }
}

bool query_references(Arena *arena, const char *text, Reference **references, size_t *count,
                      Error *err)
{
    json_t *statements = parse_sql(bytes_str(text), err);
    Walk walk = { .arena = arena };
    visit(&walk, NULL, statements);
    *references = walk.found;
    *count = walk.count;
    bool parsed = statements != NULL;
    json_decref(statements);
    return parsed;
}
