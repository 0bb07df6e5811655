/* Hands refreshes and requests for ids to the target's connections, the longest overdue first. */
#pragma once

#include "engine/graph/graph.h"

/*
 * Submits the jobs that are due, for as long as a connection is free. `wake_ms` is lowered to the
 * time at which it should be called again. Fails if the store has broken.
 */
bool publisher_submit_due(Graph *graph, Target *target, int64_t now_ms, int64_t *wake_ms,
                          Error *err);

/* Whether a table is being built or recovered, or has a job ahead that can be expected to work. */
bool publisher_has_work(const Graph *graph);

/* Whether a refresh is being sealed that is worth waiting for. */
bool publisher_is_sealing(const Graph *graph);
