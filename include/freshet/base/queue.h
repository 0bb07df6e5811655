/* Threads pass work to each other through first-in, first-out queues, and sleep on wakeups. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Wakes one sleeping thread. A signal that comes while no thread waits is kept for the next wait.
 */
typedef struct Wakeup {
    pthread_mutex_t mutex;
    pthread_cond_t cond;
    bool signalled;
} Wakeup;

void wakeup_init(Wakeup *wakeup);
void wakeup_destroy(Wakeup *wakeup);
void wakeup_signal(Wakeup *wakeup);

/* Returns when the wakeup is signalled, or when the steady clock reaches `deadline_ms`. */
void wakeup_wait(Wakeup *wakeup, int64_t deadline_ms);

/* A struct that is to be queued must have this as its first member. */
typedef struct QueueItem {
    struct QueueItem *next;
} QueueItem;

typedef struct Queue {
    pthread_mutex_t mutex;
    QueueItem *head;
    QueueItem *tail;
    Wakeup *wakeup; /* if set, each push signals it; several queues may share one */
} Queue;

void queue_init(Queue *queue, Wakeup *wakeup);
void queue_destroy(Queue *queue);
void queue_push(Queue *queue, QueueItem *item);

/* Removes and returns the oldest item. Returns NULL, without waiting, if the queue is empty. */
void *queue_pop(Queue *queue);
