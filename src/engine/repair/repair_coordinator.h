/*
 * The worker's part in keeping mirrors whole: it scouts for the snapshots that feeds wait for, gets
 * repairs checkpointed, and runs the backup. It outlasts graphs. All calls are the engine's.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct Mender Mender;

/* `wakeup` rings when mender_steer has something to do. */
Mender *mender_new(const Config *config, Store *store, Wakeup *wakeup);
void mender_free(Mender *mender);

/* For each new graph, before it reads anything. */
void mender_attach(Mender *mender, Graph *graph);

/*
 * Call it every turn, before anything is published. It may set `graph->next`. Returns whether a
 * feed is waiting to learn where its topic ends now.
 */
bool mender_steer(Mender *mender, Graph *graph, int64_t now_ms);

/* Whether a feed is stopped or held that may yet go on without help. */
bool mender_is_busy(const Mender *mender, const Graph *graph);

/* The target has just confirmed that this worker has no successor. */
void mender_note_ownership(Mender *mender, int64_t now_ms);

/* A checkpoint is wanted now; one is about to be cut; that one has been written. */
bool mender_wants_checkpoint(const Mender *mender, const Graph *graph, int64_t now_ms);
void mender_note_cut(Mender *mender, Graph *graph);
void mender_note_checkpoint(Mender *mender, Graph *graph);

/* After the last checkpoint: waits for its backup, but no longer than the deadline. */
void mender_finish(Mender *mender, Graph *graph, int64_t deadline_ms);
