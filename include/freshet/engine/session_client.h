/* What a session needs from the server: where rows go, and whether anyone still wants them. */
#pragma once

#include <stdatomic.h>

#include "freshet/base/result_text.h"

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
