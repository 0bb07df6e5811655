/*
 * Reads the `freshet` catalog as JSON, and changes nothing. Each call opens its own connection, so
 * any thread or process may make one. A call gives up after ten seconds. Times are in UTC.
 */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"
#include "freshet/catalog/definition.h"

enum { INSPECT_MAX_ROWS = 10000 };

/*
 * Returns what the worker named in `config` last wrote: {"worker_alive", "worker_reason",
 * "worker_seen_at", "sources", "tables"}. The items of the two lists have a subset of the members
 * that a running worker reports.
 */
json_t *inspect_status(const Config *config, Error *err);

/*
 * Returns {"history": [...]}, newest first, for one table or, if `table` is NULL, for all the
 * worker's tables.
 */
json_t *inspect_history(const Config *config, const Name *table, size_t limit, Error *err);

/*
 * These return {"activity": [...]} and {"partitions": [...]}: the table's rows in
 * freshet.refresh_activity and in freshet.partitions.
 */
json_t *inspect_activity(const Config *config, Name table, Error *err);
json_t *inspect_partitions(const Config *config, Name table, Error *err);
