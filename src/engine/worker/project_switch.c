/* A change waits only for the jobs of the groups that it replaces, and for a claim or a report. */
#include "project_switch.h"

#include "engine/graph/graph_change.h"
#include "engine/graph/graph_flows.h"
#include "freshet/base/clock.h"

/* A claim or a report takes milliseconds, unless the target hangs. */
enum { REPORT_PATIENCE_MS = 500 };

static int64_t cancel_overdue_jobs(const ProjectSwitch *context, int64_t now_ms)
{
    int64_t cancel_ms = context->requests->cancel_ms;
    if (now_ms < cancel_ms)
        return cancel_ms;
    for (size_t i = 0; i < context->graph->group_count; i++) {
        if (group_is_stopped(context->graph->groups[i]))
            group_cancel_jobs(context->graph->groups[i], context->target);
    }
    if (now_ms < cancel_ms + REPORT_PATIENCE_MS)
        return cancel_ms + REPORT_PATIENCE_MS;
    claimer_cancel(context->claimer);
    if (status_running_report(context->status))
        target_cancel(context->target, status_running_report(context->status));
    return NEVER_MS;
}

/* Jobs that still run are interrupted, and the next claim finds out whether they committed. */
static void reopen_when_idle(const ProjectSwitch *context, int64_t now_ms)
{
    WorkerRequests *requests = context->requests;
    bool can_wait = now_ms < requests->cancel_ms && !target_is_idle(context->target);
    requests_set_jobs_suspended(requests, can_wait);
    if (!can_wait)
        requests_reopen(requests);
}

static bool stop_groups(const ProjectSwitch *context, const GraphChange *change)
{
    bool is_idle = !context->requests->has_running_claim && !status_running_report(context->status);
    for (size_t i = 0; i < change->group_count; i++) {
        group_stop(change->groups[i]);
        is_idle &= !group_has_running_job(change->groups[i]);
    }
    return is_idle;
}

static void apply(const ProjectSwitch *context, GraphChange *change)
{
    Graph *graph = context->graph;
    claimer_note_change(context->claimer, change->project);
    graph_change_apply(change, graph);
    graph_resume_groups(graph);
    repair_coordinator_note_tables(context->repairs, graph);
    requests_note_changed(context->requests);
}

static void advance(const ProjectSwitch *context, int64_t now_ms)
{
    GraphChange change = { .project = context->requests->wanted_project };
    if (context->cluster)
        change.remote = cluster_find_remote(context->cluster, change.project, &change.arena);
    if (!graph_change_plan(&change, context->graph))
        reopen_when_idle(context, now_ms);
    else if (stop_groups(context, &change))
        apply(context, &change);
    arena_free(&change.arena);
}

int64_t project_switch_poll(const ProjectSwitch *context, int64_t now_ms)
{
    const WorkerRequests *requests = context->requests;
    if (requests->next_project || !requests_have_change(requests))
        return NEVER_MS;
    if (!requests->is_committing)
        advance(context, now_ms);
    /* After a change, the engine call that waits for it can finish. */
    return requests_have_change(requests) ? cancel_overdue_jobs(context, now_ms) : now_ms;
}
