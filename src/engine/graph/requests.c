/* Stores the requests until the worker's loop acts on them. */
#include "requests.h"

#include "freshet/base/clock.h"

void requests_init(WorkerRequests *requests, const Project *project, bool is_committing)
{
    *requests = (WorkerRequests){ .project = project_retain(project),
                                  .jobs_suspended = is_committing,
                                  .is_committing = is_committing,
                                  .cancel_ms = NEVER_MS };
}

void requests_free(WorkerRequests *requests)
{
    project_free(requests->project);
    project_free(requests->wanted_project);
    project_free(requests->next_project);
    *requests = (WorkerRequests){ 0 };
}

void requests_set_checkpoint(WorkerRequests *requests, bool is_wanted)
{
    requests->wants_checkpoint = is_wanted;
}

void requests_set_report(WorkerRequests *requests, bool is_wanted)
{
    requests->wants_report = is_wanted;
}

void requests_set_boundary(WorkerRequests *requests, bool is_wanted)
{
    requests->wants_boundary = is_wanted;
}

void requests_set_jobs_suspended(WorkerRequests *requests, bool jobs_suspended)
{
    requests->jobs_suspended = jobs_suspended;
}

void requests_set_claim(WorkerRequests *requests, bool is_wanted, bool is_running)
{
    requests->wants_claim = is_wanted;
    requests->has_running_claim = is_running;
}

void requests_begin_commit(WorkerRequests *requests, int64_t now_ms)
{
    requests->is_committing = true;
    requests->cancel_ms = MIN(requests->cancel_ms, now_ms);
}

void requests_end_commit(WorkerRequests *requests)
{
    requests->is_committing = requests->jobs_suspended = false;
    if (!requests->wanted_project)
        requests->cancel_ms = NEVER_MS;
}

void requests_change_project(WorkerRequests *requests, const Project *project, int64_t cancel_ms)
{
    Project *wanted = project_retain(project);
    project_free(requests->wanted_project);
    requests->wanted_project = wanted;
    requests->cancel_ms = MIN(requests->cancel_ms, cancel_ms);
}

void requests_note_changed(WorkerRequests *requests)
{
    project_free(requests->project);
    requests->project = requests->wanted_project;
    requests->wanted_project = NULL;
    requests->cancel_ms = NEVER_MS;
    requests->jobs_suspended = false;
    requests->wants_checkpoint = true;
}

bool requests_have_change(const WorkerRequests *requests)
{
    return requests->is_committing || requests->wanted_project;
}

void requests_reopen(WorkerRequests *requests)
{
    project_free(requests->next_project);
    requests->next_project =
        project_retain(requests->wanted_project ? requests->wanted_project : requests->project);
}

bool requests_can_reopen(const WorkerRequests *requests)
{
    return !requests_have_change(requests) && !requests->next_project;
}
