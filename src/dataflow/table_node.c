/*
 * Connects, opens, builds and flushes one table.
 *
 * Under the table's prefix, "state/" has the operators' state and pending, and "output/" has the
 * mirror of the result. They are apart because a rebuild drops the first, and must retract the rows
 * of the second from the tables that read them.
 */
#include "freshet/dataflow/table_node.h"

#include "freshet/base/memory.h"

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

void table_node_connect(TableNode *node, const Project *project, const ProjectTable *spec,
                        const NodeInput *inputs, Store *store, bool may_be_parallel, Arena *arena)
{
    *node = (TableNode){ .spec = spec,
                         .store = store,
                         .inputs = ARENA_NEW(arena, ScannedInput, spec->read_count),
                         .may_be_parallel = may_be_parallel,
                         .clock_us = NO_CLOCK };
    result_init(&node->result, spec, store);
    for (size_t i = 0; i < spec->read_count; i++) {
        const SourceDef *relation = spec->reads[i];
        if (relation == &clock_source) {
            node->reads_clock = true;
            continue;
        }
        NodeInput from = inputs[node->input_count];
        node->inputs[node->input_count++] =
            (ScannedInput){ .from = from,
                            .relation = relation,
                            .columns = project_columns_read(arena, project, spec, relation) };
        if (from.table)
            *MEM_PUSH(from.table->readers, from.table->reader_count) = node;
    }
    for (size_t i = 0; i < node->input_count + spec->full_input_count; i++)
        depend_on(node, inputs[i], arena);
    add_to_lineage(node, node, arena);
}

static EdgeList *edges_of(NodeInput input)
{
    return input.source ? &input.source->edges : &input.table->result.edges;
}

static Mirror *mirror_of(NodeInput input)
{
    return input.source ? input.source->mirror : input.table->result.mirror;
}

static const char *state_prefix(const TableNode *node, Arena *arena)
{
    return arena_printf(arena, "%sstate/", node->prefix);
}

static void open_state(TableNode *node, const char *prefix)
{
    result_open_pending(&node->result, node->spec, node->store, prefix);
    node->pipeline = pipeline_new(&(PipelineOptions){ .plan = node->spec->plan,
                                                      .zone = node->spec->def.zone,
                                                      .store = node->store,
                                                      .prefix = prefix,
                                                      .emit = result_take,
                                                      .context = &node->result });
    node->needs_flush = true;
}

/*
 * A table that runs beside others must touch no other table, and must do without eviction, because
 * the store is pinned meanwhile. A table with id mappings is left out so that ids are asked for in
 * a fixed order.
 */
static bool can_run_in_parallel(const TableNode *node)
{
    return node->may_be_parallel && node->lineage_count == 1 && node->reader_count == 0 &&
           node->spec->def.mappings.count == 0 && pipeline_has_bounded_fanout(node->pipeline);
}

bool table_node_record_has_mirror(Bytes record)
{
    return take_byte(&record);
}

void table_node_open(TableNode *node, const char *prefix, Bytes *record)
{
    node->prefix = prefix;
    bool had_mirror = record && take_byte(record);
    if (record) {
        node->clock_us = take_signed(record);
        result_load(&node->result, record);
        for (size_t i = 0; i < node->input_count; i++)
            edge_load(&node->inputs[i].edge, record);
    }

    Arena *names = &node->names;
    const char *mirror_prefix = arena_printf(names, "%soutput/", prefix);
    if (node->reader_count)
        result_open_mirror(&node->result, node->store, mirror_prefix);
    else if (had_mirror)
        store_drop(node->store, mirror_prefix);
    open_state(node, state_prefix(node, names));

    node->is_parallel = can_run_in_parallel(node);
    for (ScannedInput *input = node->inputs; input < node->inputs + node->input_count; input++)
        edge_attach(&input->edge, edges_of(input->from), input->relation, node->pipeline,
                    node->is_parallel);
}

void table_node_close(TableNode *node)
{
    for (ScannedInput *input = node->inputs; input < node->inputs + node->input_count; input++) {
        edge_detach(&input->edge, edges_of(input->from));
        if (input->from.table)
            ARRAY_REMOVE(input->from.table->readers, input->from.table->reader_count, node);
    }
    if (node->pipeline)
        pipeline_free(node->pipeline);
    result_close(&node->result);
    free(node->readers);
    arena_free(&node->names);
}

uint64_t table_node_rows_in(const TableNode *node)
{
    uint64_t count = 0;
    for (size_t i = 0; i < node->input_count; i++)
        count += node->inputs[i].edge.row_count;
    return count;
}

static void flush(TableNode *node)
{
    uint64_t rows_in = table_node_rows_in(node);
    if (node->needs_flush || rows_in != node->flushed_rows)
        pipeline_flush(node->pipeline);
    node->needs_flush = false;
    node->flushed_rows = rows_in;
}

void table_node_save(TableNode *node, Buf *record)
{
    flush(node);
    buf_put_byte(record, node->result.mirror != NULL);
    buf_put_signed(record, node->clock_us);
    result_save(&node->result, record);
    for (size_t i = 0; i < node->input_count; i++)
        edge_save(&node->inputs[i].edge, record);
}

void table_node_rebuild(TableNode *node)
{
    Arena arena = { 0 };
    const char *prefix = state_prefix(node, &arena);
    pipeline_free(node->pipeline);
    result_reset(&node->result);
    store_drop(node->store, prefix);
    open_state(node, prefix);
    for (size_t i = 0; i < node->input_count; i++)
        edge_restart(&node->inputs[i].edge, node->pipeline);
    node->clock_us = NO_CLOCK;
    arena_free(&arena);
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

bool table_node_build(TableNode *node, size_t row_count, Arena *scratch)
{
    ScannedInput *input = next_to_scan(node);
    if (input)
        edge_scan(&input->edge, mirror_of(input->from), row_count, scratch);
    return input != NULL;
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

bool table_node_flush(TableNode *node, int64_t clock_us)
{
    bool is_complete = true;
    for (size_t i = 0; i < node->lineage_count; i++) {
        TableNode *next = node->lineage[i];
        if (next->reads_clock && clock_us > next->clock_us) {
            pipeline_move_clock(next->pipeline, next->clock_us, clock_us);
            next->clock_us = clock_us;
            next->needs_flush = true;
        }
        flush(next);
        next->wants_ids = pipeline_wanted_count(next->pipeline) > 0;
        is_complete &= !next->wants_ids;
    }
    return is_complete;
}

void table_node_flush_if_over(TableNode *node, uint64_t row_count)
{
    if (table_node_rows_in(node) - node->flushed_rows > row_count)
        flush(node);
}

bool table_node_wants_ids(const TableNode *node)
{
    return node->wants_ids && pipeline_wanted_count(node->pipeline) > 0;
}

void table_node_supply_ids(TableNode *node, const IdEntry *entries, size_t count)
{
    pipeline_supply_ids(node->pipeline, entries, count);
    node->needs_flush = true;
    node->wants_ids = table_node_wants_ids(node);
}
