/* What Freshet itself can tell about the queries that PostgreSQL is to run. */
#pragma once

#include "freshet/sql/project.h"

/*
 * For each table, whether it is in full mode and the target has yet to accept its query: the query
 * is not in `running`, which may be NULL, or something that it reads has other columns there.
 */
bool *full_tables_changed(Arena *arena, const Project *project, const Project *running);

/*
 * For use without a server. Fails if the query calls a function that PostgreSQL does not have
 * built in, and whose name is one slip away from one that it has.
 */
bool full_check_spelling(const ProjectTable *table, Error *err);

/*
 * Takes PostgreSQL's error about `sql`, which was made from the table's query and holds the error's
 * `position`. Points it at the definition, and suggests a function if one may be mistyped.
 */
void full_blame(const ProjectTable *table, const char *sql, Error *err);
