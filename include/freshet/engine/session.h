/* Runs the statements of `freshet sql` against a service, on any thread but the engine's. */
#pragma once

#include "freshet/engine/service.h"
#include "freshet/engine/session_client.h"

typedef struct SessionRequest {
    const char *sql;  /* one statement */
    json_t *settings; /* strings that the client keeps between statements; SET changes them */
    /*
     * In a cluster, a statement about a source or table that another worker runs is forwarded to
     * that worker, unless this is set.
     */
    bool is_local;
    SessionClient *client; /* NULL to have all rows in the result */
} SessionRequest;

/*
 * Runs one statement. The result is
 *
 *   {"command": "SELECT", "notices": ["..."],
 *    "columns": [{"name": "n", "type": "bigint"}], "rows": [["1"], [null]]}
 *
 * Only a statement that returns rows has "columns". It has "rows" too, unless they have gone to the
 * client. Values are in PostgreSQL's text form. If an error has a `position`, it is a position in
 * `sql`.
 */
json_t *session_execute(Service *service, const SessionRequest *request, Error *err);
