/*
 * Opens, saves, rebuilds and closes a table.
 *
 * A table's record in the state directory has its node's part, and then its deadline.
 */
#include "table.h"

#include "engine/state/mirror_layout.h"
#include "engine/state/state_directory.h"
#include "engine/state/table_state.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

static void list_lineage(Table *table, Arena *arena)
{
    const TableNode *node = &table->node;
    TargetTable *target = &table->target;
    for (size_t i = 0; i < node->lineage_count; i++)
        *ARENA_PUSH(arena, table->lineage, table->lineage_count) = table_of_node(node->lineage[i]);
    for (size_t i = 0; i < node->source_count; i++) {
        *ARENA_PUSH(arena, table->sources, table->source_count) = source_of_node(node->sources[i]);
        *ARENA_PUSH(arena, target->sources, target->source_count) = node->sources[i]->def;
    }
}

static size_t count_inputs(const ProjectTable *spec)
{
    size_t count = spec->full_input_count;
    for (size_t i = 0; i < spec->read_count; i++)
        count += spec->reads[i] != &clock_source;
    return count;
}

static uint64_t build_id_of(const ProjectTable *spec, const NodeInput *inputs)
{
    size_t count = count_inputs(spec);
    uint64_t *ids = MEM_NEW(uint64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        ids[i] = inputs[i].source ? source_rows_hash(inputs[i].source->def)
                                  : table_of_node(inputs[i].table)->target.build_id;
    uint64_t build_id = table_build_id(spec, ids, count);
    free(ids);
    return build_id;
}

static void compute_build_ids(Table *table)
{
    size_t count = count_inputs(table->spec);
    uint64_t *former_ids = ARENA_NEW(&table->arena, uint64_t, count);
    table->input_fingerprints = ARENA_NEW(&table->arena, uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        const SourceNode *source = table->inputs[i].source;
        const TargetTable *input = source ? NULL : &table_of_node(table->inputs[i].table)->target;
        former_ids[i] = source ? source_fingerprint_of(source->def) : input->former_build_id;
        table->input_fingerprints[i] =
            source ? mirror_layout_hash(source->store, source->prefix) : input->build_id;
    }
    table->target.build_id = build_id_of(table->spec, table->inputs);
    table->target.former_build_id = table_former_build_id(table->spec, former_ids, count);
}

Table *table_new(const TableOptions *options)
{
    const ProjectTable *spec = options->spec->shared;
    Table *table = MEM_NEW(Table, 1);
    *table =
        (Table){ .spec = spec, .target = target_table_of(spec), .is_remote = options->is_remote };
    table->target.is_stored = spec->is_stored;
    Arena *arena = &table->arena;
    shared_arena_hold(spec->memory, arena);
    table->inputs = arena_memdup(arena, options->inputs, count_inputs(spec) * sizeof(NodeInput));

    dataflow_add_table(options->dataflow, &table->node, spec, table->inputs, arena);
    list_lineage(table, arena);
    compute_build_ids(table);
    published_init(&table->published, table->source_count, arena);
    table_schedule_init(&table->schedule, &spec->def, &table->node, &table->published);
    publication_init(&table->next, &table->target, options->spool_dir, arena);
    id_requests_init(&table->ids, &table->node, &table->target);
    table_await_claim(table);
    return table;
}

static bool varies(const ProjectTable *spec)
{
    return spec->full && spec->full->varies;
}

bool table_has_same_rows(const Table *table, const ProjectTable *spec, const NodeInput *inputs)
{
    size_t count = count_inputs(spec);
    if (count != count_inputs(table->spec) ||
        memcmp(inputs, table->inputs, count * sizeof *inputs) != 0)
        return false;
    return spec->shared == table->spec || (varies(spec) == varies(table->spec) &&
                                           build_id_of(spec, inputs) == table->target.build_id);
}

/*
 * A table that has gained a reader must be built again, because its state has no mirror of the
 * result. So each build id has two prefixes: the old state goes on publishing under one, while the
 * new state is built under the other.
 */
void table_choose_prefix(Table *table)
{
    Arena *arena = &table->arena;
    Store *store = table->node.store;
    const char *vacant = NULL;
    table_state_adopt_former(&table->node, table->target.former_build_id, table->target.build_id);
    for (uint64_t slot = 0; slot < 2; slot++) {
        table->prefix = state_table_prefix(arena, table->spec, table->target.build_id + slot);
        Bytes record;
        if (!state_get_record(store, table->prefix, &record))
            vacant = vacant ? vacant : table->prefix;
        else if (table_node_record_has_mirror(record) || table->node.reader_count == 0)
            return;
    }
    if (vacant)
        table->prefix = vacant;
    else
        state_remove(store, table->prefix);
}

void table_set_prefix(Table *table, const char *prefix)
{
    table->prefix = arena_strdup(&table->arena, prefix);
}

static bool is_in_use(const char *prefix, Table *const *tables, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(tables[i]->prefix, prefix) == 0)
            return true;
    }
    return false;
}

