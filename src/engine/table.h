/*
 * One dynamic table in a worker: its pipeline, its pending changes, and where it stands with the
 * target.
 *
 * Order of calls: table_open; table_recover with the answer to the claim; then table_push,
 * table_build and table_save at will, and table_next_job whenever table_due_ms has come, each
 * followed by table_conclude with the target's answer.
 */
#pragma once

#include "freshet/base/backoff.h"
#include "freshet/cdc/mirror.h"
#include "freshet/sql/project.h"
#include "pending.h"

/* How far a flow has come. Its tables only read this. */
typedef struct Frontier {
    Offsets offsets;
    int64_t source_time_ms;
    int64_t kafka_time_ms;
    bool caught_up; /* it has passed the end that the topic had when the worker started */
    bool incomplete;
} Frontier;

typedef struct Table {
    const ProjectTable *spec;
    const SourceDef *source; /* NULL for a query without FROM */
    const Frontier *frontier;
    Store *store;
    const char *prefix;
    TargetTable target;
    Pipeline *pipeline;
    Pending *pending;
    bool flushed;

    /* These five are checkpointed. */
    MapCursor build; /* over the mirror */
    bool whole;      /* pending is the entire result, not a change to a published one */
    Tally published; /* what pending is a change to */
    bool sealed;     /* a publication's outcome is not known yet */
    Tally sealed_tally;

    int64_t refresh_id;
    Offsets floor;   /* the target's offsets, or those on their way there: never go behind them */
    bool recovering; /* the target is ahead of the state; at `floor` they should agree on... */
    Tally expected;  /* ...this */

    int64_t due_ms;     /* for the oldest change that is not sealed */
    int64_t publish_ms; /* how long a publication has lately taken */
    bool stalled;       /* it must get ids, and then settle, before its frontier may move */
    Publication publication;
    Allocation allocation;
    Arena job_arena; /* of the publication while sealed, else of the allocation */
    bool in_flight;
    Error refusal; /* why the last job failed */
    Backoff backoff;
    int64_t retry_ms;
} Table;

typedef struct TableOptions {
    const ProjectTable *spec;
    const SourceDef *source;
    const Frontier *frontier;
    Store *store;
    const char *spool_dir;
} TableOptions;

/* Resumes from the store's state, or starts a build. Names go in `arena`. */
void table_open(Table *table, const TableOptions *options, Arena *arena);
void table_close(Table *table);
void table_save(Table *table);

/* Squares the state with what the target holds. */
void table_recover(Table *table, const Published *published);

/* For a recovering table whose floor the frontier has reached. It may stall instead. */
void table_arrive(Table *table);

/* Discards the state, and starts over from the mirror. Not while a publication is in flight. */
void table_rebuild(Table *table, const char *cause);

/* Takes a mirror's changes; while building, only those behind the cursor. */
void table_push(Table *table, const Delta *delta, const uint64_t *places, Arena *scratch);

/* Feeds a little more of the mirror, which is NULL without a source, to a table that is building.
 */
void table_build(Table *table, Mirror *mirror, Arena *scratch);

/* The frontier has moved, by events received at that time: start the clock, if it is not running.
 */
void table_note_input(Table *table, int64_t received_ms);

/* Publish as soon as possible, this once. */
void table_hurry(Table *table);

/* Whether the target lacks anything that has been read. */
bool table_is_behind(const Table *table);

/* Whether rows fail, and on_error says that nothing is published then. */
bool table_is_failing(const Table *table);

/* When it wants table_next_job, on the steady clock; or NEVER_MS. */
int64_t table_due_ms(const Table *table);

/* The job to submit, whose owner is the table; or NULL, if failing rows hold it. */
Job *table_next_job(Table *table, int64_t now_ms);

/* Whether the target has refused its last job for a cause that waiting will not mend. */
bool table_is_refused(const Table *table);

/* Takes the outcome of that job. Fails only if the worker has been fenced off. */
bool table_conclude(Table *table, Job *job, int64_t now_ms, Error *err);
