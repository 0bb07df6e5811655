/* A change event, decoded. Rows and keys are in the forms of types/row.h. */
#pragma once

#include "freshet/base/bytes.h"

typedef enum EventOp {
    EVENT_NONE,   /* changes nothing: a logical message, a keyless source's tombstone */
    EVENT_INSERT, /* r and c */
    EVENT_UPDATE,
    EVENT_DELETE, /* d and tombstones */
    EVENT_TRUNCATE
} EventOp;

typedef struct Event {
    EventOp op;
    int32_t partition;
    int64_t offset;
    uint64_t position; /* in the source database's log; 0 if the event does not say */
    int64_t time_ms;   /* source.ts_ms; 0 likewise */
    Bytes key;         /* keyed sources: the primary key, in the key form */
    Bytes row;         /* inserts and updates: the new row */
    /*
     * Keyless sources: the old row of an update or delete. Keyed sources: empty, except for an
     * update without a Kafka key whose `before` has another primary key: then that key.
     */
    Bytes before;
    /* NULL, or for each column whether `row` lacks it: an unchanged TOAST value. */
    const bool *unchanged;
} Event;
