/* Runs a list of independent tasks on all the cores that the process may use. */
#pragma once

#include <stddef.h>

typedef struct ThreadPool ThreadPool;
typedef void ThreadPoolTask(void *context, size_t index);

/* It has at most `most` members, of which the caller of thread_pool_run is one. */
ThreadPool *thread_pool_new(size_t most);
void thread_pool_free(ThreadPool *team);

/* Calls `task` once for each index below `count`, and returns when all have ended. */
void thread_pool_run(ThreadPool *team, size_t count, ThreadPoolTask *task, void *context);
