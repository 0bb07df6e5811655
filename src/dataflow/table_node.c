/*
 * Connects, opens, builds and closes one table.
 *
 * Under the table's prefix, each shard has its operators' state and pending, and "output/" has the
 * mirror of the result. They are apart because a rebuild drops the first, and must retract the rows
 * of the second from the tables that read them.
 *
 * A record has flags, the clock, the number of shards, the placement's hash, and the cursor of each
 * edge. Before format 4 there was one shard, and the Result stood in place of those two numbers.
 */
#include "freshet/dataflow/table_node.h"

#include "dataflow/executor/executor.h"
#include "freshet/base/memory.h"
#include "freshet/state/part.h"

enum { RECORD_HAS_MIRROR = 1, RECORD_HAS_SHARDS = 2 };

static void add_to_lineage(TableNode *node, TableNode *ancestor, Arena *arena)
{
    for (size_t i = 0; i < node->lineage_count; i++) {
        if (node->lineage[i] == ancestor)
            return;
    }
    *ARENA_PUSH(arena, node->lineage, node->lineage_count) = ancestor;
    const FullQuery *full = ancestor->spec->full;
    node->depends_on_time |= ancestor->reads_clock || (full && full->varies);
}

static void add_source(TableNode *node, SourceNode *source, Arena *arena)
{
    for (size_t i = 0; i < node->source_count; i++) {
        if (node->sources[i] == source)
            return;
    }
    *ARENA_PUSH(arena, node->sources, node->source_count) = source;
}

static void depend_on(TableNode *node, NodeInput input, Arena *arena)
{
    if (input.source) {
        add_source(node, input.source, arena);
        return;
    }
    for (size_t i = 0; i < input.table->lineage_count; i++)
        add_to_lineage(node, input.table->lineage[i], arena);
    for (size_t i = 0; i < input.table->source_count; i++)
        add_source(node, input.table->sources[i], arena);
}

void table_node_connect(TableNode *node, const ProjectTable *spec, const NodeInput *inputs,
                        Runtime *runtime, Arena *arena)
{
    *node = (TableNode){ .spec = spec,
                         .runtime = runtime,
                         .store = runtime->store,
                         .inputs = ARENA_NEW(arena, ScannedInput, spec->read_count),
                         .mirror_def = { .name = spec->def.name, .schema = spec->plan->schema },
                         .result = EMPTY_RESULT,
                         .clock_us = NO_CLOCK };
    edge_list_init(&node->edges, runtime);
    for (size_t i = 0; i < spec->read_count; i++) {
        const SourceDef *relation = spec->reads[i];
        if (relation == &clock_source) {
            node->reads_clock = true;
            continue;
        }
        NodeInput from = inputs[node->input_count];
        node->inputs[node->input_count++] = (ScannedInput){ .from = from, .relation = relation };
        if (from.table)
            *MEM_PUSH(from.table->readers, from.table->reader_count) = node;
    }
    for (size_t i = 0; i < node->input_count + spec->full_input_count; i++)
        depend_on(node, inputs[i], arena);
    add_to_lineage(node, node, arena);
    table_node_redefine(node, spec, arena);
}

void table_node_redefine(TableNode *node, const ProjectTable *spec, Arena *arena)
{
    node->on_error = spec->def.on_error;
    for (size_t i = 0, input = 0; i < spec->read_count; i++) {
        if (spec->reads[i] != &clock_source)
            node->inputs[input++].columns = project_columns_read(arena, spec, spec->reads[i]);
    }
}

static EdgeList *edges_of(NodeInput input)
{
    return input.source ? &input.source->edges : &input.table->edges;
}

static void place(TableNode *node, size_t shard_count)
{
    node->shard_count = shard_count;
    node->placement = placement_new(&node->names, node->spec->plan, shard_count > 1);
}

/* A table with id mappings has one shard, since all its rows wait in one queue for their ids. */
static void start_empty(TableNode *node)
{
    size_t thread_count = thread_pool_size(node->runtime->pool);
    place(node, node->spec->def.mappings.count ? 1 : MIN(thread_count, MAX_SHARDS));
    if (node->shard_count > 1 && !node->placement->uses_shards)
        place(node, 1);
    node->result = EMPTY_RESULT;
    node->clock_us = NO_CLOCK;
    for (size_t i = 0; i < node->input_count; i++)
        node->inputs[i].edge.cursor = (MapCursor){ 0 };
}

