/*
 * The worker's part in keeping mirrors whole: it scouts for the snapshots that feeds wait for, gets
 * repairs checkpointed, and runs the backup. It outlasts graphs. All calls are the engine's.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct RepairCoordinator RepairCoordinator;

/* `wakeup` rings when repair_coordinator_poll has something to do. */
RepairCoordinator *repair_coordinator_new(const Config *config, Store *store, Wakeup *wakeup);
void repair_coordinator_free(RepairCoordinator *coordinator);

/* For each new graph, before it reads anything. */
void repair_coordinator_attach(RepairCoordinator *coordinator, Graph *graph);

/*
 * Call it every turn, before anything is published. It may set `graph->next`. Returns whether a
 * feed is waiting to learn where its topic ends now.
 */
bool repair_coordinator_poll(RepairCoordinator *coordinator, Graph *graph, int64_t now_ms);

/* Whether a feed is stopped or held that may yet go on without help. */
bool repair_coordinator_is_busy(const RepairCoordinator *coordinator, const Graph *graph);

/* The target has just confirmed that this worker has no successor. */
void repair_coordinator_note_ownership(RepairCoordinator *coordinator, int64_t now_ms);

/* A checkpoint is wanted now; one is about to be cut; that one has been written. */
bool repair_coordinator_wants_checkpoint(const RepairCoordinator *coordinator, const Graph *graph,
                                         int64_t now_ms);
void repair_coordinator_note_cut(RepairCoordinator *coordinator, Graph *graph);
void repair_coordinator_note_checkpoint(RepairCoordinator *coordinator, Graph *graph);

/* After the last checkpoint: waits for its backup, but no longer than the deadline. */
void repair_coordinator_finish(RepairCoordinator *coordinator, Graph *graph, int64_t deadline_ms);
