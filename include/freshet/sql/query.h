/* Turns the text of a SELECT into a plan. */
#pragma once

#include "freshet/sql/plan.h"

typedef struct QueryInput {
    const char *text; /* one statement; a final semicolon is allowed */
    const SourceDef *sources;
    size_t source_count;
    const SourceDef *const *tables; /* more relations, each at an address of its own */
    size_t table_count;
    const TypeSet *types; /* the enums and domains that casts can name, or NULL */
    const Zone *zone;
    const Collation *collation;      /* for text that has no collation; NULL for byte order */
    const char *const *column_names; /* replace the names of the first output columns */
    size_t column_name_count;
    IdMappings *mappings; /* if set, receives the id mappings that the query names */
    bool *uses_collation; /* if set, receives whether the result depends on `collation` */
} QueryInput;

/*
 * The plan lives in `arena` and points into `sources` and `tables`. Its schema has the output
 * columns, whose names all differ. On failure returns NULL, with the error's `position` in `text`
 * if it has one. A query that Freshet cannot maintain fails with SQLSTATE_FEATURE_NOT_SUPPORTED.
 */
const PlanNode *query_plan(Arena *arena, const QueryInput *input, Error *err);
