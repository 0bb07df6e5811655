/*
 * A pool of request threads. An idle thread leaves the list before it is given a request, so only
 * its caller can reach it, and the thread's fields need no lock.
 */
#include "handler_pool.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

struct HandlerThread {
    HandlerThread *next;   /* in the list of idle threads */
    Background background; /* woken once for each piece of work */
    Wakeup done;
    void (*work)(void *context);
    void *context;
};

struct HandlerPool {
    pthread_mutex_t mutex; /* guards `idle` */
    HandlerThread *idle;
};

static void run_handlers(void *context)
{
    HandlerThread *thread = context;
    while (background_wait(&thread->background, NEVER_MS)) {
        thread->work(thread->context);
        wakeup_signal(&thread->done);
    }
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
        background_destroy(&thread->background);
        wakeup_destroy(&thread->done);
    }
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

/* Takes an idle thread off the list, or starts a new one. */
static HandlerThread *take_thread(HandlerPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    HandlerThread *thread = pool->idle;
    if (thread)
        pool->idle = thread->next;
    pthread_mutex_unlock(&pool->mutex);
    if (thread)
        return thread;
    thread = MEM_NEW(HandlerThread, 1);
    wakeup_init(&thread->done);
    background_init(&thread->background);
    background_start(&thread->background, "request", run_handlers, thread);
    return thread;
}

HandlerThread *handler_pool_start(HandlerPool *pool, void (*work)(void *context), void *context)
{
    HandlerThread *thread = take_thread(pool);
    thread->work = work;
    thread->context = context;
    wakeup_signal(&thread->background.wakeup);
    return thread;
}

void handler_pool_join(HandlerPool *pool, HandlerThread *thread)
{
    wakeup_wait(&thread->done, NEVER_MS);
    pthread_mutex_lock(&pool->mutex);
    thread->next = pool->idle;
    pool->idle = thread;
    pthread_mutex_unlock(&pool->mutex);
}
