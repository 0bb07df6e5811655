/* A change event, decoded. Rows and keys are in the forms of types/row.h. */
#pragma once

#include "freshet/base/arena.h"

typedef enum EventOp {
    EVENT_NONE,   /* changes nothing: a logical message, a keyless source's tombstone */
    EVENT_INSERT, /* r and c */
    EVENT_UPDATE,
    EVENT_DELETE, /* d and tombstones */
    EVENT_TRUNCATE
} EventOp;

typedef enum SnapshotMark {
    SNAPSHOT_NONE, /* streamed */
    SNAPSHOT_ROW,
    SNAPSHOT_FIRST,               /* of the whole snapshot, even if its table has no other row */
    SNAPSHOT_FIRST_IN_COLLECTION, /* of a later table, whose only row would be marked last */
    SNAPSHOT_LAST_IN_COLLECTION,  /* of its table */
    SNAPSHOT_LAST,                /* of the whole snapshot, and so of its table */
    SNAPSHOT_INCREMENTAL,
    SNAPSHOT_LOADED /* no event, but a row that a bootstrap or a recording of rows gives */
} SnapshotMark;

static inline bool snapshot_is_first(SnapshotMark mark)
{
    return mark == SNAPSHOT_FIRST || mark == SNAPSHOT_FIRST_IN_COLLECTION;
}

static inline bool snapshot_is_last(SnapshotMark mark)
{
    return mark == SNAPSHOT_LAST || mark == SNAPSHOT_LAST_IN_COLLECTION;
}

/* Whether the row is of an initial or a blocking snapshot, during which nothing is streamed. */
static inline bool snapshot_is_consistent(SnapshotMark mark)
{
    return mark >= SNAPSHOT_ROW && mark <= SNAPSHOT_LAST;
}

/* Only PostgreSQL's rows tell, by whether their connector had streamed a commit. */
typedef enum SnapshotCause { CAUSE_UNKNOWN, CAUSE_START, CAUSE_SIGNAL } SnapshotCause;

/* The kind of database that an event comes from. Code compares these, so their order matters. */
typedef enum DatabaseKind {
    DATABASE_UNKNOWN,
    DATABASE_POSTGRES,
    DATABASE_MYSQL,
    DATABASE_TIDB,
    DATABASE_SQL_SERVER,
    DATABASE_ORACLE,
    DATABASE_OTHER,
    DATABASE_KIND_COUNT
} DatabaseKind;

/* The table that an event is about. The numbers are hashes. */
typedef struct UpstreamTable {
    uint64_t id;       /* never 0 */
    uint64_t spelling; /* of its names; a table of MySQL can have several */
    uint64_t server;   /* the connector: only positions of one can be compared */
    uint64_t database; /* on that server */
    const char *name;  /* qualified, and fit for a message */
    /* The end of `name` that topics are named after: "schema.table", or else "database.table". */
    const char *short_name;
    uint64_t collections[2]; /* collection_hash of both names; the transaction topic has one */
} UpstreamTable;

/*
 * A streamed event's source.snapshot is a NULL with the default "false". So it shows what the
 * converter does to a NULL in a column that has a default.
 */
typedef enum NullHandling { NULLS_UNKNOWN, NULLS_KEPT, NULLS_REPLACED } NullHandling;

/* A place in the source database's log. All zero if the event does not say. */
typedef struct LogPosition {
    uint64_t major, middle, minor;
} LogPosition;

static inline int position_compare(LogPosition a, LogPosition b)
{
    if (a.major != b.major)
        return a.major < b.major ? -1 : 1;
    if (a.middle != b.middle)
        return a.middle < b.middle ? -1 : 1;
    return (a.minor > b.minor) - (a.minor < b.minor);
}

typedef struct Event {
    EventOp op;
    SnapshotMark snapshot;
    uint8_t cause;    /* a SnapshotCause */
    uint8_t database; /* a Database */
    uint8_t nulls;    /* a NullHandling */
    bool has_before;  /* a whole old row, so that no unchanged value is missing from the new one */
    int32_t partition;
    uint32_t xid; /* PostgreSQL's number for the transaction; 0 if the event does not say */
    int64_t offset;
    uint64_t position; /* in the source database's log; 0 if the event does not say */
    int64_t time_ms;   /* source.ts_ms; 0 likewise */
    /*
     * Never falls from one streamed event of a key to the next; `position` is its major part.
     *   PostgreSQL  lsn                 SQL Server  commit_lsn, change_lsn, event_serial_no, packed
     *   MySQL       file and pos, row   Oracle      commit_scn (scn if there is none), scn
     *   TiDB        commit_ts
     */
    LogPosition key_position;
    const UpstreamTable *table; /* NULL if the event does not say; it lasts with the decoder */
    uint64_t transaction;       /* transaction_identity() of its id; 0 without that block */
    uint64_t total_order;       /* in the transaction, from 1 */
    uint64_t collection_order;  /* among the transaction's events of this table */
    Bytes key;                  /* keyed sources: the primary key, in the key form */
    Bytes row;                  /* inserts and updates: the new row */
    /*
     * Keyless sources: the old row of an update or delete. Keyed sources: empty, except for an
     * update whose `before` has another primary key, if it has no Kafka key or is TiCDC's: then
     * that key.
     */
    Bytes before;
    /* NULL, or for each column whether `row` lacks it: an unchanged TOAST value. */
    const bool *unchanged;
    const bool *unavailable; /* the same for a keyless `before`, which has NULL there */
    const bool *defaulted;   /* NULL, or for each column whether its value may stand for NULL */
    const bool *kept_nulls;  /* likewise, whether it is NULL although the column has a default */
    /* Rises with each restart of the connector; 0 if not said, or see message_metadata_is_needed.
     */
    uint64_t run;
    int64_t sent_ms;     /* keyless, without `run`: `created_ns`, Kafka's timestamp or 0 */
    uint64_t created_ns; /* keyless: by the connector's clock; or 0 */
    uint32_t key_hash; /* tombstones: the partition is this, modulo the topic's count at the time */
    bool is_unordered; /* its position and time are of the change, and not of the commit */
    bool follows_gap;  /* set by its reader: compaction may have removed events just before it */
    bool may_move;     /* a delete that may be half of a key change, and have values to pass on */
} Event;

/* A copy whose rows live in `arena`, for a source of `width` columns. */
Event event_copy(Arena *arena, const Event *event, size_t width);

/* A delete that does not say when it happened. */
static inline bool event_is_tombstone(const Event *event)
{
    return event->op == EVENT_DELETE && event->position == 0 && event->time_ms == 0;
}
