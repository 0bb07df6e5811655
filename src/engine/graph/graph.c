/* Flows are the connected parts of the graph, found by union-find over the project's relations. */
#include "graph.h"

#include "definition_swap.h"
#include "engine/session/adhoc_query.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"

/* Sources come first, then tables. */
static size_t place_of(const Project *project, const SourceDef *relation)
{
    const ProjectTable *table = project_table_of(project, relation);
    return table ? project->source_count + (size_t)(table - project->tables)
                 : (size_t)(relation - project->sources);
}

static void connect_table(Graph *graph, const GraphOptions *options, size_t index)
{
    const Project *project = options->project;
    const ProjectTable *spec = &project->tables[index];
    Arena *arena = &graph->arena;
    TableOptions table = {
        .project = project, .spec = spec, .store = options->store, .spool_dir = options->spool_dir
    };
    for (size_t n = 0; n < spec->follow_count; n++)
        *ARENA_PUSH(arena, table.followed, table.followed_count) = &graph->tables[spec->follows[n]];
    for (size_t n = 0; n < spec->read_count; n++) {
        if (spec->reads[n] == &clock_source)
            continue;
        size_t place = place_of(project, spec->reads[n]);
        Input *input = ARENA_PUSH(arena, table.inputs, table.input_count);
        input->relation = spec->reads[n];
        if (place < graph->source_count)
            input->source = &graph->sources[place];
        else
            input->table = &graph->tables[place - graph->source_count];
    }
    table_connect(&graph->tables[index], &table, arena);
}

Table *graph_table_at(const Graph *graph, size_t index)
{
    return index < graph->outgoing_count ? graph->outgoing[index]
                                         : &graph->tables[index - graph->outgoing_count];
}

static bool reads_replaced_mirror(const Table *table)
{
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (table->sources[i]->mend.replaced)
            return true;
    }
    return false;
}

static void open_tables(Graph *graph, const GraphOptions *options)
{
    Arena *arena = &graph->arena;
    for (size_t i = 0; i < graph->table_count; i++)
        connect_table(graph, options, i);
    for (size_t i = 0; i < graph->table_count; i++)
        table_place(&graph->tables[i], arena);
    for (size_t i = 0; options->remote && i < graph->table_count; i++)
        graph->tables[i].is_remote = options->remote[graph->source_count + i];
    if (options->heritage)
        succession_connect(graph, options);
    for (size_t i = 0; options->remote && i < graph->outgoing_count; i++)
        graph->outgoing[i]->is_remote =
            !graph->outgoing[i]->successor || graph->outgoing[i]->successor->is_remote;

    size_t count = graph->table_count + graph->outgoing_count;
    const char **prefixes = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        if (reads_replaced_mirror(graph_table_at(graph, i)))
            state_remove(options->store, graph_table_at(graph, i)->prefix);
        table_open(graph_table_at(graph, i), arena);
        prefixes[i] = graph_table_at(graph, i)->prefix;
    }
    state_keep_tables(options->store, prefixes, count);
    succession_retire(graph);
}

