/* A group stays at one address, since its job does. Flows are only lists, and are formed anew. */
#include "graph_flows.h"

#include "freshet/base/memory.h"
#include "freshet/sql/flows.h"

/* A predecessor must be in its successor's flow, along with all that it depends on. */
static size_t link_predecessors(Graph *graph, RelationLink **links)
{
    Arena *arena = &graph->flow_arena;
    const Project *project = graph->project;
    size_t count = 0, first_table = graph->source_count;
    for (size_t t = 0; t < graph->table_count; t++) {
        const Table *old = graph_table(graph, t)->predecessor;
        for (size_t i = 0; old && i < old->source_count; i++)
            *ARENA_PUSH(arena, *links, count) =
                (RelationLink){ first_table + t, old->sources[i]->index };
        for (size_t i = 0; old && i < old->lineage_count; i++) {
            const ProjectTable *other =
                project_table_named(project, old->lineage[i]->spec->def.name);
            if (other)
                *ARENA_PUSH(arena, *links, count) =
                    (RelationLink){ first_table + t,
                                    first_table + (size_t)(other - project->tables) };
        }
    }
    return count;
}

/* Returns the flow of each source, and then of each table. */
static Flow **make_flows(Graph *graph)
{
    Arena *arena = &graph->flow_arena;
    RelationLink *links = NULL;
    size_t link_count = link_predecessors(graph, &links);
    const size_t *anchors = project_flows(arena, graph->project, links, link_count);
    size_t count = graph->source_count + graph->table_count;
    Flow **flow_of = ARENA_NEW(arena, Flow *, count);
    graph->flows = ARENA_NEW(arena, Flow, count);
    graph->flow_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!flow_of[anchors[i]]) {
            flow_of[anchors[i]] = &graph->flows[graph->flow_count++];
            flow_init(flow_of[anchors[i]], graph->stops_at_end);
        }
        flow_of[i] = flow_of[anchors[i]];
    }
    return flow_of;
}

static Group *add_group(Graph *graph, Group *group)
{
    return *MEM_PUSH(graph->groups, graph->group_count) = group;
}

static void form_groups(Graph *graph)
{
    const size_t *first_members = project_groups(&graph->flow_arena, graph->project);
    for (size_t i = 0; i < graph->table_count; i++) {
        Table *table = graph_table(graph, i);
        Group *group = graph_table(graph, first_members[i])->group;
        if (!table->group)
            group_add(group ? group : add_group(graph, group_new(graph->stops_at_end)), table);
    }
}

void graph_form_flows(Graph *graph)
{
    Arena old_flows = graph->flow_arena, *arena = &graph->flow_arena;
    *arena = (Arena){ 0 };
    form_groups(graph);
    Flow **flow_of = make_flows(graph);
    for (size_t i = 0; i < graph->source_count; i++) {
        flow_add_source(flow_of[i], &graph->sources[i], arena);
        if (graph->flow_of_source)
            flow_clock_merge(&flow_of[i]->clock, &graph->flow_of_source[i]->clock);
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        Flow *flow = flow_of[graph->source_count + i];
        flow_add_table(flow, graph_table(graph, i), arena);
        group_move_to_clock(graph_table(graph, i)->group, &flow->clock);
    }
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        Table *table = graph->all_tables[i];
        if (table->group)
            flow_add_table(graph_flow_of_group(graph, table->group), table, arena);
    }
    graph->flow_of_source = flow_of;
    arena_free(&old_flows);
}

Group *graph_add_interim(Graph *graph, Group *main_group)
{
    return add_group(graph, group_new_interim(main_group));
}

void graph_remove_group(Graph *graph, Group *group)
{
    if (group->interim)
        graph_remove_group(graph, group->interim);
    Flow *flow = graph_flow_of_group(graph, group);
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = group->tables[i];
        if (group->is_sealed)
            table_schedule_restore_due(&table->schedule);
        if (table->group == group) {
            flow_remove_table(flow, table);
            table_set_group(table, NULL);
        }
    }
    ARRAY_REMOVE(graph->groups, graph->group_count, group);
    group_free(group);
}

bool graph_finish_refresh(Graph *graph, Group *group, int64_t now_ms, Error *err)
{
    Group *interim = group->interim;
    bool ok = group_finish_job(group, now_ms, err);
    if (interim && !group->interim)
        graph_remove_group(graph, interim);
    return ok;
}

void graph_resume_groups(Graph *graph)
{
    for (size_t i = 0; i < graph->group_count; i++)
        group_resume(graph->groups[i]);
}

Flow *graph_flow_of_group(const Graph *graph, const Group *group)
{
    Flow *flow = graph->flows;
    while (&flow->clock != group->clock)
        flow++;
    return flow;
}
