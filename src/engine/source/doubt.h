/*
 * Whether a feed's mirror can be taken for its table upstream. It cannot while a snapshot is
 * passing, or while its events show that it may be wrong. The feed then goes on reading, since
 * later events can put that right, but the tables that are concerned keep their last result.
 */
#pragma once

#include "freshet/cdc/mirror.h"

typedef struct Source Source;
typedef struct Table Table;

/* The times are by the steady clock. */
typedef struct Doubts {
    int64_t snapshot_ms;  /* when the last row of a snapshot was read */
    int64_t unsettled_ms; /* since when a snapshot has been holding the tables; or 0 */
    int64_t unmatched_ms; /* since when a keyless delete has been waiting for its row; or 0 */
    const Source
        *snapshot_at; /* while it has no event: one that its connector's snapshot has reached */
    bool is_empty;    /* the user has accepted that it has none; checkpointed */
} Doubts;

/* For events that have been applied. */
void doubt_note_events(Source *source, const Event *events, size_t count);

/* Settles snapshots that have ended. Call it every turn. */
void doubt_steer(Source *source);

/* Holds the feeds that a snapshot may have yet to reach. Call it every turn. */
void doubt_find_unreached(Source *sources, size_t count);

/* Whether it is waiting to learn where the topic ends now, and will then settle or know more. */
bool doubt_wants_survey(const Source *source);

/* Whether all the feed's tables are held. */
bool doubt_holds(const Source *source);

/* The feed's state for that, with the reason and the remedy; or NULL if it should soon pass. */
const char *doubt_explain(const Source *source, Error *reason);

/* Fails if the table or one of its lineage reads a column with a value in doubt. */
bool doubt_check_columns(const Table *table, Error *err);

/* Whether a doubt holds the table that only new events or the user can end. */
bool doubt_stands(const Table *table);

/* Goes on as if nothing that holds its tables were in doubt. Returns whether anything did. */
bool doubt_accept(Source *source);
