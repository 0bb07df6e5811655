/* The dataflow's input: one source's mirror, and the edges to the tables that read it. */
#pragma once

#include "freshet/dataflow/edge.h"

typedef struct SourceNode {
    const SourceDef *def;
    Store *store;
    const char *prefix; /* of the names of its state in the store */
    Mirror *mirror;
    EdgeList edges;
} SourceNode;

/* These two are for dataflow.c. */
void source_node_open(SourceNode *node, const SourceDef *def, Store *store, const char *prefix,
                      ThreadPool *pool);
void source_node_close(SourceNode *node);

/*
 * Applies events to the mirror, in order, and passes the resulting deltas to the tables that read
 * the source. It stops early at an event that needs the driver's attention: see MirrorOutcome.
 */
MirrorOutcome source_node_apply(SourceNode *node, const Event *events, size_t count,
                                size_t *applied, Error *err);

/* Deletes all the state under the prefix, and starts empty. No open table may read the source. */
void source_node_clear(SourceNode *node);
