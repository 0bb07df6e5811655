/*
 * The engine's thread only starts a checkpoint. Each table joins it when it reaches the barrier,
 * and the store then writes it on another thread.
 */
#include "checkpointer.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/state/part.h"

/* For the tables to reach the barrier. The rest of the state cannot be evicted meanwhile. */
enum { BARRIER_WAIT_MS = 5000 };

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
    graph_save_records(graph);
    repair_coordinator_note_checkpoint_start(checkpointer->repairs, graph);
    store_checkpoint_begin(checkpointer->store);
    checkpointer->barrier = graph_save_tables(graph, true);
    checkpointer->barrier_deadline_ms = clock_steady_ms() + BARRIER_WAIT_MS;
    checkpointer->is_running = true;
    requests_set_checkpoint(requests, false);
}

/* A table that was left out needs another checkpoint, even if no more events come. */
static void end_barrier(Checkpointer *checkpointer, WorkerRequests *requests)
{
    if (barrier_has_left_out(checkpointer->barrier))
        requests_set_checkpoint(requests, true);
    barrier_end(checkpointer->barrier);
    checkpointer->barrier = NULL;
    store_checkpoint_write(checkpointer->store);
}

void checkpointer_detach(Checkpointer *checkpointer, Graph *graph)
{
    if (!checkpointer->barrier)
        return;
    barrier_finish_before_close(&graph->dataflow, checkpointer->barrier);
    checkpointer->barrier = NULL;
    store_checkpoint_write(checkpointer->store);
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
    }
}

int64_t checkpointer_poll(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                          int64_t now_ms)
{
    if (checkpointer->barrier) {
        if (now_ms < checkpointer->barrier_deadline_ms &&
            barrier_outcome(checkpointer->barrier) == BARRIER_RUNNING)
            return checkpointer->barrier_deadline_ms;
        end_barrier(checkpointer, requests);
    }
    take_outcome(checkpointer, graph, requests, false);
    if (checkpointer->is_running)
        return NEVER_MS;
    int64_t due_ms = requests->wants_checkpoint ? checkpointer->next_ms : NEVER_MS;
    if (due_ms > now_ms &&
        !repair_coordinator_wants_checkpoint(checkpointer->repairs, graph, now_ms))
        return due_ms;
    start(checkpointer, graph, requests);
    return now_ms;
}

bool checkpointer_finish(Checkpointer *checkpointer, Graph *graph, WorkerRequests *requests,
                         Error *err)
{
    graph_stop_groups(graph);
    checkpointer_detach(checkpointer, graph);
    take_outcome(checkpointer, graph, requests, true);
    start(checkpointer, graph, requests);
    checkpointer_detach(checkpointer, graph);
    if (store_checkpoint_poll(checkpointer->store, true, err) != CHECKPOINT_DONE)
        return false;
    repair_coordinator_note_checkpoint_end(checkpointer->repairs, graph);
    return true;
}
