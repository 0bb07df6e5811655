/* Stores the requests until the worker's loop acts on them. */
#include "requests.h"

void requests_init(WorkerRequests *requests, const Project *project, bool holds_jobs)
{
    *requests = (WorkerRequests){ .project = project, .holds_jobs = holds_jobs };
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

void requests_hold_jobs(WorkerRequests *requests, bool holds_jobs)
{
    requests->holds_jobs = holds_jobs;
}

void requests_switch_project(WorkerRequests *requests, const Project *project, bool holds_jobs)
{
    Project *next = project_retain(project);
    project_free(requests->next_project);
    requests->next_project = next;
    requests->next_holds_jobs = holds_jobs;
}

void requests_reopen(WorkerRequests *requests)
{
    requests_switch_project(requests, requests->project, requests->holds_jobs);
}

bool requests_can_reopen(const WorkerRequests *requests)
{
    return !requests->holds_jobs && !requests->next_project;
}
