/* A query's text for a target whose default collation is not the project's. */
#pragma once

#include "freshet/sql/project.h"

/*
 * Adds COLLATE with the project's `collation_override` wherever the query makes text that takes no
 * collation from a column: to literals, casts, and functions such as md5. The caller gives it to
 * the columns that the query reads. Without an override, this returns `text`.
 */
const char *query_collate(Arena *arena, const Project *project, const char *text, Error *err);
