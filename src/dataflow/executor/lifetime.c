/* Opens, stops and frees an executor. */
#include "executor_internal.h"
#include "freshet/base/memory.h"

bool executor_load_result(Store *store, const char *prefix, Result *result)
{
    Arena arena = { 0 };
    Map *map = store_map_under(store, executor_shard_prefix(&arena, prefix, 0), SAVED_RESULT);
    arena_free(&arena);
    MapKey key = map_key(map, bytes_str(""));
    Bytes record;
    if (!map_get(map, &key, &record))
        return false;
    result_load(result, &record);
    return true;
}

Executor *executor_new(const ExecutorOptions *options)
{
    Executor *executor = MEM_NEW(Executor, 1);
    Arena *arena = &executor->arena;
    executor->options = *options;
    executor->result = options->result;
    executor->phase = options->clears_mirror ? PHASE_CLEARING : PHASE_INPUT;
    executor->counters = ARENA_NEW(arena, OpCounters, options->placement->nodes.count);
    executor->shards = ARENA_NEW(arena, Shard, options->shard_count);
    pthread_mutex_init(&executor->input_mutex, NULL);
    pthread_cond_init(&executor->inbox_changed, NULL);
    queue_open(executor);
    failing_rows_open(&executor->failing_rows, options->runtime->store,
                      executor_shard_prefix(arena, options->prefix, 0));
    executor->failure_count = executor->failing_rows.count;
    for (size_t i = 0; i < options->shard_count; i++)
        shard_open(&executor->shards[i], executor, i);
    if (options->mirror) {
        store_lock(options->mirror_store);
        executor->mirror_rows = mirror_row_count(options->mirror);
        store_unlock(options->mirror_store);
    }

    executor_lock(executor);
    options->progress->flushed = options->runtime->barrier_count;
    if (options->clears_mirror)
        shard_add_job(&executor->shards[0], JOB_CLEAR_MIRROR);
    executor_unlock(executor);
    return executor;
}

static void drop_parcels(Executor *executor)
{
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        for (Parcel *parcels; (parcels = parcels_take(&executor->shards[i], SIZE_MAX));)
            parcels_finish(executor, parcels);
    }
}

bool executor_stop(Executor *executor)
{
    executor_lock(executor);
    bool was_stopped = executor->is_stopped, is_saved = executor->is_saved;
    executor->is_stopped = true;
    pthread_cond_broadcast(&executor->inbox_changed);
    executor_unlock(executor);
    if (was_stopped)
        return is_saved;

    Shard *shards = executor->shards;
    for (size_t i = 0; !is_saved && i < executor->options.shard_count; i++)
        store_cancel(shards[i].work.store);
    if (!is_saved)
        store_cancel(executor->failing_rows.part);
    if (!is_saved && executor->options.mirror)
        store_cancel(executor->options.mirror_store);
    for (size_t i = 0; i < executor->options.shard_count; i++)
        pool_task_stop(&shards[i].task);

    pthread_mutex_lock(&executor->input_mutex);
    executor_lock(executor);
    executor->is_saved = is_saved;
    drop_parcels(executor);
    executor_leave_barriers(executor);
    executor_unlock(executor);
    pthread_mutex_unlock(&executor->input_mutex);
    return is_saved;
}

void executor_free(Executor *executor, bool keeps_state)
{
    queue_remove_step(executor);
    for (size_t i = 0; i < executor->options.shard_count; i++)
        shard_close(&executor->shards[i], keeps_state);
    (keeps_state ? store_close_part : store_drop_part)(executor->failing_rows.part);
    pthread_cond_destroy(&executor->inbox_changed);
    pthread_mutex_destroy(&executor->input_mutex);
    error_clear(&executor->failure);
    arena_free(&executor->ids.arena);
    arena_free(&executor->highest_arena);
    arena_free(&executor->arena);
    free(executor);
}
