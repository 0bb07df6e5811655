/* Drives the dataflow as a worker does: build between batches, then flush, seal and confirm. */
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

/* The rows of a hidden copy are kept too, for PostgreSQL to run a query in full mode over them. */
static void add_table(Steps *steps, const ProjectTable *spec)
{
    const Project *project = steps->options->project;
    Arena *arena = &steps->arena;
    const char *name = arena_printf(arena, "rows/%zu", steps->table_count);
    ReplayedTable *table = &steps->tables[steps->table_count++];
    dataflow_add_table(steps->dataflow, &table->node, project, spec,
                       dataflow_find_inputs(steps->dataflow, project, spec, arena), arena);
    table->is_shown = is_shown(steps->options, spec);
    Index *rows =
        table->is_shown || spec->hidden ? store_index(steps->dataflow->store, name) : NULL;
    sorted_rows_init(&table->output, spec, rows, arena);
}

static void open_tables(Steps *steps)
{
    for (size_t i = 0; i < steps->table_count; i++)
        table_node_open(&steps->tables[i].node, arena_printf(&steps->arena, "table/%zu/", i), NULL);
    steps->are_open = true;
}

static void complete_builds(Steps *steps)
{
    if (!steps->are_open)
        open_tables(steps);
    while (dataflow_build(steps->dataflow, DELTA_ROWS))
        store_maintain(steps->dataflow->store, false);
}

void steps_init(Steps *steps, const ReplayOptions *options, const bool *needed, Dataflow *dataflow)
{
    const Project *project = options->project;
    *steps = (Steps){ .options = options, .dataflow = dataflow };
    steps->tables = ARENA_NEW(&steps->arena, ReplayedTable, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        if (needed[i])
            add_table(steps, &project->tables[i]);
    }
    if (options->build_after == 0)
        complete_builds(steps);
}

void steps_free(Steps *steps)
{
    for (size_t i = 0; i < steps->table_count; i++)
        sorted_rows_free(&steps->tables[i].output);
    arena_free(&steps->arena);
}

static int64_t clock_us(const Steps *steps)
{
    const int64_t year_10000_ms = INT64_C(253402300800000);
    const int64_t *fixed_us = steps->options->now_us;
    return fixed_us ? *fixed_us : MIN(steps->newest_ms, year_10000_ms) * 1000 - UNIX_EPOCH_US;
}

/* The tables that it reads have been published before it, so only its own ids can be missing. */
static void flush_and_seal(const Steps *steps, ReplayedTable *table)
{
    while (!table_node_flush(&table->node, clock_us(steps)))
        replay_ids_supply(steps->dataflow->store, &table->node);
    Output output = sorted_rows_output(&table->output);
    result_seal(&table->node.result, table->output.rows ? &output : NULL);
}

/* This is a TableTask. Changes are reported one table at a time, so then it only flushes. */
static void seal_in_parallel(void *context, TableNode *node)
{
    const Steps *steps = context;
    if (steps->options->on_step || !table_node_has_scanned(node))
        table_node_flush(node, clock_us(steps));
    else
        flush_and_seal(steps, (ReplayedTable *)node);
}

static void publish(Steps *steps, ReplayedTable *table)
{
    const ReplayOptions *options = steps->options;
    Store *store = steps->dataflow->store;
    SortedRows *sorted = &table->output;
    bool reports_changes = options->on_step && table->is_shown;
    if (reports_changes)
        sorted_rows_record_changes(sorted, store_index(store, "changes"));
    if (!table->node.result.is_sealed)
        flush_and_seal(steps, table);
    result_confirm(&table->node.result);
    if (reports_changes) {
        options->on_step(options->context, steps->step_count,
                         (RowCursor){ .table = sorted->table, .index = sorted->changes });
        sorted_rows_record_changes(sorted, NULL);
        store_drop(store, "changes");
    }
}

static uint64_t count_rows_in(const Steps *steps)
{
    uint64_t count = 0;
    for (size_t i = 0; i < steps->table_count; i++)
        count += table_node_rows_in(&steps->tables[i].node);
    return count;
}

/* As in a worker, a table is first published when its build is complete. */
static void end_step(Steps *steps)
{
    steps->step_count++;
    if (!steps->are_open)
        return;
    dataflow_run_in_parallel(steps->dataflow, seal_in_parallel, steps);
    for (size_t i = 0; i < steps->table_count; i++) {
        if (table_node_has_scanned(&steps->tables[i].node))
            publish(steps, &steps->tables[i]);
    }
    steps->published_rows_in = count_rows_in(steps);
}

static bool is_step_full(const Steps *steps, uint64_t event_count)
{
    return event_count % steps->options->step_events == 0;
}

bool steps_stop_at(const Steps *steps, uint64_t event_count)
{
    return is_step_full(steps, event_count) || event_count == steps->options->build_after;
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
        dataflow_build(steps->dataflow, steps->options->step_events);
    for (size_t i = 0; steps->are_open && i < steps->table_count; i++)
        replay_ids_supply(steps->dataflow->store, &steps->tables[i].node);
    if (ends_step)
        end_step(steps);
    store_maintain(steps->dataflow->store, false);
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
    if (!is_step_full(steps, steps->event_count) || has_unpublished_table(steps) ||
        count_rows_in(steps) != steps->published_rows_in)
        end_step(steps);
}
