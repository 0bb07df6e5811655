/*
 * A mirror holds a source's current rows. Events may repeat, and their `before` may be missing or
 * hold filler values. The mirror still turns them into exact deltas, by retracting the row that it
 * stored. Where the events show that its rows may differ from the database's, it reports a doubt,
 * and its owner must not publish them.
 */
#pragma once

#include "freshet/base/thread_pool.h"
#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/state/map.h"
#include "freshet/types/delta.h"

typedef struct Mirror Mirror;

typedef struct MirrorOptions {
    const SourceDef *source;
    Store *store;
    const char *prefix; /* begins the names of its maps, from which it resumes; borrowed */
    /*
     * Receives the deltas, with each row's position in a scan, for map_cursor_passed. All arguments
     * are borrowed. With a pool, several threads may call it at once, for different keys, and it
     * must not use the store. Each key's changes come in order.
     */
    void (*emit)(void *context, const Delta *delta, const uint64_t *scan_positions);
    void *context;
    ThreadPool *pool; /* may be NULL; otherwise only its driver may apply events */
} MirrorOptions;

Mirror *mirror_new(const MirrorOptions *options);
void mirror_free(Mirror *mirror);

typedef struct TopicFacts {
    /*
     * The number of partitions, or 0 if it is not known. With only one, no event can be late. So
     * the mirror remembers less, and an event that lacks a TOAST value fails at once instead of
     * waiting for it.
     */
    size_t partitions;
    bool is_compacted; /* if so, the rows that mark a snapshot's start and end may be gone */
    bool lacks_events; /* the user has accepted that events are missing, so that raises no doubt */
} TopicFacts;

void mirror_set_topic(Mirror *mirror, TopicFacts topic);

/*
 * Both return false if a row is held back because it lacks a TOAST value. The second also sets an
 * error that names an event which left one out.
 */
bool mirror_has_all_values(const Mirror *mirror);
bool mirror_check_values(Mirror *mirror, Error *err);

typedef enum MirrorOutcome {
    MIRROR_APPLIED,
    /* The event at `*applied` cannot be applied, and changed nothing. */
    MIRROR_FAILED,
    /*
     * The last event applied was the TRUNCATE of a keyless table, after other partitions had
     * delivered later rows. The mirror cannot tell those from earlier rows, so it has removed them
     * too. The caller must read the other partitions again from their beginning.
     */
    MIRROR_REWIND,
    /* The last event applied has left the mirror busy. That can also be so with MIRROR_REWIND. */
    MIRROR_BUSY,
    MIRROR_REPEATED /* internal: one event was dropped as a repeat; mirror_apply never returns it */
} MirrorOutcome;

MirrorOutcome mirror_apply(Mirror *mirror, const Event *events, size_t count, size_t *applied,
                           Error *err);

/*
 * A TRUNCATE, mirror_begin_settling and mirror_keep_keys make a pass over all rows. After
 * mirror_use_slices they do only its first few milliseconds, and may leave the mirror *busy*. So
 * may opening a checkpoint. The rows of a busy mirror can be scanned, but must not be published.
 * Its owner calls mirror_continue_pass for each further slice. Applying events, settling and ending
 * doubts finish the pass first, however long that takes; repairing rows must wait for it.
 */
void mirror_use_slices(Mirror *mirror);
bool mirror_is_busy(const Mirror *mirror);
void mirror_continue_pass(Mirror *mirror);
void mirror_finish_pass(Mirror *mirror);

/* Until its snapshots are settled, a mirror holds rows that the table never had all at once. */
typedef enum SnapshotStage {
    STAGE_SETTLED,
    STAGE_ENDED,    /* the snapshot has ended, but other partitions may still have rows of it */
    STAGE_UNMARKED, /* no last mark is expected, so only a quiet topic can show the end */
    STAGE_UNDER_WAY
} SnapshotStage;

SnapshotStage mirror_snapshot_stage(const Mirror *mirror);

/* Fails, with an error that names the table, if a snapshot is under way. */
bool mirror_check_snapshots(const Mirror *mirror, Error *err);

