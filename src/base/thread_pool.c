/*
 * Implements the thread pool, with work stealing. Each thread starts with its own range of the
 * indexes, so that a task tends to run on the same core every time and finds its data in that
 * core's cache. A thread that has finished its range takes indexes from the far end of the longest
 * other range, so unequal tasks even out.
 */
#include "freshet/base/thread_pool.h"

#include <sched.h>

#include "freshet/base/background.h"
#include "freshet/base/memory.h"

typedef struct PoolThread {
    ThreadPool *pool;
    Background thread;
    size_t next, end; /* its range of indexes; guarded by the mutex */
} PoolThread;

struct ThreadPool {
    PoolThread *threads; /* the first stands for the caller of thread_pool_run */
    size_t size;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t begun, ended;
    ThreadPoolTask *task;
    void *context;
    size_t count, done;
    bool stopping;
};

static bool take_index(PoolThread *self, size_t *index)
{
    if (self->next < self->end) {
        *index = self->next++;
        return true;
    }
    PoolThread *threads = self->pool->threads, *busiest = self;
    for (PoolThread *other = threads; other < threads + self->pool->size; other++) {
        if (other->end - other->next > busiest->end - busiest->next)
            busiest = other;
    }
    if (busiest->next == busiest->end)
        return false;
    *index = --busiest->end;
    return true;
}

/* The caller holds the mutex, which is released while each task runs. */
static void run_tasks(PoolThread *self)
{
    ThreadPool *pool = self->pool;
    for (size_t index; take_index(self, &index);) {
        pthread_mutex_unlock(&pool->mutex);
        pool->task(pool->context, index);
        pthread_mutex_lock(&pool->mutex);
        if (++pool->done == pool->count)
            pthread_cond_signal(&pool->ended);
    }
}

static void run_tasks_until_stopped(void *context)
{
    PoolThread *self = context;
    ThreadPool *pool = self->pool;
    pthread_mutex_lock(&pool->mutex);
    for (run_tasks(self); !pool->stopping; run_tasks(self))
        pthread_cond_wait(&pool->begun, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}

ThreadPool *thread_pool_new(size_t max_threads)
{
    cpu_set_t cores;
    size_t size = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    ThreadPool *pool = MEM_NEW(ThreadPool, 1);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->begun, NULL);
    pthread_cond_init(&pool->ended, NULL);
    pool->size = MAX(MIN(size, max_threads), 1);
    pool->threads = MEM_NEW(PoolThread, pool->size);
    for (size_t i = 0; i < pool->size; i++) {
        PoolThread *thread = &pool->threads[i];
        thread->pool = pool;
        background_init(&thread->thread);
        if (i > 0)
            background_start(&thread->thread, "pool", run_tasks_until_stopped, thread);
    }
    return pool;
}

void thread_pool_free(ThreadPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->begun);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->size; i++)
        background_destroy(&pool->threads[i].thread);
    pthread_cond_destroy(&pool->begun);
    pthread_cond_destroy(&pool->ended);
    pthread_mutex_destroy(&pool->mutex);
    free(pool->threads);
    free(pool);
}

void thread_pool_run(ThreadPool *pool, size_t count, ThreadPoolTask *task, void *context)
{
    pthread_mutex_lock(&pool->mutex);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->done = 0;
    for (size_t i = 0; i < pool->size; i++) {
        pool->threads[i].next = count * i / pool->size;
        pool->threads[i].end = count * (i + 1) / pool->size;
    }
    pthread_cond_broadcast(&pool->begun);
    run_tasks(pool->threads);
    while (pool->done < count)
        pthread_cond_wait(&pool->ended, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}