/* Whatever state is there has not followed the mirrors. */
void table_choose_empty_prefix(Table *table, Table *const *running, size_t count)
{
    uint64_t id = table->target.build_id;
    do
        table->prefix = state_table_prefix(&table->arena, table->spec, id++);
    while (is_in_use(table->prefix, running, count));
    state_remove(table->node.store, table->prefix);
}

static bool reads_replaced_mirror(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (table->sources[i]->repair.is_replaced)
            return true;
    }
    return false;
}

bool table_open(Table *table)
{
    Store *store = table->node.store;
    if (reads_replaced_mirror(table))
        state_remove(store, table->prefix);
    bool has_converted_mirror = table_state_prepare(&table->node, table->prefix);
    Bytes record;
    if (!state_get_record(store, table->prefix, &record)) {
        table_node_open(&table->node, table->prefix, NULL);
        return true;
    }
    Arena arena = { 0 };
    record = arena_copy(&arena, record);
    table_node_open(&table->node, table->prefix, &record);
    table_schedule_load(&table->schedule, &record);
    arena_free(&arena);
    return !table->node.has_resumed || !has_converted_mirror ||
           !table_state_depends_on_layout(&table->node);
}

void table_save(Table *table)
{
    Buf record = { 0 };
    table_node_save(&table->node, &record);
    table_schedule_save(&table->schedule, &record);
    state_put_record(table->node.store, table->prefix, buf_bytes(&record));
    buf_free(&record);
}

void table_set_comparison(Table *table, Barrier *barrier)
{
    table->comparison = barrier;
}

void table_cancel_comparison(Table *table)
{
    if (table->comparison)
        barrier_cancel(table->comparison);
    table->comparison = NULL;
}

void table_free(Table *table)
{
    table_cancel_comparison(table);
    published_free(&table->published);
    table_schedule_free(&table->schedule);
    publication_free(&table->next);
    id_requests_free(&table->ids);
    arena_free(&table->spec_arena);
    arena_free(&table->arena);
    free(table);
}

static void make_readers_due(const Table *table)
{
    for (size_t i = 0; i < table->node.reader_count; i++) {
        Table *reader = table_of_node(table->node.readers[i]);
        if (reader->schedule.due_ms != 0 && !reader->published.is_unpopulated) {
            table_schedule_make_due(&reader->schedule);
            make_readers_due(reader);
        }
    }
}

static void take_definition(Table *table, const ProjectTable *spec)
{
    /* Its readers may have been waiting for its failing rows to go. */
    if (spec->def.on_error != table->spec->def.on_error)
        make_readers_due(table);
    table_schedule_redefine(&table->schedule, &spec->def);
    TargetTable old = table->target;
    table->target = target_table_of(spec);
    table->target.sources = old.sources;
    table->target.source_count = old.source_count;
    table->target.build_id = old.build_id;
    table->target.former_build_id = old.former_build_id;
    table->target.token = old.token;
    table->target.is_stored = spec->is_stored;

    Arena arena = { 0 };
    shared_arena_hold(spec->memory, &arena);
    table_node_redefine(&table->node, spec, &arena);
    arena_free(&table->spec_arena);
    table->spec_arena = arena;
    table->spec = spec;
}

