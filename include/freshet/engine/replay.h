/* Runs a project's tables over event files or topics, on private state, touching nothing live. */
#pragma once

#include "freshet/engine/range.h"
#include "freshet/sink/scratch.h"
#include "freshet/sql/project.h"
#include "freshet/state/index.h"

typedef struct Replay Replay;

/* Rows with weights, sorted by all their columns. A copy of it goes through them again. */
typedef struct RowCursor {
    const ProjectTable *table;
    Index *index;
    IndexRow at;
    bool started;
} RowCursor;

/* The values are valid until the replay is next used. */
bool row_cursor_next(RowCursor *cursor, Value *row, int64_t *weight);

typedef struct ReplayOptions {
    const Project *project;
    const ProjectTable *const *shown; /* the tables to give rows of */
    size_t shown_count;
    const int64_t *now_us;          /* for now(); NULL for the time of the newest event */
    const RegistryConfig *registry; /* for Avro messages; may be NULL */
    size_t memory_budget;
    size_t step_events;
    bool partial; /* events may start in mid-topic */
    bool accepts; /* a source that is in doubt is taken as it is */

    Scratch *scratch; /* for tables in full mode; or NULL */
    bool keeps;       /* the tables are to be kept there, and ids start from the live ones */
    const char *spool_dir;
    /* If set, gets each table's net changes after each step. Steps count from 1. */
    void (*on_step)(void *context, uint64_t step, RowCursor changes);
    void *context;
} ReplayOptions;

/* For each of the project's tables, whether it is shown, or read by one that is. */
const bool *replay_needed(Arena *arena, const ReplayOptions *options);

Replay *replay_new(const ReplayOptions *options, Error *err);
void replay_free(Replay *replay);

/* Applies a file's events, after those of the files before it. "-" is standard input. */
bool replay_file(Replay *replay, const SourceDef *source, const char *path, Error *err);

/* The same for a range of its topic, of which it leaves out what a recording has covered. */
bool replay_range(Replay *replay, Browser *browser, const Range *range, Error *err);
bool replay_reads(const Replay *replay, const SourceDef *source);

/* After the last file. Fails if a table reads what is in doubt or has failing rows, and logs those
 * that on_error skips. */
bool replay_finish(Replay *replay, Error *err);

RowCursor replay_result(Replay *replay, const ProjectTable *table);

/* Fails if state could not be read back, so that rows may have been missed. */
bool replay_check(Replay *replay, Error *err);
