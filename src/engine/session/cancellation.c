/* Implements the thread that watches a query. */
#include "cancellation.h"

#include "freshet/base/clock.h"

enum { CHECK_INTERVAL_MS = 50 };

void cancellation_init(Cancellation *cancellation, Service *service, SessionClient *client)
{
    *cancellation = (Cancellation){ .service = service,
                                    .client = client,
                                    .deadline_ms = NEVER_MS,
                                    .mutex = PTHREAD_MUTEX_INITIALIZER };
    background_init(&cancellation->thread);
}

void cancellation_destroy(Cancellation *cancellation)
{
    background_destroy(&cancellation->thread);
    pthread_mutex_destroy(&cancellation->mutex);
}

static bool is_overdue(const Cancellation *cancellation)
{
    return clock_steady_ms() >= cancellation->deadline_ms;
}

static void watch(void *context)
{
    Cancellation *cancellation = context;
    SessionClient *client = cancellation->client;
    while (!cancellation->service->stop && !is_overdue(cancellation) &&
           !(client && client->is_gone(client))) {
        int64_t next_ms = MIN(clock_steady_ms() + CHECK_INTERVAL_MS, cancellation->deadline_ms);
        if (!background_wait(&cancellation->thread, next_ms))
            return;
    }
    cancellation->stop = true;
    wakeup_signal(&cancellation->service->wakeup);
    pthread_mutex_lock(&cancellation->mutex);
    if (cancellation->admin)
        admin_interrupt(cancellation->admin);
    pthread_mutex_unlock(&cancellation->mutex);
}

void cancellation_start(Cancellation *cancellation, int64_t timeout_ms)
{
    if (timeout_ms)
        cancellation->deadline_ms = clock_steady_ms() + timeout_ms;
    background_start(&cancellation->thread, "query-watch", watch, cancellation);
}

void cancellation_set_admin(Cancellation *cancellation, Admin *admin)
{
    pthread_mutex_lock(&cancellation->mutex);
    cancellation->admin = admin;
    if (admin && cancellation->stop)
        admin_interrupt(admin);
    pthread_mutex_unlock(&cancellation->mutex);
}

void cancellation_explain(const Cancellation *cancellation, Error *err)
{
    if (cancellation->service->stop)
        error_fill(err, SQLSTATE_SHUTTING_DOWN, "the worker is stopping");
    else if (is_overdue(cancellation))
        error_fill(err, SQLSTATE_CANCELED, "canceling statement due to statement timeout");
    else if (cancellation->stop)
        error_fill(err, SQLSTATE_CANCELED, "canceling statement due to user request");
}
