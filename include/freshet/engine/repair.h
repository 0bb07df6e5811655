/* Making a running service's source whole. Names are as users type them, and calls block. */
#pragma once

#include "freshet/engine/service.h"
#include "freshet/sink/target.h"

typedef struct BootstrapRequest {
    const char *source;
    const char *conninfo; /* these four as in sink/upstream.h */
    const char *password;
    const char *table;
    bool untrusted;
} BootstrapRequest;

/*
 * Replaces the mirror with the rows of the source database, and returns once that is durable. Until
 * the last row is in, nothing changes; so nothing does if it fails before.
 */
bool repair_bootstrap(Service *service, const BootstrapRequest *request, uint64_t *row_count,
                      Error *err);

typedef struct ResyncRequest {
    const char *source;
    /* With none of these three, the source starts to wait for a snapshot. */
    bool cancel;
    bool finished; /* the user vouches that the snapshot has ended, and is whole */
    bool empty;    /* and that it had no rows */

    const char *signal_topic;       /* NULL, or where to ask the connector for the snapshot */
    const char *table;              /* NULL, or its name there, if not as in the topic's */
    bool incremental;               /* ask for that kind */
    const char *notification_topic; /* NULL, or where the connector says that it has ended */
    bool wait;
} ResyncRequest;

/* `whole` says whether the snapshot has passed already. */
bool repair_resync(Service *service, const ResyncRequest *request, bool *whole, Error *err);

/* `place` is "PARTITION:OFFSET" of the event that the source has stopped at, or "transaction". */
bool repair_skip(Service *service, const char *source, const char *place, Error *err);

/* Lets the events that the source has skipped no longer count against its tables. */
bool repair_forget(Service *service, const char *source, uint64_t *count, Error *err);

/* Goes on with a mirror that is in doubt or incomplete, as it is. `was_held`: it was either. */
bool repair_accept(Service *service, const char *source, bool *was_held, Error *err);

/* A source that is held reads nothing. That outlasts restarts. */
bool repair_hold(Service *service, const char *source, Hold hold, Error *err);

/* Has the worker open its sources and tables again, so that what has failed is tried anew. */
bool repair_restart(Service *service, Error *err);

/* Gives the source an empty mirror that reads from there, or from the topic's beginning if later.
 */
bool repair_rewind(Service *service, const char *source, const Offsets *from, bool only_check,
                   Error *err);
