/*
 * Shares a fixed number of cores fairly among any number of tasks.
 *
 * The pool has one *slot* for each core, and a task runs only while it has a slot. A free slot goes
 * to the waiting task that has had the least time, so a task with little to do gets ahead of those
 * that always have work. A task gives up its slot in one of three ways:
 *
 *   - It returns when its time slice is over, and is run again later. This is the cheap way.
 *   - In the middle of long work it calls pool_task_yield, which suspends its thread.
 *   - If it does neither, the pool takes the slot away, and the task runs on without one.
 *
 * So a pool can have more threads than slots, and no task can keep the others from running.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "freshet/base/queue.h"

typedef struct ThreadPool ThreadPool;
typedef struct PoolTask PoolTask;

/* Threads are started when they are first needed. */
ThreadPool *thread_pool_new(size_t slot_count);

/* Every task must have been stopped. */
void thread_pool_free(ThreadPool *pool);

size_t thread_pool_size(const ThreadPool *pool);

/* Does some of a task's work, and returns whether there is more. */
typedef bool PoolTaskFunction(PoolTask *task);

typedef enum PoolTaskState {
    TASK_IDLE,
    TASK_QUEUED,    /* it waits for a slot, and has no thread yet */
    TASK_SUSPENDED, /* its thread waits for a slot */
    TASK_RUNNING
} PoolTaskState;

/* Make it the first member of a struct that holds the work. All its fields are private. */
struct PoolTask {
    ThreadPool *pool;
    PoolTaskFunction *function;
    pthread_cond_t changed; /* its state has */

    /* The pool's mutex guards these. */
    PoolTaskState state;
    bool has_slot;
    bool is_woken; /* while it ran, so it must run again */
    bool is_stopping;
    bool is_urgent;   /* it goes before the tasks that are not */
    int64_t share_ns; /* the time that it has had; the least goes first */
    size_t place;     /* in the pool's queue */

    int64_t thread_cpu_ns;    /* its thread's CPU time when `cpu_ns` was last raised */
    _Atomic int64_t since_ns; /* when the present time slice began; 0 unless it is running */
    _Atomic int64_t run_ns;
    _Atomic int64_t cpu_ns;
};

void pool_task_init(PoolTask *task, ThreadPool *pool, PoolTaskFunction *function);

/* For any thread. The function is called at least once after this, and never twice at a time. */
void pool_task_wake(PoolTask *task);

/*
 * Takes the task out of the queue, or waits until its function has returned. Meanwhile the function
 * is not suspended, and the caller must have told it to hurry. Then releases the task.
 */
void pool_task_stop(PoolTask *task);

/* For any thread: the CPU time that the task has used, and for how long it has been running. */
int64_t pool_task_cpu_ns(const PoolTask *task);
int64_t pool_task_run_ns(const PoolTask *task);

/* The rest is for a task's own function. */

/* Whether its time slice is over, so that it should return. It costs one reading of the clock. */
bool pool_task_should_return(const PoolTask *task);

/* Call it at least every few milliseconds during long work. It may suspend the thread. */
void pool_task_yield(PoolTask *task);

/* Put these around a wait for another task, so that the slot is free meanwhile. */
void pool_task_begin_wait(PoolTask *task);
void pool_task_end_wait(PoolTask *task);

/*
 * A pool has one *driver*: the thread that hands out work. The driver may take a slot, and then
 * counts as one of the pool's threads. It must give the slot back before the pool is freed.
 */
void thread_pool_enter(ThreadPool *pool);
void thread_pool_leave(ThreadPool *pool);

/* For the driver: like wakeup_wait, but its slot, if it has one, is free meanwhile. */
void thread_pool_wait(ThreadPool *pool, Wakeup *wakeup, int64_t deadline_ms);

/*
 * For the driver: calls `part` once for each index below `count`, on as many cores as are free, and
 * returns when all have ended. It never waits for other tasks. A part must not wait or run long.
 */
typedef void PoolPart(void *context, size_t index);
void thread_pool_run(ThreadPool *pool, size_t count, PoolPart *part, void *context);
