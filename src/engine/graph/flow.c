/*
 * After a crash the target is ahead of the checkpoint. A flow then passes again through the
 * frontiers that its tables published last, in the order of their clocks, and stops exactly at each
 * so that the table can check itself against the target.
 */
#include "flow.h"

#include "freshet/base/clock.h"
#include "freshet/types/datetime.h"

enum { LONGEST_HOLD_MS = 200 };

void flow_start(Flow *flow)
{
    flow->recovering = true;
    flow->stall_ms = NEVER_MS;
    for (size_t i = 0; i < flow->table_count; i++) {
        Table *table = flow->tables[i];
        flow->clock_us = MAX(flow->clock_us, MAX(table->clock_us, table->floor_clock_us));
        if (flow->stop_at_end && table->target.source_count == 0)
            table_hurry(table);
        if (flow->stop_at_end && table->unpopulated)
            table->due_ms = 0;
    }
}

int64_t flow_clock_us(Flow *flow, bool advance)
{
    if (advance) {
        int64_t wall_us = clock_wall_ms() * 1000 - UNIX_EPOCH_US;
        flow->clock_us = MAX(flow->clock_us + 1, wall_us);
    }
    return flow->clock_us;
}

/* A table that a stuck source or a broken mapping keeps from its floors must not hold the others.
 */
static bool can_recover(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Source *source = table->sources[i];
        if (source_is_stuck(source) && !offsets_reach(&source->offsets, &table->floors[i]))
            return false;
    }
    const Table *lacking = table_without_ids(table);
    return !lacking || !retry_is_refused(&lacking->allocating);
}

static Table *next_to_recover(const Flow *flow)
{
    Table *next = NULL;
    for (size_t i = 0; i < flow->table_count; i++) {
        Table *table = flow->tables[i];
        if (table->recovering && can_recover(table) &&
            (!next || table->floor_clock_us < next->floor_clock_us))
            next = table;
    }
    return next;
}

/* It was published there, so any snapshot had been settled by then. */
static bool settle_at_floors(Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (offsets_equal(&table->sources[i]->offsets, &table->floors[i]))
            mirror_settle(table->sources[i]->mirror);
    }
    return table_settle(table, table->floor_clock_us);
}

/* Returns the table that recovery is now making for, or NULL. */
static const Table *recover(Flow *flow)
{
    Table *table;
    while ((table = next_to_recover(flow)) && table_reaches_floors(table) &&
           table_is_built(table) && !table_awaits_ids(table) && settle_at_floors(table))
        table_arrive(table);
    flow->recovering = table != NULL;
    return table;
}

static bool is_stalled(const Flow *flow)
{
    for (size_t i = 0; i < flow->table_count; i++) {
        if (group_is_stalled(flow->tables[i]->group))
            return true;
    }
    return false;
}

bool flow_steer(Flow *flow, int64_t now_ms, int64_t *until_ms)
{
    const Table *recovering = recover(flow);
    bool stalled = is_stalled(flow);
    flow->stall_ms = stalled ? MIN(flow->stall_ms, now_ms) : NEVER_MS;
    if (stalled && now_ms < flow->stall_ms + LONGEST_HOLD_MS) {
        *until_ms = MIN(*until_ms, flow->stall_ms + LONGEST_HOLD_MS);
        return true;
    }
    for (size_t i = 0; i < flow->source_count; i++) {
        Source *source = flow->sources[i];
        if (stalled)
            source_pause(source);
        else if (recovering)
            source_read(source, table_floor(recovering, source));
        else
            source_read(source, flow->stop_at_end && !source->counter.log ? &source->end : NULL);
    }
    return false;
}
