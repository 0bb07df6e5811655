/* What a replay is to do. replay.h runs one. */
#pragma once

#include "freshet/catalog/registry.h"
#include "freshet/engine/row_cursor.h"
#include "freshet/sink/replay_tables.h"

typedef struct ReplayOptions {
    const Project *project;
    const ProjectTable *const *shown; /* the tables whose rows the caller wants */
    size_t shown_count;
    const int64_t *now_us;          /* for now(); NULL for the time of the newest event */
    const RegistryConfig *registry; /* for Avro messages; may be NULL */
    size_t memory_budget;
    size_t threads;       /* at least 1 */
    uint64_t step_events; /* the tables are published after every so many events */
    /*
     * The tables start only after this many events. They are then built from the mirrors, at
     * `step_events` rows a step, while the later events are applied.
     */
    uint64_t build_after;
    bool partial; /* events may start in the middle of a topic */
    bool accepts; /* --accept: use a source even if it is in doubt */

    ReplayTables
        *replay_tables; /* a connection, for tables in full mode and for `keeps`; or NULL */
    bool keeps;         /* --into: save the tables in PostgreSQL; ids start from the live ones */
    const char *spool_dir;

    /* If set, this gets each shown table's net changes after each step. Steps count from 1. */
    void (*on_step)(void *context, uint64_t step, RowCursor changes);
    void *context;
} ReplayOptions;