static void start_executor(TableNode *node, bool clears_mirror)
{
    ExecutorInput *inputs = ARENA_NEW(&node->names, ExecutorInput, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        const TableNode *table = node->inputs[i].from.table;
        inputs[i] = (ExecutorInput){ node->inputs[i].relation, table ? &table->progress : NULL };
    }
    node->executor = executor_new(&(ExecutorOptions){ .runtime = node->runtime,
                                                      .spec = node->spec,
                                                      .prefix = node->prefix,
                                                      .placement = node->placement,
                                                      .shard_count = node->shard_count,
                                                      .result = node->result,
                                                      .inputs = inputs,
                                                      .input_count = node->input_count,
                                                      .progress = &node->progress,
                                                      .mirror = node->mirror,
                                                      .mirror_store = node->mirror_store,
                                                      .clears_mirror = clears_mirror });
    node->backlog = (Backlog){ .has_room = !node->disk_shortage.has_dropped_state };
    for (size_t i = 0; i < node->input_count; i++)
        edge_attach(&node->inputs[i].edge, edges_of(node->inputs[i].from), node->executor, i);
}

static void detach_edges(const TableNode *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        edge_detach(&node->inputs[i].edge, edges_of(node->inputs[i].from));
}

bool table_node_record_has_mirror(Bytes record)
{
    return take_byte(&record) & RECORD_HAS_MIRROR;
}

size_t table_node_record_shard_count(Bytes record)
{
    bool has_shards = take_byte(&record) & RECORD_HAS_SHARDS;
    take_signed(&record);
    return has_shards ? take_varint(&record) : 1;
}

const char *table_node_shard_prefix(Arena *arena, const char *prefix, size_t shard)
{
    return executor_shard_prefix(arena, prefix, shard);
}

void table_node_save(const TableNode *node, Buf *record)
{
    buf_put_byte(record, RECORD_HAS_SHARDS | (node->mirror ? RECORD_HAS_MIRROR : 0));
    buf_put_signed(record, node->clock_us);
    buf_put_varint(record, node->shard_count);
    buf_put_be64(record, node->placement->hash);
    for (size_t i = 0; i < node->input_count; i++)
        edge_save(&node->inputs[i].edge, record);
}

/* Returns whether the store has the state that goes with the record. */
static bool load(TableNode *node, Bytes *record)
{
    place(node, table_node_record_shard_count(*record));
    bool has_shards = take_byte(record) & RECORD_HAS_SHARDS, can_resume = true;
    node->clock_us = take_signed(record);
    if (has_shards) {
        take_varint(record);
        can_resume = take_be64(record) == node->placement->hash &&
                     executor_load_result(node->store, node->prefix, &node->result);
    } else {
        result_load(&node->result, record);
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const TableNode *table = node->inputs[i].from.table;
        edge_load(&node->inputs[i].edge, record);
        can_resume &= !table || table->has_resumed;
    }
    return can_resume;
}

static void drop_state(TableNode *node, size_t shard_count)
{
    for (size_t i = 0; i < shard_count; i++)
        store_drop(node->store, executor_shard_prefix(&node->names, node->prefix, i));
}

static void open_mirror(TableNode *node, const char *prefix)
{
    node->mirror_store = store_open_part(node->store, prefix);
    store_lock(node->mirror_store);
    node->mirror = mirror_new(&(MirrorOptions){ .source = &node->mirror_def,
                                                .store = node->mirror_store,
                                                .prefix = prefix,
                                                .emit = edge_list_push,
                                                .context = &node->edges });
    store_unlock(node->mirror_store);
}

void table_node_open(TableNode *node, const char *prefix, Bytes *record)
{
    node->prefix = prefix;
    const char *mirror_prefix = arena_printf(&node->names, "%soutput/", prefix);
    node->has_resumed = record && load(node, record);
    if (!node->has_resumed) {
        drop_state(node, node->shard_count);
        start_empty(node);
    }
    if (record && (!node->has_resumed || node->reader_count == 0))
        store_drop(node->store, mirror_prefix);
    if (node->reader_count)
        open_mirror(node, mirror_prefix);
    start_executor(node, false);
}

static void close_state(TableNode *node)
{
    detach_edges(node);
    bool is_saved = executor_stop(node->executor);
    executor_free(node->executor, is_saved);
    node->executor = NULL;
    node->result = EMPTY_RESULT;
    if (!node->mirror)
        return;
    mirror_free(node->mirror);
    (is_saved ? store_close_part : store_drop_part)(node->mirror_store);
}

void table_node_close(TableNode *node)
{
    if (node->executor)
        close_state(node);
    for (ScannedInput *input = node->inputs; input < node->inputs + node->input_count; input++) {
        if (input->from.table)
            ARRAY_REMOVE(input->from.table->readers, input->from.table->reader_count, node);
    }
    edge_list_free(&node->edges);
    error_clear(&node->disk_shortage.error);
    free(node->readers);
    arena_free(&node->names);
}

