/*
 * The task of one shard. It takes whatever comes first: a job, deltas to dispatch, parcels, or the
 * table's next phase. It reads its inboxes from the result backwards, which keeps them short.
 *
 * An operator can emit without end, so a shard that has filled an inbox waits for room. Meanwhile
 * it reads its own inboxes for that exchange and those nearer the result, whose operators cannot be
 * in the middle of a push. So the full inbox that is nearest the result is always being read.
 */
#include "executor_internal.h"

enum { INBOX_BYTES = 1 << 20 };

/* The shard's part of the store is locked, and the mutex is not. */
static void push(Shard *shard, const Parcel *parcels)
{
    Arena arena = { 0 };
    Delta rows = parcels_gather(parcels, &arena);
    pipeline_push(shard->pipeline, parcels->exchange, &rows);
    arena_free(&arena);
}

static bool has_full_inbox(const Executor *executor, size_t exchange)
{
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        if (executor->shards[i].inboxes[exchange].size > INBOX_BYTES)
            return true;
    }
    return false;
}

static void wait_for_inboxes(Shard *shard)
{
    Executor *executor = shard->executor;
    executor->waiting_count++;
    pool_task_begin_wait(&shard->task);
    pthread_cond_wait(&executor->inbox_changed, &executor->options.runtime->mutex);
    executor->waiting_count--;
    executor_unlock(executor);
    pool_task_end_wait(&shard->task);
    executor_lock(executor);
}

/* This is a pipeline's `send`. */
static void send_rows(void *context, size_t exchange, const Delta *delta)
{
    Shard *shard = context;
    Executor *executor = shard->executor;
    SharedDelta *rows = shared_delta_new(delta, &executor->options.runtime->queued_bytes);
    ParcelList sent = { 0 };
    parcels_route(shard, exchange, rows, NULL, &sent);
    shared_delta_release(rows);

    executor_lock(executor);
    parcels_deliver(executor, &sent);
    while (!executor->is_stopped && has_full_inbox(executor, exchange)) {
        Parcel *parcels = parcels_take(shard, exchange);
        if (!parcels) {
            wait_for_inboxes(shard);
            continue;
        }
        executor_unlock(executor);
        push(shard, parcels);
        long_work_step(&shard->work);
        executor_lock(executor);
        parcels_finish(executor, parcels);
    }
    executor_unlock(executor);
}

static void open_operators(Shard *shard)
{
    Executor *executor = shard->executor;
    const ExecutorOptions *options = &executor->options;
    shard->pending = pending_new(&shard->work, shard->prefix, options->spec);
    shard->pipeline = pipeline_new(&(PipelineOptions){ .placement = options->placement,
                                                       .shard = shard->index,
                                                       .shard_count = options->shard_count,
                                                       .zone = options->spec->def.zone,
                                                       .store = shard->work.store,
                                                       .prefix = shard->prefix,
                                                       .task = &shard->task,
                                                       .failing_rows = &executor->failing_rows,
                                                       .counters = executor->counters,
                                                       .emit = shard_take_result,
                                                       .send = send_rows,
                                                       .context = shard });
}

/* What the other threads may know of the shard's state. Only a table of one shard has ids. */
static void publish_state(Shard *shard, bool has_pending, uint64_t missing_id_count)
{
    Executor *executor = shard->executor;
    shard->has_pending = has_pending || (shard->jobs & JOB_UNSEAL);
    if (shard->index > 0)
        return;
    executor->missing_id_count = missing_id_count;
    if (missing_id_count == 0 && atomic_exchange(&executor->awaits_ids, false))
        wakeup_signal(executor->options.runtime->wakeup);
}

/* Does the job, or else pushes the parcels. It unlocks the mutex meanwhile. */
static void work(Shard *shard, ShardJob job, Parcel *parcels)
{
    Executor *executor = shard->executor;
    executor_unlock(executor);
    store_lock(shard->work.store);
    if (!shard->pipeline)
        open_operators(shard);
    if (parcels)
        push(shard, parcels);
    else
        shard_do_job(shard, job);
    store_maintain(shard->work.store, false);
    bool has_pending = !pending_is_empty(shard->pending);
    uint64_t missing_id_count = pipeline_wanted_count(shard->pipeline);
    store_unlock(shard->work.store);
    executor_lock(executor);
    publish_state(shard, has_pending, missing_id_count);
}

static bool take_job(Shard *shard)
{
    Executor *executor = shard->executor;
    ShardJob job = shard->jobs & -shard->jobs;
    if (!job)
        return false;
    shard->jobs &= ~(unsigned)job;
    work(shard, job, NULL);
    executor->job_count--;
    if (job == JOB_SUPPLY_IDS)
        executor->ids.stage = IDS_NONE;
    if (job == JOB_LIST_IDS) {
        executor->ids.stage = IDS_LISTED;
        wakeup_signal(executor->options.runtime->wakeup);
    }
    return true;
}

static bool take_parcels(Shard *shard)
{
    Parcel *parcels = parcels_take(shard, SIZE_MAX);
    if (!parcels)
        return false;
    work(shard, 0, parcels);
    parcels_finish(shard->executor, parcels);
    return true;
}

static bool run_shard(PoolTask *task)
{
    Shard *shard = (Shard *)task;
    Executor *executor = shard->executor;
    executor_lock(executor);
    do
        shard->is_awake = !executor->is_stopped && (take_job(shard) || executor_advance(executor) ||
                                                    queue_dispatch(shard) || take_parcels(shard));
    while (shard->is_awake && !pool_task_should_return(task));
    bool has_more = shard->is_awake;
    executor_unlock(executor);
    return has_more;
}

/* These names are part of the stored format. */
const char *executor_shard_prefix(Arena *arena, const char *prefix, size_t shard)
{
    return shard ? arena_printf(arena, "%sshard %zu/", prefix, shard)
                 : arena_printf(arena, "%sstate/", prefix);
}

/* A shard that has no state opens its operators only when it gets rows, which it may never do. */
void shard_open(Shard *shard, Executor *executor, size_t index)
{
    const ExecutorOptions *options = &executor->options;
    const char *prefix = executor_shard_prefix(&executor->arena, options->prefix, index);
    Store *store = store_open_part(options->runtime->store, prefix);
    *shard = (Shard){
        .executor = executor,
        .index = index,
        .prefix = prefix,
        .work = long_work_of(store, &shard->task),
        .inboxes = ARENA_NEW(&executor->arena, ParcelList, options->placement->exchange_count),
        .needs_flush = index == 0,
    };
    pool_task_init(&shard->task, options->runtime->pool, run_shard);
    if (store_usage(store, prefix).entries == 0)
        return;
    store_lock(store);
    open_operators(shard);
    shard->has_sealed = options->result.is_sealed;
    publish_state(shard, !pending_is_empty(shard->pending), pipeline_wanted_count(shard->pipeline));
    store_unlock(store);
}

void shard_close(Shard *shard, bool keeps_state)
{
    if (shard->pipeline) {
        pipeline_free(shard->pipeline);
        pending_free(shard->pending);
    }
    (keeps_state ? store_close_part : store_drop_part)(shard->work.store);
}
