/*
 * Changing a definition without a pause. A table whose new definition must be built is kept running
 * under its old one, with all that it reads, and publishes until the new one does.
 *
 * Order of calls: succession_bequeath on the old graph; succession_connect while the new one opens;
 * succession_start after the claim; succession_retire whenever a refresh has ended.
 */
#pragma once

#include "graph.h"

/* One table of a graph that has been closed. */
typedef struct Legacy {
    Project *project; /* held */
    const ProjectTable *spec;
    const char *prefix;
    uint64_t *versions;
    bool serving; /* the target holds its rows */
} Legacy;

struct Heritage {
    Arena arena;
    Legacy *tables; /* each after those that it reads */
    size_t count;
};

Heritage succession_bequeath(const Graph *graph);
void heritage_free(Heritage *heritage);

/* Connects the heritage's tables that the project no longer has, as the graph's outgoing ones. */
void succession_connect(Graph *graph, const GraphOptions *options);

/* Makes the interim groups. */
void succession_start(Graph *graph);

/* Discards the outgoing tables that nothing needs any more. */
void succession_retire(Graph *graph);
