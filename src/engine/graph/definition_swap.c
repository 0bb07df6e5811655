/* Old and new versions of a table are told apart by their prefixes, and matched by their names. */
#include "definition_swap.h"

#include "engine/state/state_directory.h"
#include "freshet/catalog/name.h"

static void bequeath(Heritage *heritage, const Table *table)
{
    Arena *arena = &heritage->arena;
    size_t count = table->input_count + table->spec->follow_count;
    Legacy legacy = { .project = project_hold(table->project),
                      .spec = table->spec,
                      .prefix = arena_strdup(arena, table->prefix),
                      .versions = ARENA_NEW(arena, uint64_t, count),
                      .serving = !table->replaced && !table->whole };
    for (size_t i = 0; i < count; i++)
        legacy.versions[i] = table->versions[i];
    *ARENA_PUSH(arena, heritage->tables, heritage->count) = legacy;
}

Heritage succession_bequeath(const Graph *graph)
{
    Heritage heritage = { 0 };
    for (size_t i = 0; i < graph->table_count; i++)
        bequeath(&heritage, &graph->tables[i]);
    for (size_t i = 0; i < graph->outgoing_count; i++)
        bequeath(&heritage, graph->outgoing[i]);
    return heritage;
}

void heritage_free(Heritage *heritage)
{
    for (size_t i = 0; i < heritage->count; i++)
        project_free(heritage->tables[i].project);
    arena_free(&heritage->arena);
}

static Table *find_incoming(Graph *graph, Name name)
{
    for (size_t i = 0; i < graph->table_count; i++) {
        if (name_equal(graph->tables[i].spec->def.name, name))
            return &graph->tables[i];
    }
    return NULL;
}

static Table *find_version(Graph *graph, Name name, uint64_t build_id)
{
    for (size_t i = 0; i < graph->outgoing_count + graph->table_count; i++) {
        Table *table = graph_table_at(graph, i);
        if (name_equal(table->spec->def.name, name) && table->target.build_id == build_id)
            return table;
    }
    return NULL;
}

static Source *find_feed(Graph *graph, Name name, uint64_t version)
{
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (name_equal(source->def->name, name) && source_fingerprint_of(source->def) == version)
            return source;
    }
    return NULL;
}

/* Fails if something that it read has changed or gone. */
static bool find_inputs(Graph *graph, const Legacy *legacy, TableOptions *options)
{
    const ProjectTable *spec = legacy->spec;
    const uint64_t *version = legacy->versions;
    for (size_t i = 0; i < spec->read_count; i++) {
        Input input = { .relation = spec->reads[i] };
        if (input.relation == &clock_source)
            continue;
        if (project_table_of(legacy->project, input.relation))
            input.table = find_version(graph, input.relation->name, *version++);
        else
            input.source = find_feed(graph, input.relation->name, *version++);
        if (!input.table && !input.source)
            return false;
        *ARENA_PUSH(&graph->arena, options->inputs, options->input_count) = input;
    }
    /* A full table that it follows could belong to another group by now. */
    for (size_t i = 0; i < spec->follow_count; i++) {
        const ProjectTable *followed = &legacy->project->tables[spec->follows[i]];
        Table *copy = followed->hidden ? find_version(graph, followed->def.name, *version++) : NULL;
        if (!copy)
            return false;
        *ARENA_PUSH(&graph->arena, options->followed, options->followed_count) = copy;
    }
    return true;
}

void succession_connect(Graph *graph, const GraphOptions *options)
{
    const Heritage *heritage = options->heritage;
    for (size_t i = 0; i < heritage->count; i++) {
        const Legacy *legacy = &heritage->tables[i];
        Table *successor = find_incoming(graph, legacy->spec->def.name);
        TableOptions old = { .project = legacy->project,
                             .spec = legacy->spec,
                             .store = options->store,
                             .spool_dir = options->spool_dir };
        if ((successor && strcmp(successor->prefix, legacy->prefix) == 0) ||
            !find_inputs(graph, legacy, &old))
            continue;
        Table *table = ARENA_NEW(&graph->arena, Table, 1);
        table_connect(table, &old, &graph->arena);
        table->prefix = arena_strdup(&graph->arena, legacy->prefix);
        table->replaced = !legacy->serving || !(successor || legacy->spec->hidden);
        if (successor && !table->replaced) {
            table->successor = successor;
            successor->predecessor = table;
        }
        *ARENA_PUSH(&graph->arena, graph->outgoing, graph->outgoing_count) = table;
    }
}

/* What publishes in a member's place meanwhile: its predecessor, itself, or nothing. */
static Table *stand_in(Table *member)
{
    Table *table = member->predecessor ? member->predecessor : member;
    return table->whole || member->spec->hidden ? NULL : table;
}

/* A member that has been published cannot be left out, or the group would be seen to differ. */
static bool needs_interim(const Group *group)
{
    bool builds = false, serves = false;
    for (size_t i = 0; i < group->table_count; i++) {
        Table *member = group->tables[i];
        if (!stand_in(member) && !member->spec->hidden && member->refresh_id > 0)
            return false;
        builds |= member->whole;
        serves |= stand_in(member) != NULL;
    }
    return builds && serves;
}

static void add_to_interim(Graph *graph, Group *interim, Table *table)
{
    Flow *flow = interim->flow;
    if (tables_contain(interim->tables, interim->table_count, table))
        return;
    if (!table->group)
        *ARENA_PUSH(&graph->arena, flow->tables, flow->table_count) = table;
    group_add(interim, table, &graph->arena);
}

static void make_interim(Graph *graph, Group *group)
{
    Group *interim = group->interim = &graph->groups[graph->group_count++];
    group_init(interim, group->flow);
    interim->heir = group;
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = stand_in(group->tables[i]);
        for (size_t n = 0; table && n < table->lineage_count; n++) {
            Table *ancestor = table->lineage[n];
            if (ancestor == table || ancestor->spec->hidden)
                add_to_interim(graph, interim, ancestor);
        }
    }
}

void succession_start(Graph *graph)
{
    for (size_t i = 0, count = graph->group_count; i < count; i++) {
        if (needs_interim(&graph->groups[i]))
            make_interim(graph, &graph->groups[i]);
    }
    for (size_t i = 0; i < graph->outgoing_count; i++)
        graph->outgoing[i]->replaced |= !graph->outgoing[i]->group;
    succession_retire(graph);
}

static bool is_needed(const Graph *graph, const Table *table)
{
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        const Table *serving = graph->outgoing[i];
        if (!serving->replaced && !serving->spec->hidden &&
            tables_contain(serving->lineage, serving->lineage_count, table))
            return true;
    }
    return table->allocating.in_flight;
}

/* Readers first, so that none is left with an input that is gone. */
void succession_retire(Graph *graph)
{
    for (size_t i = graph->outgoing_count; i-- > 0;) {
        Table *table = graph->outgoing[i];
        if (table->replaced && table->successor)
            table->successor->predecessor = NULL;
        if (is_needed(graph, table) || table->readers.count > 0)
            continue;
        if (table->successor)
            table->successor->predecessor = NULL;
        if (table->group)
            tables_remove(table->group->flow->tables, &table->group->flow->table_count, table);
        tables_remove(graph->outgoing, &graph->outgoing_count, table);
        table_discard(table);
        graph->changed = true;
    }
}
