/* What the files of the mirror share. */
#pragma once

#include "freshet/cdc/mirror.h"
#include "horizon.h"
#include "source_stamp.h"
#include "suspect_values.h"
#include "upstream_tables.h"

/* The furthest that one partition has come in the log of one upstream database. */
typedef struct LogEnd {
    uint64_t database;
    SourceStamp stamp;
} LogEnd;

/* What one partition has delivered. */
typedef struct MirrorPartition {
    int32_t id;
    SourceStamp last;
    LogEnd *logs;
    size_t log_count;
    int64_t next_offset;

    /* Keyed. */
    uint64_t deleted;       /* the hash of the key that its last event deleted, or 0 */
    SourceStamp repeated;   /* of its last event, if that was dropped as a repeat */
    bool has_gap;           /* compaction has removed events, the latest of them... */
    SourceStamp before_gap; /* ...after this one */

    /* Keyless. */
    uint64_t position_hash; /* a hash of its last event's position and run... */
    uint64_t order;         /* ...that event's number in its transaction... */
    uint64_t burst;         /* ...and how often it has come to another place */
    int64_t sent_ms;        /* of its last event */
    uint64_t row;           /* MySQL: the last event's index at that place... */
    uint64_t rows_passed;   /* ...how many indexes it had passed before they started again... */
    bool has_dropped;       /* ...and whether any has been taken for a repeat since */
} MirrorPartition;

/* An event, and what the mirror has found out about it. */
typedef struct IncomingEvent {
    const Event *event;
    const MapKey *key;
    MirrorPartition *partition;
    uint32_t partition_index;
    MirrorTable *table;
    TableSnapshot *snapshot; /* that it is a row of; or NULL */
} IncomingEvent;

/* One stored entry, as a delta would give it. */
typedef struct MirrorRow {
    Bytes row;
    int64_t weight; /* 0 if the entry stands for no row */
} MirrorRow;

/* Gets a copy of one entry of `rows`, and may change that entry. */
typedef void EntryVisitor(Mirror *mirror, const MapKey *key, Bytes value, void *context);

typedef struct MirrorClass {
    /* Where the event's row is stored. */
    Bytes (*key)(const Event *event);
    /* Any event but EVENT_NONE. Its lane still tells of the one before it. */
    MirrorOutcome (*apply)(Mirror *mirror, const IncomingEvent *incoming, Error *err);
    MirrorRow (*read)(Mirror *mirror, MapEntry entry);
    /* Compares an entry with the snapshots that have ended. */
    EntryVisitor *settle;
    /* Removes what `omitted` says of a key of that map. */
    void (*drop_omitted)(Mirror *mirror, MapEntry omission);
} MirrorClass;

/* A pass over a map, a little with each batch, that removes what no late event can still need. */
typedef struct MapSweep {
    bool running;
    MapCursor cursor;
    int64_t horizon_ms; /* of this pass, or the last */
} MapSweep;

struct Mirror {
    MirrorOptions options;
    const MirrorClass *class;
    Map *rows;
    Map *recent;  /* key changes, or keyless events; each value begins with its source time */
    Map *waiting; /* the keys whose rows lack a value, with the event that left it out */
    Map *omitted; /* rows that a snapshot lacks: keys; or a table and a row, with how many */
    Map *clashes; /* keys that two tables have, with the table whose row was overwritten */
    Index *similar_rows; /* see mirror_old_row.c */
    Map *saved;

    /* These are saved. */
    MirrorPartition *partitions;
    size_t partition_count;
    MirrorTables tables;
    SuspectValues suspects;
    uint64_t delete_marker_count; /* made since `rows` was last swept */
    int64_t forgotten_ms; /* graves and recent events from before this source time may be gone */
    uint64_t unmatched;   /* keyless rows that have been deleted more often than inserted */
    bool *ignored; /* for each column, whether `similar_rows` leaves it out; NULL without that */
    bool allows_overlap;     /* the user has accepted that its tables have the same keys or rows */
    bool is_compressed;      /* MySQL's binary log has been seen to be */
    bool has_missing_events; /* events are missing that no snapshot has yet made up for */
    bool may_be_filtered;    /* the snapshot that has, for all that anyone has said */
    char *doubt;             /* one that no later event can clear; or NULL */

