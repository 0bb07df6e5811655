/*
 * Declares the state of a mirror, and the functions that mirror/, snapshot/ and repair/ share.
 *
 * A "repeat" is an event that the connector or its producer has sent again. A "run" lasts from one
 * start of the connector to the next.
 */
#pragma once

#include "freshet/cdc/mirror.h"
#include "horizon.h"
#include "pass.h"
#include "source_stamp.h"
#include "suspect_values.h"
#include "upstream_tables.h"

/* The furthest point in the log of one upstream database that a partition has delivered. */
typedef struct LogEnd {
    uint64_t database;
    SourceStamp stamp;
} LogEnd;

/* What the mirror remembers about the events that one Kafka partition has delivered. */
typedef struct MirrorPartition {
    int32_t id;
    SourceStamp last;
    LogEnd *logs;
    size_t log_count;
    int64_t next_offset;

    /* For keyed mirrors. */
    uint64_t deleted;       /* the hash of the key that its last event deleted, or 0 */
    SourceStamp repeated;   /* the stamp of its last event, if that was dropped as a repeat */
    bool has_gap;           /* compaction has removed events that were never read */
    SourceStamp before_gap; /* the stamp of the last event before the latest such gap */

    /* For keyless mirrors; see keyless_repeats.c. */
    uint64_t position_hash; /* a hash of its last event's log position and run */
    uint64_t order;         /* its last event's number within the transaction */
    uint64_t burst;         /* numbers the bursts of events that share a log position */
    int64_t sent_ms;        /* when its last event was sent */
    uint64_t row;           /* MySQL: the last event's row index at its log position */
    uint64_t rows_passed;   /* MySQL: how many indexes came before they restarted at 0 */
    bool has_dropped;       /* an event of this burst was dropped on a guess that it repeats */
} MirrorPartition;

/* The event that is being applied, and what the mirror has looked up for it. */
typedef struct IncomingEvent {
    const Event *event;
    const MapKey *key;
    MirrorPartition *partition;
    uint32_t partition_index;
    MirrorTable *table;
    TableSnapshot *snapshot;       /* the snapshot that the event is a row of, or NULL */
    const TableSnapshot *followed; /* for any other event: snapshots_before */
} IncomingEvent;

/* Applies any event but EVENT_NONE. Its MirrorPartition still describes the previous event. */
typedef MirrorOutcome EventApplier(Mirror *mirror, const IncomingEvent *incoming, Error *err);

/* The row and the weight that one stored entry stands for. */
typedef struct MirrorRow {
    Bytes row;
    int64_t weight; /* 0 if the entry stands for no row */
} MirrorRow;

/* Receives a copy of one entry of a map, and may change that entry in the map. */
typedef void EntryVisitor(Mirror *mirror, const MapKey *key, Bytes value, void *context);

/* One kind of pass: see pass.h. Both functions find its arguments in Mirror.pass. */
typedef struct PassSteps {
    EntryVisitor *visit;
    void (*finish)(Mirror *mirror);
} PassSteps;

typedef struct MirrorClass {
    /* Returns the key in `rows` under which the event's row is stored. */
    Bytes (*key)(const Event *event);
    EventApplier *apply;
    MirrorRow (*read)(Mirror *mirror, MapEntry entry);
    /* Compares an entry with the snapshots that have ended. */
    EntryVisitor *settle;
    PassSteps truncate;
    /* Removes the rows that one entry of the map `omitted` stands for. */
    void (*drop_omitted)(Mirror *mirror, MapEntry omission);
} MirrorClass;

/* A gradual pass over a map, which removes the entries that no late event can still need. */
typedef struct MapSweep {
    bool running;
    MapCursor cursor;
    int64_t horizon_ms; /* entries older than this are removed by the current or the last pass */
} MapSweep;

/* See repair/difference.c. The maps are NULL until the first reconciliation. */
typedef struct MirrorDifference {
    Map *fetched, *candidates, *unchanged;
    bool lists_new_copies;
} MirrorDifference;

/* Whether a reconciliation is to look for altered values in a column. */
typedef enum ValueCheck { CHECK_DONE, CHECK_DUE, CHECK_RUNNING } ValueCheck;

/* See repair/lookups.c. */
typedef struct MirrorLookups {
    Map *list;            /* NULL if there is no upstream database to ask */
    MapCursor cursor;     /* how far `rows` has been scanned for rows to list */
    size_t inexact_width; /* the columns up to the last one that type_may_be_inexact */
    ValueCheck *checks;   /* by column; NULL unless there is a list, and no primary key */
} MirrorLookups;

/* What has been looked up in the map `saved`, so that not every event has to. It starts zeroed. */
typedef struct MirrorNotes {
    Buf complete_tables; /* a flag by table number: it has had an event with every added column */
    bool has_read_without_schema;
    int64_t converted_ms; /* see keyless_repeats.c; 0 until it is looked up */
} MirrorNotes;

