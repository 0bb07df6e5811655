/*
 * How many connections a pool may have open: at most what the worker file allows, and beyond the
 * usual few only what the server can spare.
 */
#pragma once

#include "freshet/base/backoff.h"
#include "freshet/pg/pg.h"

/* What a new connection has found out about its server. */
typedef struct ServerRoom {
    bool is_pooled;
    int64_t unused; /* how many more connections it would accept */
} ServerRoom;

ServerRoom server_room_measure(Pg *pg);

typedef struct ConnectionLimit {
    size_t configured; /* 0 for the default */
    size_t most;
    size_t present;   /* at most `most`, and at least 1 */
    int64_t retry_ms; /* from when to try for one more than `present` */
    Backoff backoff;
    bool has_logged_refusal;
} ConnectionLimit;

ConnectionLimit connection_limit_of(size_t configured);

/* `open` counts the connections that work, including the new one if it does. */
void connection_limit_note_success(ConnectionLimit *limit, size_t open, ServerRoom room,
                                   int64_t now_ms);
void connection_limit_note_failure(ConnectionLimit *limit, size_t open, const Error *cause,
                                   int64_t now_ms);

/* Whether another may be opened, beside `count` that are open or being opened. */
bool connection_limit_allows(const ConnectionLimit *limit, size_t count, int64_t now_ms);