void table_redefine(Table *table, const ProjectTable *spec)
{
    if (spec->shared != table->spec)
        take_definition(table, spec->shared);
    table->is_replaced = false;
    table_await_claim(table);
}

void table_await_claim(Table *table)
{
    table->awaits_claim = !table->is_remote;
}

/* The claim has written to the table's status. */
void table_note_claim(Table *table)
{
    table->awaits_claim = false;
    table->told.reported = 0;
}

/* The tables that read this one see its rows go and come back, and do not publish meanwhile. */
void table_rebuild(Table *table, const char *cause)
{
    if (cause) {
        log_write(LOG_WARNING, "table \"%s\": building it again: %s", table->spec->def.name.display,
                  cause);
        published_note_lost(&table->published);
        make_readers_due(table);
    }
    table_cancel_comparison(table);
    table_node_rebuild(&table->node);
    publication_clear(&table->next);
    published_end_recovery(&table->published);
    id_requests_abandon(&table->ids);
    table_schedule_make_due(&table->schedule);
}

void table_set_group(Table *table, struct Group *group)
{
    table->group = group;
}

void table_inherit_metrics(Table *table, const TableMetrics *previous)
{
    table->metrics = *previous;
}

void table_link_successor(Table *table, Table *successor)
{
    table->successor = successor;
    successor->predecessor = table;
}

void table_unlink_successor(Table *table)
{
    if (table->successor)
        table->successor->predecessor = NULL;
    table->successor = NULL;
}

void table_mark_replaced(Table *table)
{
    table->is_replaced = true;
    table->awaits_claim = false;
}

bool tables_contain(Table *const *tables, size_t count, const Table *table)
{
    for (size_t i = 0; i < count; i++) {
        if (tables[i] == table)
            return true;
    }
    return false;
}

size_t table_source_index(const Table *table, const Source *source)
{
    size_t index = 0;
    while (index < table->source_count && table->sources[index] != source)
        index++;
    return index;
}

const Offsets *table_published_offsets(const Table *table, const Source *source)
{
    size_t index = table_source_index(table, source);
    return index < table->source_count ? &table->published.offsets[index]
                                       : &source->position.offsets;
}

bool table_is_behind(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (!offsets_reach(&table->published.offsets[i], &table->sources[i]->position.offsets))
            return true;
    }
    return table_is_building(table) || table_is_sealed(table) ||
           table->published.lacks_indexes_grants || table_node_has_changes(&table->node);
}

void table_note_input(Table *table, int64_t received_ms)
{
    if (!table->metrics.lag.has_changes)
        table_lag_note_input(&table->metrics.lag, table->node.depends_on_time, received_ms,
                             table_sources_behind_since_ms(table));
    table_schedule_note_input(&table->schedule, received_ms);
}

void table_make_due_if_behind(Table *table)
{
    if (!table->published.is_unpopulated && (table->node.depends_on_time || table_is_behind(table)))
        table_schedule_make_due(&table->schedule);
}

/* A table whose auto_refresh is off is still built and published once. */
bool table_is_suspended(const Table *table)
{
    const Table *defined = table->successor ? table->successor : table;
    return defined->schedule.hold || (defined->spec->def.manual && !table->published.is_outdated);
}

bool table_is_dormant(const Table *table)
{
    return !table->is_remote &&
           (table->published.is_unpopulated || table->schedule.request.no_data ||
            (table->spec->def.manual && !table->published.is_outdated));
}

int64_t table_next_run_ms(const Table *table)
{
    if (!table->spec->def.schedule || table_is_suspended(table))
        return 0;
    return table_schedule_next_firing_ms(&table->schedule);
}

int64_t table_behind_since_ms(const Table *table)
{
    const TableLag *lag = &table_serving(table)->metrics.lag;
    return lag->is_current ? NEVER_MS : lag->current_ms;
}

int64_t table_sources_behind_since_ms(const Table *table)
{
    int64_t since_ms = NEVER_MS;
    for (size_t i = 0; i < table->source_count; i++) {
        int64_t source_ms = source_behind_since_ms(table->sources[i]);
        since_ms = MIN(since_ms, source_ms);
    }
    return since_ms;
}
