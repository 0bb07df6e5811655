/* What repairs, commands and reports ask of the worker's loop. Each graph has its own. */
#pragma once

#include "freshet/sql/project.h"

typedef struct WorkerRequests {
    const Project *project; /* the one that is running */
    bool wants_checkpoint;  /* state has changed since the last checkpoint started */
    bool wants_report;      /* the next report to the target is to be made at once */
    bool wants_boundary;    /* in this turn, all sources are to stand between two transactions */
    bool jobs_suspended;    /* no job for the target may start */
    Project
        *next_project; /* retained; if set, the graph is to be replaced by one for this project */
    bool next_jobs_suspended; /* what `jobs_suspended` is to be for that graph */
} WorkerRequests;

void requests_init(WorkerRequests *requests, const Project *project, bool jobs_suspended);
void requests_free(WorkerRequests *requests);

void requests_set_checkpoint(WorkerRequests *requests, bool is_wanted);
void requests_set_report(WorkerRequests *requests, bool is_wanted);
void requests_set_boundary(WorkerRequests *requests, bool is_wanted);
void requests_set_jobs_suspended(WorkerRequests *requests, bool jobs_suspended);

/*
 * Asks the worker to switch to a new graph for that project. Running jobs are interrupted, as by a
 * crash, and the next claim finds out whether they committed.
 */
void requests_switch_project(WorkerRequests *requests, const Project *project, bool jobs_suspended);

/* The same for the project that is running. */
void requests_reopen(WorkerRequests *requests);

/* Whether a repair may ask for that now. It may not while the definitions are being changed. */
bool requests_can_reopen(const WorkerRequests *requests);
