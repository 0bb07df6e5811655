/* Moves values from a pipeline's queue into a job, and their ids back. */
#include "id_requests.h"

#include "freshet/base/clock.h"

void id_requests_init(IdRequests *ids, TableNode *node, const TargetTable *target)
{
    *ids = (IdRequests){
        .node = node,
        .allocation = { .job = { .kind = JOB_ALLOCATE_IDS, .owner = ids }, .table = target },
    };
}

void id_requests_free(IdRequests *ids)
{
    error_clear(&ids->allocation.job.error);
    retry_clear_error(&ids->retry);
    arena_free(&ids->arena);
}

int64_t id_requests_due_ms(const IdRequests *ids)
{
    const IdEntry *entries;
    return !ids->retry.is_running && table_node_wanted_ids(ids->node, &entries) ? ids->retry.next_ms
                                                                                : NEVER_MS;
}

/* The job has a copy, because the table may be rebuilt while it runs. */
Job *id_requests_start(IdRequests *ids)
{
    IdAllocation *allocation = &ids->allocation;
    Arena *arena = &ids->arena;
    arena_reset(arena);
    const IdEntry *wanted;
    allocation->count = table_node_wanted_ids(ids->node, &wanted);
    allocation->entries = ARENA_NEW(arena, IdEntry, allocation->count);
    for (size_t i = 0; i < allocation->count; i++)
        allocation->entries[i] = (IdEntry){ .mapping = arena_copy(arena, wanted[i].mapping),
                                            .value = arena_copy(arena, wanted[i].value) };
    retry_start(&ids->retry);
    ids->is_abandoned = false;
    return &allocation->job;
}

void id_requests_finish(IdRequests *ids, int64_t now_ms)
{
    IdAllocation *allocation = &ids->allocation;
    if (retry_finish(&ids->retry, &allocation->job, now_ms) && !ids->is_abandoned)
        table_node_supply_ids(ids->node, allocation->entries);
}

void id_requests_abandon(IdRequests *ids)
{
    ids->is_abandoned = ids->retry.is_running;
}

bool id_requests_are_failing(const IdRequests *ids)
{
    return error_is_set(&ids->retry.error) && table_node_missing_id_count(ids->node) > 0;
}
