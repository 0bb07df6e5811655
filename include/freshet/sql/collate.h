/* Rewrites a query for a target whose default collation differs from the project's. */
#pragma once

#include "freshet/sql/project.h"

/*
 * Adds COLLATE with the project's `collation_override` wherever the query produces text that takes
 * no collation from a column: to literals, casts, and functions such as md5. The caller must apply
 * that collation to the columns that the query reads. If the project has no override, returns
 * `text` unchanged.
 */
const char *query_collate(Arena *arena, const Project *project, const char *text, Error *err);
