/*
 * Decodes one source's messages on several threads, with the same outcome as on one.
 *
 * A *job* is some consecutive messages. Tasks of a pool decode jobs ahead of their turn, each with
 * a copy of the source's decoder. The jobs are then finished one at a time, in order. A job whose
 * outcome could differ from that of the source's own decoder is first decoded again by that one.
 *
 * One thread at a time may call these functions.
 */
#pragma once

#include "freshet/base/thread_pool.h"
#include "freshet/cdc/decoder.h"

enum {
    /* With several threads, a job should end at this many events, or bytes in memory. */
    JOB_EVENTS = 4096,
    JOB_BYTES = 4 << 20,
    SMALL_JOB_BYTES = 64 << 10, /* less than this is not worth passing to another thread */
};

/* Make it the first member of a struct that holds the job's input and output. */
typedef struct DecodeJob {
    QueueItem item; /* for the owner, while the job is not in a DecodeQueue */

    /* Private. */
    struct DecodeJob *next;
    struct Speculation *speculation;
    bool is_running;
} DecodeJob;

typedef enum JobOutcome {
    JOB_DONE,
    JOB_LAST,  /* it is done, and no later job is to be finished */
    JOB_WAITS, /* it is to be decoded and finished again, after decode_queue_resume */
} JobOutcome;

/* These are called on any thread. */
typedef struct DecodeJobClass {
    /*
     * Replaces the job's output. Unless `is_ahead`, all earlier jobs have been finished. It must
     * stop at an error for which registry_is_awaited is true.
     */
    void (*decode)(DecodeJob *job, Decoder *decoder, bool is_ahead);
    /* Whether output that was made ahead can be used, now that the earlier jobs are finished. */
    bool (*accept)(const DecodeJob *job);
    /* Hands the output on. It may read the source's decoder, and free the job unless that waits. */
    JobOutcome (*finish)(DecodeJob *job);
    /* For a job that will not be finished. May be NULL. */
    void (*discard)(DecodeJob *job);
} DecodeJobClass;

typedef struct DecodeQueueOptions {
    const DecodeJobClass *class;
    Decoder *decoder; /* the source's; it may be NULL if `pool` is */
    ThreadPool *pool; /* with NULL or only one slot, the caller's thread does all the work */
    Wakeup *paused;   /* signalled when a task finds that a job waits or is the last; or NULL */
} DecodeQueueOptions;

typedef struct DecodeQueue DecodeQueue;

/* How many jobs a queue can decode at once in that pool, which may be NULL. */
size_t decode_queue_width(const ThreadPool *pool);

DecodeQueue *decode_queue_new(const DecodeQueueOptions *options);

/* Clears the queue first. */
void decode_queue_free(DecodeQueue *queue);

/* A small job that has none before it is finished at once, on the caller's thread. */
void decode_queue_push(DecodeQueue *queue, DecodeJob *job, bool is_small);

/* Whether a job waits, or was the last. */
bool decode_queue_is_paused(DecodeQueue *queue);

/* Tries the job that waits again, on the caller's thread. */
void decode_queue_resume(DecodeQueue *queue);

/* Waits for the jobs that are running, and discards all that are not finished. */
void decode_queue_clear(DecodeQueue *queue);
