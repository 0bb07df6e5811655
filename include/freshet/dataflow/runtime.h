/* What all the tables of one dataflow share with each other and with its driver. */
#pragma once

#include "freshet/base/thread_pool.h"
#include "freshet/state/store.h"

/* The clock of a table that has not been given the time yet. */
#define NO_CLOCK INT64_MIN

typedef struct Runtime {
    Store *store;
    ThreadPool *pool;
    Wakeup *wakeup; /* the driver's */
    const char *spill_dir;
    size_t queue_memory;
    bool has_ids_at_hand;
    atomic_size_t queued_bytes; /* in memory, in all queues and exchanges together */

    /* Guards the queues and the progress of every table. Nothing slow is done under it. */
    pthread_mutex_t mutex;
    uint64_t barrier_count;
    bool awaits_idle; /* the driver is to be woken when a table runs out of work */

    /* Held while a table joins a checkpoint, so that it cannot join a later one by mistake. */
    pthread_mutex_t checkpoint_mutex;
} Runtime;

/* Barriers are numbered from 1. These are the last that a table has passed in each way. */
typedef struct BarrierProgress {
    uint64_t flushed; /* it has emitted all its rows from before this one */
    uint64_t saved;
} BarrierProgress;
