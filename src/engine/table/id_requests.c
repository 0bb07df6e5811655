/* Moves values from a pipeline's queue into a job, and their ids back. */
#include "id_requests.h"

#include "freshet/base/clock.h"

enum { IDS_PER_JOB = 8192 };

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
    bool is_due = table_node_wants_ids(ids->node) ||
                  pipeline_wanted_count(ids->node->pipeline) >= IDS_PER_JOB;
    return is_due && !ids->retry.is_running ? ids->retry.next_ms : NEVER_MS;
}

Job *id_requests_start(IdRequests *ids)
{
    IdAllocation *allocation = &ids->allocation;
    arena_reset(&ids->arena);
    allocation->count =
        pipeline_wanted_ids(ids->node->pipeline, IDS_PER_JOB, &ids->arena, &allocation->entries);
    retry_start(&ids->retry);
    ids->is_abandoned = false;
    return &allocation->job;
}

void id_requests_finish(IdRequests *ids, int64_t now_ms)
{
    IdAllocation *allocation = &ids->allocation;
    if (retry_finish(&ids->retry, &allocation->job, now_ms) && !ids->is_abandoned)
        table_node_supply_ids(ids->node, allocation->entries, allocation->count);
}

void id_requests_abandon(IdRequests *ids)
{
    ids->is_abandoned = ids->retry.is_running;
}

bool id_requests_are_failing(const IdRequests *ids)
{
    return error_is_set(&ids->retry.error) && pipeline_wanted_count(ids->node->pipeline) > 0;
}
