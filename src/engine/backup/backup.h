/*
 * Keeps a copy of each feed's state in a compacted topic. A round sends what the newest checkpoint
 * holds, from a thread of its own. These are the engine's calls; mender.h says when each is due.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct Backup Backup;

Backup *backup_new(const Config *config, Wakeup *wakeup);
void backup_free(Backup *backup);

void backup_attach(Backup *backup, Graph *graph);
void backup_poll(Backup *backup, Graph *graph, int64_t now_ms);
void backup_note_ownership(Backup *backup, int64_t now_ms);

/*
 * A feed that has just become whole should not wait long for its first backup. And rounds begin
 * with a checkpoint, so a worker that starts idle needs one before it can check its backups.
 */
bool backup_wants_checkpoint(const Backup *backup, const Graph *graph);
void backup_note_cut(Backup *backup, Graph *graph);
void backup_note_checkpoint(Backup *backup);

void backup_finish(Backup *backup, Graph *graph, int64_t deadline_ms);
