/* Keeps the list of a dataflow's nodes, and does the work that concerns all of them. */
#include "freshet/dataflow/dataflow.h"

#include "freshet/base/memory.h"

void dataflow_init(Dataflow *dataflow, Store *store, size_t max_threads)
{
    *dataflow =
        (Dataflow){ .store = store, .pool = max_threads > 1 ? thread_pool_new(MIN(max_threads, 2)) : NULL };
}

/* Readers are closed before what they read, so that each can detach its edges. */
void dataflow_free(Dataflow *dataflow)
{
    for (size_t i = dataflow->table_count; i-- > 0;)
        table_node_close(dataflow->tables[i]);
    for (size_t i = 0; i < dataflow->source_count; i++)
        source_node_close(dataflow->sources[i]);
    if (dataflow->pool)
        thread_pool_free(dataflow->pool);
    free(dataflow->tables);
    free(dataflow->sources);
    arena_free(&dataflow->scratch);
    *dataflow = (Dataflow){ 0 };
}

void dataflow_add_source(Dataflow *dataflow, SourceNode *node, const SourceDef *def,
                         const char *prefix)
{
    source_node_open(node, def, dataflow->store, prefix, dataflow->pool);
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

void dataflow_add_table(Dataflow *dataflow, TableNode *node, const Project *project,
                        const ProjectTable *spec, const NodeInput *inputs, Arena *arena)
{
    table_node_connect(node, project, spec, inputs, dataflow->store, dataflow->pool != NULL, arena);
    *MEM_PUSH(dataflow->tables, dataflow->table_count) = node;
}

void dataflow_remove_table(Dataflow *dataflow, TableNode *node)
{
    table_node_close(node);
    ARRAY_REMOVE(dataflow->tables, dataflow->table_count, node);
}

bool dataflow_build(Dataflow *dataflow, size_t row_count)
{
    bool is_building = false;
    for (size_t i = 0; i < dataflow->table_count; i++)
        is_building |= table_node_build(dataflow->tables[i], row_count, &dataflow->scratch);
    return is_building;
}

typedef struct ParallelRun {
    const Dataflow *dataflow;
    TableTask *task;
    void *context;
} ParallelRun;

static void run_if_parallel(void *context, size_t index)
{
    const ParallelRun *run = context;
    TableNode *node = run->dataflow->tables[index];
    if (node->is_parallel)
        run->task(run->context, node);
}

void dataflow_run_in_parallel(Dataflow *dataflow, TableTask *task, void *context)
{
    if (!dataflow->pool)
        return;
    store_pin(dataflow->store);
    thread_pool_run(dataflow->pool, dataflow->table_count, run_if_parallel,
                    &(ParallelRun){ dataflow, task, context });
    store_unpin(dataflow->store);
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
