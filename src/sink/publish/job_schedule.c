/*
 * A job is *quick* if its last run took less than SLOW_MS, and *slow* otherwise. A quick job that
 * runs for that long turns slow.
 *
 * Slow jobs can have three quarters of the connections. There they are *protected*, and run to
 * their end. Any other slow job is on *trial*: it is interrupted after twice its expected time, or
 * as soon as a quick job needs its connection. It then waits, longer after each trial, for a
 * protected place or its next trial. So a table that was slow only once soon proves quick again,
 * even if the protected jobs never end. Interrupting is safe, because a job can always be repeated.
 *
 * With 16 connections, 30 refreshes that all turn slow at once, and a quick one behind them:
 *
 *       0 ms  3 start
 *     100 ms  none has finished, so 13 more start
 *     250 ms  the first 3 are slow and others wait, so they are interrupted, and 3 others start
 *     350 ms  likewise the 13, which lets the quick one start
 *     600 ms  12 slow ones are protected, and the other 18 wait or are on trial
 */
#include "job_schedule.h"

#include "freshet/base/memory.h"

enum {
    SLOW_MS = 250,
    STALLED_MS = 100,        /* with no job finishing, until quick jobs get more connections */
    MAX_DEFERRAL_MS = 500,   /* for which a job lets those of fresher tables go first */
    MAX_REMEMBERED_MS = 750, /* of a table's last run, which may say little about the next */
    MAX_TRIAL_MS = 4000,
    TRIAL_PAUSE_FACTOR = 4,
};

static bool is_quick(const ScheduledJob *entry)
{
    return entry->expected_ms < SLOW_MS;
}

static bool runs_slowly(const ScheduledJob *entry, int64_t now_ms)
{
    return entry->started_ms && (!is_quick(entry) || now_ms - entry->started_ms >= SLOW_MS);
}

static int64_t trial_start_ms(const ScheduledJob *entry)
{
    return entry->queued_ms + TRIAL_PAUSE_FACTOR * (entry->expected_ms - SLOW_MS);
}

static int64_t trial_end_ms(const ScheduledJob *entry)
{
    return entry->started_ms +
           (is_quick(entry) ? SLOW_MS : MIN(2 * entry->expected_ms, MAX_TRIAL_MS));
}

/* Requests for ids go first, since a flow may have stopped reading for them. */
static int64_t deferral_ms(const Job *job)
{
    if (job->kind != JOB_REFRESH)
        return 0;
    const Refresh *refresh = (const Refresh *)job;
    int64_t least_ms = MAX_DEFERRAL_MS;
    for (size_t i = 0; i < refresh->count; i++) {
        int64_t freshness_ms = refresh->publications[i]->table->def->freshness_ms;
        if (freshness_ms > 0)
            least_ms = MIN(least_ms, freshness_ms);
    }
    return least_ms;
}

static void enqueue(JobSchedule *schedule, ScheduledJob *entry, Job *job, int64_t expected_ms,
                    int64_t now_ms)
{
    *entry = (ScheduledJob){ .job = job, .expected_ms = expected_ms, .queued_ms = now_ms };
    entry->order_ms =
        is_quick(entry) ? now_ms + deferral_ms(job) : trial_start_ms(entry) + MAX_DEFERRAL_MS;
    ScheduledJob **place = MEM_PUSH(schedule->jobs, schedule->count);
    for (; place > schedule->jobs && place[-1]->order_ms > entry->order_ms; place--)
        place[0] = place[-1];
    *place = entry;
}

void job_schedule_free(JobSchedule *schedule)
{
    for (size_t i = 0; i < schedule->count; i++)
        free(schedule->jobs[i]);
    free(schedule->jobs);
}

void job_schedule_add(JobSchedule *schedule, Job *job, int64_t now_ms)
{
    enqueue(schedule, MEM_NEW(ScheduledJob, 1), job, MIN(job->expected_ms, MAX_REMEMBERED_MS),
            now_ms);
}

ScheduledJob *job_schedule_find(const JobSchedule *schedule, const Job *job)
{
    for (size_t i = 0; i < schedule->count; i++) {
        if (schedule->jobs[i]->job == job)
            return schedule->jobs[i];
    }
    return NULL;
}

void job_schedule_remove(JobSchedule *schedule, ScheduledJob *entry, int64_t now_ms)
{
    if (!error_is_set(&entry->job->error))
        schedule->succeeded_ms = now_ms;
    ARRAY_REMOVE(schedule->jobs, schedule->count, entry);
    free(entry);
}

void job_schedule_put_back(JobSchedule *schedule, ScheduledJob *entry, int64_t now_ms)
{
    int64_t ran_ms = entry->is_interrupted ? now_ms - entry->started_ms : 0;
    ARRAY_REMOVE(schedule->jobs, schedule->count, entry);
    enqueue(schedule, entry, entry->job, entry->expected_ms + ran_ms, now_ms);
}

/* The running jobs. One that is being interrupted is in no class but its own. */
typedef struct RunningJobs {
    size_t quick, protected, on_trial, interrupted;
} RunningJobs;

