/*
 * Where a table stands with the target.
 *
 * A table is a pure function of its frontier, and a tally identifies its contents. Recovery rests
 * on those two facts: whatever crashed and whenever, either the target's tally is one that the
 * checkpoint knows, or it is the one that the state will have at the target's frontier. If it is
 * neither, the table is built again, which is the one repair.
 */
#include "engine/graph/flow.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "table.h"

void table_drop_publication(Table *table)
{
    spool_free(&table->publication.added);
    spool_free(&table->publication.changed);
    spool_free(&table->publication.gone);
    spool_free(&table->publication.former);
    arena_free(&table->publication_arena);
    table->sealed = false;
}

/* The target has what was sealed. */
static void accept_sealed(Table *table, Tally tally)
{
    pending_confirm(table->pending);
    table_drop_publication(table);
    table->published = tally;
    table->whole = false;
}

void table_unseal(Table *table)
{
    pending_unseal(table->pending);
    table_drop_publication(table);
}

void table_recover(Table *table, const Published *published)
{
    lag_start_table(&table->meter.lag, published->lag_ms);
    if (!table->meter.refreshes)
        table->meter.last_duration_ms = published->duration_ms;
    table->refresh_id = published->refresh_id;
    table->floor_clock_us = published->clock_us;
    for (size_t i = 0; i < table->target.source_count; i++)
        offsets_copy(&table->floors[i], &published->offsets[i]);
    bool same_build = published->populated && published->build_id == table->target.build_id;
    if (table->sealed && same_build && tally_equal(published->tally, table->sealed_tally))
        accept_sealed(table, published->tally);
    else if (table->sealed)
        table_unseal(table);

    const TableDef *def = &table->spec->def;
    table->paused = published->hold != HOLD_NONE;
    table->stopped = published->hold == HOLD_STOPPED;
    table->unpopulated = published->no_data;
    table->unfurnished = published->unfurnished;
    if (!table->whole && !same_build)
        table_rebuild(table, published->no_data     ? NULL
                             : published->populated ? "the target holds another definition's rows"
                                                    : "it was truncated or dropped in the target");
    table->outdated = !same_build && !published->no_data;
    table->is_lost = published->refresh_id > 0 && !published->populated && !published->no_data;
    table->recovering = !table->whole && !tally_equal(published->tally, table->published);
    table->expected = published->tally;
    if (def->no_data && published->refresh_id == 0)
        table_demand(table, &(Demand){ .by = def, .trigger = TRIGGER_BUILD, .no_data = true });

    bool has_news = table->ticks || table_is_behind(table);
    if (table->recovering || !has_news || (table->unpopulated && table->due_ms == 0))
        table->due_ms = NEVER_MS;
    if (has_news)
        table_note_input(table, clock_steady_ms());
}

void table_arrive(Table *table)
{
    table->recovering = false;
    if (tally_equal(pending_seal(table->pending, table->published, NULL), table->expected))
        accept_sealed(table, table->expected);
    else
        table_rebuild(table, "the target's rows are not those that the events give");
    if (!table->ticks && !table_is_behind(table))
        table->due_ms = NEVER_MS;
}

const Offsets *table_floor(const Table *table, const Source *source)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (table->sources[i] == source)
            return &table->floors[i];
    }
    return &source->offsets;
}

bool table_reaches_floors(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!offsets_reach(&table->sources[i]->offsets, &table->floors[i]))
            return false;
    }
    return true;
}

bool table_has_caught_up(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!table->sources[i]->caught_up)
            return false;
    }
    return table_is_built(table);
}

bool table_is_behind(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!offsets_reach(&table->floors[i], &table->sources[i]->offsets))
            return true;
    }
    return table->whole || table->sealed || table->unfurnished ||
           !pending_is_empty(table->pending) || pipeline_wanted_count(table->pipeline);
}

bool table_is_ready(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Source *source = table->sources[i];
        if (!source_may_publish(source) || (table->whole && !source->caught_up) ||
            (source->flow->stop_at_end && !source_is_settled(source)))
            return false;
    }
    return table_is_built(table) && !table->recovering && table_reaches_floors(table) &&
           doubt_check_columns(table, NULL);
}