static size_t *new_partition(Arena *arena, size_t count)
{
    size_t *parents = ARENA_NEW(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        parents[i] = i;
    return parents;
}

static size_t find_root(size_t *parents, size_t place)
{
    while (parents[place] != place)
        place = parents[place] = parents[parents[place]];
    return place;
}

static void unite(size_t *parents, size_t a, size_t b)
{
    size_t root = find_root(parents, a);
    parents[find_root(parents, b)] = root;
}

/* Tables publish together if they name the same group, or one reads the other in full mode. */
static size_t *find_groups(Graph *graph, const Project *project)
{
    size_t *parents = new_partition(&graph->arena, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        for (size_t n = 0; table->def.group && n < i; n++) {
            const char *other = project->tables[n].def.group;
            if (other && strcmp(other, table->def.group) == 0)
                unite(parents, n, i);
        }
        for (size_t n = 0; n < table->follow_count; n++)
            unite(parents, table->follows[n], i);
    }
    return parents;
}

/* A predecessor is of its successor's flow, with all that it depends on. */
static void unite_lineage(Graph *graph, size_t *parents, const Table *predecessor, size_t place)
{
    for (size_t i = 0; i < predecessor->target.source_count; i++)
        unite(parents, place, (size_t)(predecessor->sources[i] - graph->sources));
    for (size_t i = 0; i < graph->table_count; i++) {
        const Table *table = &graph->tables[i];
        if (tables_contain(predecessor->lineage, predecessor->lineage_count, table) ||
            tables_contain(predecessor->lineage, predecessor->lineage_count, table->predecessor))
            unite(parents, place, graph->source_count + i);
    }
}

static Flow **make_flows(Graph *graph, const GraphOptions *options, size_t *groups)
{
    const Project *project = options->project;
    size_t count = graph->source_count + graph->table_count;
    size_t *parents = new_partition(&graph->arena, count);
    for (size_t i = 0; i < graph->table_count; i++) {
        const Table *table = &graph->tables[i];
        unite(parents, graph->source_count + i, graph->source_count + find_root(groups, i));
        for (size_t n = 0; n < table->input_count; n++)
            unite(parents, graph->source_count + i, place_of(project, table->inputs[n].relation));
        if (table->predecessor)
            unite_lineage(graph, parents, table->predecessor, graph->source_count + i);
    }

    graph->flows = ARENA_NEW(&graph->arena, Flow, count);
    Flow **flow_of = ARENA_NEW(&graph->arena, Flow *, count);
    for (size_t i = 0; i < count; i++) {
        size_t root = find_root(parents, i);
        if (!flow_of[root]) {
            flow_of[root] = &graph->flows[graph->flow_count++];
            flow_of[root]->stop_at_end = options->stop_at_end;
        }
        flow_of[i] = flow_of[root];
    }
    return flow_of;
}

void graph_open(Graph *graph, const GraphOptions *options)
{
    const Project *project = options->project;
    *graph = (Graph){ .project = project,
                      .store = options->store,
                      .url = options->url,
                      .source_count = project->source_count,
                      .table_count = project->table_count };
    Arena *arena = &graph->arena;
    graph->sources = ARENA_NEW(arena, Source, graph->source_count);
    graph->tables = ARENA_NEW(arena, Table, graph->table_count);
    graph->groups = ARENA_NEW(arena, Group, 2 * graph->table_count); /* with their interims */
    if (options->transaction_topic) {
        graph->log = ARENA_NEW(arena, TransactionLog, 1);
        transaction_log_open(graph->log, options->transaction_topic, options->reader,
                             graph->source_count);
    }
    for (size_t i = 0; i < graph->source_count; i++) {
        graph->sources[i] = (Source){ .def = &project->sources[i],
                                      .index = i,
                                      .store = options->store,
                                      .reader = options->reader,
                                      .is_remote = options->remote && options->remote[i] };
        const char *collection = project->sources[i].collection;
        if (!collection || *collection)
            graph->sources[i].counter = (TransactionCounter){
                .log = graph->log, .source = i, .tables.topic = project->sources[i].topic
            };
        source_open(&graph->sources[i], arena);
    }
    open_tables(graph, options);

    size_t *groups = find_groups(graph, project);
    Group **group_of = ARENA_NEW(arena, Group *, graph->table_count);
    Flow **flow_of = make_flows(graph, options, groups);
    for (size_t i = 0; i < graph->source_count; i++) {
        Flow *flow = graph->sources[i].flow = flow_of[i];
        *ARENA_PUSH(arena, flow->sources, flow->source_count) = &graph->sources[i];
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        Flow *flow = flow_of[graph->source_count + i];
        *ARENA_PUSH(arena, flow->tables, flow->table_count) = &graph->tables[i];
        Group **group = &group_of[find_root(groups, i)];
        if (!*group) {
            *group = &graph->groups[graph->group_count++];
            group_init(*group, flow);
        }
        group_add(*group, &graph->tables[i], arena);
    }
}

void graph_close(Graph *graph)
{
    visits_end(graph);
    for (size_t i = 0; i < graph->group_count; i++)
        group_close(&graph->groups[i]);
    for (size_t i = 0; i < graph->table_count + graph->outgoing_count; i++)
        table_close(graph_table_at(graph, i));
    for (size_t i = 0; i < graph->source_count; i++)
        source_close(&graph->sources[i]);
    if (graph->log)
        transaction_log_close(graph->log);
    project_free(graph->next);
    arena_free(&graph->arena);
    *graph = (Graph){ 0 };
}

void graph_save(Graph *graph)
{
    for (size_t i = 0; i < graph->table_count; i++)
        table_save(&graph->tables[i]);
    for (size_t i = 0; i < graph->outgoing_count; i++)
        table_save(graph->outgoing[i]);
    for (size_t i = 0; i < graph->source_count; i++)
        source_save(&graph->sources[i]);
}

static int64_t live_freshness_ms(const Table *table)
{
    int64_t freshness_ms = table->spec->def.freshness_ms;
    bool is_live = !table->whole && !table->is_remote && !table_is_suspended(table);
    return freshness_ms && is_live ? freshness_ms : NEVER_MS;
}

void graph_keep_pace(Graph *graph)
{
    /* At up to ten microseconds a row, a flush then takes about a tenth of the freshness. */
    enum { ROWS_PER_MS = 10 };
    size_t count = graph->outgoing_count + graph->table_count;
    int64_t tightest_ms = NEVER_MS;
    for (size_t i = 0; i < count; i++)
        tightest_ms = MIN(tightest_ms, live_freshness_ms(graph_table_at(graph, i)));
    for (size_t i = 0; i < count; i++) {
        Table *table = graph_table_at(graph, i);
        if (live_freshness_ms(table) > tightest_ms && !table->replaced)
            table_ease(table, (uint64_t)tightest_ms * ROWS_PER_MS);
    }
}

Source *graph_source_at_prefix(Graph *graph, const char *prefix)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        if (strcmp(graph->sources[i].prefix, prefix) == 0)
            return &graph->sources[i];
    }
    return NULL;
}

static void *refuse_away(Name name, Error *err)
{
    error_fill(err, SQLSTATE_ELSEWHERE, "\"%s\" runs on another worker of the cluster",
               name.display);
    return NULL;
}

Source *graph_find_source(Graph *graph, const char *name, Error *err)
{
    const SourceDef *def = project_source(graph->project, name, err);
    Source *source = def ? &graph->sources[def - graph->project->sources] : NULL;
    return source && source->is_remote ? refuse_away(def->name, err) : source;
}

Table *graph_find_table(Graph *graph, const char *name, Error *err)
{
    const ProjectTable *spec = project_table(graph->project, name, err);
    Table *table = spec ? &graph->tables[spec - graph->project->tables] : NULL;
    return table && table->is_remote ? refuse_away(spec->def.name, err) : table;
}
