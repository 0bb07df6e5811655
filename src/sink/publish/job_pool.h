/*
 * Runs jobs on connections to the target, which it opens as they are needed. No function here waits
 * for the server, except job_pool_free for a moment.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/target.h"

typedef struct JobPool JobPool;

typedef struct JobPoolOptions {
    const Config *config;
    const char *instance;
    size_t max_connections; /* 0 for the default */
    /* Does the job over an open connection, and sets the job's error if it fails. */
    void (*run)(void *context, Pg *pg, Job *job);
    /* Tells whatever else the job may wait for whether to give up. It must not block. */
    void (*set_interrupted)(void *context, const Job *job, bool is_interrupted);
    void *context;
    Wakeup *wakeup; /* signalled when a job has ended */
} JobPoolOptions;

JobPool *job_pool_new(const JobPoolOptions *options);

/* Interrupts the jobs, and starts no more. Call job_pool_free next. */
void job_pool_stop(JobPool *pool);
void job_pool_free(JobPool *pool);

void job_pool_submit(JobPool *pool, Job *job);

/* These do what the functions of the same names in target.h do. */
void job_pool_cancel(JobPool *pool, const Job *job);
Job *job_pool_take_finished(JobPool *pool);
bool job_pool_expects_end(JobPool *pool, int64_t patience_ms);

/* Whether few jobs wait, apart from slow ones. The wakeup tells when that is so again. */
bool job_pool_has_room(JobPool *pool);
