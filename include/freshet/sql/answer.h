/*
 * Restates a query over sources as one over a dynamic table that covers it:
 *
 *   - any query that is the table's own, but for its ORDER BY;
 *   - any query on one source, from a table that filters and projects that source;
 *   - an aggregate on one source, from a table that groups it in the same way.
 */
#pragma once

#include "freshet/sql/project.h"

typedef struct Question {
    const char *text;
    const Schema *schema; /* of its result; NULL if Freshet cannot plan it */
    const Zone *zone;
} Question;

/* SQL for the target; or NULL if the table does not cover the query. */
const char *answer_from_table(Arena *arena, const Project *project, const ProjectTable *table,
                              const Question *question);

/* The query's ORDER BY, in terms of the numbers of its output columns; NULL if it needs more. */
const char *answer_order(Arena *arena, const Question *question);
