/* Locked lists. Items are batches of work, so the locks are far from any per-event path. */
#include "freshet/base/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void bell_init(Bell *bell)
{
    *bell = (Bell){ .mutex = PTHREAD_MUTEX_INITIALIZER, .cond = PTHREAD_COND_INITIALIZER };
}

void bell_destroy(Bell *bell)
{
    pthread_cond_destroy(&bell->cond);
    pthread_mutex_destroy(&bell->mutex);
}

void bell_ring(Bell *bell)
{
    pthread_mutex_lock(&bell->mutex);
    bell->rung = true;
    pthread_cond_signal(&bell->cond);
    pthread_mutex_unlock(&bell->mutex);
}

void bell_wait(Bell *bell, int64_t deadline_ms)
{
    struct timespec deadline = { deadline_ms / 1000, deadline_ms % 1000 * 1000000 };
    pthread_mutex_lock(&bell->mutex);
    while (!bell->rung &&
           pthread_cond_clockwait(&bell->cond, &bell->mutex, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bell->rung = false;
    pthread_mutex_unlock(&bell->mutex);
}

void queue_init(Queue *queue, Bell *bell)
{
    *queue = (Queue){ .mutex = PTHREAD_MUTEX_INITIALIZER, .bell = bell };
}

void queue_destroy(Queue *queue)
{
    pthread_mutex_destroy(&queue->mutex);
}

void queue_push(Queue *queue, QueueItem *item)
{
    item->next = NULL;
    pthread_mutex_lock(&queue->mutex);
    *(queue->head ? &queue->tail->next : &queue->head) = item;
    queue->tail = item;
    pthread_mutex_unlock(&queue->mutex);
    if (queue->bell)
        bell_ring(queue->bell);
}

void *queue_pop(Queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    QueueItem *item = queue->head;
    if (item)
        queue->head = item->next;
    pthread_mutex_unlock(&queue->mutex);
    return item;
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *context)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, context);
    if (failure) {
        fprintf(stderr, "freshet: cannot start a thread: %s\n", strerror(failure));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
