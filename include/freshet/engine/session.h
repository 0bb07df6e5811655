/* Runs the statements of `freshet sql` against a service. Any thread but the engine's may. */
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
 * with the last two only for a statement that returns rows, and values in PostgreSQL's text form.
 * An error's `position`, if it has one, is in `sql`. In a cluster, a statement about what a peer
 * runs is passed on to it, unless `is_local`.
 */
json_t *session_execute(Service *service, json_t *settings, const char *sql, bool is_local,
                        Error *err);
