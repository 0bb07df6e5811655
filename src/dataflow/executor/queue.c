/*
 * A table's queue of deltas. Whoever adds to it never waits for the table: what does not fit in
 * memory goes to a file. It is for the driver to slow down when a queue is full.
 */
#include <unistd.h>

#include "executor_internal.h"
#include "freshet/base/memory.h"
#include "spill_file.h"

enum {
    /* The driver notices a full queue only now and then, so this much more is kept in memory. */
    SLACK_BYTES = 6 << 20,
    DISPATCH_BYTES = 256 << 10,
};

static Step *step_new(void)
{
    Step *step = MEM_NEW(Step, 1);
    step->fd = -1;
    return step;
}

void queue_open(Executor *executor)
{
    executor->first_step = executor->last_step = step_new();
}

void queue_add_barrier(Executor *executor, Participant *participant)
{
    executor->last_step->participant = participant;
    executor->last_step = executor->last_step->next = step_new();
    executor->barrier_count++;
    executor->added_count++;
    executor_wake(executor);
}

static bool has_spilled_deltas(const Step *step)
{
    return step->read_offset < step->end_offset;
}

bool step_has_deltas(const Step *step)
{
    return step->first || has_spilled_deltas(step);
}

void queue_remove_step(Executor *executor)
{
    Step *step = executor->first_step;
    executor->first_step = step->next;
    for (QueuedDelta *delta = step->first, *next; delta; delta = next) {
        next = delta->next;
        shared_delta_release(delta->rows);
        free(delta);
    }
    if (step->fd >= 0)
        close(step->fd);
    free(step);
}

/* What another table emits belongs before the first barrier that it has not flushed for. */
static Step *step_for(const Executor *executor, size_t input)
{
    const BarrierProgress *progress = executor->options.inputs[input].progress;
    if (!progress)
        return executor->last_step;
    Step *step = executor->first_step;
    while (step->participant && step->participant->barrier->number <= progress->flushed)
        step = step->next;
    return step;
}

static bool has_room(const Executor *executor)
{
    const Runtime *runtime = executor->options.runtime;
    size_t slack = runtime->queued_bytes < runtime->queue_memory ? SLACK_BYTES : 0;
    return executor->queued_bytes < executor_queue_limit(executor) + slack;
}

/* Takes over the caller's reference to `rows`. */
static QueuedDelta *queued_delta_new(Executor *executor, size_t input, SharedDelta *rows)
{
    QueuedDelta *delta = MEM_NEW(QueuedDelta, 1);
    *delta = (QueuedDelta){ .input = input, .rows = rows };
    executor->queued_bytes += rows->size;
    return delta;
}

static void note_failure(Executor *executor, Error *err)
{
    if (!error_is_set(&executor->failure))
        error_move(&executor->failure, err);
    error_clear(err);
    wakeup_signal(executor->options.runtime->wakeup);
}

/* The step cannot end meanwhile, because it waits for the caller. */
static bool spill(Executor *executor, Step *step, size_t input, const Delta *delta)
{
    const ExecutorOptions *options = &executor->options;
    int fd = step->fd;
    off_t offset = step->end_offset;
    Error err = { 0 };
    executor_unlock(executor);
    if (fd < 0)
        fd = spill_file_open(options->runtime->spill_dir, &err);
    bool ok = fd >= 0 && spill_file_write(fd, &offset, input,
                                          &options->inputs[input].relation->schema, delta, &err);
    executor_lock(executor);
    step->fd = fd;
    if (!ok) {
        note_failure(executor, &err);
        return false;
    }
    step->end_offset = offset;
    executor->spilled_rows += delta->count;
    return true;
}

static bool add_delta(Executor *executor, size_t input, SharedDelta *rows)
{
    Step *step = step_for(executor, input);
    if (has_spilled_deltas(step) || !has_room(executor))
        return spill(executor, step, input, &rows->delta);
    QueuedDelta *delta = queued_delta_new(executor, input, shared_delta_retain(rows));
    *(step->first ? &step->last->next : &step->first) = delta;
    step->last = delta;
    return true;
}

static bool may_dispatch(const Executor *executor)
{
    return executor->phase == PHASE_INPUT && !executor->is_dispatching &&
           step_has_deltas(executor->first_step) &&
           executor->dispatched_bytes < executor_queue_limit(executor) / 2;
}

void executor_enqueue(Executor *executor, size_t input, SharedDelta *rows)
{
    pthread_mutex_lock(&executor->input_mutex);
    executor_lock(executor);
    executor->is_saved = false;
    if (!executor->is_stopped && !error_is_set(&executor->failure) &&
        add_delta(executor, input, rows)) {
        executor->queued_rows += rows->delta.count;
        executor->added_count++;
        if (may_dispatch(executor))
            executor_wake(executor);
    }
    executor_unlock(executor);
    pthread_mutex_unlock(&executor->input_mutex);
}

/* Returns NULL if the file cannot be read. The rest of the file is then given up. */
static QueuedDelta *take_from_file(Executor *executor, Step *step)
{
    const ExecutorOptions *options = &executor->options;
    int fd = step->fd;
    off_t offset = step->read_offset;
    Arena arena = { 0 };
    Error err = { 0 };
    size_t input = 0;
    Bytes encoded;
    SharedDelta *rows = NULL;
    executor_unlock(executor);
    if (spill_file_read(fd, &offset, &input, &encoded, &arena, &err)) {
        Delta delta = spill_file_decode(encoded, &options->inputs[input].relation->schema, &arena);
        rows = shared_delta_new(&delta, &options->runtime->queued_bytes);
    }
    arena_free(&arena);
    executor_lock(executor);
    step->read_offset = rows ? offset : step->end_offset;
    if (!rows) {
        note_failure(executor, &err);
        return NULL;
    }
    executor->spilled_rows -= rows->delta.count;
    executor->dispatched_bytes += rows->size;
    return queued_delta_new(executor, input, rows);
}

static QueuedDelta *take_from_memory(Executor *executor, Step *step)
{
    QueuedDelta *first = step->first, *last = first;
    size_t size = first->rows->size;
    for (; last->next && size < DISPATCH_BYTES; last = last->next)
        size += last->next->rows->size;
    step->first = last->next;
    last->next = NULL;
    executor->dispatched_bytes += size;
    return first;
}

/* Every input has a scan, so the delta gets at least one parcel. */
static void route_to_scans(Shard *shard, QueuedDelta *delta, ParcelList *parcels)
{
    const Executor *executor = shard->executor;
    const Placement *placement = executor->options.placement;
    for (size_t i = 0; i < placement->exchange_count; i++) {
        if (placement->exchanges[i].source == executor->options.inputs[delta->input].relation)
            parcels_route(shard, i, delta->rows, delta, parcels);
    }
}

/* Only one shard dispatches at a time, which keeps the deltas in order. */
bool queue_dispatch(Shard *shard)
{
    Executor *executor = shard->executor;
    if (!may_dispatch(executor))
        return false;
    executor->is_dispatching = true;
    Step *step = executor->first_step;
    QueuedDelta *deltas = (step->first ? take_from_memory : take_from_file)(executor, step);
    ParcelList parcels = { 0 };
    executor_unlock(executor);
    for (QueuedDelta *delta = deltas; delta; delta = delta->next)
        route_to_scans(shard, delta, &parcels);
    executor_lock(executor);
    parcels_deliver(executor, &parcels);
    executor->is_dispatching = false;
    return true;
}
