/* What a worker knows about its own health: its reports to the target, and its checkpoints. */
#pragma once

#include "freshet/sink/target.h"

/* How far past its deadline a table may be, and how long the target may take to answer. */
enum { HEALTH_GRACE_MS = 10000 };

/* It starts zeroed, and outlasts graphs. Times are by the steady clock. */
typedef struct WorkerHealth {
    int64_t started_ms;       /* of the first claim; or 0 */
    bool is_reporting;        /* a report is on its way to the target */
    int64_t reporting_ms;     /* when that report was sent */
    size_t failed_reports;    /* in a row */
    Error report_failure;     /* of the last report */
    Error checkpoint_failure; /* of the last checkpoint */
    Error left_out; /* why a stored definition is not in force, as the last report found */
} WorkerHealth;

void worker_health_free(WorkerHealth *health);

void worker_health_note_claim(WorkerHealth *health);
void worker_health_note_report_sent(WorkerHealth *health, int64_t now_ms);

/* The report has ended or has been interrupted. Unless it is NULL, its errors are moved out. */
void worker_health_note_report_ended(WorkerHealth *health, StatusReport *report);

/* Moves the error out of `outcome`. One that is not set means that the checkpoint worked. */
void worker_health_note_checkpoint(WorkerHealth *health, Error *outcome);

bool worker_health_target_is_down(const WorkerHealth *health);

/* Says why the target is taken to be down. */
void worker_health_explain_target(const WorkerHealth *health, Error *reason);
