/*
 * Reads all of a source's upstream rows while writes go on, from one snapshot of each database.
 * Calls block.
 *
 * Order of calls: upstream_open, upstream_begin, and then upstream_read until it gives no rows.
 */
#pragma once

#include "freshet/catalog/upstream_config.h"
#include "freshet/cdc/snapshot_filter.h"

typedef struct UpstreamReader UpstreamReader;

typedef struct UpstreamOptions {
    const SourceDef *source;
    const char *conninfo;           /* libpq's, or a MySQL URL; NULL to use `configs` */
    const char *password;           /* used if the conninfo has none; may be NULL */
    const UpstreamConfigs *configs; /* the worker's; may be NULL if there is a conninfo */
    const char *table; /* as written in SQL; NULL to try the topics' names, then the source's */
    /*
     * The conninfo came over the network, and not from this process's user. It may then name only a
     * server and a login, and nothing is taken from this user's files or environment.
     */
    bool untrusted;
    bool only_compares; /* the rows will change nothing, so a standby or a row filter will do */
} UpstreamOptions;

/* Errors never quote the conninfo. What the options point to must outlive the reader. */
UpstreamReader *upstream_open(const UpstreamOptions *options, Error *err);
void upstream_close(UpstreamReader *reader);

/* Tries a trusted conninfo. A malformed one is an error with SQLSTATE_CONFIG_FILE_ERROR. */
bool upstream_check_connection(const char *conninfo, Error *err);

/* Fails if the topic may hold rows that the reader will not give: see comparison_check_topic. */
bool upstream_check_topic(UpstreamReader *reader, const char *topic, Error *err);

/*
 * Takes the snapshot. It includes every change that had reached Kafka before the call. `snapshot`
 * tells which of the events that arrived after upstream_open it includes too. It is zeroed if no
 * connector streams from the database, or if a source with a primary key can do without. With
 * `only_compares` it may be NULL.
 */
bool upstream_begin(UpstreamReader *reader, Arena *arena, BootstrapSnapshot *snapshot, Error *err);

/* Gives the names of the columns that the source does not declare, and returns their count. */
size_t upstream_other_columns(const UpstreamReader *reader, const char *const **names);

/* Whether the connector sends the column's values, so that a mirror is sure to have them. */
bool upstream_sends_column(const UpstreamReader *reader, size_t column);

/* Gives the next rows, as the insert events that a connector would send. They live in `arena`. */
bool upstream_read(UpstreamReader *reader, Arena *arena, Event **events, size_t *count, Error *err);

/* Returns an interval, or NULL, as the connector sends it by default: with no days or months. */
Value upstream_flatten_interval(Value value, Arena *arena);
