/* Defines a decoded change event. Its rows and keys are in the encodings of types/row.h. */
#pragma once

#include "freshet/base/arena.h"

typedef enum EventOp {
    EVENT_NONE,   /* changes nothing: a logical message, a keyless source's tombstone */
    EVENT_INSERT, /* Debezium's operations "r" and "c" */
    EVENT_UPDATE,
    EVENT_DELETE, /* "d", and tombstones */
    EVENT_TRUNCATE
} EventOp;

typedef enum SnapshotMark {
    SNAPSHOT_NONE, /* streamed */
    SNAPSHOT_ROW,
    /* the first row of the whole snapshot, even if its table has no other */
    SNAPSHOT_FIRST,
    /* the first row of a later table; a table's only row is marked last instead */
    SNAPSHOT_FIRST_IN_COLLECTION,
    SNAPSHOT_LAST_IN_COLLECTION, /* the last row of its table */
    SNAPSHOT_LAST,               /* the last row of the whole snapshot, and so of its table */
    SNAPSHOT_INCREMENTAL,
    SNAPSHOT_LOADED /* not an event, but a row from a recording of rows */
} SnapshotMark;

static inline bool snapshot_is_first(SnapshotMark mark)
{
    return mark == SNAPSHOT_FIRST || mark == SNAPSHOT_FIRST_IN_COLLECTION;
}

static inline bool snapshot_is_last(SnapshotMark mark)
{
    return mark == SNAPSHOT_LAST || mark == SNAPSHOT_LAST_IN_COLLECTION;
}

/* Whether the row belongs to an initial or blocking snapshot, during which nothing is streamed. */
static inline bool snapshot_is_consistent(SnapshotMark mark)
{
    return mark >= SNAPSHOT_ROW && mark <= SNAPSHOT_LAST;
}

/*
 * What started a snapshot: the connector's start, or a signal. Only PostgreSQL's rows show it, by
 * whether their connector had already streamed a commit.
 */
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
    uint64_t spelling; /* of its names as written; a MySQL table can have several spellings */
    /* The hash of the connector's name. Only positions of one connector can be compared. */
    uint64_t server;
    uint64_t database; /* of the database, on that server */
    const char *name;  /* qualified, and safe to print in a message */
    /* The end of `name` that topics are named after: "schema.table", or else "database.table". */
    const char *short_name;
    /* collection_hash of both names; the transaction topic uses one of them */
    uint64_t collections[2];
} UpstreamTable;

/*
 * What the converter does to a NULL in a column that has a default. A streamed event shows this,
 * because its source.snapshot is such a NULL, with the default "false".
 */
typedef enum NullHandling { NULLS_UNKNOWN, NULLS_KEPT, NULLS_REPLACED } NullHandling;

/* How a message's Kafka key, which chooses its partition, relates to the source's primary key. */
typedef enum KafkaKeyKind {
    KAFKA_KEY_PRIMARY, /* the primary key, perhaps with a router's field; or there is no key */
    KAFKA_KEY_WIDER,   /* the primary key, and columns that an update can change */
    KAFKA_KEY_OTHER    /* not the whole primary key, so several rows may share it */
} KafkaKeyKind;

/* A position in the source database's log. All zero if the event does not say. */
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
    uint8_t database; /* a DatabaseKind, told by the form of the log position; unknown for TiDB */
    uint8_t nulls;    /* a NullHandling */
    bool has_before;  /* the event has the whole old row, so the new row lacks no unchanged value */
    int32_t partition; /* for a source with several topics, its number in a PartitionMap */
    uint32_t xid;      /* PostgreSQL's number for the transaction; 0 if the event does not say */
    int64_t offset;
    uint64_t position; /* in the source database's log; 0 if the event does not say */
    int64_t time_ms;   /* source.ts_ms; 0 if the event does not say */
    /*
     * The full position. It never decreases from one streamed event of a key to the next, and
     * `position` is its major part. It is made of these fields:
     *
     *   PostgreSQL  lsn                 SQL Server  commit_lsn, change_lsn, event_serial_no, packed
     *   MySQL       file and pos, row   Oracle      commit_scn (scn if there is none), scn
     *   TiDB        commit_ts
     */
    LogPosition key_position;
    const UpstreamTable *table; /* NULL if the event does not say; valid as long as the decoder */
    uint64_t transaction;       /* transaction_identity() of transaction.id; 0 if there is none */
    uint64_t total_order;       /* the event's number in its transaction, from 1 */
    uint64_t collection_order;  /* its number among the transaction's events of this table */
    Bytes key;                  /* keyed sources: the primary key, in the key form */
    Bytes row;                  /* inserts and updates: the new row */
    /*
     * Keyless sources: the old row of an update or delete. Keyed sources: usually empty. It is the
     * old key of an update that changes the primary key and is not split into a delete and an
     * insert, because its Kafka key stays the same or it comes from TiCDC.
     */
    Bytes before;
    /*
     * Each of these is NULL, or has a flag for each column. In `unchanged`, a flag means that
     * `row` lacks the value, which is an unchanged TOAST value.
     */
    const bool *unchanged;
    const bool *unavailable;   /* a keyless `before` lacks the value, and has NULL there */
    const bool *defaulted;     /* the value equals the column's default, so may stand for NULL */
    const bool *old_defaulted; /* likewise, for a keyless `before` */
    const bool *kept_nulls;    /* the value is NULL although the column has a default */
    const bool *absent;        /* the event is older than the added column, and lacks it */
    const bool *ambiguous;     /* the value may be another column's */
    const bool *lacked; /* a generated column that the event lacks and Freshet cannot compute */
    /*
     * Identifies the connector's run, and rises with each restart. It is 0 if the event does not
     * say, or if its headers were not read; see message_metadata_is_needed.
     */
    uint64_t run;
    /* Only for a keyless event without `run`: from `created_ns`, else Kafka's timestamp, else 0. */
    int64_t sent_ms;
    uint64_t created_ns; /* keyless: when the connector created the event, or 0 */
    uint32_t key_hash;   /* tombstones: the producer took this modulo the partition count */
    bool is_unordered;   /* the position and time are those of the change, and not of the commit */
    bool follows_gap; /* set by the reader: compaction may have removed events just before this */
    /* a delete that may be half of a key change, whose insert needs its values */
    bool may_move;
    bool lacks_schema; /* no schema came with it, so it was read by the declared types alone */
    uint8_t kafka_key; /* a KafkaKeyKind */
    /*
     * A tombstone whose `key` is a guess, or is empty because its Kafka key names no row. It is not
     * needed if it follows its delete.
     */
    bool key_is_unsure;
} Event;

/* A copy whose rows live in `arena`, for a source of `width` columns. */
Event event_copy(Arena *arena, const Event *event, size_t width);

/* A delete that does not say when it happened. */
static inline bool event_is_tombstone(const Event *event)
{
    return event->op == EVENT_DELETE && event->position == 0 && event->time_ms == 0;
}
