/*
 * Has PostgreSQL run the query of a table in full mode. Such a query reads copies of its inputs,
 * which are hidden dynamic tables in the schema freshet_data.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/target.h"

/* Runs the query into pg_temp.built. Without `with_data`, that table gets only the columns. */
bool full_query_build(Pg *pg, const TargetTable *table, bool with_data, Error *err);

/* Sets the time zone and the search path that full_query_build runs the query with. */
bool full_query_use_settings(Pg *pg, const Zone *zone, Error *err);

/*
 * Runs `sql` into a new temporary table that the commit drops. `sql` is the table's query, changed
 * to read temporary tables instead of the copies. The session stays in the table's time zone.
 */
bool full_query_run_into(Pg *pg, const char *relation, const ProjectTable *table, const char *sql,
                         Error *err);

/* The names that the definition gives its columns, as "(a, b)"; empty if it gives none. */
const char *full_query_column_list(Pg *pg, const FullQuery *full);

/* Drops the copies that were made for a table. If `instance` is set, those that it owns stay. */
bool full_query_drop_copies(Pg *pg, Name table, const char *instance, Error *err);

/* Makes the table's copies belong to no instance, until they are claimed again. */
bool full_query_disown_copies(Pg *pg, Name table, Error *err);