struct Mirror {
    MirrorOptions options;
    const MirrorClass *class;
    Map *rows;
    Map *recent;  /* key changes, or keyless events; each value begins with its source time */
    Map *waiting; /* the keys whose rows lack a value, with the offset of the event at fault */
    Map *omitted; /* rows that a snapshot lacks: by key, or by table and row with a count */
    Map *clashes; /* see key_clashes.h */
    Index *similar_rows; /* NULL until it is needed; see keyless_old_row.c */
    Map *saved;
    MirrorNotes notes;
    MirrorDifference difference;
    MirrorLookups lookups;

    /* saved_state.c stores this group of fields in checkpoints. */
    MirrorPartition *partitions;
    size_t partition_count;
    MirrorTables tables;
    SuspectValues suspects;
    uint64_t delete_marker_count; /* made since `rows` was last swept */
    uint64_t stored_marker_count; /* now in `rows`, but for those that an older release made */
    /* delete markers and recent events from before this source time may have been removed */
    int64_t forgotten_ms;
    uint64_t unmatched; /* keyless rows that have been deleted more often than inserted */
    bool *ignored; /* by column: whether `similar_rows` leaves it out; NULL without that index */
    bool allows_overlap;     /* the user has accepted that upstream tables share keys or rows */
    bool is_compressed;      /* the events have shown that MySQL compresses its binary log */
    bool has_missing_events; /* events are missing that no snapshot has yet made up for */
    bool may_be_filtered;    /* the snapshot that makes up for them may have had a filter */
    char *doubt;             /* the message of a doubt that no later event can clear, or NULL */

    const struct PartitionMap *partition_map; /* see mirror_set_partition_map; or NULL */
    size_t topic_partitions;                  /* how many the topic has; 0 if that is not known */
    bool lacks_events;                        /* this and `is_compacted` are as in TopicFacts */
    bool is_compacted;
    bool uses_slices;
    MirrorPass pass;
    Horizon horizon;
    MapSweep rows_sweep;
    MapSweep recent_sweep;
    struct ParallelMirror *parallel; /* NULL if one thread does all the work */

    /* Each thread of a parallel run has a copy of the fields above, and its own of those below. */
    struct KeyRange *range; /* NULL except in such a copy; see parallel/key_range.h */
    Arena scratch;          /* for one event */
    Arena output;           /* holds `delta`, and the bytes that its values point to */
    Delta delta;
    uint64_t scan_positions[DELTA_ROWS];
    Buf value;
    Buf parts; /* the parts of the RowCounts that was read last */
};

extern const MirrorClass mirror_keyed;
extern const MirrorClass mirror_keyless;
extern const PassSteps keyed_keep_keys;

/*
 * mirror.c. Copies a row into the output. A full output is flushed, which can invalidate everything
 * that is borrowed from the store.
 */
void mirror_emit(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight);

/* The same for a row that stays valid until the next flush. */
void mirror_emit_borrowed(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight);

/*
 * Notes all that an event shows about its partition, its table and its connector, and has `apply`
 * change the rows. `*partition` is that of the previous event, or NULL at first. After the last
 * event, pass it to mirror_leave_partition.
 */
MirrorOutcome mirror_take_event(Mirror *mirror, MirrorPartition **partition, const Event *event,
                                const MapKey *key, EventApplier *apply, Error *err);
void mirror_leave_partition(Mirror *mirror, const MirrorPartition *partition);

/* Frees the fields that are each thread's own. */
void mirror_free_buffers(Mirror *mirror);

/* Passes the output to the `emit` callback of the mirror's owner. */
void mirror_flush(Mirror *mirror);

/* pass.c. Visits the next few thousand entries of a map, and keeps within the memory budget. */
void mirror_visit_slice(Mirror *mirror, Map *map, MapCursor *cursor, EntryVisitor *visitor,
                        void *context);

/* Finishes the pass that is under way, if any, and then visits every entry of a map. */
void mirror_for_each(Mirror *mirror, Map *map, EntryVisitor *visitor, void *context);

/* With several partitions, a table's events can be read in another order than they were sent. */
static inline bool mirror_has_several_partitions(const Mirror *mirror)
{
    return mirror->topic_partitions > 1 || mirror->partition_count > 1;
}

/* Deletes a key, without hashing it if the map is empty, as most of these maps usually are. */
static inline void map_delete_bytes(Map *map, Bytes bytes)
{
    if (map_count(map) == 0)
        return;
    MapKey key = map_key(map, bytes);
    map_delete(map, &key);
}

/* Like map_scan, but the entries are copies, which outlast writes and evictions. */
size_t map_scan_copies(Map *map, MapCursor *cursor, size_t limit, Arena *arena, MapEntry **entries);

/* The kinds of suspect that mark no row, and that no lookup ends: see suspects_set_column_doubt. */
static inline unsigned mirror_column_doubt_kinds(const Mirror *mirror)
{
    return mirror->class == &mirror_keyless
               ? SUSPECT_BIT(SUSPECT_UNSENT) | SUSPECT_BIT(SUSPECT_ALTERED)
               : 0;
}

