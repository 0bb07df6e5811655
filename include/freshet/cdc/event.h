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

typedef enum Snapshot {
    SNAPSHOT_NONE, /* streamed */
    SNAPSHOT_ROW,
    SNAPSHOT_FIRST,              /* of its table. The only row of a table is marked last instead. */
    SNAPSHOT_LAST_IN_COLLECTION, /* of its table */
    SNAPSHOT_LAST,               /* of the whole snapshot, and so of its table */
    SNAPSHOT_INCREMENTAL
} Snapshot;

/* A place in the source database's log. All zero if the event does not say. */
typedef struct Position {
    uint64_t major, middle, minor;
} Position;

static inline int position_compare(Position a, Position b)
{
    if (a.major != b.major)
        return a.major < b.major ? -1 : 1;
    if (a.middle != b.middle)
        return a.middle < b.middle ? -1 : 1;
    return (a.minor > b.minor) - (a.minor < b.minor);
}

typedef struct Event {
    EventOp op;
    Snapshot snapshot;
    int32_t partition;
    uint32_t xid; /* PostgreSQL's number for the transaction; 0 if the event does not say */
    int64_t offset;
    uint64_t position; /* in the source database's log; 0 if the event does not say */
    int64_t time_ms;   /* source.ts_ms; 0 likewise */
    /*
     * Never falls from one streamed event of a key to the next; `position` is its major part.
     *   PostgreSQL  lsn                 SQL Server  commit_lsn, change_lsn, event_serial_no, packed
     *   MySQL       file and pos, row   Oracle      commit_scn (scn if there is none), scn
     */
    Position key_position;
    /* Never falls in commit order. PostgreSQL: sequence[0] or 0, lsn. Others: key_position. */
    Position commit_position;
    uint64_t transaction;      /* transaction_identity() of its id; 0 without that block */
    uint64_t total_order;      /* in the transaction, from 1 */
    uint64_t collection_order; /* among the transaction's events of this table */
    Bytes key;                 /* keyed sources: the primary key, in the key form */
    Bytes row;                 /* inserts and updates: the new row */
    /*
     * Keyless sources: the old row of an update or delete. Keyed sources: empty, except for an
     * update without a Kafka key whose `before` has another primary key: then that key.
     */
    Bytes before;
    /* NULL, or for each column whether `row` lacks it: an unchanged TOAST value. */
    const bool *unchanged;
    /* Rises with each restart of the connector; 0 if not said. Keyless, or in a transaction. */
    uint64_t run;
    uint32_t key_hash; /* tombstones: the partition is this, modulo the topic's count at the time */
    bool may_move;     /* a delete that may be half of a key change, and have values to pass on */
} Event;

/* A delete that does not say when it happened. */
static inline bool event_is_tombstone(const Event *event)
{
    return event->op == EVENT_DELETE && event->position == 0 && event->time_ms == 0;
}
