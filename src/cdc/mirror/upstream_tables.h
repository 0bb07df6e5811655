/*
 * Tracks the upstream tables whose rows a mirror holds, and their snapshots. Usually there is one
 * table. But a topic router can send the partitions or shards of a table to one topic, and then a
 * TRUNCATE or a snapshot concerns only one of them. So each stored row has its table's number.
 *
 * A snapshot is "open" until it is settled; see snapshot/settle.c.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/kafka/offsets.h"
#include "source_stamp.h"

/* How much of a snapshot one Kafka partition has delivered. */
typedef enum SnapshotPartitionState {
    SNAPSHOT_NOT_SEEN,
    SNAPSHOT_ROWS_SEEN,
    SNAPSHOT_END_SEEN
} SnapshotPartitionState;

/* One table's part in an initial or blocking snapshot. */
typedef struct TableSnapshot {
    uint32_t number; /* counts from 1, over all of the mirror's snapshots */
    SourceStamp stamp;
    uint32_t xid;
    uint64_t connector_run;
    int64_t latest_ms; /* the latest time of its rows; MySQL gives each chunk of a table its own */
    uint64_t row_count;
    uint64_t row_hash;    /* keyless: the sum of the hashes of its rows */
    Buf partition_states; /* a SnapshotPartitionState for each of Mirror.partitions */
    uint8_t cause;        /* a SnapshotCause */
    uint8_t first; /* the SnapshotMark of its first and last rows; SNAPSHOT_NONE until they come */
    uint8_t last;
    bool is_followed;  /* a streamed change has followed it */
    bool has_earlier;  /* a partition had changes to the table before the snapshot's rows */
    bool has_later;    /* changes that follow it were read before it, on another partition */
    bool is_compared;  /* its rows are compared with earlier rows, and not simply added */
    bool is_complete;  /* set when settling: it was neither abandoned nor broken off */
    bool is_abandoned; /* set when settling: the next snapshot began before it had ended */
    bool is_settled;
} TableSnapshot;

/* The table number of rows whose table no event has named, such as those of a bootstrap. */
enum { TABLE_UNKNOWN };

typedef struct MirrorTable {
    uint32_t number;
    UpstreamTable upstream; /* owns its `name`; zeroed for TABLE_UNKNOWN and for a pair */
    /* in a pair: the two tables that both sent its rows, such as a partition and its parent */
    uint32_t pair[2];

    SourceStamp truncated_at; /* the stamp of the latest TRUNCATE */
    int32_t truncate_partition;
    bool has_event_after_truncate;

    /* The table's history is all of its events except the rows of open snapshots. */
    bool has_history;
    SourceStamp earliest; /* zeroed if the history begins before anything that can still come */
    SourceStamp latest;
    uint32_t earliest_partition_index, latest_partition_index;

    TableSnapshot *snapshots; /* oldest first; only the first can be settled */
    size_t snapshot_count;
    bool is_unfinished; /* its first snapshot was broken off, and no complete one has followed */
    bool needs_scan;    /* set when settling: its rows are compared with its snapshots */

    /* For keyless mirrors, which read partitions again after MIRROR_REWIND. */
    uint64_t rereads; /* how often they were read again because of this table */
    /* by partition index: the table's events before these offsets are in the mirror */
    Offsets applied;
} MirrorTable;

typedef struct MirrorTables {
    MirrorTable **list; /* by number */
    size_t count;
    size_t named_count;
    uint32_t default_table;  /* the table whose number is left out of stored rows, to save room */
    uint32_t snapshot_count; /* how many snapshots there have ever been */
    size_t open_count;       /* how many snapshots are open */
    MirrorTable *last;       /* the result of the last search */
    /* rises when a table is added, and when a snapshot begins, ends or is first followed */
    uint64_t version;
} MirrorTables;

/* Starts with TABLE_UNKNOWN alone. */
void tables_init(MirrorTables *tables);
void tables_free(MirrorTables *tables);
void tables_encode(const MirrorTables *tables, Buf *out);
void tables_decode(MirrorTables *tables, Bytes *in);

MirrorTable *tables_add(MirrorTables *tables, const UpstreamTable *upstream);

static inline MirrorTable *tables_find(MirrorTables *tables, const UpstreamTable *upstream)
{
    if (!upstream)
        return tables->list[TABLE_UNKNOWN];
    return tables->last->upstream.id == upstream->id ? tables->last : tables_add(tables, upstream);
}

/* Returns the table number for rows that belong to both tables. */
uint32_t tables_pair(MirrorTables *tables, uint32_t a, uint32_t b);

/* Whether any row has been found to belong to both tables. */
bool tables_are_paired(const MirrorTables *tables, uint32_t a, uint32_t b);

/* Whether rows with the table number `row_table` are known to belong to `table`. */
bool tables_include(const MirrorTables *tables, uint32_t row_table, uint32_t table);

/* The table with this number; or for a pair, one of its named tables. */
const MirrorTable *tables_named(const MirrorTables *tables, uint32_t row_table);

/* Whether the topic is named after this table, and has had events of no other. */
bool tables_topic_is_dedicated(const MirrorTables *tables, const MirrorTable *table,
                               const SourceDef *source);

/* The latest table of another database with the same connector, schema and name; or NULL. */
const MirrorTable *tables_find_same_name(const MirrorTables *tables, const UpstreamTable *upstream);

/* Records an event of the table, other than a row of an initial or blocking snapshot. */
void table_note_history(MirrorTable *table, SourceStamp stamp, uint32_t partition_index);

/* Returns NULL if the table has no open snapshot with that number. */
const TableSnapshot *table_open_snapshot(const MirrorTable *table, uint32_t number);

static inline SnapshotPartitionState snapshot_state_on(const TableSnapshot *snapshot,
                                                       uint32_t partition_index)
{
    return partition_index < snapshot->partition_states.len
               ? snapshot->partition_states.data[partition_index]
               : SNAPSHOT_NOT_SEEN;
}

/* Whether a change with that stamp was committed after the snapshot, as far as stamps can tell. */
bool snapshot_precedes(const TableSnapshot *snapshot, SourceStamp change);

/* Whether the snapshot is from before all of the table's history. */
bool snapshot_is_oldest(const TableSnapshot *snapshot, const MirrorTable *table);
