/*
 * Waits until a source has applied the events of everything that its database had committed at one
 * moment. A row that still differs after that has no event on its way.
 *
 * The connector has passed the moment if its replication slot says so, or if any of its sources has
 * an event that was committed later. A database without writes gives neither sign. So the wait also
 * ends when no events have come for a while, unless the connector is known to be stopped. Should
 * older events come after all, upstream_status_filter has the source reconciled again.
 */
#pragma once

#include "freshet/upstream/databases.h"
#include "source_call.h"

typedef struct EventWait {
    LogProgress moment;
    int64_t quiet_ms;
    bool needs_connector;

    int64_t newest_at_ms; /* of the connector's events, by the database's clock */
    int64_t newest_ms;    /* when that last changed */
    int64_t stopped_ms;   /* when the connector was last found stopped; or 0 */
    int64_t passed_ms;    /* when the connector was found to have passed the moment; or 0 */
    bool is_over;
} EventWait;

/*
 * The moment is now. The wait ends after `quiet_ms` without events, but with `needs_connector` not
 * while the connector is stopped.
 */
bool event_wait_begin(EventWait *wait, const SourceCall *source, Databases *databases,
                      int64_t quiet_ms, bool needs_connector, Error *err);

/* Call it a few times a second until `is_over`. */
bool event_wait_poll(EventWait *wait, const SourceCall *source, Databases *databases,
                     const atomic_bool *stop, Error *err);
