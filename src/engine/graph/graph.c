/* Opens, saves and closes the parts of a graph, and finds them by name. */
#include "graph.h"

#include "engine/state/mirror_layout.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

static void open_sources(Graph *graph, const GraphOptions *options)
{
    if (options->transaction_topic) {
        graph->log = ARENA_NEW(&graph->arena, TransactionLog, 1);
        transaction_log_open(graph->log, options->transaction_topic, options->supplier,
                             graph->source_count);
    }
    for (size_t i = 0; i < graph->source_count; i++)
        source_open(&graph->sources[i],
                    &(SourceOptions){ .def = &graph->project->sources[i],
                                      .index = i,
                                      .dataflow = &graph->dataflow,
                                      .supplier = options->supplier,
                                      .log = graph->log,
                                      .is_remote = options->remote && options->remote[i],
                                      .stops_at_end = graph->stops_at_end },
                    &graph->arena);
}

Table *graph_table_named(const Graph *graph, Name name)
{
    const ProjectTable *spec = project_table_named(graph->project, name);
    return spec ? graph_table(graph, (size_t)(spec - graph->project->tables)) : NULL;
}

const NodeInput *graph_find_inputs(const Graph *graph, const Project *project,
                                   const ProjectTable *spec, Table *const *tables, Arena *arena)
{
    NodeInput *inputs = ARENA_NEW(arena, NodeInput, spec->read_count + spec->full_input_count);
    NodeInput *input = inputs;
    for (size_t i = 0; i < spec->read_count; i++) {
        const SourceDef *relation = spec->reads[i];
        if (relation == &clock_source)
            continue;
        const ProjectTable *read = project_table_of(project, relation);
        if (!read)
            (input++)->source = &graph->sources[relation - project->sources].node;
        else if (tables[read - project->tables])
            (input++)->table = &tables[read - project->tables]->node;
        else
            return NULL;
    }
    for (size_t i = 0; i < spec->full_input_count; i++) {
        if (!tables[spec->full_inputs[i]])
            return NULL;
        (input++)->table = &tables[spec->full_inputs[i]]->node;
    }
    return inputs;
}

Table *graph_connect_table(Graph *graph, const ProjectTable *spec, const NodeInput *inputs,
                           bool is_remote)
{
    return table_new(&(TableOptions){ .dataflow = &graph->dataflow,
                                      .spec = spec,
                                      .inputs = inputs,
                                      .spool_dir = graph->spool_dir,
                                      .is_remote = is_remote });
}

void graph_set_tables(Graph *graph, const Project *project, Table *const *tables,
                      Table *const *outgoing, size_t outgoing_count)
{
    graph->project = project;
    graph->table_count = project->table_count;
    graph->outgoing_count = outgoing_count;
    free(graph->all_tables);
    graph->all_tables = NULL;
    graph->all_count = 0;
    for (size_t i = 0; i < outgoing_count; i++)
        *MEM_PUSH(graph->all_tables, graph->all_count) = outgoing[i];
    for (size_t i = 0; i < project->table_count; i++)
        *MEM_PUSH(graph->all_tables, graph->all_count) = tables[i];
}

static void connect_tables(Graph *graph, const bool *remote)
{
    const Project *project = graph->project;
    Arena arena = { 0 };
    Table **tables = ARENA_NEW(&arena, Table *, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *spec = &project->tables[i];
        tables[i] = graph_connect_table(graph, spec,
                                        graph_find_inputs(graph, project, spec, tables, &arena),
                                        remote && remote[graph->source_count + i]);
    }
    for (size_t i = 0; i < project->table_count; i++)
        table_choose_prefix(tables[i]);
    graph_set_tables(graph, project, tables, NULL, 0);
    arena_free(&arena);
}

void graph_init(Graph *graph, const GraphOptions *options)
{
    const Project *project = options->project;
    *graph = (Graph){ .project = project,
                      .store = options->store,
                      .spool_dir = options->spool_dir,
                      .stops_at_end = options->stops_at_end,
                      .is_cluster = options->remote != NULL,
                      .source_count = project->source_count,
                      .table_count = project->table_count };
    graph->sources = ARENA_NEW(&graph->arena, Source, graph->source_count);
    dataflow_init(&graph->dataflow, &(DataflowOptions){ .store = options->store,
                                                        .pool = options->pool,
                                                        .wakeup = options->wakeup,
                                                        .spill_dir = options->spool_dir,
                                                        .memory_budget = options->memory_budget });
    open_sources(graph, options);
    connect_tables(graph, options->remote);
}

Table *graph_add_outgoing(Graph *graph, const ProjectTable *spec, const NodeInput *inputs,
                          const char *prefix, bool is_remote)
{
    Table *table = graph_connect_table(graph, spec, inputs, is_remote);
    table_set_prefix(table, prefix);
    MEM_PUSH(graph->all_tables, graph->all_count);
    Table **place = &graph->all_tables[graph->outgoing_count++];
    memmove(place + 1, place, graph->table_count * sizeof *place);
    return *place = table;
}

void graph_remove_outgoing(Graph *graph, Table *table)
{
    ARRAY_REMOVE(graph->all_tables, graph->all_count, table);
    graph->outgoing_count--;
    dataflow_remove_table(&graph->dataflow, &table->node);
    state_remove(graph->store, table->prefix);
    table_free(table);
}

