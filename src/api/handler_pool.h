/*
 * The threads that run request handlers. They last as long as the server.
 *
 * A connection's own thread must not run a handler, because libpg_query permanently uses up one of
 * the process's 1,024 thread-local keys for each thread that calls it.
 */
#pragma once

typedef struct HandlerPool HandlerPool;
typedef struct HandlerThread HandlerThread;

HandlerPool *handler_pool_new(void);

/* Every thread that was started must have been joined. */
void handler_pool_free(HandlerPool *pool);

/* Starts `work` on one of the pool's threads. A thread is added whenever none is idle. */
HandlerThread *handler_pool_start(HandlerPool *pool, void (*work)(void *context), void *context);

/* Waits until the work has returned, and gives the thread back to the pool. */
void handler_pool_join(HandlerPool *pool, HandlerThread *thread);
