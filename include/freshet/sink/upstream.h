/*
 * Reads one table of a source database, as it is at one moment, while writes go on. Calls block.
 *
 * Order of calls: upstream_open, upstream_begin, and upstream_read until it gives no rows.
 */
#pragma once

#include "freshet/cdc/sieve.h"

typedef struct Upstream Upstream;

typedef struct UpstreamOptions {
    const SourceDef *source;
    const char *conninfo;
    const char *password; /* NULL, or for a conninfo that has none */
    const char *table;    /* as in SQL; NULL to go by the topic's name, and then by the source's */
    /*
     * The conninfo comes from someone else than this process's user. It may then name only a
     * server and a login, and nothing is taken from this user's files or environment.
     */
    bool foreign;
} UpstreamOptions;

/* Errors never quote the conninfo. The source must outlive it. */
Upstream *upstream_open(const UpstreamOptions *options, Error *err);
void upstream_close(Upstream *upstream);

/*
 * Fixes the moment. It holds all that had reached Kafka before the call; `cut` tells which of the
 * events that came after upstream_open it holds too. If no connector streams from the database,
 * `cut` is zeroed.
 */
bool upstream_begin(Upstream *upstream, Arena *arena, Cut *cut, Error *err);

/* The table's columns that the source does not declare. */
size_t upstream_other_columns(const Upstream *upstream, const char *const **names);

/* The next rows, as a connector would insert them. They live in `arena`. */
bool upstream_read(Upstream *upstream, Arena *arena, Event **events, size_t *count, Error *err);
