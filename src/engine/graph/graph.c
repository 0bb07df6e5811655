/* Opens, saves and closes the parts of a graph, and finds them by name. */
#include "graph.h"

#include "engine/state/mirror_layout.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/sql/flows.h"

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

static void connect_tables(Graph *graph, const bool *remote)
{
    const Project *project = graph->project;
    Arena *arena = &graph->arena;
    for (size_t i = 0; i < graph->table_count; i++) {
        const ProjectTable *spec = &project->tables[i];
        TableOptions options = {
            .dataflow = &graph->dataflow,
            .project = project,
            .spec = spec,
            .inputs = dataflow_find_inputs(&graph->dataflow, project, spec, arena),
            .spool_dir = graph->spool_dir,
            .is_remote = remote && remote[graph->source_count + i],
        };
        table_connect(&graph->tables[i], &options, arena);
        *ARENA_PUSH(arena, graph->all_tables, graph->all_count) = &graph->tables[i];
    }
    for (size_t i = 0; i < graph->table_count; i++)
        table_choose_prefix(&graph->tables[i], arena);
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
    graph->tables = ARENA_NEW(&graph->arena, Table, graph->table_count);
    dataflow_init(&graph->dataflow, &(DataflowOptions){ .store = options->store,
                                                        .pool = options->pool,
                                                        .wakeup = options->wakeup,
                                                        .spill_dir = options->spool_dir,
                                                        .memory_budget = options->memory_budget });
    open_sources(graph, options);
    connect_tables(graph, options->remote);
}

Table *graph_add_outgoing(Graph *graph, const Project *project, const ProjectTable *spec,
                          const NodeInput *inputs, const char *prefix, bool is_remote)
{
    Arena *arena = &graph->arena;
    Table *table = ARENA_NEW(arena, Table, 1);
    table_connect(
        table,
        &(TableOptions){ &graph->dataflow, project, spec, inputs, graph->spool_dir, is_remote },
        arena);
    table_set_prefix(table, arena_strdup(arena, prefix));

    ARENA_PUSH(arena, graph->all_tables, graph->all_count);
    Table **place = &graph->all_tables[graph->outgoing_count++];
    memmove(place + 1, place, graph->table_count * sizeof *place);
    return *place = table;
}

void graph_remove_outgoing(Graph *graph, Table *table)
{
    if (table->group)
        flow_remove_table(graph_flow_of_group(graph, table->group), table);
    ARRAY_REMOVE(graph->all_tables, graph->all_count, table);
    graph->outgoing_count--;
    dataflow_remove_table(&graph->dataflow, &table->node);
    table_close(table);
    state_remove(graph->store, table->prefix);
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

/* A predecessor must be in its successor's flow, along with all that it depends on. */
static size_t link_predecessors(Graph *graph, RelationLink **links)
{
    Arena *arena = &graph->arena;
    size_t count = 0, first_table = graph->source_count;
    for (size_t t = 0; t < graph->table_count; t++) {
        const Table *old = graph->tables[t].predecessor;
        for (size_t i = 0; old && i < old->source_count; i++)
            *ARENA_PUSH(arena, *links, count) =
                (RelationLink){ first_table + t, old->sources[i]->index };
        for (size_t i = 0; old && i < graph->table_count; i++) {
            const Table *other = &graph->tables[i];
            if (tables_contain(old->lineage, old->lineage_count, other) ||
                tables_contain(old->lineage, old->lineage_count, other->predecessor))
                *ARENA_PUSH(arena, *links, count) =
                    (RelationLink){ first_table + t, first_table + i };
        }
    }
    return count;
}

/* Returns the flow of each source, and then of each table. */
static Flow **make_flows(Graph *graph)
{
    RelationLink *links = NULL;
    size_t link_count = link_predecessors(graph, &links);
    const size_t *anchors = project_flows(&graph->arena, graph->project, links, link_count);
    size_t count = graph->source_count + graph->table_count;
    Flow **flow_of = ARENA_NEW(&graph->arena, Flow *, count);
    graph->flows = ARENA_NEW(&graph->arena, Flow, count);
    for (size_t i = 0; i < count; i++) {
        if (!flow_of[anchors[i]]) {
            flow_of[anchors[i]] = &graph->flows[graph->flow_count++];
            flow_init(flow_of[anchors[i]], graph->stops_at_end);
        }
        flow_of[i] = flow_of[anchors[i]];
    }
    return flow_of;
}

void graph_form_flows(Graph *graph)
{
    Arena *arena = &graph->arena;
    Flow **flow_of = graph->flow_of_source = make_flows(graph);
    for (size_t i = 0; i < graph->source_count; i++)
        flow_add_source(flow_of[i], &graph->sources[i], arena);

    /* There is room for an interim group beside each. */
    graph->groups = ARENA_NEW(arena, Group, 2 * graph->table_count);
    const size_t *first_members = project_groups(arena, graph->project);
    for (size_t i = 0; i < graph->table_count; i++) {
        Flow *flow = flow_of[graph->source_count + i];
        Group *group = graph->tables[first_members[i]].group;
        if (!group) {
            group = &graph->groups[graph->group_count++];
            group_init(group, &flow->clock, graph->stops_at_end);
        }
        flow_add_table(flow, &graph->tables[i], arena);
        group_add(group, &graph->tables[i], arena);
    }
}

Group *graph_add_interim(Graph *graph, Group *main_group)
{
    Group *interim = &graph->groups[graph->group_count++];
    group_init_interim(interim, main_group);
    return interim;
}

void graph_close(Graph *graph)
{
    dataflow_close(&graph->dataflow);
    for (size_t i = 0; i < graph->group_count; i++)
        group_close(&graph->groups[i]);
    for (size_t i = 0; i < graph->all_count; i++)
        table_close(graph->all_tables[i]);
    for (size_t i = 0; i < graph->source_count; i++)
        source_close(&graph->sources[i]);
    dataflow_free(&graph->dataflow);
    if (graph->log)
        transaction_log_close(graph->log);
    if (graph->store)
        store_drop(graph->store, STATE_TEMPORARY); /* what a crash may have left */
    arena_free(&graph->arena);
    *graph = (Graph){ 0 };
}

/* The dataflow also has the nodes of ad-hoc queries. */
static bool is_lasting(const TableNode *node)
{
    return !bytes_starts_with(bytes_str(node->prefix), bytes_str(STATE_TEMPORARY));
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
    return barrier_save(&graph->dataflow, is_lasting, is_checkpoint);
}

void graph_save_before_close(Graph *graph)
{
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

Flow *graph_flow_of_group(const Graph *graph, const Group *group)
{
    Flow *flow = graph->flows;
    while (&flow->clock != group->clock)
        flow++;
    return flow;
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
    Table *table = spec ? &graph->tables[spec - graph->project->tables] : NULL;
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
