/*
 * Read-only connections to the upstream databases, PostgreSQL, MySQL or MariaDB, for one thread.
 *
 * Calls block, but each is a few short statements with a timeout of a few seconds. No snapshot or
 * lock outlasts a call, and SELECT is the only privilege that is needed. A connection is opened
 * when it is first used, and again after it was lost. Errors never quote a conninfo.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/catalog/upstream_config.h"

typedef struct Databases Databases;

/* `configs` must outlive the result. */
Databases *databases_new(const UpstreamConfigs *configs);
void databases_free(Databases *databases);

/* Makes a call that is under way, and every later one, fail soon. Any thread may call it. */
void databases_cancel(Databases *databases);

/* The first database whose topic prefix fits the source, or NULL. It needs no connection. */
const UpstreamConfig *upstream_config_of(const UpstreamConfigs *configs, const SourceDef *source);

/* How far the connectors of a source's databases have read, as far as the databases can tell. */
typedef struct LogProgress {
    int64_t time_ms;             /* the latest of the databases' own wall clocks */
    uint64_t end_position;       /* where the log ends now; 0 if not known */
    uint64_t delivered_position; /* all changes before this are in Kafka; 0 if not known */
    bool is_connector_absent;    /* there are replication slots, but no connector reads any */
} LogProgress;

bool databases_read_progress(Databases *databases, const SourceDef *source, LogProgress *progress,
                             Error *err);
