/* Keeps the list of a dataflow's nodes, and does the work that concerns all of them. */
#include "freshet/dataflow/dataflow.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

void dataflow_init(Dataflow *dataflow, const DataflowOptions *options)
{
    enum { BUDGET_PARTS = 8 };
    *dataflow = (Dataflow){ .store = options->store,
                            .pool = options->pool,
                            .memory_budget = options->memory_budget,
                            .runtime = { .store = options->store,
                                         .pool = options->pool,
                                         .wakeup = options->wakeup,
                                         .spill_dir = options->spill_dir,
                                         .has_ids_at_hand = options->has_ids_at_hand,
                                         .queue_memory = options->memory_budget / BUDGET_PARTS } };
    dataflow->cpu.total_ns = clock_process_cpu_ns();
    pthread_mutex_init(&dataflow->runtime.mutex, NULL);
    pthread_mutex_init(&dataflow->runtime.checkpoint_mutex, NULL);
}

/* Readers are closed before what they read, so that each can detach its edges. */
void dataflow_close(Dataflow *dataflow)
{
    while (dataflow->table_count)
        table_node_close(dataflow->tables[--dataflow->table_count]);
    while (dataflow->source_count)
        source_node_close(dataflow->sources[--dataflow->source_count]);
}

void dataflow_free(Dataflow *dataflow)
{
    if (!dataflow->store)
        return;
    dataflow_close(dataflow);
    free(dataflow->tables);
    free(dataflow->sources);
    pthread_mutex_destroy(&dataflow->runtime.mutex);
    pthread_mutex_destroy(&dataflow->runtime.checkpoint_mutex);
    *dataflow = (Dataflow){ 0 };
}

void dataflow_add_source(Dataflow *dataflow, SourceNode *node, const SourceDef *def,
                         const char *prefix)
{
    source_node_open(node, def, &dataflow->runtime, prefix);
    *MEM_PUSH(dataflow->sources, dataflow->source_count) = node;
}

static NodeInput find_source(const Dataflow *dataflow, const SourceDef *def)
{
    size_t i = 0;
    while (dataflow->sources[i]->def != def)
        i++;
    return (NodeInput){ .source = dataflow->sources[i] };
}

static NodeInput find_table(const Dataflow *dataflow, const ProjectTable *spec)
{
    size_t i = 0;
    while (dataflow->tables[i]->spec != spec)
        i++;
    return (NodeInput){ .table = dataflow->tables[i] };
}

const NodeInput *dataflow_find_inputs(const Dataflow *dataflow, const Project *project,
                                      const ProjectTable *spec, Arena *arena)
{
    NodeInput *inputs = ARENA_NEW(arena, NodeInput, spec->read_count + spec->full_input_count);
    size_t count = 0;
    for (size_t i = 0; i < spec->read_count; i++) {
        if (spec->reads[i] == &clock_source)
            continue;
        const ProjectTable *table = project_table_of(project, spec->reads[i]);
        inputs[count++] =
            table ? find_table(dataflow, table) : find_source(dataflow, spec->reads[i]);
    }
    for (size_t i = 0; i < spec->full_input_count; i++)
        inputs[count++] = find_table(dataflow, &project->tables[spec->full_inputs[i]]);
    return inputs;
}

void dataflow_add_table(Dataflow *dataflow, TableNode *node, const ProjectTable *spec,
                        const NodeInput *inputs, Arena *arena)
{
    table_node_connect(node, spec, inputs, &dataflow->runtime, arena);
    *MEM_PUSH(dataflow->tables, dataflow->table_count) = node;
}

void dataflow_remove_table(Dataflow *dataflow, TableNode *node)
{
    table_node_close(node);
    ARRAY_REMOVE(dataflow->tables, dataflow->table_count, node);
}

void dataflow_share_null_handling(Dataflow *dataflow)
{
    for (size_t to = 0; to < dataflow->source_count; to++) {
        Mirror *mirror = dataflow->sources[to]->mirror;
        if (!mirror_wants_null_handling(mirror))
            continue;
        for (size_t from = 0; from < dataflow->source_count; from++)
            mirror_share_null_handling(dataflow->sources[from]->mirror, mirror);
    }
}
