/* Runs the statements of `freshet sql` against a service, on any thread but the engine's. */
#pragma once

#include <stdatomic.h>

#include "freshet/base/result_text.h"
#include "freshet/engine/service.h"

/* How many queries a worker runs at once. The rest of its connections stay free for control. */
enum { SESSION_MAX_QUERIES = 64 };

/* Whoever waits for a statement's result. */
typedef struct SessionClient {
    RowSink rows; /* receives the result of a SELECT */
    /* Waits until the client has been sent all the rows. */
    bool (*flush)(struct SessionClient *client, Error *err);
    /* Another thread calls this, several times a second. */
    bool (*is_gone)(struct SessionClient *client);
    /* It is freed after the reply has been sent, so slow cleanup can be deferred to it. */
    Arena *arena;
    atomic_size_t *query_count; /* the queries that are running; all clients share it */
    /* The session sets this before the first row. When it turns true, waits must fail soon. */
    const atomic_bool *stop;
} SessionClient;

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