/*
 * One snapshot goes through all of a connector's tables. Both fields are positions in the
 * database's log, or 0. `begun` is that of the newest snapshot that had further tables to come, and
 * `ended` that of the newest event that ended a snapshot.
 */
typedef struct SnapshotProgress {
    uint64_t begun;
    uint64_t ended;
} SnapshotProgress;

SnapshotProgress mirror_snapshot_progress(const Mirror *mirror);

/*
 * Compares the snapshots with the rows from before them, unless one is still under way. Call it
 * when every partition has been read past the snapshots. The result is the same however much later
 * it is called. The second may leave the mirror busy, and does nothing if it is busy already.
 */
void mirror_settle(Mirror *mirror);
void mirror_begin_settling(Mirror *mirror);

/*
 * Tells the mirror that events are missing at this point, and that a snapshot follows. Any row that
 * the snapshot lacks is in doubt. If the snapshot `may_be_filtered`, so is the whole mirror.
 */
void mirror_skip_to_snapshot(Mirror *mirror, bool may_be_filtered);

/*
 * The first returns how many upstream tables the events have named. The second raises a doubt if
 * they have named some, but fewer than `count`.
 */
size_t mirror_table_count(const Mirror *mirror);
void mirror_expect_tables(Mirror *mirror, size_t count);

/* Tells the mirror that the topic has been read to its end since the last `follows_gap` event. */
void mirror_end_gaps(Mirror *mirror);

/*
 * For a keyed mirror whose topic may have lost deletes to compaction. `keys` are the keys that the
 * topic has. If those are all that the table has (`has_all`), the other rows are removed; otherwise
 * they raise a doubt. They are counted in `*unlisted_count`. Both pointers are in use for as long
 * as the mirror is busy.
 */
void mirror_keep_keys(Mirror *mirror, Map *keys, bool has_all, uint64_t *unlisted_count);

/* Why the mirror's rows may be wrong. Later events can clear all but DOUBT_LASTING. */
typedef enum Doubt {
    DOUBT_NONE,
    DOUBT_UNMATCHED,  /* a keyless delete has met no row, which another partition may yet bring */
    DOUBT_UNFINISHED, /* a first snapshot was broken off */
    DOUBT_OMITTED,    /* a snapshot lacks rows from before it, or may lack others */
    DOUBT_CLASH,      /* two upstream tables have the same key */
    DOUBT_LASTING
} Doubt;

Doubt mirror_doubt(const Mirror *mirror);
void mirror_explain_doubt(Mirror *mirror, Error *err);

/*
 * Fails if a value is in doubt in a column for which `columns` is true, or in any column if that is
 * NULL. `err` may be NULL.
 */
bool mirror_check_columns(const Mirror *mirror, const bool *columns, Error *err);

/* Puts the column's value in doubt in every row, until an event or a repair brings that row. */
void mirror_doubt_column(Mirror *mirror, size_t column);

/*
 * One mirror may have seen that the connector's converter keeps NULLs, which clears another's
 * doubts about default values. The first says whether a mirror has such doubts, and the second
 * passes the finding on.
 */
bool mirror_wants_null_handling(const Mirror *mirror);
void mirror_share_null_handling(const Mirror *from, Mirror *to);

/* Ends all doubts about the rows, and about the values in `columns`, by accepting them. */
void mirror_accept(Mirror *mirror, const bool *columns);

/* Accepts only what skipped events can explain: deletes that have matched no row. */
void mirror_accept_losses(Mirror *mirror);

/* Ends DOUBT_OMITTED by removing the rows that the snapshot lacks. */
void mirror_drop_omitted(Mirror *mirror);

/* For a keyless mirror that holds a dynamic table's result: adds changes to it. */
void mirror_apply_delta(Mirror *mirror, const Delta *delta);

/* Counts the distinct rows. */
uint64_t mirror_row_count(const Mirror *mirror);

/* Returns about `limit` rows after the cursor as insertions, allocated in `arena`. */
Delta mirror_scan(Mirror *mirror, MapCursor *cursor, size_t limit, Arena *arena);

/* Puts into the store what a checkpoint must hold beside the rows. */
void mirror_save(Mirror *mirror);
