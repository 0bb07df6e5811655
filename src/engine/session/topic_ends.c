/* The job lives in an arena that outlasts the reply, and is joined when that is freed. */
#include "topic_ends.h"

#include "freshet/base/clock.h"
#include "freshet/kafka/end_offsets.h"

enum { STOP_CHECK_MS = 20 };

typedef struct TopicEndsJob {
    const KafkaConfig *kafka;
    Project *project; /* retained, for the sources */
    const SourceDef **sources;
    NamedOffsets *ends;
    size_t count;
    Error error;
    Background thread;
    Wakeup done;
} TopicEndsJob;

static void ask_kafka(void *context)
{
    TopicEndsJob *job = context;
    end_offsets_of_sources(job->kafka, job->sources, job->count, job->ends, &job->error);
}

static void release_job(void *context)
{
    TopicEndsJob *job = context;
    background_destroy(&job->thread);
    wakeup_destroy(&job->done);
    for (size_t i = 0; i < job->count; i++)
        named_offsets_free(&job->ends[i]);
    error_clear(&job->error);
    project_free(job->project);
}

const NamedOffsets *topic_ends_fetch(Execution *run, const Project *project,
                                     const SourceDef **sources, size_t count)
{
    Arena *arena = run->client ? run->client->arena : &run->arena;
    TopicEndsJob *job = ARENA_NEW(arena, TopicEndsJob, 1);
    *job = (TopicEndsJob){ .kafka = &service_config(run->service)->kafka,
                           .project = project_retain(project),
                           .sources = arena_memdup(arena, sources, count * sizeof *sources),
                           .ends = ARENA_NEW(arena, NamedOffsets, count),
                           .count = count };
    wakeup_init(&job->done);
    background_init(&job->thread);
    arena_defer(arena, release_job, job);
    background_start_job(&job->thread, "topic-ends", ask_kafka, job, &job->done);
    while (!background_collect(&job->thread)) {
        if (run->cancellation.stop) {
            error_fill(run->err, SQLSTATE_CANCELED, "stopped while waiting for Kafka");
            return NULL;
        }
        wakeup_wait(&job->done, clock_steady_ms() + STOP_CHECK_MS);
    }
    if (!error_is_set(&job->error))
        return job->ends;
    error_move(run->err, &job->error);
    return NULL;
}
