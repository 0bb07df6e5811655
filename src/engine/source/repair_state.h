/*
 * What a source remembers about repairs to its mirror: whether one has been made, whether it waits
 * for a snapshot, and whether a checkpoint has the result yet.
 *
 * A repair is not in the source's topic, so a restart could not repeat it. The source's tables
 * therefore publish nothing until a checkpoint has the repaired mirror.
 */
#pragma once

#include "freshet/cdc/snapshot_filter.h"
#include "freshet/kafka/offsets.h"

/* Where in a topic to look for a snapshot. */
typedef struct SnapshotSearch {
    Offsets began;      /* the topic's end when the wait began; no partitions if there is no wait */
    bool accepts_older; /* a complete snapshot that Kafka already held by then will do */
} SnapshotSearch;

typedef struct RepairState {
    /* A checkpoint holds these. */
    bool is_repaired;     /* the mirror is not what reading the topic from its beginning gives */
    bool is_bootstrapped; /* the mirror has rows for which the topic has no event */
    bool is_unsaved;      /* the last repair may not be in a checkpoint yet */
    bool is_rereading;    /* it is reading a snapshot, and has not reached the topic's end */
    /*
     * Offsets that a table published before a repair say nothing about the repaired mirror. Those
     * are the ones with a clock up to `stale_clock_us`, which is found once the tables are claimed.
     */
    bool needs_stale_clock;
    int64_t stale_clock_us;
    bool wants_resync; /* the source waits for a snapshot although it could read on */
    SnapshotSearch search;
    uint64_t missing_row_count; /* rows that the last snapshot failed to bring */
    size_t table_count;         /* upstream tables that the mirror had before this snapshot */
    SnapshotFilter *snapshot_filter;

    bool is_replaced; /* the mirror was replaced at this opening, so its tables must be built */
    bool is_saving;   /* the checkpoint that is being written has the last repair */
} RepairState;

void repair_state_open(RepairState *repair, const SourceDef *def, Store *store, const char *prefix,
                       bool is_replaced);
void repair_state_save(const RepairState *repair, Store *store, const char *prefix);
void repair_state_close(RepairState *repair);

/* Writes the repair state of a draft that holds the upstream table as of `snapshot`. */
void repair_state_draft_from_bootstrap(const SourceDef *def, Store *store, const char *draft_prefix,
                                       const BootstrapSnapshot *snapshot, bool differs_from_topic);

/*
 * Writes the repair state of an empty draft that starts at a snapshot. That snapshot should have
 * `table_count` upstream tables.
 */
void repair_state_draft_from_snapshot(const SourceDef *def, Store *store, const char *draft_prefix,
                                      size_t table_count);

/*
 * The source has changed in a way that is not in its topic, so a checkpoint must save the change.
 */
void repair_state_note_change(RepairState *repair);

/* The mirror has taken rows from the upstream database. */
void repair_state_note_upstream_rows(RepairState *repair);

/* A checkpoint is about to start. It saves the repair only if the source is caught up or stuck. */
void repair_state_note_checkpoint_start(RepairState *repair, bool is_caught_up_or_stuck);

/* That checkpoint has been written. Returns whether this lets the source's tables go on. */
bool repair_state_note_checkpoint_end(RepairState *repair);

/* `clock_us` is the latest at which a table that depends on the source has published. */
void repair_state_set_stale_clock(RepairState *repair, int64_t clock_us);

/* Kafka has lost events, so any complete snapshot will do. An earlier wait keeps its beginning. */
void repair_state_await_any_snapshot(RepairState *repair, const Offsets *began);

/* Only a snapshot that comes after `began` will do. */
void repair_state_await_new_snapshot(RepairState *repair, const Offsets *began);
void repair_state_cancel_resync(RepairState *repair);

/* The source keeps its mirror and passes over lost events, perhaps to the start of a snapshot. */
void repair_state_note_seek(RepairState *repair, bool is_to_snapshot);

/* The source has caught up after `is_rereading`. Sets `missing_row_count`. */
void repair_state_end_rereading(RepairState *repair);
