/* Every table is reported once a second. A report that is asked for in between has only changes. */
#include "reporter.h"

#include "engine/monitor/health.h"
#include "engine/monitor/lag.h"
#include "freshet/base/clock.h"

enum {
    REPORT_INTERVAL_MS = 1000,
    /* Lag is measured in every turn, but among many tables only that many in a millisecond. */
    LAGS_PER_MS = 32,
};

void reporter_init(Reporter *reporter, const ReporterOptions *options)
{
    *reporter = (Reporter){ .options = *options,
                            .status = status_new(options->graph, options->health),
                            .progress.label = "catching up" };
}

void reporter_free(Reporter *reporter)
{
    if (!reporter->status)
        return;
    progress_clear(&reporter->progress);
    status_free(reporter->status);
}

static void measure_lag(Reporter *reporter, int64_t now_ms)
{
    const ReporterOptions *options = &reporter->options;
    lag_update(options->graph, worker_health_target_is_down(options->health), now_ms);
    reporter->measured_ms = now_ms;
}

static int64_t lag_interval_ms(const Reporter *reporter)
{
    return (int64_t)(reporter->options.graph->all_count / LAGS_PER_MS);
}

void reporter_update_lag(Reporter *reporter, int64_t now_ms)
{
    if (now_ms >= reporter->measured_ms + lag_interval_ms(reporter))
        measure_lag(reporter, now_ms);
}

/* While the last report has had no answer, everything goes on except sending the next one. */
static void report(Reporter *reporter, bool is_last, int64_t now_ms)
{
    const ReporterOptions *options = &reporter->options;
    if (is_last || reporter->measured_ms < now_ms)
        measure_lag(reporter, now_ms);
    background_tasks_poll(options->tasks, options->graph, now_ms);
    if (!is_last)
        health_review(options->graph);
    status_log(reporter->status);
    requests_set_report(options->requests, options->health->is_reporting);
    if (options->health->is_reporting)
        return;
    ReportScope scope = is_last ? REPORT_LAST : reporter->owes_all ? REPORT_ALL : REPORT_CHANGES;
    reporter->owes_all = false;
    target_submit(options->target, status_start_report(reporter->status, scope, now_ms));
}

static void show_progress(Reporter *reporter)
{
    const Graph *graph = reporter->options.graph;
    uint64_t left = 0;
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        if (!source_is_caught_up_or_stuck(source))
            left += offsets_distance(&source->position.offsets, &source->position.first_end);
    }
    reporter->largest_backlog = left ? MAX(reporter->largest_backlog, left) : 0;
    uint64_t done = reporter->largest_backlog - left;
    if (left)
        progress_update(&reporter->progress, (double)done / (double)reporter->largest_backlog,
                        done);
    else
        progress_clear(&reporter->progress);
}

int64_t reporter_poll(Reporter *reporter, int64_t now_ms)
{
    const ReporterOptions *options = &reporter->options;
    show_progress(reporter);
    if (requests_have_change(options->requests))
        return NEVER_MS;
    bool is_due = now_ms >= reporter->due_ms;
    if (is_due) {
        reporter->owes_all = true;
        reporter->due_ms = now_ms + REPORT_INTERVAL_MS;
        dataflow_sample_cpu(&options->graph->dataflow, now_ms);
    }
    if (is_due || (options->requests->wants_report && !options->health->is_reporting))
        report(reporter, false, now_ms);
    return reporter->due_ms;
}

void reporter_send_last(Reporter *reporter, int64_t now_ms)
{
    report(reporter, true, now_ms);
}

bool reporter_finish_job(Reporter *reporter, const Job *job, int64_t now_ms, Error *err)
{
    const ReporterOptions *options = &reporter->options;
    bool failed = error_is_set(&job->error);
    if (!failed && status_report_has_all(reporter->status))
        repair_coordinator_note_ownership(options->tasks->repairs, now_ms);
    /* A first failure is checked at once, and the end of an outage is reported at once. */
    if (failed != (options->health->failed_reports > 0))
        requests_set_report(options->requests, true);
    return status_finish_report(reporter->status, err);
}
