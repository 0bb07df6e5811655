/*
 * Temporary tables that stand for a source or a dynamic table while PostgreSQL runs a user's query:
 * in `freshet sql`, `freshet check`, `freshet replay` and `freshet verify`. They have the user's
 * columns and no `freshet_key`. Create them inside a transaction, whose end drops them.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/admin.h"

/* Creates the table, copies its rows in, adds its primary key, and gathers statistics. */
bool temp_table_stage(Pg *pg, const StagedTable *staged, Error *err);

/* Creates an empty table for the caller to fill. It is like a StagedTable with `is_trial`. */
bool temp_table_create(Pg *pg, const char *name, const Schema *schema, const char *collation,
                       Error *err);

/*
 * Adds a primary key, unless `key_count` is 0. PostgreSQL needs the key to accept a query such as
 * `SELECT id, name ... GROUP BY id`.
 */
bool temp_table_add_key(Pg *pg, const char *name, const Schema *schema, const size_t *key,
                        size_t key_count, Error *err);
