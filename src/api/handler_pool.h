/*
 * The threads that run request handlers. They last as long as the server.
 *
 * A connection's own thread must not run a handler, because libpg_query permanently uses up one of
 * the process's 1,024 thread-local keys for each thread that calls it.
 */
#pragma once

typedef struct HandlerPool HandlerPool;

HandlerPool *handler_pool_new(void);

/* No handler_pool_run may be under way. */
void handler_pool_free(HandlerPool *pool);

/*
 * Runs `work` on one of the pool's threads, and waits until it returns. A thread is added whenever
 * none is idle.
 */
void handler_pool_run(HandlerPool *pool, void (*work)(void *context), void *context);
