/* The caller takes an idle hand off the list, so the two share it with nobody. */
#include "handler_pool.h"

#include <semaphore.h>

#include "freshet/base/memory.h"
#include "freshet/base/queue.h"

typedef struct HandlerThread {
    struct HandlerThread *next;
    pthread_t thread;
    sem_t start, end;
    void (*work)(void *context); /* NULL to have the thread end */
    void *context;
} HandlerThread;

struct HandlerPool {
    pthread_mutex_t mutex;
    HandlerThread *idle;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *run_handlers(void *context)
{
    HandlerThread *thread = context;
    for (await(&thread->start); thread->work; await(&thread->start)) {
        thread->work(thread->context);
        sem_post(&thread->end);
    }
    return NULL;
}

HandlerPool *handler_pool_new(void)
{
    HandlerPool *pool = MEM_NEW(HandlerPool, 1);
    pthread_mutex_init(&pool->mutex, NULL);
    return pool;
}

void handler_pool_free(HandlerPool *pool)
{
    for (HandlerThread *thread; (thread = pool->idle); free(thread)) {
        pool->idle = thread->next;
        thread->work = NULL;
        sem_post(&thread->start);
        pthread_join(thread->thread, NULL);
        sem_destroy(&thread->start);
        sem_destroy(&thread->end);
    }
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

void handler_pool_run(HandlerPool *pool, void (*work)(void *context), void *context)
{
    pthread_mutex_lock(&pool->mutex);
    HandlerThread *thread = pool->idle;
    if (thread)
        pool->idle = thread->next;
    pthread_mutex_unlock(&pool->mutex);
    if (!thread) {
        thread = MEM_NEW(HandlerThread, 1);
        sem_init(&thread->start, 0, 0);
        sem_init(&thread->end, 0, 0);
        thread->thread = thread_start("request", run_handlers, thread);
    }

    thread->work = work;
    thread->context = context;
    sem_post(&thread->start);
    await(&thread->end);

    pthread_mutex_lock(&pool->mutex);
    thread->next = pool->idle;
    pool->idle = thread;
    pthread_mutex_unlock(&pool->mutex);
}