    size_t topic_partitions; /* of the topic; 0 if not known */
    bool lacks_events;       /* these two as in TopicFacts */
    bool is_compacted;
    Horizon horizon;
    MapSweep rows_sweep;
    MapSweep recent_sweep;
    Arena scratch; /* for one event */
    Arena output;  /* `delta`, and what its values borrow */
    Delta delta;
    uint64_t scan_positions[DELTA_ROWS];
    Buf value;
    Buf parts; /* of the Counts that were read last */
};

extern const MirrorClass mirror_keyed;
extern const MirrorClass mirror_keyless;

/* mirror.c. Adds a row to the output, copying it. This may end all that is borrowed from the store.
 */
void mirror_emit(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight);

/* Hands the output over. */
void mirror_flush(Mirror *mirror);

/* Goes through all of a map, whose entries the visitor may change, within the memory budget. */
void mirror_for_each(Mirror *mirror, Map *map, EntryVisitor *visitor, void *context);

/* Whether events of one table can be read in another order than they were sent. */
static inline bool mirror_has_several_partitions(const Mirror *mirror)
{
    return mirror->topic_partitions > 1 || mirror->partition_count > 1;
}

/* For maps that are mostly empty. */
static inline void map_delete_bytes(Map *map, Bytes bytes)
{
    if (map_count(map) == 0)
        return;
    MapKey key = map_key(map, bytes);
    map_delete(map, &key);
}

/* mirror_saved.c */
void mirror_load(Mirror *mirror);

/* mirror_doubt.c. Notes a doubt that only the user can end. The first one stands. */
void mirror_raise_doubt(Mirror *mirror, const Event *event, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* For a TRUNCATE, or the first row that is read of a snapshot. */
void mirror_doubt_database(Mirror *mirror, const Event *event);

/* After a TRUNCATE that met that many rows whose table is not known. */
void mirror_doubt_truncate(Mirror *mirror, const IncomingEvent *incoming, uint64_t unknown_count);

/* mirror_order.c. Whether the event's table has been emptied by something that follows it. */
bool mirror_truncated_after(const Mirror *mirror, const IncomingEvent *incoming);

/* Whether a TRUNCATE has work to do, being neither a repeat nor overtaken. */
bool mirror_needs_truncate(const Mirror *mirror, const IncomingEvent *truncate);

/* Records that the table was emptied at this event. */
void mirror_record_truncate(const IncomingEvent *truncate);

/* Whether a key with that Event.key_hash came to partition `a` after it had been on `b`. */
bool mirror_moved_to(const Mirror *mirror, uint32_t key_hash, int32_t a, int32_t b);

/* Whether its partition alone shows the event to be a repeat. */
bool mirror_has_passed(const Mirror *mirror, const IncomingEvent *incoming);

/* Whether its partition has brought a later commit before it. */
bool mirror_partition_is_past(const MirrorPartition *partition, const Event *event);

/* Whether another partition has long passed it, so that it may be a repeat of a forgotten event. */
bool mirror_may_have_forgotten(const Mirror *mirror, const IncomingEvent *incoming);

/* After an event that has not failed. */
void mirror_partition_advance(MirrorPartition *partition, const Event *event);

/* Takes the sweeps further, in proportion to a batch of that many events. */
void mirror_sweep(Mirror *mirror, size_t event_count);

/* mirror_snapshots.c. The snapshot that a row is of. It is NULL for a repeat that does harm. */
TableSnapshot *snapshots_add_row(Mirror *mirror, const IncomingEvent *incoming);

/* For any other event, while there are snapshots to settle. */
void snapshots_note_change(Mirror *mirror, const IncomingEvent *incoming);

/* The newest snapshot of its table that is yet to be settled, and that the change follows. */
TableSnapshot *snapshots_before(const IncomingEvent *change);

/* Settles all snapshots, also those that have not ended. */
void snapshots_settle_all(Mirror *mirror);

/* mirror_repeats.c. How often a keyless event is to be applied: 1, or 0 for a repeat, as a rule. */
int64_t keyless_event_weight(Mirror *mirror, const IncomingEvent *incoming);

/* Adds to a count in `recent`, which is forgotten with the events of that time; returns the old. */
int64_t mirror_add_recent(Mirror *mirror, uint64_t recent_key, int64_t time_ms, int64_t count);
