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

/*
 * Returns the job that writes the next StatusReport. Call status_finish_report with its outcome
 * before starting another.
 */
Job *status_start_report(Status *status, bool is_last, int64_t now_ms);

/* Rebuilds the tables that the target has lost. Fails only if the worker has been fenced off. */
bool status_finish_report(Status *status, Error *err);

/*
 * For --until-caught-up. Fails with the reason of the first source or table that something has kept
 * from finishing its work.
 */
bool status_check(Status *status, Error *err);
