/* A table that has published all that was read is as current as its sources are. */
#include "lag.h"

#include "condition.h"

/* A result that depends on the time, or on other relations of the target, ages without events. */
static bool has_published_all_read(const Table *table)
{
    if (table->node.depends_on_time || table->published.is_outdated ||
        table->metrics.lag.is_unconfirmed)
        return false;
    if (!table->published.is_recovering)
        return !table_is_behind(table);
    for (size_t i = 0; i < table->source_count; i++) {
        if (!offsets_reach(&table->published.offsets[i], &table->sources[i]->position.offsets))
            return false;
    }
    return true;
}

/* After a crash the target can be at a topic's end while the mirror is still on its way there. */
static bool has_published_to_end(const Table *table, size_t index)
{
    const Source *source = table->sources[index];
    const SourceLag *lag = &source->metrics.lag;
    return lag->is_current ||
           (lag->is_end_known && source->topic.high.count > 0 &&
            offsets_reach(&table->published.offsets[index], &source->topic.high));
}

static void take_lag_from_sources(Table *table, int64_t now_ms)
{
    int64_t proved_ms = now_ms;
    bool is_current = true;
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        bool is_at_end = has_published_to_end(table, i);
        int64_t source_ms =
            is_at_end ? source->metrics.lag.asked_ms : source_behind_since_ms(source);
        proved_ms = MIN(proved_ms, source_ms);
        is_current &= is_at_end;
    }
    table_lag_note_published(&table->metrics.lag, proved_ms, is_current);
}

static void update_table(Table *table, bool target_is_down, int64_t now_ms)
{
    TableLag *lag = &table->metrics.lag;
    if (!target_is_down && has_published_all_read(table) &&
        !(lag->was_held && table_is_held(table))) {
        take_lag_from_sources(table, now_ms);
    } else {
        table_lag_note_behind(lag, table_is_sealed(table));
        if (table->schedule.due_ms <= now_ms && !table_is_building(table))
            table_lag_note_due(lag, now_ms);
    }
    if (table_is_suspended(table) || table_is_dormant(table))
        table_lag_note_paused(lag, now_ms);
}

void lag_update(Graph *graph, bool target_is_down, int64_t now_ms)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        if (!graph->sources[i].is_remote)
            source_update_lag(&graph->sources[i], now_ms);
    }
    for (size_t i = 0; i < graph->all_count; i++) {
        if (!graph->all_tables[i]->is_remote)
            update_table(graph->all_tables[i], target_is_down, now_ms);
    }
}
