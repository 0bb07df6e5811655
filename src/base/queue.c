/*
 * Implements wakeups, and queues as linked lists under a mutex. An item is a whole batch of work,
 * so no lock is taken for each event.
 */
#include "freshet/base/queue.h"

#include <time.h>

void wakeup_init(Wakeup *wakeup)
{
    *wakeup = (Wakeup){ .mutex = PTHREAD_MUTEX_INITIALIZER, .cond = PTHREAD_COND_INITIALIZER };
}

void wakeup_destroy(Wakeup *wakeup)
{
    pthread_cond_destroy(&wakeup->cond);
    pthread_mutex_destroy(&wakeup->mutex);
}

void wakeup_signal(Wakeup *wakeup)
{
    pthread_mutex_lock(&wakeup->mutex);
    wakeup->signalled = true;
    pthread_cond_signal(&wakeup->cond);
    pthread_mutex_unlock(&wakeup->mutex);
}

void wakeup_wait(Wakeup *wakeup, int64_t deadline_ms)
{
    struct timespec deadline = { deadline_ms / 1000, deadline_ms % 1000 * 1000000 };
    pthread_mutex_lock(&wakeup->mutex);
    while (!wakeup->signalled &&
           pthread_cond_clockwait(&wakeup->cond, &wakeup->mutex, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    wakeup->signalled = false;
    pthread_mutex_unlock(&wakeup->mutex);
}

void queue_init(Queue *queue, Wakeup *wakeup)
{
    *queue = (Queue){ .mutex = PTHREAD_MUTEX_INITIALIZER, .wakeup = wakeup };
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
    if (queue->wakeup)
        wakeup_signal(queue->wakeup);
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
