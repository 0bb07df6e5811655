/* Fetching a table's ids: when something waits for them, or when many are wanted. */
#include "freshet/base/clock.h"
#include "table.h"

enum { IDS_PER_JOB = 8192 };

bool attempts_conclude(Attempts *attempts, Job *job, int64_t now_ms)
{
    attempts->in_flight = false;
    error_move(&attempts->refusal, &job->error);
    bool worked = !error_is_set(&attempts->refusal);
    if (worked)
        attempts->backoff = (Backoff){ 0 };
    else
        attempts->retry_ms = now_ms + backoff_next_ms(&attempts->backoff);
    return worked;
}

bool retry_is_refused(const Attempts *attempts)
{
    return error_is_set(&attempts->refusal) && !target_error_is_transient(&attempts->refusal);
}

static bool is_short_of_ids(const Table *table)
{
    return table->needs_ids && pipeline_wanted_count(table->pipeline) > 0;
}

bool table_awaits_ids(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        if (is_short_of_ids(table->lineage[i]))
            return true;
    }
    return false;
}

Table *table_without_ids(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        Table *next = table->lineage[i];
        if (error_is_set(&next->allocating.refusal) && pipeline_wanted_count(next->pipeline))
            return next;
    }
    return NULL;
}

int64_t table_ids_due_ms(const Table *table)
{
    bool due = is_short_of_ids(table) || pipeline_wanted_count(table->pipeline) >= IDS_PER_JOB;
    return due && !table->is_remote && !table->allocating.in_flight ? table->allocating.retry_ms
                                                                    : NEVER_MS;
}

Job *table_request_ids(Table *table)
{
    Allocation *allocation = &table->allocation;
    arena_reset(&table->allocation_arena);
    allocation->count = pipeline_wanted_ids(table->pipeline, IDS_PER_JOB, &table->allocation_arena,
                                            &allocation->entries);
    table->allocating.in_flight = true;
    table->allocation_void = false;
    return &allocation->job;
}

void table_take_ids(Table *table, int64_t now_ms)
{
    Allocation *allocation = &table->allocation;
    if (!attempts_conclude(&table->allocating, &allocation->job, now_ms) || table->allocation_void)
        return;
    pipeline_supply_ids(table->pipeline, allocation->entries, allocation->count);
    table->flushed = false;
    table->needs_ids = is_short_of_ids(table);
}
