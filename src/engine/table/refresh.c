/* Tells each part of a table that a refresh has been sealed, and what became of it. */
#include "refresh.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"

/* For a table in full mode. Its copies are in its group, and have been sealed before it. */
static bool may_have_new_result(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        const Table *read = table->lineage[i];
        if ((read->spec->hidden || read->spec->full) &&
            publication_has_changes(&read->next.publication))
            return true;
    }
    return table->node.depends_on_time || table->next.publication.trigger == TRIGGER_MANUAL;
}

Output table_begin_seal(Table *table, int64_t clock_us)
{
    int64_t current_ms =
        table_lag_note_sealed(&table->metrics.lag, table_sources_behind_since_ms(table));
    publication_begin(&table->next, &table->schedule, current_ms);
    table_schedule_note_sealed(&table->schedule);
    return publication_start_rows(&table->next, &table->node, clock_us);
}

const Publication *table_end_seal(Table *table)
{
    const Publication *publication = &table->next.publication;
    publication_end_rows(&table->next, &table->node);
    publication_set_run_query(&table->next, table->spec->full && may_have_new_result(table));
    published_note_sealed(&table->published, publication);
    if (publication->trigger == TRIGGER_SCHEDULE || publication->trigger == TRIGGER_DOWNSTREAM)
        table_lag_note_due(&table->metrics.lag, clock_steady_ms());
    return publication;
}

static void note_commit(Table *table)
{
    published_confirm(&table->published, &table->next.publication);
    table_schedule_confirm(&table->schedule);
    if (table->successor)
        published_set_refresh_id(&table->successor->published, table->published.refresh_id);
}

void table_confirm(Table *table, int64_t sealing_ms, int64_t duration_ms)
{
    const Publication *publication = &table->next.publication;
    duration_ms += table->ids.allocation.job.duration_ms;
    if (!publication->whole)
        table_schedule_note_duration(&table->schedule, sealing_ms + duration_ms);
    else if (!table->spec->full && !table->spec->hidden)
        log_write(LOG_INFO, "table \"%s\": built, %lld rows", table->spec->def.name.display,
                  (long long)publication->after.count);
    table_metrics_note_refresh(&table->metrics, publication, duration_ms);
    note_commit(table);
    table_node_confirm(&table->node);
    publication_clear(&table->next);
}

void table_unseal(Table *table)
{
    if (table_is_sealed(table))
        table_node_unseal(&table->node);
    publication_clear(&table->next);
}

const Publication *table_begin_emptying(Table *table)
{
    publication_begin(&table->next, &table->schedule, table->metrics.lag.current_ms);
    publication_make_empty(&table->next, table->published.clock_us);
    table_schedule_note_sealed(&table->schedule);
    return &table->next.publication;
}

/* The next refresh of an emptied table must write every row, so the table is built again. */
void table_end_emptying(Table *table, bool has_committed)
{
    publication_clear(&table->next);
    if (!has_committed)
        return;
    note_commit(table);
    if (!table_is_building(table))
        table_rebuild(table, NULL);
    table_schedule_clear_due(&table->schedule);
    table_schedule_note_change(&table->schedule, clock_steady_ms());
}

void table_note_failure(Table *table)
{
    table_schedule_note_failure(&table->schedule);
    table_metrics_note_failure(&table->metrics);
}
