/* Runs the statements of `freshet sql` against a service, on any thread but the engine's. */
#pragma once

#include <jansson.h>

#include "freshet/engine/service.h"

/*
 * Runs one statement. `settings` is an object of strings that the client keeps between statements;
 * SET changes it. The result is
 *
 *   {"command": "SELECT", "notices": ["..."],
 *    "columns": [{"name": "n", "type": "bigint"}], "rows": [["1"], [null]]}
 *
 * Only a statement that returns rows has "columns" and "rows". Values are in PostgreSQL's text
 * form. If an error has a `position`, it is a position in `sql`. In a cluster, a statement about a
 * source or table that another worker runs is forwarded to that worker, unless `is_local` is set.
 */
json_t *session_execute(Service *service, json_t *settings, const char *sql, bool is_local,
                        Error *err);
