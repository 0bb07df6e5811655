/* Compares a table's checksum with the target's: after the claim, and at the target's frontier. */
#include "recovery.h"

#include "engine/source/source_repair.h"
#include "freshet/base/clock.h"
#include "readiness.h"

/* A refresh was sealed, and its outcome is not known. The target's checksum shows whether it
 * committed. */
static void resolve_sealed(TableNode *node, const StoredTableState *claimed, bool is_same_build)
{
    if (is_same_build && checksum_equal(claimed->checksum, node->result.sealed))
        table_node_confirm(node);
    else
        table_node_unseal(node);
}

static const char *cause_of_rebuild(const StoredTableState *claimed)
{
    if (claimed->no_data)
        return NULL;
    return claimed->populated ? "the target holds another definition's rows"
                              : "it was truncated or dropped in the target";
}

static void set_first_deadline(Table *table)
{
    TableSchedule *schedule = &table->schedule;
    bool has_changes = table->node.depends_on_time || table_is_behind(table);
    if (table->published.is_recovering || !has_changes ||
        (table->published.is_unpopulated && schedule->due_ms == 0))
        table_schedule_clear_due(schedule);
    if (has_changes)
        table_note_input(table, clock_steady_ms());
}

void table_recover(Table *table, const StoredTableState *claimed)
{
    const TableDef *def = &table->spec->def;
    table_cancel_comparison(table);
    table_note_claim(table);
    publication_clear(&table->next);
    table_metrics_take_claim(&table->metrics, claimed);
    published_take_claim(&table->published, claimed);
    table_schedule_set_hold(&table->schedule, claimed->hold);

    bool is_same_build = claimed->populated && claimed->build_id == table->target.build_id;
    if (table_is_sealed(table))
        resolve_sealed(&table->node, claimed, is_same_build);
    if (!table_is_building(table) && !is_same_build)
        table_rebuild(table, cause_of_rebuild(claimed));
    published_compare(&table->published, claimed, is_same_build, &table->node.result);

    if (def->no_data && claimed->refresh_id == 0)
        table_schedule_request(
            &table->schedule,
            &(RequestedRefresh){ .by = def, .trigger = TRIGGER_BUILD, .no_data = true });
    set_first_deadline(table);
}

bool table_can_recover(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        if (source_is_stuck(source) &&
            !offsets_reach(&source->position.offsets, &table->published.offsets[i]))
            return false;
    }
    return !table_is_refused_ids(table);
}

/* The table was published at that frontier, so any snapshot had been settled by then. */
static void start_comparison(Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (offsets_equal(&table->sources[i]->position.offsets, &table->published.offsets[i]) &&
            !source_settle(table->sources[i]))
            return;
    }
    TableNode *node = &table->node;
    table_set_comparison(table,
                         barrier_seal(&(SealOptions){
                             .tables = &node, .count = 1, .clock_us = table->published.clock_us }));
}

static bool uses_ids(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        if (table->lineage[i]->spec->def.mappings.count)
            return true;
    }
    return false;
}

/* A comparison that lacks ids must be made again at the same frontier. */
bool table_needs_frontier(const Table *table)
{
    return table->published.is_recovering && (!table->comparison || uses_ids(table));
}

bool table_advance_recovery(Table *table)
{
    if (!table->comparison && table_reaches_published(table) &&
        table_node_has_scanned(&table->node) && !table_awaits_ids(table))
        start_comparison(table);
    if (table_needs_frontier(table) && table_reaches_published(table) &&
        table_node_is_far_behind(&table->node))
        table_rebuild(table, "other tables cannot wait until it has caught up with the target");
    return !table_needs_frontier(table);
}

void table_poll_comparison(Table *table)
{
    if (!table->comparison || barrier_outcome(table->comparison) == BARRIER_RUNNING)
        return;
    BarrierOutcome outcome = barrier_end(table->comparison);
    table_set_comparison(table, NULL);
    if (outcome != BARRIER_PASSED)
        return;

    published_end_recovery(&table->published);
    if (checksum_equal(table->node.result.sealed, table->published.expected))
        table_node_confirm(&table->node);
    else
        table_rebuild(table, "the target's rows are not those that the events give");
    if (!table->node.depends_on_time && !table_is_behind(table))
        table_schedule_clear_due(&table->schedule);
}
