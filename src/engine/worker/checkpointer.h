/* Decides when a worker takes checkpoints, and deals with their outcomes. It outlasts graphs. */
#pragma once

#include "engine/monitor/worker_health.h"
#include "engine/repair/repair_coordinator.h"

typedef struct Checkpointer {
    Store *store;
    RepairCoordinator *repairs;
    WorkerHealth *health;
    int64_t interval_ms;
    int64_t next_ms;  /* the earliest next start, unless a repair or a backup needs one sooner */
    Barrier *barrier; /* until the tables have joined the running checkpoint; otherwise NULL */
    int64_t barrier_deadline_ms;
    bool is_running;
} Checkpointer;

void checkpointer_init(Checkpointer *checkpointer, Store *store, RepairCoordinator *repairs,
                       WorkerHealth *health, int64_t interval_ms);

/* Call it every turn. Returns when it should be called again at the latest, or NEVER_MS. */
int64_t checkpointer_poll(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                          int64_t now_ms);

/* Takes the worker's last checkpoint, and waits until it has been written. */
bool checkpointer_finish(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                         Error *err);

/* Call it before the graph is closed. It lets the tables join a checkpoint that has begun. */
void checkpointer_detach(Checkpointer *checkpointer, Graph *graph);
