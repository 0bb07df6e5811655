/* Chooses the next job for the target. */
#include "publisher.h"

#include "freshet/base/clock.h"

/* A group's refresh, or a table's request for ids. */
typedef struct NextJob {
    int64_t due_ms;
    Group *group;
    Table *table;
} NextJob;

static int64_t ids_due_ms(const Table *table)
{
    bool is_stopped = table->awaits_claim || (table->group && group_is_stopped(table->group));
    return table->is_remote || is_stopped ? NEVER_MS : id_requests_due_ms(&table->ids);
}

static NextJob find_next_job(Graph *graph)
{
    NextJob next = { .due_ms = NEVER_MS };
    for (size_t i = 0; i < graph->all_count; i++) {
        int64_t due_ms = ids_due_ms(graph->all_tables[i]);
        if (due_ms < next.due_ms)
            next = (NextJob){ .due_ms = due_ms, .table = graph->all_tables[i] };
    }
    for (size_t i = 0; i < graph->group_count; i++) {
        int64_t due_ms = group_due_ms(graph->groups[i]);
        if (due_ms < next.due_ms)
            next = (NextJob){ .due_ms = due_ms, .group = graph->groups[i] };
    }
    return next;
}

/* `job` may be NULL. Nothing that comes from a broken store may leave the process. */
static bool submit(const Graph *graph, Target *target, Job *job, Error *err)
{
    if (job && !store_check(graph->store, err))
        return false;
    if (job)
        target_submit(target, job);
    return true;
}

bool publisher_submit_due(Graph *graph, Target *target, int64_t now_ms, int64_t *wake_ms,
                          Error *err)
{
    for (size_t i = 0; i < graph->group_count; i++) {
        bool was_sealing = graph->groups[i]->barrier != NULL;
        Job *job = group_take_sealed(graph->groups[i], now_ms);
        if (!submit(graph, target, job, err))
            return false;
        if (was_sealing && !graph->groups[i]->barrier)
            *wake_ms = 0;
    }
    while (target_can_publish(target)) {
        NextJob next = find_next_job(graph);
        if (next.due_ms > now_ms) {
            *wake_ms = MIN(*wake_ms, next.due_ms);
            break;
        }
        Job *job =
            next.group ? group_next_job(next.group, now_ms) : id_requests_start(&next.table->ids);
        if (!submit(graph, target, job, err))
            return false;
        *wake_ms = 0; /* a flow that stopped reading for ids may be able to go on */
    }
    return true;
}

static bool is_expected_to_work(const Retry *retry, int64_t due_ms)
{
    return retry->is_running || (due_ms != NEVER_MS && !retry_is_refused(retry));
}

bool publisher_has_work(const Graph *graph)
{
    for (size_t i = 0; i < graph->table_count; i++) {
        const Table *table = graph_table(graph, i);
        const Group *group = table->group;
        if (table->awaits_claim ||
            (!table_node_has_scanned(&table->node) &&
             !table_node_without_disk_space(&table->node)) ||
            group->clock->is_stopped || group->barrier || table->comparison ||
            table->node.backlog.rows || table->node.backlog.barrier_count ||
            (table_node_awaits_ids(&table->node) && !retry_is_refused(&table->ids.retry)) ||
            is_expected_to_work(&table->ids.retry, ids_due_ms(table)) ||
            is_expected_to_work(&group->retry, group_due_ms(group)))
            return true;
    }
    return false;
}

static bool waits_for_ids_from_target(const Graph *graph)
{
    for (size_t i = 0; i < graph->all_count; i++) {
        const IdRequests *ids = &graph->all_tables[i]->ids;
        if (ids->retry.is_running || id_requests_are_failing(ids))
            return true;
    }
    return false;
}

/* Listing the values that lack ids, and taking their ids, are steps of sealing too. */
bool publisher_is_sealing(const Graph *graph)
{
    for (size_t i = 0; i < graph->group_count; i++) {
        const Group *group = graph->groups[i];
        if (group->barrier ? !group_is_far_behind(group)
                           : group_is_stalled(group) && !group_is_stopped(group) &&
                                 !waits_for_ids_from_target(graph))
            return true;
    }
    return false;
}
