/* What a shard does besides pushing rows through its pipeline. */
#include "executor_internal.h"
#include "freshet/base/memory.h"

/* The caller has the mirror's part locked. This passes the rows on to the tables that read it. */
static void apply_to_mirror(Executor *executor, const Delta *delta)
{
    mirror_apply_delta(executor->options.mirror, delta);
    executor->mirror_rows = mirror_row_count(executor->options.mirror);
    store_maintain(executor->options.mirror_store, false);
}

void shard_take_result(void *context, const Delta *delta)
{
    Shard *shard = context;
    Executor *executor = shard->executor;
    pending_add(shard->pending, delta);
    if (!executor->options.mirror)
        return;
    store_lock(executor->options.mirror_store);
    apply_to_mirror(executor, delta);
    store_unlock(executor->options.mirror_store);
}

static void clear_mirror(Shard *shard)
{
    Executor *executor = shard->executor;
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done && long_work_yield(&shard->work);) {
        store_lock(executor->options.mirror_store);
        Delta rows = mirror_scan(executor->options.mirror, &cursor, DELTA_ROWS, &arena);
        for (size_t i = 0; i < rows.count; i++)
            rows.weights[i] = -rows.weights[i];
        apply_to_mirror(executor, &rows);
        store_unlock(executor->options.mirror_store);
        arena_reset(&arena);
    }
    arena_free(&arena);
}

static void list_ids(Shard *shard)
{
    IdBatch *ids = &shard->executor->ids;
    arena_reset(&ids->arena);
    ids->count = pipeline_wanted_ids(shard->pipeline, IDS_PER_BATCH, &ids->arena, &ids->entries);
}

static void list_highest_ids(Shard *shard)
{
    Executor *executor = shard->executor;
    const IdMappings *mappings = &executor->options.spec->def.mappings;
    arena_reset(&executor->highest_arena);
    executor->highest_ids = ARENA_NEW(&executor->highest_arena, IdEntry, mappings->count);
    for (size_t i = 0; i < mappings->count; i++)
        pipeline_highest_id(shard->pipeline, mappings->items[i].name.display,
                            &executor->highest_arena, &executor->highest_ids[i]);
}

/* Once the driver has ended the barrier, the output may be gone. */
static void write_in_turn(void *context, size_t shard, const RowChange *changes, size_t count)
{
    const Participant *participant = context;
    Barrier *barrier = participant->barrier;
    pthread_mutex_lock(&barrier->output_mutex);
    if (!barrier->is_ended)
        participant->output.write(participant->output.context, shard, changes, count);
    pthread_mutex_unlock(&barrier->output_mutex);
}

static Participant *present_participant(const Executor *executor)
{
    executor_lock(executor);
    Participant *participant = executor->first_step->participant;
    executor_unlock(executor);
    return participant;
}

static void seal(Shard *shard)
{
    Executor *executor = shard->executor;
    Participant *participant = present_participant(executor);
    Output output = participant->output;
    if (output.write && !output.is_parallel)
        output = (Output){ .write = write_in_turn, .context = participant };
    Checksum difference = pending_seal(shard->pending, shard->index, &output);
    if (executor->options.spec->def.mappings.count)
        list_highest_ids(shard);

    executor_lock(executor);
    participant->sealed.count += difference.count;
    participant->sealed.hash += difference.hash;
    executor_unlock(executor);
}

/* The other shards are idle, so their parts are free. */
static bool join_checkpoint(Executor *executor, const Barrier *barrier)
{
    Store *parts[MAX_SHARDS + 2];
    size_t count = 0;
    for (; count < executor->options.shard_count; count++)
        parts[count] = executor->shards[count].work.store;
    if (executor->options.mirror)
        parts[count++] = executor->options.mirror_store;
    parts[count++] = executor->failing_rows.part;

    for (size_t i = 1; i < count; i++)
        store_lock(parts[i]);
    pthread_mutex_lock(&barrier->runtime->checkpoint_mutex);
    bool has_joined = !barrier->is_ended && store_checkpoint_include(parts, count);
    pthread_mutex_unlock(&barrier->runtime->checkpoint_mutex);
    for (size_t i = 1; i < count; i++)
        store_unlock(parts[i]);
    return has_joined;
}

static void save(Shard *shard)
{
    Executor *executor = shard->executor;
    Barrier *barrier = present_participant(executor)->barrier;
    Buf record = { 0 };
    result_save(&executor->result, &record);
    Map *map = store_map_under(shard->work.store, shard->prefix, SAVED_RESULT);
    MapKey key = map_key(map, bytes_str(""));
    map_put(map, &key, buf_bytes(&record));
    buf_free(&record);
    if (barrier->is_checkpoint && !join_checkpoint(executor, barrier))
        return;

    executor_lock(executor);
    executor->options.progress->saved = barrier->number;
    barrier->unsaved_count--;
    executor->is_saved = executor->added_count == executor->finished_count + 1 &&
                         !executor->settlement && executor->ids.stage != IDS_SUPPLIED;
    executor_unlock(executor);
}

void shard_do_job(Shard *shard, ShardJob job)
{
    Executor *executor = shard->executor;
    switch (job) {
    case JOB_CLEAR_MIRROR:
        clear_mirror(shard);
        break;
    case JOB_CONFIRM:
        pending_confirm(shard->pending);
        break;
    case JOB_UNSEAL:
        pending_unseal(shard->pending);
        break;
    case JOB_SUPPLY_IDS:
        pipeline_supply_ids(shard->pipeline, executor->ids.entries, executor->ids.count);
        break;
    case JOB_LIST_IDS:
        list_ids(shard);
        break;
    case JOB_FLUSH:
        pipeline_flush(shard->pipeline, executor->stage - 1);
        break;
    case JOB_SEAL:
        seal(shard);
        break;
    case JOB_SAVE:
        save(shard);
        break;
    }
}
