/* Old and new versions of a table are matched by their names, and told apart by their prefixes. */
#include "definition_swap.h"

#include "engine/state/mirror_layout.h"
#include "freshet/catalog/name.h"
#include "graph_flows.h"

static bool is_serving(const Table *table)
{
    return !table->is_replaced && !table_is_building(table);
}

static void remember(PreviousTables *previous, const Table *table)
{
    Arena *arena = &previous->arena;
    size_t count = table->node.input_count + table->spec->full_input_count;
    PreviousInput *inputs = ARENA_NEW(arena, PreviousInput, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = (PreviousInput){ table->inputs[i].table != NULL, table->input_fingerprints[i] };
    shared_arena_hold(table->spec->memory, arena);
    *ARENA_PUSH(arena, previous->tables, previous->count) =
        (PreviousTable){ .spec = table->spec,
                         .prefix = arena_strdup(arena, table->prefix),
                         .inputs = inputs,
                         .is_serving = is_serving(table) };
}

PreviousTables previous_tables_of(const Graph *graph)
{
    PreviousTables previous = { 0 };
    for (size_t i = 0; i < graph->table_count; i++)
        remember(&previous, graph_table(graph, i));
    for (size_t i = 0; i < graph->outgoing_count; i++)
        remember(&previous, graph->all_tables[i]);
    return previous;
}

void previous_tables_free(PreviousTables *previous)
{
    arena_free(&previous->arena);
}

static TableNode *find_table(Graph *graph, const char *name, uint64_t build_id)
{
    for (size_t i = 0; i < graph->all_count; i++) {
        Table *table = graph->all_tables[i];
        if (table->target.build_id == build_id && strcmp(table->spec->def.name.display, name) == 0)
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
        PreviousInput was = old->inputs[count];
        NodeInput *input = &inputs[count++];
        if (was.is_table)
            input->table = find_table(graph, relation->name.display, was.fingerprint);
        else
            input->source = find_source(graph, relation->name, was.fingerprint);
        if (!input->table && !input->source)
            return NULL;
    }
    for (size_t i = 0; i < spec->full_input_count; i++, count++) {
        inputs[count].table =
            find_table(graph, spec->full_input_names[i], old->inputs[count].fingerprint);
        if (!inputs[count].table)
            return NULL;
    }
    return inputs;
}

/* A table in full mode that this one reads could belong to another group by now. */
static bool follows_only_copies(const Table *table)
{
    const NodeInput *followed = &table->inputs[table->node.input_count];
    for (size_t i = 0; i < table->spec->full_input_count; i++) {
        if (!followed[i].table->spec->hidden)
            return false;
    }
    return true;
}

/* An outgoing table goes on publishing if the name is still in use, or else if it is a copy. */
static void link_or_replace(Graph *graph, Table *table, bool was_serving)
{
    Table *successor = graph_table_named(graph, table->spec->def.name);
    if (!was_serving || table->is_remote || !follows_only_copies(table) ||
        !(successor || table->spec->hidden)) {
        table_mark_replaced(table);
        return;
    }
    table_await_claim(table);
    if (successor)
        table_link_successor(table, successor);
}

static void connect_if_changed(Graph *graph, const PreviousTable *old)
{
    const Table *successor = graph_table_named(graph, old->spec->def.name);
    if (successor && strcmp(successor->prefix, old->prefix) == 0)
        return;
    const NodeInput *inputs = find_inputs(graph, old);
    bool is_remote = graph->is_cluster && (!old->is_serving || !successor || successor->is_remote);
    if (inputs)
        link_or_replace(graph, graph_add_outgoing(graph, old->spec, inputs, old->prefix, is_remote),
                        old->is_serving);
}

void definition_swap_connect(Graph *graph, const PreviousTables *previous)
{
    for (size_t i = 0; i < previous->count; i++)
        connect_if_changed(graph, &previous->tables[i]);
}

/* One that has a group is in an interim group that the change has left alone. */
void definition_swap_link(Graph *graph)
{
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        Table *table = graph->all_tables[i];
        if (!table->group) {
            table_schedule_request(&table->schedule, NULL);
            link_or_replace(graph, table, is_serving(table));
        }
    }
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
        flow_add_table(graph_flow_of_group(graph, interim), table, &graph->flow_arena);
    group_add(interim, table);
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

void definition_swap_start(Graph *graph, Table *const *claimed, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Group *group = claimed[i]->group;
        if (group && !group->main && group->tables[0] == claimed[i] && needs_interim(group))
            make_interim(graph, group);
    }
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        if (!graph->all_tables[i]->group)
            table_mark_replaced(graph->all_tables[i]);
    }
}

/* Whether a table that still publishes depends on it, or it has a group or a job. */
static bool is_needed(const Graph *graph, const Table *table)
{
    for (size_t i = 0; i < graph->outgoing_count; i++) {
        const Table *serving = graph->all_tables[i];
        if (!serving->is_replaced && !serving->spec->hidden &&
            tables_contain(serving->lineage, serving->lineage_count, table))
            return true;
    }
    return table->group || table->ids.retry.is_running || table->node.reader_count > 0;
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
