/* Declarations shared by view_matching.c and view_matching_edit.c. */
#pragma once

#include "freshet/sql/view_matching.h"
#include "sql/parse/tree_match.h"

typedef struct ViewMatch {
    Arena *arena;
    const ViewMatchQuery *query;
    const json_t *requested,
        *stored; /* the SELECT's fields, for the ad-hoc query and for the table */
    const SourceDef *source;
    json_t *columns; /* the expression of each of the table's columns */
    bool is_grouped;

    SqlTokens tokens;
    const char **replacements; /* for each token: its new text, or NULL to keep it */
    const char **suffixes;     /* for each token: text to insert after it, or NULL */
} ViewMatch;

static inline const json_t *list_item(const json_t *fields, const char *list, size_t index)
{
    return json_array_get(json_object_get(fields, list), index);
}

static inline size_t list_length(const json_t *fields, const char *list)
{
    return json_array_size(json_object_get(fields, list));
}

static inline const json_t *target_value(const json_t *select, size_t index)
{
    return json_object_get(node_fields(list_item(select, "targetList", index)), "val");
}

static inline bool is_star(const json_t *node)
{
    return tree_column(node) && strcmp(tree_column(node), "*") == 0;
}

static inline bool is_bare_name(const json_t *node)
{
    return list_length(node_as(node, "ColumnRef"), "fields") == 1;
}

static inline size_t find_name(const Schema *schema, const char *name)
{
    size_t column = 0;
    while (column < schema->count && strcmp(schema->columns[column].name, name) != 0)
        column++;
    return column;
}

/*
 * view_matching.c. Returns a SELECT of all the table's columns. They are named as in `names`, or
 * "freshet 1" and so on if that is NULL.
 */
const char *view_match_select_columns(Arena *arena, Name table, const Schema *schema,
                                      const Schema *names);
bool view_match_order_matters(const json_t *select);

/* view_matching_edit.c. Returns NULL if the table cannot answer the query. */
const char *view_match_by_editing(ViewMatch *match, const Project *project, Name table,
                                  const PlanNode *plan);
