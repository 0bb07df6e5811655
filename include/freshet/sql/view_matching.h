/*
 * View matching: rewrites an ad-hoc query over sources so that it reads a dynamic table instead. A
 * table can answer:
 *
 *   - a query that equals the table's own, apart from its ORDER BY;
 *   - any query on one source, if the table only filters and projects that source;
 *   - an aggregate on one source, if the table groups that source in the same way.
 */
#pragma once

#include "freshet/sql/project.h"

typedef struct ViewMatchQuery {
    const char *text;
    const Schema *schema; /* the result's columns; NULL if Freshet cannot plan the query */
    const Zone *zone;
} ViewMatchQuery;

/* Returns SQL that the target can run, or NULL if the table cannot answer the query. */
const char *view_match_sql(Arena *arena, const Project *project, const ProjectTable *table,
                           const ViewMatchQuery *query);

/*
 * Returns the query's ORDER BY clause, written with output column numbers, or "" if it has none.
 * Returns NULL if a sort key is not an output column or has USING.
 */
const char *view_match_order_by(Arena *arena, const ViewMatchQuery *query);
