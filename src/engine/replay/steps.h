/*
 * A replay's tables, and when they are built and published. A *step* is a fixed number of events,
 * after which every table is published. It takes the place of a worker's freshness.
 */
#pragma once

#include "freshet/dataflow/dataflow.h"
#include "freshet/engine/replay_options.h"
#include "sorted_rows.h"

typedef struct ReplayedTable {
    TableNode node;
    bool is_shown;
    SortedRows output; /* without an index if only other tables need its rows */
} ReplayedTable;

typedef struct Steps {
    const ReplayOptions *options;
    Dataflow *dataflow;
    Arena arena;
    ReplayedTable *tables; /* each comes after the tables that it reads */
    size_t table_count;
    bool are_open; /* see `build_after` */

    uint64_t event_count;
    int64_t newest_ms; /* the time of the newest event, by the upstream database's clock */
    uint64_t step_count;
    uint64_t published_rows_in; /* how many rows the tables had taken at the last step */
} Steps;

/*
 * Adds to the dataflow the project's tables that are `needed`. Its sources must be there already.
 */
void steps_init(Steps *steps, const ReplayOptions *options, const bool *needed, Dataflow *dataflow);

/* Free the dataflow first. */
void steps_free(Steps *steps);

/* Whether something must happen once exactly that many events have been applied. */
bool steps_stop_at(const Steps *steps, uint64_t event_count);

/* Call it after events have been applied. It takes builds further, and ends a step that is full. */
void steps_note_events(Steps *steps, const Event *events, size_t count);

/* After the last event: completes the builds, and ends the last step. */
void steps_finish(Steps *steps);
