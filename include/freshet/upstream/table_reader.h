/*
 * Reads one table of a source database from a single snapshot, while writes go on. Calls block.
 *
 * Order of calls: upstream_open, upstream_begin, and then upstream_read until it gives no rows.
 */
#pragma once

#include "freshet/cdc/snapshot_filter.h"

typedef struct UpstreamReader UpstreamReader;

typedef struct UpstreamOptions {
    const SourceDef *source;
    const char *conninfo;
    const char *password; /* used if the conninfo has none; may be NULL */
    const char *table;    /* as written in SQL; NULL to try the topic's name, then the source's */
    /*
     * The conninfo came over the network, and not from this process's user. It may then name only a
     * server and a login, and nothing is taken from this user's files or environment.
     */
    bool untrusted;
} UpstreamOptions;

/* Errors never quote the conninfo. The source must outlive the reader. */
UpstreamReader *upstream_open(const UpstreamOptions *options, Error *err);
void upstream_close(UpstreamReader *reader);

/*
 * Takes the snapshot. It includes every change that had reached Kafka before the call. `snapshot`
 * tells which of the events that arrived after upstream_open it includes too. If no connector
 * streams from the database, `snapshot` is zeroed.
 */
bool upstream_begin(UpstreamReader *reader, Arena *arena, BootstrapSnapshot *snapshot, Error *err);

/*
 * Gives the names of the table's columns that the source does not declare, and returns their count.
 */
size_t upstream_other_columns(const UpstreamReader *reader, const char *const **names);

/* Gives the next rows, as the insert events that a connector would send. They live in `arena`. */
bool upstream_read(UpstreamReader *reader, Arena *arena, Event **events, size_t *count, Error *err);
