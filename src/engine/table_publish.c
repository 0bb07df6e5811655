/*
 * Where a table stands with the target.
 *
 * A table is a pure function of its frontier, and a tally identifies its contents. Recovery rests
 * on those two facts: whatever crashed and whenever, either the target's tally is one that the
 * checkpoint knows, or it is the one that the state will have at the target's frontier. If it is
 * neither, the table is built again, which is the one repair.
 */
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/catalog/schedule.h"
#include "table.h"

void table_drop_publication(Table *table)
{
    spool_free(&table->publication.added);
    spool_free(&table->publication.changed);
    spool_free(&table->publication.gone);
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
    table->refresh_id = published->refresh_id;
    table->floor_clock_us = published->clock_us;
    for (size_t i = 0; i < table->target.source_count; i++)
        offsets_copy(&table->floors[i], &published->offsets[i]);
    bool same_build = published->populated && published->build_id == table->target.build_id;
    if (table->sealed && same_build && tally_equal(published->tally, table->sealed_tally))
        accept_sealed(table, published->tally);
    else if (table->sealed)
        table_unseal(table);

    if (!table->whole && !same_build)
        table_rebuild(table, published->populated ? "the target holds another definition's rows"
                                                  : "it was truncated or dropped in the target");
    table->recovering = !table->whole && !tally_equal(published->tally, table->published);
    table->expected = published->tally;
    if (table->ticks || table_is_behind(table))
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

const Offsets *table_floor(const Table *table, const Feed *feed)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (table->feeds[i] == feed)
            return &table->floors[i];
    }
    return &feed->offsets;
}

bool table_reaches_floors(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!offsets_reach(&table->feeds[i]->offsets, &table->floors[i]))
            return false;
    }
    return true;
}

bool table_has_caught_up(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!table->feeds[i]->caught_up)
            return false;
    }
    return table_is_built(table);
}

bool table_is_behind(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!offsets_reach(&table->floors[i], &table->feeds[i]->offsets))
            return true;
    }
    return table->whole || table->sealed || !pending_is_empty(table->pending) ||
           pipeline_wanted_count(table->pipeline);
}

bool table_is_ready(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Feed *feed = table->feeds[i];
        if (feed->incomplete || feed->partitions == 0 || (table->whole && !feed->caught_up))
            return false;
    }
    return table_is_built(table) && !table->recovering && table_reaches_floors(table);
}

/* Freshness is a deadline: leave time to publish, and for the event's way here. */
static int64_t allowed_wait_ms(const Table *table)
{
    const TableDef *def = &table->spec->def;
    if (def->schedule) {
        int64_t now_ms = clock_wall_ms();
        return schedule_next_ms(def->schedule, def->zone, now_ms) - now_ms;
    }
    int64_t lead_ms = def->freshness_ms / 4 + 2 * table->publish_ms;
    return MAX(def->freshness_ms - lead_ms, def->freshness_ms / 10);
}

void table_note_time(Table *table, int64_t now_ms)
{
    if (table->due_ms == NEVER_MS && !table->spec->def.downstream)
        table->due_ms = now_ms + allowed_wait_ms(table);
}

void table_note_input(Table *table, int64_t received_ms)
{
    if (table->whole && !table->sealed)
        table->due_ms = MIN(table->due_ms, received_ms);
    else
        table_note_time(table, received_ms);
}

void table_hurry(Table *table)
{
    if (table->ticks || table_is_behind(table))
        table->due_ms = 0;
}

/* For a full table, whose copies are in its group and are sealed before it. */
static bool has_new_input(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        const Table *read = table->lineage[i];
        const Publication *news = &read->publication;
        if (read->group == table->group && (news->whole || news->added.record_count ||
                                            news->changed.record_count || news->gone.record_count))
            return true;
    }
    return table->ticks;
}

void table_seal(Table *table, int64_t clock_us)
{
    Publication *publication = &table->publication;
    publication->refresh_id = table->refresh_id + 1;
    publication->whole = table->whole;
    publication->before = table->published;
    publication->after = pending_seal(table->pending, table->published, publication);
    publication->run_query = table->spec->full && has_new_input(table);
    publication->clock_us = table->floor_clock_us = clock_us;
    publication->source_time_ms = publication->kafka_time_ms = 0;
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Feed *feed = table->feeds[i];
        offsets_copy(&publication->offsets[i], &feed->offsets);
        offsets_copy(&table->floors[i], &feed->offsets);
        publication->source_time_ms = MAX(publication->source_time_ms, feed->source_time_ms);
        publication->kafka_time_ms = MAX(publication->kafka_time_ms, feed->kafka_time_ms);
    }

    const IdMappings *mappings = &table->spec->def.mappings;
    Arena *arena = &table->publication_arena;
    publication->highest_ids = mappings->count ? ARENA_NEW(arena, IdEntry, mappings->count) : NULL;
    for (size_t i = 0; i < mappings->count; i++)
        pipeline_highest_id(table->pipeline, mappings->items[i].name.display, arena,
                            &publication->highest_ids[i]);
    table->sealed = true;
    table->sealed_tally = publication->after;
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
    table->refresh_id = publication->refresh_id;
    accept_sealed(table, publication->after);
}
