/*
 * Keeps a copy of each source's state in a compacted Kafka topic. The work is done in *rounds*, on
 * a thread of its own: each round sends what the newest checkpoint holds.
 *
 * Only the engine's thread calls these functions. Each is called by the function of the same name
 * in repair/repair_coordinator.h, whose comment says when.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct Backup Backup;

Backup *backup_new(const Config *config, Wakeup *wakeup);
void backup_free(Backup *backup);

void backup_attach(Backup *backup, Graph *graph);
void backup_detach(Backup *backup, const Graph *graph);
void backup_poll(Backup *backup, Graph *graph, int64_t now_ms);
void backup_note_ownership(Backup *backup, int64_t now_ms);

/*
 * Backups are made from checkpoints. So this returns true if a source has just become ready for its
 * first backup. It also does so if the worker has taken no checkpoint yet, because an idle worker
 * would otherwise never check its backups.
 */
bool backup_wants_checkpoint(const Backup *backup, const Graph *graph);
void backup_note_checkpoint_start(Backup *backup, Graph *graph);
void backup_note_checkpoint_end(Backup *backup);

void backup_finish(Backup *backup, Graph *graph, int64_t wait_ms, int64_t patience_ms);
