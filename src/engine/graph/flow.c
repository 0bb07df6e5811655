/*
 * Tells a flow's sources how far to read, and its tables when their sources have changed.
 *
 * After a crash the target is ahead of the checkpoint. The flow then reads again up to each
 * frontier that its tables last published, in the order of their clocks. It stops exactly at each,
 * so that the table can compare its checksum with the target's.
 */
#include "flow.h"

#include "engine/source/missing_topic.h"
#include "engine/source/several_topics.h"
#include "engine/table/recovery.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

void flow_init(Flow *flow, bool stops_at_end)
{
    *flow = (Flow){ .stops_at_end = stops_at_end };
}

void flow_add_source(Flow *flow, Source *source, Arena *arena)
{
    *ARENA_PUSH(arena, flow->sources, flow->source_count) = source;
}

void flow_add_table(Flow *flow, Table *table, Arena *arena)
{
    *ARENA_PUSH(arena, flow->tables, flow->table_count) = table;
}

void flow_remove_table(Flow *flow, const Table *table)
{
    ARRAY_REMOVE(flow->tables, flow->table_count, table);
}

/*
 * Offsets published before a repair may be from an earlier topic, and never be reached in this one.
 */
static void forget_if_stale(Table *table, const Source *source)
{
    if (source->repair.is_repaired && table->published.clock_us <= source->repair.stale_clock_us)
        published_forget_offsets(&table->published, table_source_index(table, source));
}

static bool check_published_offsets(Table *table, const Source *source)
{
    if (source->position.partition_count == 0)
        return true;
    forget_if_stale(table, source);
    const Offsets *published = table_published_offsets(table, source);
    return offsets_reach(&source->position.offsets, published) ||
           offsets_reach(&source->topic.high, published);
}

bool flow_start_table(Flow *flow, Table *table)
{
    flow_clock_set_stopped(&flow->clock, true);
    flow_clock_advance_to(&flow->clock, MAX(table->node.clock_us, table->published.clock_us));
    /* No source will make these due, and --until-caught-up publishes every table. */
    if (flow->stops_at_end && table->source_count == 0)
        table_make_due_if_behind(table);
    if (flow->stops_at_end && table->published.is_unpopulated)
        table_schedule_make_due(&table->schedule);
    bool fits = true;
    for (size_t i = 0; i < table->source_count; i++)
        fits &= check_published_offsets(table, table->sources[i]);
    return fits;
}

/* A table that cannot recover is passed over, so that it does not hold up the others. */
static Table *next_to_recover(const Flow *flow)
{
    Table *next = NULL;
    for (size_t i = 0; i < flow->table_count; i++) {
        Table *table = flow->tables[i];
        if (table_needs_frontier(table) && table_can_recover(table) &&
            (!next || table->published.clock_us < next->published.clock_us))
            next = table;
    }
    return next;
}

/* Returns the table whose frontier the sources must reach next, or NULL. */
static const Table *recover(Flow *flow)
{
    for (size_t i = 0; i < flow->table_count; i++)
        table_poll_comparison(flow->tables[i]);
    Table *table;
    do
        table = next_to_recover(flow);
    while (table && table_advance_recovery(table));
    flow_clock_set_stopped(&flow->clock, table != NULL);
    return table;
}

static bool has_stalled_group(const Flow *flow)
{
    for (size_t i = 0; i < flow->table_count; i++) {
        if (group_is_stalled(flow->tables[i]->group))
            return true;
    }
    return false;
}

/* With whole transactions, the source's gate decides where --until-caught-up stops. */
static const Offsets *goal_of(const Flow *flow, const Source *source, const Table *recovering)
{
    if (recovering)
        return table_published_offsets(recovering, source);
    return flow->stops_at_end && !source->counter.log ? &source->position.first_end : NULL;
}

void flow_poll(Flow *flow)
{
    const Table *recovering = recover(flow);
    flow->is_stalled = has_stalled_group(flow);
    for (size_t i = 0; i < flow->source_count; i++)
        source_read(flow->sources[i], goal_of(flow, flow->sources[i], recovering));
}

static bool depends_on(const Table *table, const Source *source)
{
    return table_source_index(table, source) < table->source_count;
}

/*
 * Urgent activity makes due only the tables that have a freshness. With --until-caught-up, it makes
 * all of them due.
 */
void flow_update_deadlines(Flow *flow, Source *source)
{
    SourceActivity activity = source_take_activity(source);
    if (activity.received_ms == NEVER_MS && !activity.is_urgent)
        return;
    for (size_t i = 0; i < flow->table_count; i++) {
        Table *table = flow->tables[i];
        if (!depends_on(table, source))
            continue;
        if (activity.received_ms != NEVER_MS)
            table_note_input(table, activity.received_ms);
        if (activity.is_urgent && (flow->stops_at_end || table->spec->def.freshness_ms))
            table_make_due_if_behind(table);
    }
}

void flow_find_stale_clock(const Flow *flow, Source *source)
{
    if (!source->repair.needs_stale_clock)
        return;
    int64_t clock_us = INT64_MIN;
    for (size_t i = 0; i < flow->table_count; i++) {
        if (depends_on(flow->tables[i], source))
            clock_us = MAX(clock_us, flow->tables[i]->published.clock_us);
    }
    repair_state_set_stale_clock(&source->repair, clock_us);
}

static void forget_stale_offsets(Flow *flow, Source *source)
{
    flow_find_stale_clock(flow, source);
    for (size_t i = 0; i < flow->table_count; i++) {
        if (depends_on(flow->tables[i], source))
            forget_if_stale(flow->tables[i], source);
    }
}

void flow_take_topic_status(Flow *flow, Source *source, TopicStatus *topic_status)
{
    if (source->is_remote)
        return;
    if (source_checks_history(source, topic_status))
        forget_stale_offsets(flow, source);
    PublishedOffsets *tables = NULL;
    size_t count = 0;
    for (size_t i = 0; i < flow->table_count; i++) {
        const Table *table = flow->tables[i];
        if (depends_on(table, source))
            *MEM_PUSH(tables, count) = (PublishedOffsets){ table->spec->def.name.display,
                                                           table_published_offsets(table, source) };
    }
    source_set_read(source, count > 0);
    missing_topic_interpret(source, topic_status, tables, count);
    if (source->topic.is_assumed && source_checks_history(source, topic_status))
        forget_stale_offsets(flow, source);
    several_topics_interpret(source, topic_status, tables, count);
    source_take_topic_status(source, topic_status, tables, count);
    free(tables);
    flow_update_deadlines(flow, source);
}
