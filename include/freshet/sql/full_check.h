/*
 * PostgreSQL runs the queries of tables in full mode. These functions decide which of them the
 * target must check, look for mistakes without it, and locate the errors that it reports.
 */
#pragma once

#include "freshet/sql/project.h"

/*
 * Returns a flag for each table, set if the table is in full mode and the target has yet to accept
 * its query. That is so if the query is not in the `running` project (which may be NULL), or if a
 * relation that it reads has different columns there.
 */
bool *full_tables_changed(Arena *arena, const Project *project, const Project *running);

/*
 * Looks for mistyped function names when there is no server to ask. Fails if the query calls a
 * function that is not built into PostgreSQL and whose name is one edit away from a built-in one.
 */
bool full_check_function_names(const ProjectTable *table, Error *err);

/*
 * Takes PostgreSQL's error about `sql`, which was generated from the table's query, and moves the
 * error's `position` from `sql` to the table's definition. Suggests a function name if one may be
 * mistyped.
 */
void full_locate_error(const ProjectTable *table, const char *sql, Error *err);

/* Whether the query has a reference to a column of that name, in any relation. */
bool references_name_column(const References *references, const char *name);
