/* Hands things from thread to thread, in order. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Wakes one sleeping thread. A ring that nobody waits for is remembered, so none is lost. */
typedef struct Wakeup {
    pthread_mutex_t mutex;
    pthread_cond_t cond;
    bool signalled;
} Wakeup;

void wakeup_init(Wakeup *wakeup);
void wakeup_destroy(Wakeup *wakeup);
void wakeup_signal(Wakeup *wakeup);

/* Returns at a ring, or when the steady clock reaches `deadline_ms`. */
void wakeup_wait(Wakeup *wakeup, int64_t deadline_ms);

/* The first member of whatever is queued. */
typedef struct QueueItem {
    struct QueueItem *next;
} QueueItem;

typedef struct Queue {
    pthread_mutex_t mutex;
    QueueItem *head;
    QueueItem *tail;
    Wakeup *wakeup; /* if set, rung at each push; several queues may share one */
} Queue;

void queue_init(Queue *queue, Wakeup *wakeup);
void queue_destroy(Queue *queue);
void queue_push(Queue *queue, QueueItem *item);

/* The oldest item, or NULL at once. */
void *queue_pop(Queue *queue);

/* Starts a thread, under a name that top and gdb show. Failing to is like running out of memory. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *context);
