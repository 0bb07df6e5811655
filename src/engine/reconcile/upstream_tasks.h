/*
 * Starts and stops the three threads that ask the upstream databases for a worker. They reach the
 * sources only through engine calls, so a database that is slow or down never delays the engine.
 *
 *   catalog_watch.c   reads the catalog every few seconds, and notices what sends no event
 *   value_lookups.c   looks up the rows that have a value in doubt
 *   reconciler.c      compares whole sources with their tables, and repairs the difference
 */
#pragma once

#include "upstream_task.h"

typedef struct UpstreamTasks UpstreamTasks;

/* Returns NULL, and starts nothing, if there are no upstream databases. */
UpstreamTasks *upstream_tasks_start(const UpstreamTaskOptions *options);

/* Call it after engine_calls_close. `tasks` may be NULL. */
void upstream_tasks_stop(UpstreamTasks *tasks);
