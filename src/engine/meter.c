/* Lag is the age of the oldest change that has not arrived, so that of an idle table is zero. */
#include "meter.h"

#include "freshet/base/clock.h"
#include "graph.h"

void meter_survey(Feed *feed, const Offsets *end)
{
    offsets_copy(&feed->surveyed_end, end);
    if (offsets_reach(&feed->offsets, end))
        feed->meter.drained_ms = clock_wall_ms();
}

void meter_seal(TableMeter *meter)
{
    /* An earlier one that the target did not take is part of this one. */
    if (!meter->sealed_ms)
        meter->sealed_ms = meter->waiting_ms;
    meter->waiting_ms = 0;
}

/* From the table's own arrivals, and from the backlog of its sources. */
static int64_t lag_since_ms(const Table *table, int64_t arrived_ms)
{
    int64_t lag_ms = arrived_ms ? clock_steady_ms() - arrived_ms : 0;
    for (size_t i = 0; i < table->target.source_count; i++) {
        int64_t source_ms = meter_source_lag_ms(table->feeds[i]);
        lag_ms = MAX(lag_ms, source_ms);
    }
    return lag_ms;
}

void meter_refresh(Table *table, int64_t duration_ms)
{
    TableMeter *meter = &table->meter;
    const Publication *publication = &table->publication;
    int64_t freshness_ms = table->spec->def.freshness_ms;
    meter->refreshes++;
    meter->refresh_ms += (uint64_t)duration_ms;
    meter->builds += publication->whole;
    meter->rows_written += publication->added.record_count + publication->changed.record_count +
                           publication->gone.record_count;
    meter->freshness_misses += freshness_ms && publication->trigger == TRIGGER_FRESHNESS &&
                               lag_since_ms(table, meter->sealed_ms) > freshness_ms;
    meter->last_refresh_ms = clock_wall_ms();
    meter->last_duration_ms = duration_ms;
    meter->sealed_ms = 0;
}

int64_t meter_source_lag_ms(const Feed *feed)
{
    /* What is unread came after the last event that was read, and after there was none. */
    int64_t since_ms = MAX(feed->kafka_time_ms, feed->meter.drained_ms);
    if (!since_ms || offsets_reach(&feed->offsets, &feed->surveyed_end))
        return 0;
    int64_t now_ms = clock_wall_ms();
    return MAX(now_ms - since_ms, 0);
}

int64_t meter_table_lag_ms(const Table *table)
{
    const TableMeter *meter = &table->meter;
    int64_t oldest_ms = meter->sealed_ms ? meter->sealed_ms : meter->waiting_ms;
    return lag_since_ms(table, table_is_behind(table) ? oldest_ms : 0);
}

int64_t meter_end_offset(const Feed *feed, size_t partition)
{
    return MAX(offsets_get(&feed->surveyed_end, partition), offsets_get(&feed->offsets, partition));
}

uint64_t meter_offsets_left(const Feed *feed, const Offsets *offsets)
{
    uint64_t left = 0;
    for (size_t i = 0; i < MAX(feed->surveyed_end.count, feed->offsets.count); i++) {
        int64_t distance = meter_end_offset(feed, i) - MAX(offsets_get(offsets, i), 0);
        left += (uint64_t)MAX(distance, 0);
    }
    return left;
}

typedef struct Saved {
    const char *name;
    FeedMeter feed;
    TableMeter table;
} Saved;

struct SavedMeters {
    Saved *list;
    size_t count;
};

SavedMeters *meter_save(const Graph *graph, Arena *arena)
{
    SavedMeters *saved = ARENA_NEW(arena, SavedMeters, 1);
    for (const Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++)
        *ARENA_PUSH(arena, saved->list, saved->count) =
            (Saved){ arena_strdup(arena, feed->source->name.display), .feed = feed->meter };
    for (const Table *table = graph->tables; table < graph->tables + graph->table_count; table++)
        *ARENA_PUSH(arena, saved->list, saved->count) =
            (Saved){ arena_strdup(arena, table->spec->def.name.display), .table = table->meter };
    return saved;
}

static Saved find(const SavedMeters *saved, Name name)
{
    for (size_t i = 0; saved && i < saved->count; i++) {
        if (strcmp(saved->list[i].name, name.display) == 0)
            return saved->list[i];
    }
    return (Saved){ 0 };
}

void meter_restore(Graph *graph, const SavedMeters *saved)
{
    for (size_t i = 0; i < graph->feed_count; i++)
        graph->feeds[i].meter = find(saved, graph->feeds[i].source->name).feed;
    for (size_t i = 0; i < graph->table_count; i++)
        graph->tables[i].meter = find(saved, graph->tables[i].spec->def.name).table;
}
