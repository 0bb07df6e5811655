/*
 * Runs the jobs of target.h. Each JobThread has a connection and a queue. The first runs Claims and
 * StatusReports, and the others run Refreshes and IdAllocations.
 */
#include <ctype.h>
#include <stdatomic.h>

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "id_mappings.h"
#include "jobs.h"
#include "sink/destination/topic_producer.h"
#include "sink/partition/upkeep.h"

/* With several threads for publishing, one table's long build or lock does not delay the others. */
enum { THREAD_COUNT = 4, MAX_NAME_IN_INSTANCE = 32 };

typedef struct JobThread {
    Target *target;
    Pg pg;
    Background background;
    Queue jobs;
    const Job *job; /* the job that was submitted and not yet taken back, or NULL */
} JobThread;

struct Target {
    JobThread threads[THREAD_COUNT];
    Upkeep *upkeep;
    TopicProducers *topic_producers;
    size_t history_size;
    Queue done;
    atomic_bool stopping; /* also cancels the producers' calls to Kafka */
    Buf instance;         /* the name of this run of the worker */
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

static void run_job(const Target *target, Pg *pg, Job *job)
{
    JobContext context = { pg, target->topic_producers, target->history_size };
    int64_t start_ms = clock_steady_ms();
    Error *err = &job->error;
    if (pg_connect(pg, err)) {
        if (job->kind == JOB_CLAIM)
            claim_run(pg, (Claim *)job, err);
        else if (job->kind == JOB_REFRESH)
            refresh_run(&context, (Refresh *)job, err);
        else if (job->kind == JOB_ALLOCATE_IDS)
            id_allocation_run(pg, (IdAllocation *)job, err);
        else
            status_report_run(&context, (StatusReport *)job, err);
    }
    pg_finish(pg);
    job->duration_ms = clock_steady_ms() - start_ms;
}

static void run_jobs(void *context)
{
    JobThread *thread = context;
    while (!thread->target->stopping) {
        Job *job = queue_pop(&thread->jobs);
        if (job) {
            run_job(thread->target, &thread->pg, job);
            queue_push(&thread->target->done, &job->item);
        } else {
            background_wait(&thread->background, NEVER_MS);
        }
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
    queue_init(&target->done, wakeup);
    target->topic_producers = topic_producers_new(config, &target->stopping);
    target->upkeep = upkeep_new(config->conninfo, config->name, instance);
    for (JobThread *thread = target->threads; thread < target->threads + THREAD_COUNT; thread++) {
        thread->target = target;
        pg_init(&thread->pg, config->conninfo, config->name, instance);
        background_init(&thread->background);
        queue_init(&thread->jobs, &thread->background.wakeup);
        background_start(&thread->background, "publish", run_jobs, thread);
    }
    return target;
}

void target_free(Target *target)
{
    target->stopping = true;
    for (JobThread *thread = target->threads; thread < target->threads + THREAD_COUNT; thread++) {
        if (thread->job)
            pg_interrupt(&thread->pg);
    }
    for (JobThread *thread = target->threads; thread < target->threads + THREAD_COUNT; thread++) {
        background_destroy(&thread->background);
        pg_destroy(&thread->pg);
        queue_destroy(&thread->jobs);
    }
    upkeep_free(target->upkeep);
    topic_producers_free(target->topic_producers);
    queue_destroy(&target->done);
    buf_free(&target->instance);
    free(target);
}

/*
 * The first free thread for publishing, or 0. Taking the first keeps the others from connecting
 * before they are needed.
 */
static size_t find_free_thread(const Target *target)
{
    for (size_t i = 1; i < THREAD_COUNT; i++) {
        if (!target->threads[i].job)
            return i;
    }
    return 0;
}

bool target_can_publish(const Target *target)
{
    return find_free_thread(target) != 0;
}

bool target_is_idle(const Target *target)
{
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        if (target->threads[i].job)
            return false;
    }
    return true;
}

void target_submit(Target *target, Job *job)
{
    bool for_table = job->kind == JOB_REFRESH || job->kind == JOB_ALLOCATE_IDS;
    JobThread *thread = &target->threads[for_table ? find_free_thread(target) : 0];
    if (job->kind == JOB_REPORT)
        upkeep_request_round(target->upkeep, (const StatusReport *)job);
    thread->job = job;
    queue_push(&thread->jobs, &job->item);
}

Job *target_take_finished(Target *target)
{
    Job *job = queue_pop(&target->done);
    for (size_t i = 0; job && i < THREAD_COUNT; i++) {
        if (target->threads[i].job == job)
            target->threads[i].job = NULL;
    }
    return job;
}
