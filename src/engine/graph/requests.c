/* Stores the requests until the worker's loop acts on them. */
#include "requests.h"

void requests_init(WorkerRequests *requests, const Project *project, bool jobs_suspended)
{
    *requests = (WorkerRequests){ .project = project, .jobs_suspended = jobs_suspended };
}

void requests_free(WorkerRequests *requests)
{
    project_free(requests->next_project);
    requests->next_project = NULL;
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

void requests_switch_project(WorkerRequests *requests, const Project *project, bool jobs_suspended)
{
    Project *next = project_retain(project);
    project_free(requests->next_project);
    requests->next_project = next;
    requests->next_jobs_suspended = jobs_suspended;
}

void requests_reopen(WorkerRequests *requests)
{
    requests_switch_project(requests, requests->project, requests->jobs_suspended);
}

bool requests_can_reopen(const WorkerRequests *requests)
{
    return !requests->jobs_suspended && !requests->next_project;
}
