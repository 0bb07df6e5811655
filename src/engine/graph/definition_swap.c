/* Old and new versions of a table are matched by their names, and told apart by their prefixes. */
#include "definition_swap.h"

#include "engine/state/mirror_layout.h"
#include "freshet/catalog/name.h"

static void remember(PreviousTables *previous, const Table *table)
{
    Arena *arena = &previous->arena;
    size_t count = table->node.input_count + table->spec->full_input_count;
    uint64_t *fingerprints = ARENA_NEW(arena, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        fingerprints[i] = table->input_fingerprints[i];
    *ARENA_PUSH(arena, previous->tables, previous->count) =
        (PreviousTable){ .project = project_retain(table->project),
                         .spec = table->spec,
                         .prefix = arena_strdup(arena, table->prefix),
                         .input_fingerprints = fingerprints,
                         .is_serving = !table->is_replaced && !table_is_building(table) };
}

PreviousTables previous_tables_of(const Graph *graph)
{
    PreviousTables previous = { 0 };
    for (size_t i = 0; i < graph->table_count; i++)
        remember(&previous, &graph->tables[i]);
    for (size_t i = 0; i < graph->outgoing_count; i++)
        remember(&previous, graph->all_tables[i]);
    return previous;
}

void previous_tables_free(PreviousTables *previous)
{
    for (size_t i = 0; i < previous->count; i++)
        project_free(previous->tables[i].project);
    arena_free(&previous->arena);
}

static Table *find_successor(Graph *graph, Name name)
{
    for (size_t i = 0; i < graph->table_count; i++) {
        if (name_equal(graph->tables[i].spec->def.name, name))
            return &graph->tables[i];
    }
    return NULL;
}

static TableNode *find_table(Graph *graph, Name name, uint64_t build_id)
{
    for (size_t i = 0; i < graph->all_count; i++) {
        Table *table = graph->all_tables[i];
        if (name_equal(table->spec->def.name, name) && table->target.build_id == build_id)
            return &table->node;
    }
    return NULL;
}

static SourceNode *find_source(Graph *graph, Name name, uint64_t fingerprint)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        Source *source = &graph->sources[i];
        if (name_equal(source->def->name, name) &&
            mirror_layout_hash(graph->store, source->node.prefix) == fingerprint)
            return &source->node;
    }
    return NULL;
}

/* Returns NULL if something that the table read has changed or gone. */
static const NodeInput *find_inputs(Graph *graph, const PreviousTable *old)
{
    const ProjectTable *spec = old->spec;
    NodeInput *inputs =
        ARENA_NEW(&graph->arena, NodeInput, spec->read_count + spec->full_input_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < spec->read_count; i++) {
        const SourceDef *relation = spec->reads[i];
        if (relation == &clock_source)
            continue;
        uint64_t fingerprint = old->input_fingerprints[count];
        NodeInput *input = &inputs[count++];
        if (project_table_of(old->project, relation))
            input->table = find_table(graph, relation->name, fingerprint);
        else
            input->source = find_source(graph, relation->name, fingerprint);
        if (!input->table && !input->source)
            return NULL;
    }
    /* Only hidden copies will do: a table in full mode could belong to another group by now. */
    for (size_t i = 0; i < spec->full_input_count; i++, count++) {
        const ProjectTable *followed = &old->project->tables[spec->full_inputs[i]];
        if (followed->hidden)
            inputs[count].table =
                find_table(graph, followed->def.name, old->input_fingerprints[count]);
        if (!inputs[count].table)
            return NULL;
    }
    return inputs;
}

static void connect_if_changed(Graph *graph, const PreviousTable *old)
{
    Table *successor = find_successor(graph, old->spec->def.name);
    if (successor && strcmp(successor->prefix, old->prefix) == 0)
        return;
    const NodeInput *inputs = find_inputs(graph, old);
    if (!inputs)
        return;

    bool publishes = old->is_serving && (successor || old->spec->hidden);
    bool has_successor = publishes && successor;
    bool is_remote = graph->is_cluster && (!has_successor || successor->is_remote);
    Table *table =
        graph_add_outgoing(graph, old->project, old->spec, inputs, old->prefix, is_remote);
    if (has_successor)
        table_link_successor(table, successor);
    if (!publishes)
        table_mark_replaced(table);
}

void definition_swap_connect(Graph *graph, const PreviousTables *previous)
{
    for (size_t i = 0; i < previous->count; i++)
        connect_if_changed(graph, &previous->tables[i]);
}

/* What publishes in a member's place meanwhile: its predecessor, the member itself, or nothing. */
static Table *substitute_for(Table *member)
{
    Table *table = member->predecessor ? member->predecessor : member;
    return table_is_building(table) || member->spec->hidden ? NULL : table;
}

/* A member that has been published cannot be left out, or the group's tables would disagree. */
static bool needs_interim(const Group *group)
{
    bool is_building = false, has_substitute = false;
    for (size_t i = 0; i < group->table_count; i++) {
        Table *member = group->tables[i];
        if (!substitute_for(member) && !member->spec->hidden && member->published.refresh_id > 0)
            return false;
        is_building |= table_is_building(member);
        has_substitute |= substitute_for(member) != NULL;
    }
    return is_building && has_substitute;
}

static void add_to_interim(Graph *graph, Group *interim, Table *table)
{
    if (tables_contain(interim->tables, interim->table_count, table))
        return;
    if (!table->group)
        flow_add_table(graph_flow_of_group(graph, interim), table, &graph->arena);
    group_add(interim, table, &graph->arena);
}

/* A table in full mode brings its hidden copies along. */
static void make_interim(Graph *graph, Group *group)
{
    Group *interim = graph_add_interim(graph, group);
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = substitute_for(group->tables[i]);
        for (size_t n = 0; table && n < table->lineage_count; n++) {
            Table *ancestor = table->lineage[n];
            if (ancestor == table || ancestor->spec->hidden)
                add_to_interim(graph, interim, ancestor);
        }
    }
}

void definition_swap_start(Graph *graph)
{
    for (size_t i = 0, count = graph->group_count; i < count; i++) {
        if (needs_interim(&graph->groups[i]))
            make_interim(graph, &graph->groups[i]);
    }
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        if (!graph->all_tables[i]->group)
            table_mark_replaced(graph->all_tables[i]);
    }
}

/* Whether a table that still publishes depends on it, or a job is running for it. */
static bool is_needed(const Graph *graph, const Table *table)
{
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        const Table *serving = graph->all_tables[i];
        if (!serving->is_replaced && !serving->spec->hidden &&
            tables_contain(serving->lineage, serving->lineage_count, table))
            return true;
    }
    return table->ids.retry.is_running || table->node.reader_count > 0;
}

/* It goes backwards, so that readers are removed before what they read. */
bool definition_swap_retire(Graph *graph)
{
    size_t count = graph->outgoing_count;
    for (size_t i = count; i-- > 0;) {
        Table *table = graph->all_tables[i];
        bool is_removed = !is_needed(graph, table);
        if (is_removed || table->is_replaced)
            table_unlink_successor(table);
        if (is_removed)
            graph_remove_outgoing(graph, table);
    }
    return graph->outgoing_count < count;
}
