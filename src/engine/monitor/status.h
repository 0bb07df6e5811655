/* Reports the states of sources and tables in the log, and in the target's catalog. */
#pragma once

#include "engine/graph/graph.h"
#include "worker_health.h"

typedef struct Status Status;

/* `graph` must outlive the Status. */
Status *status_new(Graph *graph, WorkerHealth *health);
void status_free(Status *status);

/* Logs the states that have changed since the last call. */
void status_log(Status *status);

typedef enum ReportScope {
    REPORT_CHANGES, /* only the tables whose status has changed */
    REPORT_ALL,     /* it also checks that the target still has the others, for this worker */
    REPORT_LAST     /* likewise, and the worker is stopping */
} ReportScope;

/*
 * Returns the job that writes the next StatusReport. Call status_finish_report with its outcome
 * before starting another.
 */
Job *status_start_report(Status *status, ReportScope scope, int64_t now_ms);

/* That job, until it has been finished; or NULL. The graph must not be changed meanwhile. */
const Job *status_running_report(const Status *status);

/* Whether the last report covered every table. */
bool status_report_has_all(const Status *status);

/* Rebuilds the tables that the target has lost. Fails only if the worker has been fenced off. */
bool status_finish_report(Status *status, Error *err);

/*
 * For --until-caught-up. Fails with the reason of the first source or table that something has kept
 * from finishing its work.
 */
bool status_check(Status *status, Error *err);
