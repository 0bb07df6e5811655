/*
 * A source's current rows. Events may repeat, and their `before` may be missing or filler; the
 * mirror turns them into exact deltas by retracting the row that it stored. Where the events show
 * that its rows may differ from the database's, it says so, and its owner must not pass them on.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/state/map.h"
#include "freshet/types/delta.h"

typedef struct Mirror Mirror;

typedef struct MirrorOptions {
    const SourceDef *source;
    Store *store;
    const char *prefix; /* of the names of its state, which it resumes from; borrowed */
    /* `scan_positions` gives each row's place in a scan, for map_cursor_passed. All is borrowed. */
    void (*emit)(void *context, const Delta *delta, const uint64_t *scan_positions);
    void *context;
} MirrorOptions;

Mirror *mirror_new(const MirrorOptions *options);
void mirror_free(Mirror *mirror);

typedef struct TopicFacts {
    /*
     * 0 if it is not known. With only one, nothing can be late: so less is remembered, and an event
     * that lacks a TOAST value fails at once instead of waiting for it.
     */
    size_t partitions;
    bool is_compacted; /* so the marked rows of a snapshot may be gone */
    bool lacks_events; /* with the user's consent, so what follows from that raises no doubt */
} TopicFacts;

void mirror_set_topic(Mirror *mirror, TopicFacts topic);

/* Whether no row is left out for want of a TOAST value. The second names an event that lacks one.
 */
bool mirror_is_whole(const Mirror *mirror);
bool mirror_check(Mirror *mirror, Error *err);

typedef enum MirrorOutcome {
    MIRROR_APPLIED,
    /* The event at `*applied` cannot be applied, and changed nothing. */
    MIRROR_FAILED,
    /*
     * The last event applied was the TRUNCATE of a keyless table, after other partitions had
     * delivered later rows, which a bag cannot tell from earlier ones. Those are gone too: read the
     * other partitions again from their beginning.
     */
    MIRROR_REWIND,
    MIRROR_REPEATED /* of one event that has been dropped; mirror_apply never returns it */
} MirrorOutcome;

MirrorOutcome mirror_apply(Mirror *mirror, const Event *events, size_t count, size_t *applied,
                           Error *err);

/* Until its snapshots are settled, a mirror holds rows that the table never had all at once. */
typedef enum SnapshotStage {
    STAGE_SETTLED,
    STAGE_ENDED,    /* but rows may still be on other partitions */
    STAGE_UNMARKED, /* only a quiet topic can show that it has ended */
    STAGE_UNDER_WAY
} SnapshotStage;

SnapshotStage mirror_snapshot_stage(const Mirror *mirror);

/* Fails if one is under way, and says so. */
bool mirror_check_snapshots(const Mirror *mirror, Error *err);

/*
 * One snapshot goes through all of a connector's tables. These are positions in its log, or 0: of
 * the newest snapshot that had further tables to come, and of the newest event that ended one.
 */
typedef struct SnapshotProgress {
    uint64_t begun;
    uint64_t ended;
} SnapshotProgress;

SnapshotProgress mirror_snapshot_progress(const Mirror *mirror);

/*
 * Call it when every partition has been read past the snapshots. Unless one is under way, it
 * compares them with the rows from before. It makes no difference how much later it is called.
 */
void mirror_settle(Mirror *mirror);

/*
 * Events are missing here, and a snapshot follows. Any row that it does not have is in doubt; and
 * if it `may_be_filtered`, so is the mirror as a whole.
 */
void mirror_skip_to_snapshot(Mirror *mirror, bool may_be_filtered);

/* How many upstream tables its events have named. The second raises a doubt if they are fewer. */
size_t mirror_table_count(const Mirror *mirror);
void mirror_expect_tables(Mirror *mirror, size_t count);

/* The topic has been read to its end since the last event that `follows_gap`. */
void mirror_end_gaps(Mirror *mirror);

/*
 * For a keyed mirror whose topic may have lost deletes to compaction: `keys` are those that the
 * topic has. If it `has_all` that the table has, the other rows go; else they are in doubt. Returns
 * how many went.
 */
uint64_t mirror_keep_keys(Mirror *mirror, Map *keys, bool has_all);

/* Why any row may be wrong. Later events can clear all but the last. */
typedef enum Doubt {
    DOUBT_NONE,
    DOUBT_UNMATCHED,  /* a keyless delete has met no row, which another partition may yet bring */
    DOUBT_UNFINISHED, /* a first snapshot was broken off */
    DOUBT_OMITTED,    /* a snapshot lacks rows from before it, or may lack others */
    DOUBT_CLASH,      /* two upstream tables have the same key */
    DOUBT_LASTING
} Doubt;

Doubt mirror_doubt(const Mirror *mirror);
void mirror_explain(Mirror *mirror, Error *err);

/* Fails if a value is in doubt in one of the columns that are true. `err` may be NULL. */
bool mirror_check_columns(const Mirror *mirror, const bool *columns, Error *err);

/* Tells one mirror what another has learnt of their connector, if it wants to know. */
bool mirror_wants_proof(const Mirror *mirror);
void mirror_share_proof(const Mirror *from, Mirror *to);

/* Takes the rows as they are, and the values of those columns. */
void mirror_accept(Mirror *mirror, const bool *columns);

/* The part of that which skipped events can explain: deletes that have met no row. */
void mirror_accept_losses(Mirror *mirror);

/* Ends DOUBT_OMITTED by taking the snapshot for the whole table. */
void mirror_drop_omitted(Mirror *mirror);

/* For a keyless mirror that holds a dynamic table's result instead: adds changes, or empties it. */
void mirror_apply_delta(Mirror *mirror, const Delta *delta);
void mirror_clear(Mirror *mirror);

/* For a keyed mirror whose state was made when the source had only its first `width` columns. */
void mirror_widen(Mirror *mirror, size_t width);

/* Distinct rows, and the few deleted keys that it still remembers. */
uint64_t mirror_row_count(const Mirror *mirror);

/* The next rows as insertions, in `arena`. */
Delta mirror_scan(Mirror *mirror, MapCursor *cursor, size_t limit, Arena *arena);

/* Puts into the store what a checkpoint must hold beside the rows. */
void mirror_save(Mirror *mirror);