/* For a full table, whose copies are in its group and are sealed before it. */
static bool has_new_input(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        const Table *read = table->lineage[i];
        const Publication *news = &read->publication;
        if ((read->spec->hidden || read->spec->full) &&
            (news->whole || news->added.record_count || news->changed.record_count ||
             news->gone.record_count))
            return true;
    }
    return table->ticks || table->publication.trigger == TRIGGER_MANUAL;
}

static Trigger trigger_of(const Table *table)
{
    const TableDef *def = &table->spec->def;
    if (table->demand.by && !(table->outdated && table->demand.trigger == TRIGGER_WAIT))
        return table->demand.trigger;
    if (table->whole && !table->unpopulated)
        return TRIGGER_BUILD;
    return def->schedule     ? TRIGGER_SCHEDULE
           : def->downstream ? TRIGGER_DOWNSTREAM
                             : TRIGGER_FRESHNESS;
}

static Publication *start_publication(Table *table)
{
    Publication *publication = &table->publication;
    const char *partition = table->demand.partition;
    publication->refresh_id = table->refresh_id + 1;
    publication->trigger = trigger_of(table);
    publication->partition = partition ? arena_strdup(&table->publication_arena, partition) : NULL;
    publication->no_data = table->demand.no_data;
    table->demand.sealed = true;
    return publication;
}

void table_prepare_emptying(Table *table)
{
    Publication *publication = start_publication(table);
    publication->whole = true;
    publication->run_query = false;
    publication->before = publication->after = (Tally){ 0 };
    publication->clock_us = table->floor_clock_us;
    publication->current_ms = table->meter.lag.current_ms;
    publication->source_time_ms = publication->kafka_time_ms = 0;
    publication->highest_ids = NULL;
    for (size_t i = 0; i < table->target.source_count; i++)
        offsets_free(&publication->offsets[i]);
}

static void end_publication(Table *table)
{
    table->refresh_id = table->publication.refresh_id;
    table->outdated = table->is_lost = table->unfurnished = false;
    table->unpopulated = table->publication.no_data;
    if (table->demand.sealed)
        table_demand(table, NULL);
    if (table->successor)
        table->successor->refresh_id = table->refresh_id;
}

void table_confirm_emptying(Table *table)
{
    end_publication(table);
    table_drop_publication(table);
    if (!table->whole)
        table_rebuild(table, NULL);
    table->due_ms = NEVER_MS;
    table_note_time(table, clock_steady_ms());
}

void table_seal(Table *table, int64_t clock_us)
{
    Publication *publication = start_publication(table);
    publication->whole = table->whole;
    publication->before = table->published;
    publication->after = pending_seal(table->pending, table->published, publication);
    publication->run_query = table->spec->full && has_new_input(table);
    publication->clock_us = table->floor_clock_us = clock_us;
    publication->source_time_ms = publication->kafka_time_ms = 0;
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Source *source = table->sources[i];
        offsets_copy(&publication->offsets[i], &source->offsets);
        offsets_copy(&table->floors[i], &source->offsets);
        publication->source_time_ms = MAX(publication->source_time_ms, source->source_time_ms);
        publication->kafka_time_ms = MAX(publication->kafka_time_ms, source->kafka_time_ms);
    }

    const IdMappings *mappings = &table->spec->def.mappings;
    Arena *arena = &table->publication_arena;
    publication->highest_ids = mappings->count ? ARENA_NEW(arena, IdEntry, mappings->count) : NULL;
    for (size_t i = 0; i < mappings->count; i++)
        pipeline_highest_id(table->pipeline, mappings->items[i].name.display, arena,
                            &publication->highest_ids[i]);
    table->sealed = true;
    table->sealed_tally = publication->after;
    lag_note_seal(table);
    publication->current_ms = table->meter.lag.sealed_ms;
}

void table_confirm(Table *table, int64_t duration_ms)
{
    const Publication *publication = &table->publication;
    duration_ms += table->allocation.job.duration_ms;
    if (!publication->whole)
        table->publish_ms = MAX(duration_ms, table->publish_ms * 7 / 8);
    else if (!table->spec->full && !table->spec->hidden)
        log_write(LOG_INFO, "table \"%s\": built, %lld rows", table->spec->def.name.display,
                  (long long)publication->after.count);
    meter_refresh(table, duration_ms);
    end_publication(table);
    accept_sealed(table, publication->after);
}
