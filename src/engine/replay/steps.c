/* Drives the dataflow as a worker does: build between batches, then seal and confirm. */
#include "steps.h"

#include "freshet/types/datetime.h"
#include "ids.h"

static bool is_shown(const ReplayOptions *options, const ProjectTable *spec)
{
    for (size_t i = 0; i < options->shown_count; i++) {
        if (options->shown[i] == spec)
            return true;
    }
    return false;
}

static void add_table(Steps *steps, const ProjectTable *spec)
{
    const Project *project = steps->options->project;
    Arena *arena = &steps->arena;
    ReplayedTable *table = &steps->tables[steps->table_count++];
    dataflow_add_table(steps->dataflow, &table->node, spec,
                       dataflow_find_inputs(steps->dataflow, project, spec, arena), arena);
    table->is_shown = is_shown(steps->options, spec);
    steps->uses_ids |= spec->def.mappings.count > 0;
}

/* The rows of a hidden copy are kept too, for PostgreSQL to run a query in full mode over them. */
static void open_tables(Steps *steps)
{
    Arena *arena = &steps->arena;
    for (size_t i = 0; i < steps->table_count; i++) {
        ReplayedTable *table = &steps->tables[i];
        TableNode *node = &table->node;
        table_node_open(node, arena_printf(arena, "table/%zu/", i), NULL);
        if (table->is_shown || node->spec->hidden)
            sorted_rows_open(&table->output, node->spec, steps->dataflow->store,
                             arena_printf(arena, "rows/%zu/", i), node->shard_count);
    }
    steps->are_open = true;
}

/* Unlike dataflow_build, it flushes nothing, since the rows of an early flush would use up ids. */
static void complete_builds(Steps *steps)
{
    if (!steps->are_open)
        open_tables(steps);
    for (size_t i = 0; i < steps->table_count; i++) {
        TableNode *node = &steps->tables[i].node;
        while (table_node_is_scanning(node)) {
            dataflow_wait_for_room(steps->dataflow);
            if (!table_node_build(node, DELTA_ROWS))
                dataflow_wait_until_idle(steps->dataflow);
            store_maintain(steps->dataflow->store, false);
        }
    }
}

/* It waits first, so that how far a build gets in a step does not depend on timing. */
static void build_for_one_step(const Steps *steps)
{
    for (size_t i = 0; i < steps->table_count; i++) {
        TableNode *node = &steps->tables[i].node;
        if (!table_node_is_scanning(node))
            continue;
        dataflow_wait_until_idle(steps->dataflow);
        table_node_build(node, steps->options->step_events);
    }
}

void steps_init(Steps *steps, const ReplayOptions *options, const bool *needed, Dataflow *dataflow)
{
    const Project *project = options->project;
    *steps = (Steps){ .options = options, .dataflow = dataflow };
    steps->tables = ARENA_NEW(&steps->arena, ReplayedTable, project->table_count);
    steps->sealed = ARENA_NEW(&steps->arena, TableNode *, project->table_count);
    steps->outputs = ARENA_NEW(&steps->arena, Output, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        if (needed[i])
            add_table(steps, &project->tables[i]);
    }
    if (options->build_after == 0)
        complete_builds(steps);
}

void steps_free(Steps *steps)
{
    if (steps->barrier)
        barrier_end(steps->barrier);
    for (size_t i = 0; i < steps->table_count; i++)
        sorted_rows_close(&steps->tables[i].output);
    arena_free(&steps->arena);
}

static int64_t clock_us(const Steps *steps)
{
    const int64_t year_10000_ms = INT64_C(253402300800000);
    const int64_t *fixed_us = steps->options->now_us;
    return fixed_us ? *fixed_us : MIN(steps->newest_ms, year_10000_ms) * 1000 - UNIX_EPOCH_US;
}

/* One table is served at a time, when all are idle, so that the same values get the same ids. */
static void supply_ids(const Steps *steps)
{
    for (size_t i = 0; steps->uses_ids && steps->are_open && i < steps->table_count; i++) {
        do
            dataflow_wait_until_idle(steps->dataflow);
        while (replay_ids_supply(steps->dataflow->store, &steps->tables[i].node));
    }
}

static void write_and_record(void *context, size_t shard, const RowChange *changes, size_t count)
{
    ReplayedTable *table = context;
    Output outputs[] = { sorted_rows_output(&table->output), sorted_rows_output(&table->changes) };
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        outputs[i].write(outputs[i].context, shard, changes, count);
}

