/*
 * Threads that last as long as the server, and run its handlers. libpg_query uses up one of the
 * process's 1,024 thread-local keys for each thread that calls it, so a connection's must not.
 */
#pragma once

typedef struct HandlerPool HandlerPool;

HandlerPool *handler_pool_new(void);

/* No handler_pool_run may be under way. */
void handler_pool_free(HandlerPool *pool);

/* Returns when `work` has. A thread is added whenever none is free. */
void handler_pool_run(HandlerPool *pool, void (*work)(void *context), void *context);
