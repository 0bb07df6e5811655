/*
 * A replay's tables, and when they are built and published. A *step* is a fixed number of events,
 * after which every table is published. It takes the place of a worker's freshness.
 */
#pragma once

#include "freshet/dataflow/barrier.h"
#include "freshet/engine/replay_options.h"
#include "sorted_rows.h"

typedef struct ReplayedTable {
    TableNode node;
    bool is_shown;
    SortedRows output;  /* not open if only other tables need its rows */
    SortedRows changes; /* open during a step whose changes are reported */
} ReplayedTable;

typedef struct Steps {
    const ReplayOptions *options;
    Dataflow *dataflow;
    Arena arena;
    ReplayedTable *tables; /* each comes after the tables that it reads */
    size_t table_count;
    bool are_open; /* see `build_after` */
    bool uses_ids;

    /* The last step's, which the tables work through while the next events are read; or NULL. */
    Barrier *barrier;
    TableNode **sealed; /* its members */
    Output *outputs;
    size_t sealed_count;
    int64_t clock_us;

    uint64_t event_count;
    int64_t newest_ms; /* the time of the newest event, by the upstream database's clock */
    uint64_t step_count;
    uint64_t published_rows_in; /* how many rows the tables had taken at the last step */
} Steps;

/*
 * Adds to the dataflow the project's tables that are `needed`. Its sources must be there already.
 */
void steps_init(Steps *steps, const ReplayOptions *options, const bool *needed, Dataflow *dataflow);

/* Close the dataflow first, and free it afterwards. */
void steps_free(Steps *steps);

/* Call it after events have been applied. It takes builds further, ends a step that is full, and
 * waits while the tables have enough to do. */
void steps_note_events(Steps *steps, const Event *events, size_t count);

/* After the last event: completes the builds, and ends the last step. */
void steps_finish(Steps *steps);
