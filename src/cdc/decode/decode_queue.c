/*
 * A task takes one step at a time: it finishes the first job if it can, and else decodes a later
 * one ahead. Work ahead is wasted while the source's decoder is still learning, or if the input
 * does not suit it. So after such a job, some jobs are decoded only in their turn; twice as many
 * each time.
 */
#include "freshet/cdc/decode_queue.h"

#include "freshet/base/memory.h"
#include "speculation.h"

/* More decoders would only wait for the one thread that fetches or applies the events. */
enum { MAX_WIDTH = 10, MAX_BACKOFF_JOBS = 64 };

typedef struct DecodeTask {
    PoolTask task;
    DecodeQueue *queue;
    Decoder *copy;
    bool is_awake;
} DecodeTask;

struct DecodeQueue {
    DecodeQueueOptions options;
    size_t width;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t step_ended;
    DecodeTask *tasks[MAX_WIDTH]; /* made when they are first needed */
    DecodeJob *first, *last;
    size_t ahead_count; /* of the jobs that are being decoded ahead */
    bool is_finishing;
    bool is_decoder_busy; /* the source's own, which therefore cannot be copied now */
    bool is_paused;
    unsigned in_turn_jobs; /* no job is decoded ahead until this many more are finished */
    unsigned backoff_jobs;
};

size_t decode_queue_width(const ThreadPool *pool)
{
    return pool ? MIN(thread_pool_size(pool), MAX_WIDTH) : 1;
}

DecodeQueue *decode_queue_new(const DecodeQueueOptions *options)
{
    DecodeQueue *queue = MEM_NEW(DecodeQueue, 1);
    queue->options = *options;
    queue->width = decode_queue_width(options->pool);
    queue->in_turn_jobs = queue->backoff_jobs = 1;
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->step_ended, NULL);
    return queue;
}

void decode_queue_free(DecodeQueue *queue)
{
    decode_queue_clear(queue);
    for (size_t i = 0; i < queue->width && queue->tasks[i]; i++) {
        pool_task_stop(&queue->tasks[i]->task);
        decoder_free(queue->tasks[i]->copy);
        free(queue->tasks[i]);
    }
    pthread_cond_destroy(&queue->step_ended);
    pthread_mutex_destroy(&queue->mutex);
    free(queue);
}

/* The static functions are called with the mutex locked, except for take_step. */

static bool can_finish(const DecodeQueue *queue)
{
    const DecodeJob *job = queue->first;
    return job && !job->is_running && (job->speculation || queue->in_turn_jobs) &&
           !queue->is_finishing && !queue->is_paused;
}

static DecodeJob *find_job_ahead(const DecodeQueue *queue)
{
    if (queue->in_turn_jobs || queue->is_decoder_busy || queue->is_paused)
        return NULL;
    DecodeJob *job = queue->first;
    while (job && job->speculation)
        job = job->next;
    return job;
}

static bool take_step(PoolTask *pool_task);

/* One is enough, since it wakes another when it starts a step. */
static void wake_a_task(DecodeQueue *queue)
{
    if (queue->width == 1 || !(can_finish(queue) || find_job_ahead(queue)))
        return;
    for (DecodeTask **task = queue->tasks; task < queue->tasks + queue->width; task++) {
        if (!*task) {
            *task = MEM_NEW(DecodeTask, 1);
            (*task)->queue = queue;
            pool_task_init(&(*task)->task, queue->options.pool, take_step);
        }
        if (!(*task)->is_awake) {
            (*task)->is_awake = true;
            pool_task_wake(&(*task)->task);
            return;
        }
    }
}

static void decode_ahead(DecodeQueue *queue, DecodeJob *job, Decoder **copy)
{
    job->speculation = speculation_begin(queue->options.decoder, copy);
    job->is_running = true;
    queue->ahead_count++;
    wake_a_task(queue);
    pthread_mutex_unlock(&queue->mutex);
    queue->options.class->decode(job, *copy, true);
    speculation_end(job->speculation, *copy);
    pthread_mutex_lock(&queue->mutex);
    job->is_running = false;
    queue->ahead_count--;
    pthread_cond_signal(&queue->step_ended);
}