static RunningJobs count_running(const JobSchedule *schedule, int64_t now_ms)
{
    RunningJobs running = { 0 };
    for (size_t i = 0; i < schedule->count; i++) {
        const ScheduledJob *entry = schedule->jobs[i];
        if (entry->is_interrupted)
            running.interrupted++;
        else if (entry->is_protected)
            running.protected ++;
        else if (runs_slowly(entry, now_ms))
            running.on_trial++;
        else if (entry->started_ms)
            running.quick++;
    }
    return running;
}

static size_t max_protected(size_t limit)
{
    return MAX(limit * 3 / 4, 1);
}

/* Trials leave one connection to quick jobs, unless that is the only one that they could have. */
static size_t max_trials(size_t limit)
{
    return MAX(limit - max_protected(limit), 2) - 1;
}

size_t job_schedule_choose(const JobSchedule *schedule, size_t limit, int64_t now_ms,
                           ScheduledJob **chosen)
{
    RunningJobs running = count_running(schedule, now_ms);
    size_t in_use = running.quick + running.protected + running.on_trial + running.interrupted;
    size_t count = 0, first_untried = 0;
    for (size_t i = 0; i < schedule->count && count < limit; i++) {
        ScheduledJob *entry = schedule->jobs[i];
        if (entry->started_ms)
            continue;
        bool is_stalled = now_ms - MAX(schedule->succeeded_ms, entry->queued_ms) >= STALLED_MS;
        if (is_quick(entry) && (running.quick < USUAL_CONNECTIONS || is_stalled)) {
            running.quick++;
            chosen[count++] = entry;
        } else if (!is_quick(entry) && running.protected < max_protected(limit)) {
            running.protected ++;
            chosen[count++] = entry;
            first_untried = i + 1;
        }
    }
    for (size_t i = first_untried; i < schedule->count && in_use + count < limit; i++) {
        ScheduledJob *entry = schedule->jobs[i];
        if (!entry->started_ms && !is_quick(entry) && now_ms >= trial_start_ms(entry) &&
            running.on_trial++ < max_trials(limit))
            chosen[count++] = entry;
    }
    return count;
}

void job_schedule_note_start(ScheduledJob *entry, int64_t now_ms)
{
    entry->started_ms = now_ms;
}

/* The server has lowered the limit, and the protected jobs have all the connections. */
static void interrupt_youngest(JobSchedule *schedule)
{
    ScheduledJob *youngest = NULL;
    for (size_t i = 0; i < schedule->count; i++) {
        ScheduledJob *entry = schedule->jobs[i];
        if (entry->is_protected && (!youngest || entry->started_ms > youngest->started_ms))
            youngest = entry;
    }
    if (youngest) {
        youngest->is_protected = false;
        youngest->is_interrupted = true;
    }
}

void job_schedule_review(JobSchedule *schedule, size_t limit, ScheduledJob *const *unserved,
                         size_t unserved_count, int64_t now_ms)
{
    RunningJobs running = count_running(schedule, now_ms);
    size_t wanted = 0;
    for (size_t i = 0; limit > 1 && i < unserved_count; i++)
        wanted += is_quick(unserved[i]);

    for (size_t i = 0; i < schedule->count; i++) {
        ScheduledJob *entry = schedule->jobs[i];
        if (!runs_slowly(entry, now_ms) || entry->is_protected || entry->is_interrupted)
            continue;
        bool has_place = running.protected < max_protected(limit);
        /* A job that has only just turned slow loses little by starting again. */
        bool gives_way = running.interrupted < wanted && (is_quick(entry) || !has_place);
        entry->is_protected = has_place && !gives_way;
        entry->is_interrupted = gives_way || (!has_place && now_ms >= trial_end_ms(entry));
        running.protected += entry->is_protected;
        running.interrupted += entry->is_interrupted;
    }
    if (wanted > 0 && running.protected >= limit && running.quick + running.interrupted == 0)
        interrupt_youngest(schedule);
}

bool job_schedule_is_unsettled(const JobSchedule *schedule)
{
    for (size_t i = 0; i < schedule->count; i++) {
        if (!schedule->jobs[i]->is_protected)
            return true;
    }
    return false;
}

size_t job_schedule_count_quick_waiting(const JobSchedule *schedule)
{
    size_t count = 0;
    for (size_t i = 0; i < schedule->count; i++)
        count += !schedule->jobs[i]->started_ms && is_quick(schedule->jobs[i]);
    return count;
}

bool job_schedule_expects_end(const JobSchedule *schedule, int64_t patience_ms, int64_t now_ms)
{
    for (size_t i = 0; i < schedule->count; i++) {
        const ScheduledJob *entry = schedule->jobs[i];
        int64_t since_ms =
            entry->started_ms ? entry->started_ms : MAX(entry->queued_ms, schedule->succeeded_ms);
        /* Time that it spent on runs that were interrupted counts too. */
        int64_t spent_ms = entry->expected_ms - MIN(entry->job->expected_ms, MAX_REMEMBERED_MS);
        if (entry->job->expected_ms < patience_ms && spent_ms + now_ms - since_ms < patience_ms)
            return true;
    }
    return false;
}
