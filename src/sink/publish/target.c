/*
 * Runs the jobs of target.h in two pools. Claims and StatusReports have one connection to
 * themselves, so that they never wait for a Refresh or an IdAllocation.
 */
#include <ctype.h>

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "id_mappings.h"
#include "job_pool.h"
#include "jobs.h"
#include "sink/destination/topic_producer.h"
#include "sink/partition/upkeep.h"

enum { MAX_NAME_IN_INSTANCE = 32 };

struct Target {
    JobPool *worker_jobs;
    JobPool *table_jobs;
    size_t job_count; /* submitted, and not yet taken back */
    Upkeep *upkeep;
    TopicProducers *topic_producers;
    size_t history_size;
    Buf instance; /* the name of this run of the worker */
};

bool target_error_is_transient(const Error *err)
{
    /*
     * The SQLSTATEs of: connection failure, rollback, lack of resources, operator intervention,
     * lock timeout, and a read-only standby.
     */
    static const char *const prefixes[] = { "08", "40", "53", "57", "55P03", "25006" };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (bytes_starts_with(bytes_str(err->sqlstate), bytes_str(prefixes[i])))
            return true;
    }
    return false;
}

TargetTable target_table_of(const ProjectTable *table)
{
    return (TargetTable){ .def = &table->def,
                          .schema = &table->plan->schema,
                          .full = table->full,
                          .keyed = table->full ? table->full->plan : table->plan };
}

static void run_job(void *context, Pg *pg, Job *job)
{
    const Target *target = context;
    JobContext borrowed = { pg, target->topic_producers, target->history_size };
    Error *err = &job->error;
    if (job->kind == JOB_CLAIM)
        claim_run(pg, (Claim *)job, err);
    else if (job->kind == JOB_REFRESH)
        refresh_run(&borrowed, (Refresh *)job, err);
    else if (job->kind == JOB_ALLOCATE_IDS)
        id_allocation_run(pg, (IdAllocation *)job, err);
    else
        status_report_run(&borrowed, (StatusReport *)job, err);
}

/* A refresh of a table with a sink topic waits for Kafka too. */
static void set_interrupted(void *context, const Job *job, bool is_interrupted)
{
    const Target *target = context;
    const Refresh *refresh = (const Refresh *)job;
    for (size_t i = 0; job->kind == JOB_REFRESH && i < refresh->count; i++) {
        const char *topic = refresh->publications[i]->table->def->sink_topic;
        if (topic)
            topic_producers_get(target->topic_producers, topic)->is_interrupted = is_interrupted;
    }
}

/* "freshet:NAME:RANDOM", in the 63 ASCII characters that an application_name can have. */
static void name_instance(const char *worker, Buf *out)
{
    buf_put_str(out, "freshet:");
    for (size_t i = 0; worker[i] && i < MAX_NAME_IN_INSTANCE; i++)
        buf_put_byte(out, isalnum((unsigned char)worker[i]) ? (uint8_t)worker[i] : '_');
    buf_printf(out, ":%016llx", (unsigned long long)random_u64());
}

Target *target_new(const Config *config, Wakeup *wakeup, Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return NULL;
    Target *target = MEM_NEW(Target, 1);
    name_instance(config->name, &target->instance);
    const char *instance = buf_str(&target->instance);
    target->history_size = config->history_size;
    target->topic_producers = topic_producers_new(config);
    target->upkeep = upkeep_new(config->conninfo, config->name, instance);
    JobPoolOptions options = { .config = config,
                               .instance = instance,
                               .max_connections = 1,
                               .run = run_job,
                               .set_interrupted = set_interrupted,
                               .context = target,
                               .wakeup = wakeup };
    target->worker_jobs = job_pool_new(&options);
    options.max_connections = config->refresh_connections;
    target->table_jobs = job_pool_new(&options);
    return target;
}

void target_free(Target *target)
{
    job_pool_stop(target->worker_jobs);
    job_pool_stop(target->table_jobs);
    job_pool_free(target->worker_jobs);
    job_pool_free(target->table_jobs);
    upkeep_free(target->upkeep);
    topic_producers_free(target->topic_producers);
    buf_free(&target->instance);
    free(target);
}

static JobPool *pool_for(const Target *target, const Job *job)
{
    return job->kind == JOB_REFRESH || job->kind == JOB_ALLOCATE_IDS ? target->table_jobs
                                                                     : target->worker_jobs;
}

bool target_can_publish(const Target *target)
{
    return job_pool_has_room(target->table_jobs);
}

bool target_is_idle(const Target *target)
{
    return target->job_count == 0;
}

void target_submit(Target *target, Job *job)
{
    if (job->kind == JOB_REPORT)
        upkeep_request_round(target->upkeep, (const StatusReport *)job);
    target->job_count++;
    job_pool_submit(pool_for(target, job), job);
}

void target_cancel(Target *target, const Job *job)
{
    job_pool_cancel(pool_for(target, job), job);
}

bool target_expects_end(const Target *target, int64_t patience_ms)
{
    return job_pool_expects_end(target->table_jobs, patience_ms) ||
           target_expects_report(target, patience_ms);
}

bool target_expects_report(const Target *target, int64_t patience_ms)
{
    return job_pool_expects_end(target->worker_jobs, patience_ms);
}

/* The time that a build took says nothing about the refreshes after it. */
static bool has_built(const Job *job)
{
    const Refresh *refresh = (const Refresh *)job;
    bool is_build = false;
    for (size_t i = 0; job->kind == JOB_REFRESH && i < refresh->count; i++)
        is_build |= refresh->publications[i]->whole;
    return is_build && !error_is_set(&job->error);
}

Job *target_take_finished(Target *target)
{
    Job *job = job_pool_take_finished(target->table_jobs);
    if (!job)
        job = job_pool_take_finished(target->worker_jobs);
    if (job) {
        target->job_count--;
        job->expected_ms = has_built(job) ? 0 : job->duration_ms;
    }
    return job;
}