/* Returns whether the job has output that can be used. */
static bool end_speculation(DecodeQueue *queue, DecodeJob *job)
{
    if (!job->speculation) {
        queue->in_turn_jobs -= queue->in_turn_jobs > 0;
        return false;
    }
    bool is_accepted = queue->options.class->accept(job) &&
                       speculation_accept(job->speculation, queue->options.decoder);
    speculation_free(job->speculation);
    job->speculation = NULL;
    if (is_accepted) {
        queue->backoff_jobs = 1;
    } else if (queue->in_turn_jobs == 0) {
        queue->in_turn_jobs = queue->backoff_jobs;
        queue->backoff_jobs = MIN(2 * queue->backoff_jobs, MAX_BACKOFF_JOBS);
    }
    return is_accepted;
}

static void finish_first(DecodeQueue *queue)
{
    const DecodeJobClass *class = queue->options.class;
    DecodeJob *job = queue->first;
    queue->first = job->next;
    bool must_decode = queue->is_decoder_busy = !end_speculation(queue, job);
    queue->is_finishing = true;
    wake_a_task(queue);
    pthread_mutex_unlock(&queue->mutex);
    if (must_decode)
        class->decode(job, queue->options.decoder, false);
    JobOutcome outcome = class->finish(job);
    pthread_mutex_lock(&queue->mutex);
    if (outcome == JOB_WAITS) {
        job->next = queue->first;
        queue->last = queue->first ? queue->last : job;
        queue->first = job;
    }
    queue->is_paused |= outcome != JOB_DONE;
    queue->is_finishing = queue->is_decoder_busy = false;
    pthread_cond_signal(&queue->step_ended);
}

static bool take_step(PoolTask *pool_task)
{
    DecodeTask *task = (DecodeTask *)pool_task;
    DecodeQueue *queue = task->queue;
    pthread_mutex_lock(&queue->mutex);
    DecodeJob *job = can_finish(queue) ? NULL : find_job_ahead(queue);
    if (job)
        decode_ahead(queue, job, &task->copy);
    if (can_finish(queue)) {
        finish_first(queue);
        if (queue->is_paused && queue->options.paused)
            wakeup_signal(queue->options.paused);
    }
    bool has_more = task->is_awake = can_finish(queue) || find_job_ahead(queue);
    pthread_mutex_unlock(&queue->mutex);
    return has_more;
}

void decode_queue_push(DecodeQueue *queue, DecodeJob *job, bool is_small)
{
    *job = (DecodeJob){ 0 };
    pthread_mutex_lock(&queue->mutex);
    bool has_turn = !queue->first && !queue->is_finishing && !queue->is_paused;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
    if (has_turn && (is_small || queue->width == 1))
        finish_first(queue);
    wake_a_task(queue);
    pthread_mutex_unlock(&queue->mutex);
}

bool decode_queue_is_paused(DecodeQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    bool is_paused = queue->is_paused;
    pthread_mutex_unlock(&queue->mutex);
    return is_paused;
}

void decode_queue_resume(DecodeQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->is_paused = false;
    do
        finish_first(queue);
    while (queue->width == 1 && queue->first && !queue->is_paused);
    wake_a_task(queue);
    pthread_mutex_unlock(&queue->mutex);
}

void decode_queue_clear(DecodeQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->is_paused = true;
    while (queue->ahead_count || queue->is_finishing)
        pthread_cond_wait(&queue->step_ended, &queue->mutex);
    for (DecodeJob *job; (job = queue->first);) {
        queue->first = job->next;
        speculation_free(job->speculation);
        if (queue->options.class->discard)
            queue->options.class->discard(job);
    }
    queue->is_paused = false;
    pthread_mutex_unlock(&queue->mutex);
}
