/*
 * Decides which jobs get the connections, so that slow jobs cannot keep quick ones waiting. It
 * reads no clock and takes no lock. `limit` is always the number of connections that may be open.
 */
#pragma once

#include "freshet/sink/target.h"

/* Quick jobs share this many connections, for as long as they keep finishing. */
enum { USUAL_CONNECTIONS = 3 };

/* Only job_schedule.c writes to it. */
typedef struct ScheduledJob {
    Job *job;
    int64_t expected_ms; /* how long it is thought to take */
    int64_t queued_ms;
    int64_t order_ms;   /* the jobs that wait start in this order */
    int64_t started_ms; /* 0 while it waits */
    bool is_protected;  /* it is slow, and may run to its end */
    bool is_interrupted;
} ScheduledJob;

/* The jobs that wait or run. It starts zeroed. */
typedef struct JobSchedule {
    ScheduledJob **jobs; /* by `order_ms` */
    size_t count;
    int64_t succeeded_ms; /* when a job last did */
} JobSchedule;

void job_schedule_free(JobSchedule *schedule);

void job_schedule_add(JobSchedule *schedule, Job *job, int64_t now_ms);
ScheduledJob *job_schedule_find(const JobSchedule *schedule, const Job *job);

/* Frees `entry`, whose job has ended or is given up. */
void job_schedule_remove(JobSchedule *schedule, ScheduledJob *entry, int64_t now_ms);

/* Has a job that was started wait again. */
void job_schedule_put_back(JobSchedule *schedule, ScheduledJob *entry, int64_t now_ms);

/* Fills `chosen` with at most `limit` jobs that should start now, the most urgent first. */
size_t job_schedule_choose(const JobSchedule *schedule, size_t limit, int64_t now_ms,
                           ScheduledJob **chosen);
void job_schedule_note_start(ScheduledJob *entry, int64_t now_ms);

/*
 * Sets `is_interrupted` in the running jobs that must give up their connections. `unserved` are
 * the chosen jobs for which there is none.
 */
void job_schedule_review(JobSchedule *schedule, size_t limit, ScheduledJob *const *unserved,
                         size_t unserved_count, int64_t now_ms);

/* Whether time alone can change a decision: some job waits, or may yet be interrupted. */
bool job_schedule_is_unsettled(const JobSchedule *schedule);

size_t job_schedule_count_quick_waiting(const JobSchedule *schedule);

/* Whether there is a job of which it is not yet known that it takes more than `patience_ms`. */
bool job_schedule_expects_end(const JobSchedule *schedule, int64_t patience_ms, int64_t now_ms);
