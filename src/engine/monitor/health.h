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

/* How long past its promise a table may be, and how long the target may take to answer. */
enum { HEALTH_GRACE_MS = 10000 };

/* What a worker knows of its own health. It outlasts graphs. */
typedef struct WorkerHealth {
    int64_t started_ms;       /* of its first claim, by the steady clock; or 0 */
    int64_t reporting_ms;     /* when the report that is on its way was sent */
    size_t failed_reports;    /* in a row */
    Error report_failure;     /* of the last report */
    Error checkpoint_failure; /* of the last checkpoint */
    Error left_out;           /* as the last report found */
} WorkerHealth;

void health_note_claim(WorkerHealth *health);

/* Takes the report's errors. */
void health_note_report(WorkerHealth *health, Report *report);
void health_free(WorkerHealth *health);

bool health_target_is_away(const Graph *graph);

/* `reason` is set if the worker itself is unwell. */
void worker_health(const Graph *graph, Error *reason);
Condition source_health(const Source *source);
Condition table_health(const Graph *graph, const Table *table);

/* Whatever else is wrong with it. */
bool table_is_late(const Table *table);

/* Whether the source will get no further until someone acts. */
bool source_needs_help(const Source *source);

/*
 * Whether the worker has only just started, and is about to learn more: Kafka has yet to answer, or
 * a table has yet to publish what came while no worker ran.
 */
bool health_is_pending(const Graph *graph);

/*
 * Call it about once a second. It notes which tables are held, and starts the refreshes whose time
 * has passed without their being due, as happens when no worker runs.
 */
void health_review(Graph *graph);
