/*
 * Decides how long a worker that is stopping waits for its last refreshes, report and backup. None
 * of them is needed for safety, since the checkpoint keeps whatever has not been published.
 */
#pragma once

#include "engine/repair/repair_coordinator.h"
#include "freshet/sink/target.h"

/* One wait. Fill in the first four members, and leave the rest zero. */
typedef struct ShutdownWait {
    const Graph *graph;
    const Target *target;
    Wakeup *wakeup;
    bool is_urgent; /* someone has asked for the stop */
    int64_t deadline_ms;
    int64_t patience_ms; /* what takes longer than this is known to be slow */
} ShutdownWait;

/* Each returns false if it is no use waiting any longer. Otherwise it first sleeps for a moment. */
bool shutdown_await_jobs(ShutdownWait *wait);
bool shutdown_await_report(ShutdownWait *wait);

/* Sends the last checkpoint to the backup topics. */
void shutdown_back_up(RepairCoordinator *repairs, Graph *graph, bool is_urgent);
