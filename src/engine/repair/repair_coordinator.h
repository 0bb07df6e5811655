/*
 * Runs the background work that keeps mirrors complete: restores, backups, and the search for the
 * snapshots that stopped sources wait for. It also has repairs checkpointed promptly.
 *
 * It outlasts graphs. Only the engine's thread calls it.
 */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/requests.h"

typedef struct RepairCoordinator RepairCoordinator;

/* `wakeup` is signalled when repair_coordinator_poll has something to do. */
RepairCoordinator *repair_coordinator_new(const Config *config, Store *store, Wakeup *wakeup);
void repair_coordinator_free(RepairCoordinator *coordinator);

/* Call it for each new graph, before that reads anything. */
void repair_coordinator_attach(RepairCoordinator *coordinator, Graph *graph);

/* Call it before a graph is closed to make way for another. */
void repair_coordinator_detach(RepairCoordinator *coordinator, const Graph *graph);

/* Call it every turn, before any source reads. It may ask for the graph to be opened again. */
void repair_coordinator_poll(RepairCoordinator *coordinator, Graph *graph, WorkerRequests *requests,
                             int64_t now_ms);

/*
 * Whether a restore, a repair, a check or a snapshot search is under way that may let a source go
 * on.
 */
bool repair_coordinator_is_busy(const RepairCoordinator *coordinator, const Graph *graph);

/* The target has just confirmed that no other worker has taken over this one's tables. */
void repair_coordinator_note_ownership(RepairCoordinator *coordinator, int64_t now_ms);

/* Whether a repair or a first backup is waiting for a checkpoint. */
bool repair_coordinator_wants_checkpoint(const RepairCoordinator *coordinator, const Graph *graph,
                                         int64_t now_ms);

/* Call these just before a checkpoint starts, and once it has been written. */
void repair_coordinator_note_checkpoint_start(RepairCoordinator *coordinator, Graph *graph);
void repair_coordinator_note_checkpoint_end(RepairCoordinator *coordinator, Graph *graph);

/*
 * After the last checkpoint: waits for its backup, but for at most `wait_ms`. It gives up sooner on
 * a round that has already taken that long, or that Kafka has not answered within `patience_ms`.
 */
void repair_coordinator_finish(RepairCoordinator *coordinator, Graph *graph, int64_t wait_ms,
                               int64_t patience_ms);

/* Call it when the graph's tables have been changed in place. */
void repair_coordinator_note_tables(RepairCoordinator *coordinator, const Graph *graph);
