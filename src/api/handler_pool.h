/*
 * Threads that last as long as the server, and run its handlers. libpg_query uses up one of the
 * process's 1,024 thread-local keys for each thread that calls it, so a connection's must not.
 */
#pragma once

typedef struct Crew Crew;

Crew *crew_new(void);

/* No crew_run may be under way. */
void crew_free(Crew *crew);

/* Returns when `work` has. A thread is added whenever none is free. */
void crew_run(Crew *crew, void (*work)(void *context), void *context);
