/* The engine's thread only starts a checkpoint. The store writes it on another thread. */
#include "checkpointer.h"

#include <malloc.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"

void checkpointer_init(Checkpointer *checkpointer, Store *store, RepairCoordinator *repairs,
                       WorkerHealth *health, int64_t interval_ms)
{
    *checkpointer = (Checkpointer){ .store = store,
                                    .repairs = repairs,
                                    .health = health,
                                    .interval_ms = interval_ms,
                                    .next_ms = clock_steady_ms() + interval_ms };
}

static void start(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests)
{
    graph_save(graph);
    repair_coordinator_note_checkpoint_start(checkpointer->repairs, graph);
    store_checkpoint_start(checkpointer->store);
    checkpointer->is_running = true;
    requests_set_checkpoint(requests, false);
}

/* A checkpoint that fails costs only a longer recovery, so the worker carries on. */
static void take_outcome(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                         bool waits)
{
    Error err = { 0 };
    CheckpointState state = store_checkpoint_poll(checkpointer->store, waits, &err);
    if (state == CHECKPOINT_DONE)
        repair_coordinator_note_checkpoint_end(checkpointer->repairs, graph);
    if (state == CHECKPOINT_FAILED) {
        log_error(LOG_WARNING, &err, "a checkpoint failed");
        requests_set_checkpoint(requests, true);
    }
    if (state == CHECKPOINT_DONE || state == CHECKPOINT_FAILED)
        worker_health_note_checkpoint(checkpointer->health, &err);
    if (checkpointer->is_running && state != CHECKPOINT_RUNNING) {
        checkpointer->is_running = false;
        checkpointer->next_ms = clock_steady_ms() + checkpointer->interval_ms;
        malloc_trim(0); /* gives back to the system the memory that the writing used */
    }
}

int64_t checkpointer_poll(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                          int64_t now_ms)
{
    take_outcome(checkpointer, graph, requests, false);
    if (checkpointer->is_running)
        return NEVER_MS;
    int64_t due_ms = requests->wants_checkpoint ? checkpointer->next_ms : NEVER_MS;
    if (due_ms > now_ms &&
        !repair_coordinator_wants_checkpoint(checkpointer->repairs, graph, now_ms))
        return due_ms;
    start(checkpointer, graph, requests);
    return NEVER_MS;
}

bool checkpointer_finish(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                         Error *err)
{
    take_outcome(checkpointer, graph, requests, true);
    start(checkpointer, graph, requests);
    if (store_checkpoint_poll(checkpointer->store, true, err) != CHECKPOINT_DONE)
        return false;
    repair_coordinator_note_checkpoint_end(checkpointer->repairs, graph);
    return true;
}
