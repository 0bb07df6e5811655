/*
 * Commands that repair a source of a running service, so that its mirror is complete and its tables
 * can publish again. Source names are given as users type them. These calls block.
 */
#pragma once

#include "freshet/engine/service.h"
#include "freshet/sink/target.h"

typedef struct BootstrapRequest {
    const char *source;
    const char *conninfo; /* UpstreamOptions describes these four fields */
    const char *password;
    const char *table;
    bool untrusted;
} BootstrapRequest;

/*
 * Replaces the mirror with the rows of the table in the upstream database, and returns once a
 * checkpoint has them. The mirror does not change until the last row has been read, so a failure
 * before then changes nothing.
 */
bool repair_bootstrap(Service *service, const BootstrapRequest *request, uint64_t *row_count,
                      Error *err);

typedef struct ResyncRequest {
    const char *source;
    /* If none of these three is set, the source starts to wait for a snapshot. */
    bool cancel;
    bool finished; /* the user confirms that the snapshot has ended, and is complete */
    bool empty;    /* the user confirms that a snapshot was taken, and had no rows */

    const char *signal_topic; /* where to ask the connector for the snapshot; or NULL */
    /* The table's name in the signal; NULL to take it from the topic's name. */
    const char *table;
    bool incremental;               /* ask for an incremental snapshot */
    const char *notification_topic; /* where the connector reports the snapshot's end; or NULL */
    bool wait;                      /* return only once the snapshot has been read */
} ResyncRequest;

/*
 * Starts, finishes or cancels a resync, which refills the mirror from a new snapshot by the
 * connector. `is_complete` is set if the snapshot has been read by the time that this returns.
 */
bool repair_resync(Service *service, const ResyncRequest *request, bool *is_complete, Error *err);

/*
 * Skips the bad event at which the source has stopped, or stops waiting for the rest of a
 * transaction. `position` is the event's "PARTITION:OFFSET", or "transaction".
 */
bool repair_skip(Service *service, const char *source, const char *position, Error *err);

/*
 * Forgets the events that the source has skipped, so that they no longer make its tables unhealthy.
 * `count` is set to their number.
 */
bool repair_forget_skipped(Service *service, const char *source, uint64_t *count, Error *err);

/*
 * Accepts the mirror as it is, although it is in doubt or incomplete. `was_held` is set if it was
 * either.
 */
bool repair_accept(Service *service, const char *source, bool *was_held, Error *err);

/*
 * Pauses, stops or resumes a source. A paused or stopped source reads nothing. The setting survives
 * restarts.
 */
bool repair_set_hold(Service *service, const char *source, Hold hold, Error *err);

/* Makes the worker reopen its sources and tables, so that whatever has failed is tried again. */
bool repair_restart(Service *service, Error *err);

/*
 * Gives the source an empty mirror, and reads its topic again from the offsets `from`. An offset
 * that Kafka no longer has is moved up to the partition's beginning. With `only_check`, it checks
 * the offsets and changes nothing.
 */
bool repair_rewind(Service *service, const char *source, const Offsets *from, bool only_check,
                   Error *err);
