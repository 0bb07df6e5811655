/* See meter.h. */
#include "metrics.h"

#include "engine/graph/graph.h"
#include "freshet/base/clock.h"

void meter_survey(Source *source, const Survey *survey)
{
    offsets_copy(&source->surveyed_end, &survey->high);
    lag_note_survey(&source->meter.lag, survey);
}

void meter_close(FeedMeter *meter)
{
    offsets_free(&meter->lag.awaited_end);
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
                               lag_since_ms(meter->lag.current_ms) > freshness_ms;
    meter->last_refresh_ms = clock_wall_ms();
    meter->last_duration_ms = duration_ms;
    lag_note_refresh(&meter->lag);
}

int64_t meter_source_lag_ms(const Source *source)
{
    return lag_since_ms(lag_source_behind_ms(source));
}

int64_t meter_table_lag_ms(const Table *table)
{
    return lag_since_ms(lag_table_behind_ms(table));
}

int64_t meter_end_offset(const Source *source, size_t partition)
{
    return MAX(offsets_get(&source->surveyed_end, partition),
               offsets_get(&source->offsets, partition));
}

uint64_t meter_offsets_left(const Source *source, const Offsets *offsets)
{
    uint64_t left = 0;
    for (size_t i = 0; i < MAX(source->surveyed_end.count, source->offsets.count); i++) {
        int64_t distance = meter_end_offset(source, i) - MAX(offsets_get(offsets, i), 0);
        left += (uint64_t)MAX(distance, 0);
    }
    return left;
}

typedef struct Saved {
    const char *name;
    FeedMeter source;
    TableMeter table;
} Saved;

struct SavedMeters {
    Saved *list;
    size_t count;
};

SavedMeters *meter_save(const Graph *graph, Arena *arena)
{
    SavedMeters *saved = ARENA_NEW(arena, SavedMeters, 1);
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++)
        *ARENA_PUSH(arena, saved->list, saved->count) =
            (Saved){ arena_strdup(arena, source->def->name.display), .source = source->meter };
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
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        source->meter = find(saved, source->def->name).source;
        source->meter.lag.awaited_end = (Offsets){ 0 }; /* it was freed with the old graph */
    }
    for (size_t i = 0; i < graph->table_count; i++)
        graph->tables[i].meter = find(saved, graph->tables[i].spec->def.name).table;
}