void table_node_rebuild(TableNode *node)
{
    detach_edges(node);
    executor_stop(node->executor);
    node->earlier_cpu_ns += executor_cpu_ns(node->executor);
    executor_free(node->executor, false);
    if (node->mirror)
        store_resume(node->mirror_store);
    node->disk_shortage.has_dropped_state = node->disk_shortage.needed_bytes > 0;
    start_empty(node);
    start_executor(node, node->mirror != NULL);
}

/* The first input that the build has not scanned to its end; or NULL. */
static ScannedInput *next_to_scan(const TableNode *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i].edge.cursor.done)
            return &node->inputs[i];
    }
    return NULL;
}

/*
 * Another table's mirror can be ahead of this table's barriers, or behind them. So it is scanned
 * only while there are none, and a barrier then divides scanned rows as it does live ones.
 */
bool table_node_build(TableNode *node, size_t row_count)
{
    ScannedInput *input = next_to_scan(node);
    if (!input)
        return false;
    TableNode *table = input->from.table;
    if (!table) {
        edge_scan(&input->edge, edges_of(input->from), input->from.source->mirror, row_count);
        return true;
    }
    if (executor_has_barriers(node->executor) || !store_try_lock(table->mirror_store))
        return false;
    edge_scan(&input->edge, &table->edges, table->mirror, row_count);
    store_unlock(table->mirror_store);
    return true;
}

bool table_node_is_scanning(const TableNode *node)
{
    return next_to_scan(node) != NULL;
}

bool table_node_has_scanned(const TableNode *node)
{
    for (size_t i = 0; i < node->lineage_count; i++) {
        if (table_node_is_scanning(node->lineage[i]))
            return false;
    }
    return true;
}

bool table_node_is_far_behind(const TableNode *node)
{
    for (size_t i = 0; i < node->lineage_count; i++) {
        if (node->lineage[i]->backlog.is_far_behind)
            return true;
    }
    return false;
}

const TableNode *table_node_without_disk_space(const TableNode *node)
{
    for (size_t i = 0; i < node->lineage_count; i++) {
        if (node->lineage[i]->disk_shortage.has_dropped_state)
            return node->lineage[i];
    }
    return NULL;
}

void table_node_confirm(TableNode *node)
{
    result_note_confirmed(&node->result);
    executor_confirm(node->executor);
}

void table_node_unseal(TableNode *node)
{
    node->result.is_sealed = false;
    executor_unseal(node->executor);
}

/* Rows that wait in a table that it reads are on their way to this one too. */
bool table_node_has_changes(const TableNode *node)
{
    for (size_t i = 0; i + 1 < node->lineage_count; i++) {
        if (executor_has_input(node->lineage[i]->executor))
            return true;
    }
    return executor_has_changes(node->executor);
}

uint64_t table_node_failure_count(const TableNode *node)
{
    return executor_failure_count(node->executor);
}

size_t table_node_failures(const TableNode *node, size_t limit, Arena *arena, FailingRow **rows)
{
    *rows = NULL;
    return table_node_failure_count(node)
               ? failing_rows_list(executor_failing_rows(node->executor), limit, arena, rows)
               : 0;
}

bool table_node_check_failing_rows(const TableNode *node, Error *err)
{
    return table_node_failure_count(node) == 0 ||
           failing_rows_check(executor_failing_rows(node->executor), err);
}

uint64_t table_node_missing_id_count(const TableNode *node)
{
    return executor_missing_id_count(node->executor);
}

bool table_node_awaits_ids(const TableNode *node)
{
    return executor_awaits_ids(node->executor);
}

size_t table_node_wanted_ids(const TableNode *node, const IdEntry **entries)
{
    return executor_wanted_ids(node->executor, entries);
}

void table_node_supply_ids(TableNode *node, const IdEntry *entries)
{
    executor_supply_ids(node->executor, entries);
}

const IdEntry *table_node_highest_ids(const TableNode *node)
{
    return executor_highest_ids(node->executor);
}

uint64_t table_node_rows_in(const TableNode *node)
{
    uint64_t count = 0;
    for (size_t i = 0; i < node->input_count; i++)
        count += node->inputs[i].edge.row_count;
    return count;
}

int64_t table_node_cpu_ns(const TableNode *node)
{
    return node->earlier_cpu_ns + executor_cpu_ns(node->executor);
}

StoreUsage table_node_usage(const TableNode *node)
{
    return executor_usage(node->executor);
}

TableProfile table_node_profile(const TableNode *node, Arena *arena)
{
    return executor_profile(node->executor, arena);
}
