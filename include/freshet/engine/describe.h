/*
 * Describes the sources and tables of a running service as JSON. docs/api.md lists the members. In
 * a worker's first seconds, these calls wait until the worker knows whether its tables are up to
 * date.
 */
#pragma once

#include <jansson.h>

#include "freshet/engine/service.h"

/*
 * Returns {"worker", "sources": [...], "tables": [...]}, with a summary of each. The lists are
 * sorted by name. While the engine is stuck, nothing is healthy, and a summary has only the members
 * that the definitions give. The calls for one source or table then fail.
 */
json_t *describe_all(Service *service, Error *err);

/*
 * Returns {"worker", "unwell"}: the worker's summary, and the number of unhealthy sources and
 * tables among those that this worker runs.
 */
json_t *describe_health(Service *service, Error *err);

/* Each returns the summary, plus the definition and other details. `name` is as a user types it. */
json_t *describe_source(Service *service, const char *name, Error *err);
json_t *describe_table(Service *service, const char *name, Error *err);

/*
 * Returns {"count", "errors": [{"message", "row", "count"}]}, which lists up to `limit` of the rows
 * that currently make the table's query fail.
 */
json_t *describe_failing_rows(Service *service, const char *name, size_t limit, Error *err);
