/* Passes the driver's requests on to the shards, and answers its questions without waiting. */
#include "executor_internal.h"

static void request_settlement(Executor *executor, ShardJob job)
{
    executor_lock(executor);
    executor->settlement = job;
    executor->is_saved = false;
    executor_wake(executor);
    executor_unlock(executor);
}

void executor_confirm(Executor *executor)
{
    request_settlement(executor, JOB_CONFIRM);
}

void executor_unseal(Executor *executor)
{
    request_settlement(executor, JOB_UNSEAL);
}

bool executor_has_barriers(const Executor *executor)
{
    executor_lock(executor);
    bool has_barriers = executor->barrier_count > 0;
    executor_unlock(executor);
    return has_barriers;
}

static bool has_input(const Executor *executor)
{
    return executor->queued_rows || executor->has_unflushed_rows;
}

bool executor_has_input(const Executor *executor)
{
    executor_lock(executor);
    bool result = has_input(executor);
    executor_unlock(executor);
    return result;
}

bool executor_has_changes(Executor *executor)
{
    executor_lock(executor);
    bool has_changes = has_input(executor) || executor->settlement == JOB_UNSEAL ||
                       executor->missing_id_count || error_is_set(&executor->failure);
    for (size_t i = 0; i < executor->options.shard_count; i++)
        has_changes |= executor->shards[i].has_pending;
    executor_unlock(executor);
    return has_changes;
}

uint64_t executor_failure_count(const Executor *executor)
{
    return executor->failure_count;
}

FailingRows *executor_failing_rows(Executor *executor)
{
    return &executor->failing_rows;
}

uint64_t executor_missing_id_count(const Executor *executor)
{
    return executor->missing_id_count;
}

bool executor_awaits_ids(const Executor *executor)
{
    return executor->awaits_ids;
}

size_t executor_wanted_ids(Executor *executor, const IdEntry **entries)
{
    *entries = NULL;
    if (executor->missing_id_count == 0)
        return 0;
    executor_lock(executor);
    bool is_listed = executor->ids.stage == IDS_LISTED;
    executor_unlock(executor);
    if (!is_listed)
        return 0;
    *entries = executor->ids.entries;
    return executor->ids.count;
}

void executor_supply_ids(Executor *executor, const IdEntry *entries)
{
    for (size_t i = 0; i < executor->ids.count; i++)
        executor->ids.entries[i].id = entries[i].id;
    executor_lock(executor);
    executor->ids.stage = IDS_SUPPLIED;
    executor->is_saved = false;
    executor_wake(executor);
    executor_unlock(executor);
}

const IdEntry *executor_highest_ids(const Executor *executor)
{
    return executor->highest_ids;
}
