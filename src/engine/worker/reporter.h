/* Decides when a worker measures lag, logs its status and reports it to the target. */
#pragma once

#include "background_tasks.h"
#include "engine/monitor/status.h"
#include "freshet/base/progress.h"

typedef struct ReporterOptions {
    Graph *graph;
    WorkerRequests *requests;
    Target *target;
    WorkerHealth *health;
    BackgroundTasks *tasks; /* they are polled before each report */
} ReporterOptions;

typedef struct Reporter {
    ReporterOptions options;
    Status *status;
    int64_t due_ms;      /* of the next report about every table */
    bool owes_all;       /* such a report has been due, and could not be sent yet */
    int64_t measured_ms; /* when the lag was last measured */
    Progress progress;
    uint64_t largest_backlog; /* for the progress bar */
} Reporter;

void reporter_init(Reporter *reporter, const ReporterOptions *options);

/* Free the target first, since a report may still be running there. A zeroed one may be freed. */
void reporter_free(Reporter *reporter);

/* Call it every turn, after the input. */
void reporter_update_lag(Reporter *reporter, int64_t now_ms);

/* Call it every turn, after the publishing. Returns when to call it again at the latest. */
int64_t reporter_poll(Reporter *reporter, int64_t now_ms);

/* For a worker that is stopping. */
void reporter_send_last(Reporter *reporter, int64_t now_ms);

/* Takes the outcome of a report. Fails only if the worker has been fenced off. */
bool reporter_finish_job(Reporter *reporter, const Job *job, int64_t now_ms, Error *err);
