/*
 * A running service's sources and tables as JSON. docs/api.md lists the members. In a worker's
 * first seconds, calls wait until it knows whether its tables are current.
 */
#pragma once

#include <jansson.h>

#include "freshet/engine/service.h"

/* {"worker", "sources": [...], "tables": [...]}: a summary of each, all from one moment, by name.
 */
json_t *describe_all(Service *service, Error *err);

/* {"worker", "unwell"}: the same summary of the worker, and how many of those that it runs are. */
json_t *describe_health(Service *service, Error *err);

/* The summary, with the definition and all the rest. Names are as users type them. */
json_t *describe_source(Service *service, const char *name, Error *err);
json_t *describe_table(Service *service, const char *name, Error *err);

/* {"count", "errors": [{"message", "row", "count"}]}: up to `limit` of the rows that fail now. */
json_t *describe_failing_rows(Service *service, const char *name, size_t limit, Error *err);
