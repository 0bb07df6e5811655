/*
 * The one judgement of health, which the API, the metrics, the log and the catalog all report.
 *
 * It adds to a Condition, which says what holds a source or table, all that can be wrong while
 * nothing holds it: it is late, or the worker cannot tell whether it is. docs/health.md has the
 * rules.
 */
#pragma once

#include "condition.h"
#include "engine/graph/graph.h"
#include "worker_health.h"

/* `reason` is set if the worker itself is unwell. */
void worker_health(const WorkerHealth *health, const Graph *graph, Error *reason);
Condition source_health(const Source *source);
Condition table_health(const WorkerHealth *health, const Table *table);

/* Whatever else is wrong with it. */
bool table_is_late(const Table *table);

/* Whether the source will get no further until someone acts. */
bool source_needs_help(const Source *source);

/*
 * Whether the worker has only just started, and is about to learn more: Kafka has yet to answer, or
 * a table has yet to publish what came while no worker ran.
 */
bool health_is_pending(const WorkerHealth *health, const Graph *graph);

/*
 * Call it about once a second. It notes which tables are held, and starts the refreshes whose time
 * has passed without their being due, as happens when no worker runs.
 */
void health_review(Graph *graph);
