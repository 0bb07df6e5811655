/* The dataflow's input: one source's mirror, and the edges to the tables that read it. */
#pragma once

#include "freshet/dataflow/edge.h"

/* What a table wants of its sources. Of two tables' demands, the later in this list counts. */
typedef enum SourceDemand {
    DEMAND_NONE,
    DEMAND_PAUSE_IF_ALL, /* a pause, unless another table wants rows */
    DEMAND_ROWS,
    DEMAND_PAUSE
} SourceDemand;

typedef struct SourceNode {
    const SourceDef *def;
    Store *store;
    const char *prefix; /* of the names of its state in the store */
    Mirror *mirror;
    EdgeList edges;
    /* dataflow_poll sets these. */
    SourceDemand demand;
    bool is_full; /* its tables have enough to do, so no events should be applied now */
} SourceNode;

/* These two are for dataflow.c. */
void source_node_open(SourceNode *node, const SourceDef *def, Runtime *runtime, const char *prefix);
void source_node_close(SourceNode *node);

/*
 * Applies events to the mirror, in order, and passes the resulting deltas to the tables that read
 * the source. It stops early at an event that needs the driver's attention: see MirrorOutcome.
 */
MirrorOutcome source_node_apply(SourceNode *node, const Event *events, size_t count,
                                size_t *applied, Error *err);

/* Deletes all the state under the prefix, and starts empty. No open table may read the source. */
void source_node_clear(SourceNode *node);
