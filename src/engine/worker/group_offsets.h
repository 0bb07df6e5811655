/*
 * Commits offsets to Kafka under the worker's name, so that tools which watch consumer groups show
 * its lag. Freshet never reads them back. It outlasts graphs.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct GroupOffsets GroupOffsets;

GroupOffsets *group_offsets_new(const Config *config, Error *err);

/* NULL is allowed. */
void group_offsets_free(GroupOffsets *offsets);

/* Call it for each new graph. */
void group_offsets_attach(GroupOffsets *offsets, const Graph *graph);

/* Call it about once a second. It commits every few seconds, and never waits. */
void group_offsets_poll(GroupOffsets *offsets, const Graph *graph, int64_t now_ms);

/* After the last refresh: commits once more, and waits briefly for the answer. */
void group_offsets_finish(GroupOffsets *offsets, const Graph *graph);
