/*
 * The upstream tables whose rows a mirror holds, and their snapshots. Mostly there is one. A router
 * can send the partitions or shards of a table to one topic, and then a TRUNCATE or a snapshot is
 * about one of them only. So each stored row has its table's number.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/kafka/offsets.h"
#include "source_stamp.h"

/* What a partition has delivered of a snapshot. */
typedef enum SnapshotPartitionState {
    SNAPSHOT_NOT_SEEN,
    SNAPSHOT_ROWS_SEEN,
    SNAPSHOT_END_SEEN
} SnapshotPartitionState;

/* One table's part in an initial or blocking snapshot. */
typedef struct TableSnapshot {
    uint32_t number; /* from 1, among all of the mirror's */
    SourceStamp stamp;
    uint32_t xid;
    uint64_t connector_run;
    int64_t latest_ms; /* MySQL gives each chunk of a table its own time */
    uint64_t row_count;
    uint64_t row_hash;    /* keyless: the sum of its rows' */
    Buf partition_states; /* a SnapshotPartitionState for each */
    uint8_t cause;        /* a SnapshotCause */
    uint8_t first; /* the marks of its first and last rows, or SNAPSHOT_NONE until they come */
    uint8_t last;
    bool is_followed;  /* by a streamed change */
    bool has_earlier;  /* a partition had changes of the table before its rows */
    bool has_later;    /* changes that follow it were read before it, on another partition */
    bool is_compared;  /* with rows from before it, and not simply added */
    bool is_complete;  /* once it has ended: it was neither abandoned nor broken off */
    bool is_abandoned; /* likewise: the next snapshot took its place */
    bool is_settled;
} TableSnapshot;

/* For rows of which no event has said which table they are of, such as those of a bootstrap. */
enum { TABLE_UNKNOWN };

typedef struct MirrorTable {
    uint32_t number;
    UpstreamTable upstream; /* with a name of its own; zeroed for TABLE_UNKNOWN and for a pair */
    uint32_t pair[2]; /* for rows that came as those of both: a partition's, and its parent's */

    SourceStamp truncated_at; /* by the latest TRUNCATE, which came on... */
    int32_t truncate_partition;
    bool has_event_after_truncate; /* a later event has been applied */

    /* Its history is all but the rows of snapshots that are yet to be settled. */
    bool has_history;
    SourceStamp earliest; /* zeroed if that is before all that can still come */
    SourceStamp latest;
    uint32_t earliest_partition_index, latest_partition_index;

    TableSnapshot *snapshots; /* oldest first; only the first can be settled */
    size_t snapshot_count;
    bool is_unfinished; /* its first snapshot was broken off, and it has had no whole one */

    /* Keyless, for when partitions are read again. */
    uint64_t rereads; /* on account of this table */
    Offsets applied;  /* by lane: its events before these are in the mirror */
} MirrorTable;

typedef struct MirrorTables {
    MirrorTable **list; /* by number */
    size_t count;
    size_t named_count;
    uint32_t default_table;  /* the number that stored rows leave out */
    uint32_t snapshot_count; /* of all that there have been */
    size_t open_count;       /* of snapshots that are yet to be settled */
    MirrorTable *last;       /* found */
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

/* The number for rows that are of both. */
uint32_t tables_pair(MirrorTables *tables, uint32_t a, uint32_t b);

/* Whether some rows have been of both. */
bool tables_are_paired(const MirrorTables *tables, uint32_t a, uint32_t b);

/* Whether rows with the number `of_row` are known to be the table's. */
bool tables_include(const MirrorTables *tables, uint32_t of_row, uint32_t table);

/* One of the tables that rows with this number are of. */
const MirrorTable *tables_named(const MirrorTables *tables, uint32_t of_row);

/* Whether the topic is this table's own: it is named after it, and has shown no other. */
bool tables_topic_is_dedicated(const MirrorTables *tables, const MirrorTable *table,
                               const SourceDef *source);

/* The latest other table that has this one's connector, schema and name; or NULL. */
const MirrorTable *tables_find_same_name(const MirrorTables *tables, const UpstreamTable *upstream);

/* For an event of the table that is no row of an initial or blocking snapshot. */
void table_note_history(MirrorTable *table, SourceStamp stamp, uint32_t partition_index);

/* NULL if the table has no such snapshot that is yet to be settled. */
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
