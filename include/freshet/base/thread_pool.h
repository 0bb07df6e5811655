/* Runs a list of independent tasks on all the cores that the process may use. */
#pragma once

#include <stddef.h>

typedef struct ThreadPool ThreadPool;
typedef void ThreadPoolTask(void *context, size_t index);

/* The caller of thread_pool_run counts as one of the threads. */
ThreadPool *thread_pool_new(size_t max_threads);
void thread_pool_free(ThreadPool *pool);

/* Calls `task` once for each index below `count`, and returns when all have ended. */
void thread_pool_run(ThreadPool *pool, size_t count, ThreadPoolTask *task, void *context);