void graph_open_tables(Graph *graph)
{
    const char **prefixes = ARENA_NEW(&graph->arena, const char *, graph->all_count);
    bool *can_resume = ARENA_NEW(&graph->arena, bool, graph->all_count);
    for (size_t i = 0; i < graph->all_count; i++) {
        can_resume[i] = table_open(graph->all_tables[i]);
        prefixes[i] = graph->all_tables[i]->prefix;
    }
    for (size_t i = 0; i < graph->all_count; i++) {
        if (!can_resume[i])
            table_rebuild(graph->all_tables[i], NULL);
    }
    state_keep_tables(graph->store, prefixes, graph->all_count);
}

void graph_close(Graph *graph)
{
    dataflow_close(&graph->dataflow);
    for (size_t i = 0; i < graph->group_count; i++)
        group_free(graph->groups[i]);
    for (size_t i = 0; i < graph->all_count; i++)
        table_free(graph->all_tables[i]);
    for (size_t i = 0; i < graph->source_count; i++)
        source_close(&graph->sources[i]);
    dataflow_free(&graph->dataflow);
    if (graph->log)
        transaction_log_close(graph->log);
    if (graph->store)
        store_drop(graph->store, STATE_TEMPORARY); /* what a crash may have left */
    free(graph->groups);
    free(graph->all_tables);
    arena_free(&graph->flow_arena);
    arena_free(&graph->arena);
    *graph = (Graph){ 0 };
}

/*
 * The dataflow also has the nodes of ad-hoc queries. And a table that waits for a slow member of
 * its group would make the checkpoint wait too. That member itself counts as left out.
 */
static bool should_save(const TableNode *node)
{
    if (bytes_starts_with(bytes_str(node->prefix), bytes_str(STATE_TEMPORARY)))
        return false;
    const Group *group = table_of_node((TableNode *)node)->group;
    bool waits = node->result.is_sealed && group && group_seals_slowly(group);
    return !waits || table_node_is_far_behind(node);
}

void graph_save_records(Graph *graph)
{
    for (size_t i = 0; i < graph->all_count; i++)
        table_save(graph->all_tables[i]);
    for (size_t i = 0; i < graph->source_count; i++)
        source_save(&graph->sources[i]);
}

Barrier *graph_save_tables(Graph *graph, bool is_checkpoint)
{
    return barrier_save(&graph->dataflow, should_save, is_checkpoint);
}

void graph_stop_groups(Graph *graph)
{
    for (size_t i = 0; i < graph->group_count; i++)
        group_stop(graph->groups[i]);
}

void graph_save_before_close(Graph *graph)
{
    graph_stop_groups(graph);
    graph_save_records(graph);
    barrier_finish_before_close(&graph->dataflow, graph_save_tables(graph, false));
}

void graph_update_deadlines(Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++)
        flow_update_deadlines(graph->flow_of_source[i], &graph->sources[i]);
}

static void rebuild_overflowing(Table *table)
{
    const Backlog *backlog = &table->node.backlog;
    const char *name = table->spec->def.name.display;
    if (backlog->failure)
        log_error(LOG_WARNING, backlog->failure, "table \"%s\": building it again", name);
    else
        log_write(LOG_WARNING,
                  "table \"%s\": building it again: it is %llu rows behind, which is more than a "
                  "build has to read",
                  name, (unsigned long long)backlog->rows);
    if (table->group)
        group_drop_refresh(table->group);
    table_rebuild(table, NULL);
}

int64_t graph_poll_backlogs(Graph *graph, int64_t now_ms)
{
    int64_t next_ms = dataflow_poll(&graph->dataflow, now_ms);
    for (size_t i = 0; i < graph->all_count; i++) {
        Table *table = graph->all_tables[i];
        if (table->node.backlog.is_overflowing &&
            !(table->group && group_is_refreshing(table->group)))
            rebuild_overflowing(table);
    }
    return next_ms;
}

Source *graph_source_at_prefix(Graph *graph, const char *prefix)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        if (strcmp(graph->sources[i].node.prefix, prefix) == 0)
            return &graph->sources[i];
    }
    return NULL;
}

static void *fail_as_remote(Name name, Error *err)
{
    error_fill(err, SQLSTATE_ON_OTHER_WORKER, "\"%s\" runs on another worker of the cluster",
               name.display);
    return NULL;
}

Source *graph_find_source(Graph *graph, const char *name, Error *err)
{
    const SourceDef *def = project_source(graph->project, name, err);
    Source *source = def ? &graph->sources[def - graph->project->sources] : NULL;
    return source && source->is_remote ? fail_as_remote(def->name, err) : source;
}

Table *graph_find_table(Graph *graph, const char *name, Error *err)
{
    const ProjectTable *spec = project_table(graph->project, name, err);
    Table *table = spec ? graph_table(graph, (size_t)(spec - graph->project->tables)) : NULL;
    return table && table->is_remote ? fail_as_remote(spec->def.name, err) : table;
}

Source *graph_find_same_source(Graph *graph, const SourceDef *def, Error *err)
{
    Source *source = graph_find_source(graph, def->name.display, err);
    if (!source || mirror_layout_is_same(source->def, def))
        return source;
    error_fill(err, SQLSTATE_WRONG_STATE, "the definition of source \"%s\" has changed meanwhile",
               def->name.display);
    return NULL;
}
