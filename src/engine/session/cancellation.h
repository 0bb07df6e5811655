/*
 * Ends a query when its statement_timeout passes, its client goes away, or the worker stops.
 *
 * The query's own thread blocks in one library after another, so a second thread watches for the
 * three. It sets `stop`, which every wait of the query looks at, and interrupts the connection to
 * the target.
 */
#pragma once

#include "engine/service/service_internal.h"
#include "freshet/base/background.h"
#include "freshet/engine/session_client.h"

typedef struct Cancellation {
    atomic_bool stop;

    /* Private. */
    Service *service;
    SessionClient *client;
    int64_t deadline_ms;
    Background thread;
    pthread_mutex_t mutex; /* guards `admin` */
    Admin *admin;
} Cancellation;

/* `client` may be NULL. */
void cancellation_init(Cancellation *cancellation, Service *service, SessionClient *client);
void cancellation_destroy(Cancellation *cancellation);

/* Begins to watch. `timeout_ms` is 0 for no limit. */
void cancellation_start(Cancellation *cancellation, int64_t timeout_ms);

/* Names the connection to interrupt, or NULL before it is closed. */
void cancellation_set_admin(Cancellation *cancellation, Admin *admin);

/*
 * For a query that has failed. If it was cancelled, its error only says which wait was cut short,
 * and this replaces it by the reason.
 */
void cancellation_explain(const Cancellation *cancellation, Error *err);