static inline void mirror_list_for_lookup(Mirror *mirror, Bytes key_bytes)
{
    MapKey key = map_key(mirror->lookups.list, key_bytes);
    map_put(mirror->lookups.list, &key, (Bytes){ 0 });
}

/* Call it whenever an entry of `rows` is written or removed. */
static inline void mirror_note_change(Mirror *mirror, Bytes key, bool has_doubtful_value)
{
    if (mirror->difference.unchanged)
        map_delete_bytes(mirror->difference.unchanged, key);
    if (has_doubtful_value && mirror->lookups.list)
        mirror_list_for_lookup(mirror, key);
}

/* repair/altered_values.c. The first asks for the checks that were due before a restart. */
void altered_values_enable(Mirror *mirror);
void altered_values_note_event(Mirror *mirror, const Event *event);

/* saved_state.c */
void mirror_load(Mirror *mirror);

/* These copy the group of fields that checkpoints store, go back to such a copy, and free them. */
void mirror_encode_state(const Mirror *mirror, Buf *out);
void mirror_restore_state(Mirror *mirror, Bytes state);
void mirror_free_state(Mirror *mirror);

/* doubt.c. Records a doubt that only the user can end. If there is one already, it is kept. */
void mirror_raise_doubt(Mirror *mirror, const Event *event, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Puts one value of an entry of `rows` in doubt. The context points to the column's number. */
EntryVisitor mirror_doubt_value;

/*
 * Raises a doubt if the connector has sent a table of the same name from another database. Call it
 * for a TRUNCATE, and for the first row that is read of a snapshot.
 */
void mirror_doubt_database(Mirror *mirror, const Event *event);

/* Raises the doubt that follows if a TRUNCATE has met rows whose table is not known. */
void mirror_doubt_truncate(Mirror *mirror, const Truncation *truncation);

/* event_order.c. Whether a TRUNCATE that is later than the event has been applied already. */
bool mirror_truncated_after(const Mirror *mirror, const IncomingEvent *incoming);

/* Whether a TRUNCATE must be applied: it is not a repeat, nor older than an applied one. */
bool mirror_needs_truncate(const Mirror *mirror, const IncomingEvent *truncate);

/* Records the event as the latest TRUNCATE of its table. */
void mirror_record_truncate(const IncomingEvent *truncate);

/* Begins the pass that removes the rows of a TRUNCATE. See MIRROR_REWIND for `rereads`. */
void mirror_begin_truncating(Mirror *mirror, const IncomingEvent *truncate, bool rereads);

/* Whether a key with that Event.key_hash came to partition `a` after it had been on `b`. */
bool mirror_moved_to(const Mirror *mirror, uint32_t key_hash, int32_t a, int32_t b);

/* Whether the event is so far behind its own partition that it must be a repeat. */
bool mirror_is_old_repeat(const Mirror *mirror, const IncomingEvent *incoming);

/* Whether the partition has already delivered a later commit than the event's. */
bool mirror_partition_is_past(const MirrorPartition *partition, const Event *event);

/*
 * Whether some partition is so far past the event that the event may be a repeat of one that the
 * mirror no longer remembers.
 */
bool mirror_may_have_forgotten(const Mirror *mirror, const IncomingEvent *incoming);

/* Records the event as the partition's last. Call it unless applying the event has failed. */
void mirror_partition_advance(MirrorPartition *partition, const Event *event);

/* Continues the sweeps, by an amount in proportion to the size of the batch. */
void mirror_sweep(Mirror *mirror, size_t event_count);

/*
 * snapshot/detect.c. Records a snapshot row, and returns the snapshot that it belongs to. Returns
 * NULL for a repeat that a keyless mirror would count twice.
 */
TableSnapshot *snapshots_add_row(Mirror *mirror, const IncomingEvent *incoming);

/* Records any other event, which may end a snapshot. It is needed only while some are open. */
void snapshots_note_change(Mirror *mirror, const IncomingEvent *incoming);

/* The newest open snapshot of the change's table that the change follows, or NULL. */
TableSnapshot *snapshots_before(const IncomingEvent *change);

/* snapshot/settle.c. Settles all snapshots, even those that have not ended. */
void snapshots_settle_all(Mirror *mirror);

/* The last step of settling, when the rows have been compared with the snapshots. */
void snapshots_close_all(Mirror *mirror);

/* keyless_repeats.c. How many times to apply a keyless event: usually 1, or 0 for a repeat. */
int64_t keyless_event_weight(Mirror *mirror, const IncomingEvent *incoming);

/* Stores in `recent` an entry from before the columns changed, so that it is found without rows. */
EntryVisitor keyless_put_recent_without_rows;

/*
 * Adds to a count in `recent`, and returns its earlier value. The count is forgotten together with
 * the events of `time_ms`.
 */
int64_t mirror_add_recent(Mirror *mirror, uint64_t recent_key, int64_t time_ms, int64_t count);
