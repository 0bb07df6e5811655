/*
 * Reads the catalog into JSON, and changes nothing. Each call has a connection of its own, so any
 * thread or process may make one, and gives up after ten seconds. Times are in UTC.
 */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"
#include "freshet/catalog/definition.h"

enum { INSPECT_MAX_ROWS = 10000 };

/*
 * What the worker of that name last wrote: {"worker_alive", "worker_reason", "worker_seen_at",
 * "sources", "tables"}. The lists' items have some of the members that describe.h gives them.
 */
json_t *inspect_status(const Config *config, Error *err);

/* {"history": [...]}, newest first: of one table, or of all the worker's if `table` is NULL. */
json_t *inspect_history(const Config *config, const Name *table, size_t limit, Error *err);

/* {"activity": [...]} and {"partitions": [...]}: a table's rows in those relations. */
json_t *inspect_activity(const Config *config, Name table, Error *err);
json_t *inspect_partitions(const Config *config, Name table, Error *err);