static Output open_output(const Steps *steps, ReplayedTable *table)
{
    if (!table->is_shown || !steps->options->on_step)
        return table->output.shard_count ? sorted_rows_output(&table->output) : (Output){ 0 };
    sorted_rows_open(&table->changes, table->node.spec, steps->dataflow->store, "changes/", 1);
    return (Output){ write_and_record, table, .is_parallel = true };
}

static void start_barrier(Steps *steps)
{
    steps->barrier = barrier_seal(&(SealOptions){ .tables = steps->sealed,
                                                  .count = steps->sealed_count,
                                                  .outputs = steps->outputs,
                                                  .clock_us = steps->clock_us });
}

/* A barrier is abandoned only if a table has lost rows, which replay_check reports. */
static void finish_publishing(Steps *steps)
{
    while (steps->barrier) {
        barrier_wait(steps->barrier);
        if (barrier_outcome(steps->barrier) == BARRIER_ABANDONED)
            dataflow_wait_until_idle(steps->dataflow);
        BarrierOutcome outcome = barrier_end(steps->barrier);
        steps->barrier = NULL;
        for (size_t i = 0; outcome == BARRIER_PASSED && i < steps->sealed_count; i++)
            table_node_confirm(steps->sealed[i]);
        if (outcome == BARRIER_WANTS_IDS) {
            supply_ids(steps);
            start_barrier(steps);
        }
    }
}

static void report_changes(const Steps *steps)
{
    const ReplayOptions *options = steps->options;
    dataflow_wait_until_idle(steps->dataflow);
    for (size_t i = 0; i < steps->table_count; i++) {
        SortedRows *changes = &steps->tables[i].changes;
        if (changes->shard_count)
            options->on_step(options->context, steps->step_count, row_cursor_of(changes));
        sorted_rows_close(changes);
    }
}

/* The rows that sources have given the tables. Those from other tables only follow from these. */
static uint64_t count_source_rows(const Steps *steps)
{
    uint64_t count = 0;
    for (size_t i = 0; i < steps->table_count; i++) {
        const TableNode *node = &steps->tables[i].node;
        for (size_t n = 0; n < node->input_count; n++)
            count += node->inputs[n].from.source ? node->inputs[n].edge.row_count : 0;
    }
    return count;
}

/* As in a worker, a table is first published when its build is complete. */
static void end_step(Steps *steps)
{
    steps->step_count++;
    if (!steps->are_open)
        return;
    finish_publishing(steps);
    steps->sealed_count = 0;
    for (ReplayedTable *table = steps->tables; table < steps->tables + steps->table_count;
         table++) {
        if (!table_node_has_scanned(&table->node))
            continue;
        steps->outputs[steps->sealed_count] = open_output(steps, table);
        steps->sealed[steps->sealed_count++] = &table->node;
    }
    steps->clock_us = clock_us(steps);
    if (steps->sealed_count)
        start_barrier(steps);
    if (steps->uses_ids || steps->options->on_step)
        finish_publishing(steps);
    if (steps->options->on_step)
        report_changes(steps);
    steps->published_rows_in = count_source_rows(steps);
}

static bool is_step_full(const Steps *steps, uint64_t event_count)
{
    return event_count % steps->options->step_events == 0;
}

void steps_note_events(Steps *steps, const Event *events, size_t count)
{
    steps->event_count += count;
    for (size_t i = 0; i < count; i++)
        steps->newest_ms = MAX(steps->newest_ms, events[i].time_ms);
    if (!steps->are_open && steps->event_count >= steps->options->build_after)
        open_tables(steps);

    bool ends_step = count && is_step_full(steps, steps->event_count);
    if (steps->are_open && ends_step)
        build_for_one_step(steps);
    supply_ids(steps);
    if (ends_step)
        end_step(steps);
    store_maintain(steps->dataflow->store, false);
    dataflow_wait_for_room(steps->dataflow);
}

static bool has_unpublished_table(const Steps *steps)
{
    for (size_t i = 0; i < steps->table_count; i++) {
        if (steps->tables[i].node.result.awaits_first_refresh)
            return true;
    }
    return false;
}

/* Settling the last snapshots can change rows after the last event. */
void steps_finish(Steps *steps)
{
    complete_builds(steps);
    finish_publishing(steps);
    if (!is_step_full(steps, steps->event_count) || has_unpublished_table(steps) ||
        count_source_rows(steps) != steps->published_rows_in)
        end_step(steps);
    finish_publishing(steps);
    dataflow_wait_until_idle(steps->dataflow);
}
