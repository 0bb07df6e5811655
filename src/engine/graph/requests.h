/* What repairs, commands and reports ask of the worker's loop. Each graph has its own. */
#pragma once

#include "freshet/sql/project.h"

typedef struct WorkerRequests {
    Project *project;      /* retained; the one that is running */
    bool wants_checkpoint; /* state has changed since the last checkpoint started */
    bool wants_report;     /* what has changed is to be reported to the target at once */
    bool wants_boundary;   /* in this turn, all sources are to stand between two transactions */
    bool jobs_suspended;   /* no job for the target may start */
    bool wants_claim;      /* a change of the definitions has not been claimed yet */
    bool has_running_claim;

    /* No claim or report starts while one of these two is set. */
    bool is_committing;      /* a statement is dropping or renaming tables in the target */
    Project *wanted_project; /* retained; if set, the worker is to change to it */
    int64_t cancel_ms;       /* when the jobs that these wait for are cancelled */

    Project *next_project; /* retained; if set, the graph is to be replaced by one for it */
} WorkerRequests;

/* With `is_committing`, a new graph does not know which tables are meant, and so suspends all. */
void requests_init(WorkerRequests *requests, const Project *project, bool is_committing);
void requests_free(WorkerRequests *requests);

void requests_set_checkpoint(WorkerRequests *requests, bool is_wanted);
void requests_set_report(WorkerRequests *requests, bool is_wanted);
void requests_set_boundary(WorkerRequests *requests, bool is_wanted);
void requests_set_jobs_suspended(WorkerRequests *requests, bool jobs_suspended);
void requests_set_claim(WorkerRequests *requests, bool is_wanted, bool is_running);

/* The jobs of stopped groups are cancelled at once. */
void requests_begin_commit(WorkerRequests *requests, int64_t now_ms);
void requests_end_commit(WorkerRequests *requests);

/* Asks the worker to change to that project, and to cancel by then the jobs that are in the way. */
void requests_change_project(WorkerRequests *requests, const Project *project, int64_t cancel_ms);

/* The graph now runs the wanted project. */
void requests_note_changed(WorkerRequests *requests);

/* Whether a change of the definitions is being committed, or waits to be made. */
bool requests_have_change(const WorkerRequests *requests);

/*
 * Asks the worker to switch to a new graph, for the wanted project if there is one. Running jobs
 * are interrupted, as by a crash, and the next claim finds out whether they committed.
 */
void requests_reopen(WorkerRequests *requests);

/* Whether a repair may ask for that now. It may not while the definitions are being changed. */
bool requests_can_reopen(const WorkerRequests *requests);
