/* Matches a project's tables with those that are running, and puts new ones in place of the rest.
 */
#include "graph_change.h"

#include "definition_swap.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/flows.h"
#include "graph_flows.h"

static bool is_remote(const GraphChange *change, size_t table)
{
    return change->remote && change->remote[change->project->source_count + table];
}

static bool keeps_share(const GraphChange *change, const Graph *graph)
{
    for (size_t i = 0; change->remote && i < graph->source_count; i++) {
        if (graph->sources[i].is_remote != change->remote[i])
            return false;
    }
    for (size_t i = 0; change->remote && i < change->project->table_count; i++) {
        const Table *running = graph_table_named(graph, change->project->tables[i].def.name);
        if (running && running->is_remote != is_remote(change, i))
            return false;
    }
    return true;
}

/* For each table, whether another scans it. */
static const bool *find_scanned(Arena *arena, const Project *project)
{
    bool *is_scanned = ARENA_NEW(arena, bool, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        for (size_t n = 0; n < project->tables[i].read_count; n++) {
            const ProjectTable *read = project_table_of(project, project->tables[i].reads[n]);
            if (read)
                is_scanned[read - project->tables] = true;
        }
    }
    return is_scanned;
}

/* One that was opened without readers has no mirror of its result, and so cannot get any. */
static bool can_go_on(const Table *table, const ProjectTable *spec, const NodeInput *inputs,
                      bool is_scanned)
{
    return (table->node.mirror || !is_scanned) && table_has_same_rows(table, spec, inputs);
}

/* A change that is undone finds the old definition among the outgoing tables. */
static Table *find_kept(GraphChange *change, const Graph *graph, size_t index, bool is_scanned)
{
    const ProjectTable *spec = &change->project->tables[index];
    const NodeInput *inputs =
        graph_find_inputs(graph, change->project, spec, change->kept, &change->arena);
    if (!inputs)
        return NULL;
    Table *table = graph_table_named(graph, spec->def.name);
    if (table && can_go_on(table, spec, inputs, is_scanned))
        return table;
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        table = graph->all_tables[i];
        if (name_equal(table->spec->def.name, spec->def.name) && !table->ids.retry.is_running &&
            table->is_remote == is_remote(change, index) &&
            can_go_on(table, spec, inputs, is_scanned))
            return table;
    }
    return NULL;
}

/* The place in the new project of one of the graph's tables that is unchanged; or SIZE_MAX. */
static size_t find_unchanged(const GraphChange *change, const Table *table)
{
    const ProjectTable *spec = project_table_named(change->project, table->spec->def.name);
    size_t index = spec ? (size_t)(spec - change->project->tables) : SIZE_MAX;
    return spec && spec->shared == table->spec && change->kept[index] == table ? index : SIZE_MAX;
}

/* For each of the new project's tables: the first member of its group, and how many that has. */
typedef struct NewGroups {
    const size_t *first_members;
    size_t *sizes; /* set only for the first members */
} NewGroups;

static bool is_unchanged(const GraphChange *change, const Group *group, NewGroups groups)
{
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < group->table_count; i++) {
        size_t index = find_unchanged(change, group->tables[i]);
        if (index == SIZE_MAX || (i > 0 && groups.first_members[index] != first))
            return false;
        first = groups.first_members[index];
    }
    return groups.sizes[first] == group->table_count;
}

static void list_replaced_groups(GraphChange *change, const Graph *graph)
{
    Arena *arena = &change->arena;
    const Project *project = change->project;
    NewGroups groups = { project_groups(arena, project),
                         ARENA_NEW(arena, size_t, project->table_count) };
    for (size_t i = 0; i < project->table_count; i++)
        groups.sizes[groups.first_members[i]]++;
    for (size_t i = 0; i < graph->group_count; i++) {
        Group *group = graph->groups[i];
        if (!group->main && !is_unchanged(change, group, groups))
            *ARENA_PUSH(arena, change->groups, change->group_count) = group;
    }
}

bool graph_change_plan(GraphChange *change, const Graph *graph)
{
    const Project *project = change->project;
    if (project->base != graph->project->base || !keeps_share(change, graph))
        return false;
    const bool *is_scanned = find_scanned(&change->arena, project);
    change->kept = ARENA_NEW(&change->arena, Table *, project->table_count);
    for (size_t i = 0; i < project->table_count; i++)
        change->kept[i] = find_kept(change, graph, i, is_scanned[i]);
    list_replaced_groups(change, graph);
    return true;
}

static void add_if_outgoing(GraphChange *change, Table *table, Table ***tables, size_t *count)
{
    const ProjectTable *spec = project_table_named(change->project, table->spec->def.name);
    if (!spec || change->kept[spec - change->project->tables] != table)
        *ARENA_PUSH(&change->arena, *tables, *count) = table;
}

/* Tables that were outgoing already come last, since they may read the others. */
static size_t list_outgoing(GraphChange *change, const Graph *graph, Table ***tables)
{
    size_t count = 0;
    *tables = NULL;
    for (size_t i = 0; i < graph->table_count; i++)
        add_if_outgoing(change, graph_table(graph, i), tables, &count);
    for (size_t i = 0; i < graph->outgoing_count; i++)
        add_if_outgoing(change, graph->all_tables[i], tables, &count);
    return count;
}

static Table *add_table(GraphChange *change, Graph *graph, size_t index, Table *const *tables)
{
    const ProjectTable *spec = &change->project->tables[index];
    Table *table = graph_connect_table(
        graph, spec, graph_find_inputs(graph, change->project, spec, tables, &change->arena),
        is_remote(change, index));
    table_choose_empty_prefix(table, graph->all_tables, graph->all_count);
    const Table *old = graph_table_named(graph, spec->def.name);
    if (old) {
        TableMetrics metrics =
            table_metrics_carry_over(&old->metrics, table_node_rows_in(&old->node));
        table_inherit_metrics(table, &metrics);
    }
    return table;
}

void graph_change_apply(GraphChange *change, Graph *graph)
{
    const Project *project = change->project;
    for (size_t i = 0; i < change->group_count; i++)
        graph_remove_group(graph, change->groups[i]);
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        if (!graph->all_tables[i]->group)
            table_unlink_successor(graph->all_tables[i]);
    }
    Table **outgoing, **tables = ARENA_NEW(&change->arena, Table *, project->table_count);
    size_t outgoing_count = list_outgoing(change, graph, &outgoing);
    for (size_t i = 0; i < project->table_count; i++) {
        Table *kept = change->kept[i];
        tables[i] = kept ? kept : add_table(change, graph, i, tables);
        if (kept && !kept->group)
            table_redefine(kept, &project->tables[i]);
    }
    for (size_t i = 0; i < project->table_count; i++) {
        if (!change->kept[i])
            table_open(tables[i]);
    }
    graph_set_tables(graph, project, tables, outgoing, outgoing_count);
    definition_swap_link(graph);
    definition_swap_retire(graph);
    graph_form_flows(graph);
}
