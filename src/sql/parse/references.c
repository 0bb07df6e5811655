/*
 * Collects the names that a query refers to. It walks the whole parse tree, and keeps track of
 * which WITH queries are visible.
 */
#include "freshet/sql/references.h"

#include "freshet/catalog/name.h"
#include "freshet/sql/parse.h"

typedef struct ReferenceWalk {
    Arena *arena;
    References *found;
} ReferenceWalk;

/* The first `count` queries of one WITH clause, and those further out. */
typedef struct VisibleCtes {
    const json_t *queries;
    size_t count;
    const struct VisibleCtes *outer;
} VisibleCtes;

static bool is_with_query(const VisibleCtes *visible, const char *name)
{
    for (; visible; visible = visible->outer) {
        for (size_t i = 0; i < visible->count; i++) {
            if (field_is(node_fields(json_array_get(visible->queries, i)), "ctename", name))
                return true;
        }
    }
    return false;
}

static Name copy_name(Arena *arena, const char *schema, const char *name)
{
    return name_of(arena, schema ? arena_strdup(arena, schema) : NULL, arena_strdup(arena, name));
}

static void add_relation(ReferenceWalk *walk, const VisibleCtes *visible, const json_t *fields)
{
    const char *schema = field_text(fields, "schemaname"), *name = field_text(fields, "relname");
    if (schema || !is_with_query(visible, name))
        *ARENA_PUSH(walk->arena, walk->found->relations, walk->found->relation_count) =
            (RelationUse){ copy_name(walk->arena, schema, name), field_position(fields),
                           .aliased = json_object_get(fields, "alias") != NULL };
}

static void add_qualifier(ReferenceWalk *walk, const json_t *fields)
{
    const json_t *parts = json_object_get(fields, "fields");
    size_t count = json_array_size(parts);
    const char *schema = node_string(json_array_get(parts, count - 3));
    const char *name = node_string(json_array_get(parts, count - 2));
    if (count <= 4 && schema && name)
        *ARENA_PUSH(walk->arena, walk->found->qualifiers, walk->found->qualifier_count) =
            (RelationUse){ copy_name(walk->arena, schema, name), field_position(fields),
                           .names_database = count == 4 };
}

static void add_function(ReferenceWalk *walk, const json_t *fields)
{
    const json_t *names = json_object_get(fields, "funcname");
    const json_t *second = node_as(json_array_get(json_object_get(fields, "args"), 1), "A_Const");
    const char *literal = field_text(json_object_get(second, "sval"), "sval");
    size_t count = json_array_size(names);
    const char *schema = node_string(json_array_get(names, count - 2));
    *ARENA_PUSH(walk->arena, walk->found->functions, walk->found->function_count) = (FunctionUse){
        .name = arena_strdup(walk->arena, node_string(json_array_get(names, count - 1))),
        .schema = schema ? arena_strdup(walk->arena, schema) : NULL,
        .argument_count = json_array_size(json_object_get(fields, "args")),
        .position = field_position(fields),
        .second_argument = literal ? arena_strdup(walk->arena, literal) : NULL,
    };
}

static void add_name(ReferenceWalk *walk, const char *name)
{
    if (name)
        *ARENA_PUSH(walk->arena, walk->found->names, walk->found->name_count) =
            arena_strdup(walk->arena, name);
}

static void note_columns(ReferenceWalk *walk, const char *kind, const json_t *fields)
{
    References *found = walk->found;
    const json_t *parts = json_object_get(fields, "fields");
    if (strcmp(kind, "ColumnRef") == 0)
        add_name(walk, node_string(json_array_get(parts, json_array_size(parts) - 1)));
    for (size_t i = 0; strcmp(kind, "usingClause") == 0 && i < json_array_size(fields); i++)
        add_name(walk, node_string(json_array_get(fields, i)));
    if (strcmp(kind, "aliasname") == 0)
        *ARENA_PUSH(walk->arena, found->aliases, found->alias_count) =
            arena_strdup(walk->arena, json_string_value(fields));
    bool renames = (strcmp(kind, "RangeVar") == 0 || strcmp(kind, "JoinExpr") == 0) &&
                   json_object_get(json_object_get(fields, "alias"), "colnames");
    found->takes_all_columns |=
        renames || strcmp(kind, "A_Star") == 0 || strcmp(kind, "isNatural") == 0;
}

static void note_node(ReferenceWalk *walk, const VisibleCtes *visible, const char *kind,
                      const json_t *fields)
{
    note_columns(walk, kind, fields);
    if (strcmp(kind, "RangeVar") == 0)
        add_relation(walk, visible, fields);
    else if (strcmp(kind, "ColumnRef") == 0)
        add_qualifier(walk, fields);
    else if (strcmp(kind, "FuncCall") == 0)
        add_function(walk, fields);
    else if (strcmp(kind, "SQLValueFunction") == 0 || strcmp(kind, "RangeTableSample") == 0)
        walk->found->varies = true;
}

static void visit(ReferenceWalk *walk, const VisibleCtes *outer, json_t *tree)
{
    for (size_t i = 0; i < json_array_size(tree); i++)
        visit(walk, outer, json_array_get(tree, i));

    const json_t *with = json_object_get(tree, "withClause");
    VisibleCtes visible = { json_object_get(with, "ctes"), 0, outer };
    size_t query_count = json_array_size(visible.queries);
    for (size_t i = 0; i < query_count; i++) {
        visible.count = field_flag(with, "recursive") ? query_count : i;
        visit(walk, &visible, json_array_get(visible.queries, i));
    }
    visible.count = query_count;

    const VisibleCtes *inner = with ? &visible : outer;
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at)) {
        const char *key = json_object_iter_key(at);
        note_node(walk, inner, key, json_object_iter_value(at));
        if (strcmp(key, "withClause") != 0 && strcmp(key, "lockingClause") != 0)
            visit(walk, inner, json_object_iter_value(at));
    }
}

bool query_references(Arena *arena, const char *text, References *out, Error *err)
{
    json_t *statements = parse_sql(bytes_str(text), err);
    if (!statements)
        return false;
    *out = (References){ 0 };
    const json_t *select = parse_only_select(statements, err);
    if (select)
        visit(&(ReferenceWalk){ arena, out }, NULL, statements);
    json_decref(statements);
    return select != NULL;
}
