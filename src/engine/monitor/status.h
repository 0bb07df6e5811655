/* Tells the log and the catalog the states of sources and tables. */
#pragma once

#include "engine/graph/graph.h"
#include "worker_health.h"

typedef struct Status Status;

/* `graph` must outlive it. */
Status *status_new(Graph *graph, WorkerHealth *health);
void status_free(Status *status);

/* Logs the states that have changed since the last call. */
void status_log(Status *status);

/* The next Report to submit. One at a time: status_finish_report takes the outcome. */
Job *status_start_report(Status *status, bool is_last, int64_t now_ms);

/* Rebuilds the tables that the target has lost. Fails only if the worker has been fenced off. */
bool status_finish_report(Status *status, Error *err);

/* Fails, with the first cause, unless every source and table has done all its work. */
bool status_check(Status *status, Error *err);
