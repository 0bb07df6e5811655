/*
 * Decides what is healthy. The API, the metrics, the log and the catalog all report these results.
 *
 * A Condition says what holds up a source or a table. This file adds what can be wrong even though
 * nothing holds it up: it is late, or the worker cannot tell whether it is. docs/health.md has the
 * rules.
 */
#pragma once

#include "condition.h"
#include "engine/graph/graph.h"
#include "worker_health.h"

/* Sets `reason` if something is wrong with the worker itself. */
void worker_health(const WorkerHealth *health, const Graph *graph, Error *reason);
Condition source_health(const Source *source);
Condition table_health(const WorkerHealth *health, const Table *table);

/* Whether the table is late, regardless of anything else that is wrong with it. */
bool table_is_late(const Table *table);

/* Whether the source will get no further until someone acts. */
bool source_needs_help(const Source *source);

/*
 * Whether it is too early to judge health. That is so for a few seconds after the start, while
 * Kafka has yet to answer, or a table has yet to publish the events that came while no worker ran.
 */
bool health_is_pending(const WorkerHealth *health, const Graph *graph);

/*
 * Call it about once a second. It notes which tables are held. It also starts the refreshes whose
 * time has passed without their becoming due, as happens while no worker runs.
 */
void health_review(Graph *graph);
