/*
 * Gives a running graph another project with the same sources. A table goes on running if its rows
 * stay the same, even if its options change. Any other is added and built, and the one that had its
 * name becomes an outgoing table.
 *
 * A group whose tables or their definitions change is replaced, and its tables must then be claimed
 * again. No other group is touched.
 *
 * Order of calls: graph_change_plan; stop the `groups`, and wait until they have no job in the
 * target; plan again, if a turn has passed; graph_change_apply.
 */
#pragma once

#include "graph.h"

typedef struct GraphChange {
    Arena arena; /* the caller frees it */
    const Project *project;
    const bool *remote; /* as in GraphOptions */
    Table **kept;       /* for each of the project's tables: the one that goes on as it; or NULL */
    Group **groups;     /* the main groups that are replaced */
    size_t group_count;
} GraphChange;

/*
 * Completes a change that has its `project` and `remote`. Returns false if the graph must be opened
 * again instead, because the sources have changed, or something moves to or from another worker.
 */
bool graph_change_plan(GraphChange *change, const Graph *graph);

/* The graph's old project must last until this has returned. */
void graph_change_apply(GraphChange *change, Graph *graph);
