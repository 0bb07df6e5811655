/* Counts failed reports, and keeps the last errors. */
#include "worker_health.h"

#include "freshet/base/clock.h"

void worker_health_free(WorkerHealth *health)
{
    error_clear(&health->report_failure);
    error_clear(&health->checkpoint_failure);
    error_clear(&health->left_out);
}

void worker_health_note_claim(WorkerHealth *health)
{
    if (!health->started_ms)
        health->started_ms = clock_steady_ms();
    health->failed_reports = 0;
}

void worker_health_note_report_sent(WorkerHealth *health, int64_t now_ms)
{
    health->is_reporting = true;
    health->reporting_ms = now_ms;
}

void worker_health_note_report_ended(WorkerHealth *health, StatusReport *report)
{
    health->is_reporting = false;
    if (!report)
        return;
    bool failed = error_is_set(&report->job.error);
    health->failed_reports = failed ? health->failed_reports + 1 : 0;
    error_move(&health->report_failure, &report->job.error);
    if (!failed)
        error_move(&health->left_out, &report->left_out);
    error_clear(&report->left_out);
}

void worker_health_note_checkpoint(WorkerHealth *health, Error *outcome)
{
    error_move(&health->checkpoint_failure, outcome);
}

/* A single failure may be no more than a dropped connection. */
static bool reports_keep_failing(const WorkerHealth *health)
{
    return health->failed_reports > 1;
}

bool worker_health_target_is_down(const WorkerHealth *health)
{
    return reports_keep_failing(health) ||
           (health->is_reporting && clock_steady_ms() > health->reporting_ms + HEALTH_GRACE_MS);
}

void worker_health_explain_target(const WorkerHealth *health, Error *reason)
{
    if (reports_keep_failing(health))
        error_copy(reason, &health->report_failure);
    else
        error_fill(reason, SQLSTATE_CONNECTION_FAILURE, "PostgreSQL does not answer");
    error_context(reason, "cannot write to the target");
    if (!reason->hint)
        error_hint(reason, "See that target.conninfo leads to a primary server that is running. "
                           "The worker goes on by itself once it does.");
}
