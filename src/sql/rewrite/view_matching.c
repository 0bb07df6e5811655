/*
 * Answers an ad-hoc query from a dynamic table. This file handles a query that equals the table's
 * own, and view_matching_edit.c handles the others.
 */
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/types/zone.h"
#include "view_matching_internal.h"

static const json_t *parse_select(Arena *arena, const char *text)
{
    Error ignored = { 0 };
    json_t *statements = parse_sql(bytes_str(text), &ignored);
    json_release_with_arena(arena, statements);
    const json_t *select = statements ? node_fields(parse_only_select(statements, &ignored)) : NULL;
    error_clear(&ignored);
    return select;
}

/* The number, from 1, of the output column that a sort key refers to; or 0. */
static size_t sorted_column(const json_t *select, const Schema *schema, const json_t *key)
{
    int32_t number;
    if (node_integer(key, &number))
        return (size_t)number;
    if (is_bare_name(key) && find_name(schema, tree_column(key)) < schema->count)
        return find_name(schema, tree_column(key)) + 1;
    for (size_t i = 0; i < list_length(select, "targetList") && !is_star(target_value(select, i));
         i++) {
        if (trees_match(target_value(select, i), key, false))
            return i + 1;
    }
    return 0;
}

const char *view_match_order_by(Arena *arena, const ViewMatchQuery *query)
{
    const json_t *select = parse_select(arena, query->text);
    const char *clause = "";
    for (size_t i = 0; i < list_length(select, "sortClause"); i++) {
        const json_t *key = node_fields(list_item(select, "sortClause", i));
        size_t number =
            query->schema ? sorted_column(select, query->schema, json_object_get(key, "node")) : 0;
        if (!number || json_object_get(key, "useOp"))
            return NULL;
        clause = arena_printf(arena, "%s%s%zu%s%s", clause, i ? ", " : " ORDER BY ", number,
                              field_is(key, "sortby_dir", "SORTBY_DESC") ? " DESC" : "",
                              field_is(key, "sortby_nulls", "SORTBY_NULLS_FIRST")  ? " NULLS FIRST"
                              : field_is(key, "sortby_nulls", "SORTBY_NULLS_LAST") ? " NULLS LAST"
                                                                                   : "");
    }
    return clause;
}

const char *view_match_select_columns(Arena *arena, Name table, const Schema *schema,
                                      const Schema *names)
{
    const char *list = "";
    for (size_t i = 0; i < schema->count; i++) {
        list = arena_printf(arena, "%s%s%s AS %s", list, i ? ", " : "",
                            name_quoted_part(arena, schema->columns[i].name),
                            names ? name_quoted_part(arena, names->columns[i].name)
                                  : arena_printf(arena, "\"freshet %zu\"", i + 1));
    }
    return arena_printf(arena, "SELECT %s FROM %s.%s", list, name_quoted_part(arena, table.schema),
                        name_quoted_part(arena, table.name));
}

bool view_match_order_matters(const json_t *select)
{
    return json_object_get(select, "limitCount") || json_object_get(select, "limitOffset") ||
           node_fields(list_item(select, "distinctClause", 0));
}

static bool is_same_query(const ViewMatch *match)
{
    json_t *requested = json_copy((json_t *)match->requested),
           *stored = json_copy((json_t *)match->stored);
    if (!view_match_order_matters(requested)) {
        json_object_del(requested, "sortClause");
        json_object_del(stored, "sortClause");
    }
    /* If there is a WITH query named t, then public.t and t are different relations. */
    bool same = trees_match(requested, stored, false) &&
                !(tree_has(requested, "withClause") &&
                  (tree_has(requested, "schemaname") != tree_has(stored, "schemaname")));
    json_decref(requested);
    json_decref(stored);
    return same;
}

static const char *match_exactly(const ViewMatch *match, const ProjectTable *table,
                                 const PlanNode *plan)
{
    Arena *arena = match->arena;
    const ViewMatchQuery *query = match->query;
    const char *order = view_match_order_by(arena, query);
    if (!order || !is_same_query(match))
        return NULL;
    Name name = table->def.name;
    if (plan && query->schema)
        return arena_printf(arena, "%s%s",
                            view_match_select_columns(arena, name, &plan->schema, query->schema),
                            order);
    return table->full && !table->full->column_name_count
               ? arena_printf(arena, "TABLE %s.%s", name_quoted_part(arena, name.schema),
                              name_quoted_part(arena, name.name))
               : NULL;
}

const char *view_match_sql(Arena *arena, const Project *project, const ProjectTable *table,
                           const ViewMatchQuery *query)
{
    const PlanNode *plan = table->full ? table->full->plan : table->plan;
    ViewMatch match = { .arena = arena,
                        .query = query,
                        .requested = parse_select(arena, query->text),
                        .stored = parse_select(arena, table->def.query) };
    if (!match.requested || !match.stored ||
        strcmp(zone_name(query->zone), zone_name(table->def.zone)) != 0)
        return NULL;
    const char *sql = match_exactly(&match, table, plan);
    return sql || !plan || !query->schema
               ? sql
               : view_match_by_editing(&match, project, table->def.name, plan);
}
