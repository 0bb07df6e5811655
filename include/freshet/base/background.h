/*
 * A function that runs on a thread of its own. Every thread of the program is started here.
 *
 * A job that runs once is started, and later collected or joined. A task that runs until it is told
 * to stop loops on background_wait. Either can be started again after it has ended.
 *
 *     static void check_periodically(void *context)
 *     {
 *         Checker *checker = context;
 *         do
 *             check(checker);
 *         while (background_wait(&checker->thread, clock_steady_ms() + INTERVAL_MS));
 *     }
 */
#pragma once

#include <stdatomic.h>

#include "freshet/base/queue.h"

typedef void BackgroundFunction(void *context);

/* It must stay at one address from background_init to background_destroy. */
typedef struct Background {
    atomic_bool stopping; /* give its address to blocking calls that can be cancelled */
    Wakeup wakeup;        /* ends background_wait early; a queue for the thread can signal it */
    /* a thread was started and not yet joined; only the owner may read this */
    bool started;

    /* Private. */
    atomic_bool finished;
    pthread_t thread;
    BackgroundFunction *function;
    void *context;
    Wakeup *when_done;
} Background;

void background_init(Background *background);

/* Stops the thread first, if one was started. */
void background_destroy(Background *background);

/*
 * `name` is what top and gdb show, and has at most 15 characters. If the thread cannot be created,
 * the program ends, as it does when it runs out of memory.
 */
void background_start(Background *background, const char *name, BackgroundFunction *function,
                      void *context);

/* The same for a job that runs once. `when_done` is signalled as soon as it can be collected. */
void background_start_job(Background *background, const char *name, BackgroundFunction *function,
                          void *context, Wakeup *when_done);

/* Starts a thread that cannot be stopped. The caller must join it or detach it. */
pthread_t background_start_plain(const char *name, BackgroundFunction *function, void *context);

/* Returns true, once, when the function has returned. It never waits for the function. */
bool background_collect(Background *background);

/* Waits until the function has returned. Does nothing if no thread was started. */
void background_join(Background *background);

/*
 * Both set `stopping` and wake the thread. background_stop also waits for the function to return.
 */
void background_request_stop(Background *background);
void background_stop(Background *background);

/*
 * For the thread itself: sleeps until it is woken or the steady clock reaches `deadline_ms`.
 * Returns false if the thread should stop.
 */
bool background_wait(Background *background, int64_t deadline_ms);
