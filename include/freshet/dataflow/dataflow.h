/*
 * The dataflow: sources, their mirrors, and the dynamic tables that are computed from them. The
 * worker, `replay`, `verify` and ad-hoc queries all run this same code.
 *
 *   events ─▶ source node ─▶ edge ─▶ table node ─▶ result ─▶ output
 *             (mirror)               (pipeline)    (pending)
 *                                                     └─▶ edge ─▶ tables that read this one
 *
 * The input is source_node_apply, which takes decoded events. The output is an Output, which
 * receives a table's net changes. The dataflow does not know where events come from or where rows
 * go. It never waits for the network and never reads a clock: its driver decides when to build,
 * flush and publish, and says what time it is.
 *
 * A driver's loop:
 *
 *   1. source_node_apply for each batch of events, with dataflow_build between batches.
 *   2. When a table is to be published: table_node_flush, then result_seal.
 *   3. result_confirm once the changes have been written, or result_unseal if they were not.
 *
 * The driver owns the nodes' memory, so it can make a node the first member of its own struct.
 * Anyone may read a struct's fields, but only the struct's own file writes them. All calls come
 * from one thread at a time.
 */
#pragma once

#include "freshet/dataflow/table_node.h"

typedef struct Dataflow {
    Store *store;
    ThreadPool *pool; /* NULL if the caller's thread does all the work */
    SourceNode **sources;
    size_t source_count;
    TableNode **tables; /* each comes after the tables that it reads */
    size_t table_count;
    Arena scratch;
} Dataflow;

/*
 * With more than one thread, independent tables take each delta at the same time. The results do
 * not depend on the number of threads.
 */
void dataflow_init(Dataflow *dataflow, Store *store, size_t max_threads);

/* Closes every node. Their state stays in the store. A zeroed Dataflow may be freed too. */
void dataflow_free(Dataflow *dataflow);

/* Opens the source's mirror from the state under `prefix`. The prefix must outlive the node. */
void dataflow_add_source(Dataflow *dataflow, SourceNode *node, const SourceDef *def,
                         const char *prefix);

/*
 * Finds the nodes that one of a project's tables reads, among those that were added from the same
 * project. All of them must have been added. The result is for dataflow_add_table.
 */
const NodeInput *dataflow_find_inputs(const Dataflow *dataflow, const Project *project,
                                      const ProjectTable *spec, Arena *arena);

/*
 * Adds a table. It takes no rows until table_node_open, which should follow once the tables that
 * read it have been added too. `arena` must outlive the node.
 */
void dataflow_add_table(Dataflow *dataflow, TableNode *node, const Project *project,
                        const ProjectTable *spec, const NodeInput *inputs, Arena *arena);

/* Closes a table that no other table reads. Its state stays in the store. */
void dataflow_remove_table(Dataflow *dataflow, TableNode *node);

/*
 * Gives each table that is being built about `row_count` more rows of a mirror. Returns false if no
 * table is being built.
 */
bool dataflow_build(Dataflow *dataflow, size_t row_count);

/*
 * Calls `task` for each table that has `is_parallel` set, on several threads at once. The task may
 * flush and seal its table, but not confirm it. The store evicts nothing meanwhile.
 */
typedef void TableTask(void *context, TableNode *node);
void dataflow_run_in_parallel(Dataflow *dataflow, TableTask *task, void *context);

/*
 * If one topic proves that a connector's converter keeps NULLs, the same is true of all that
 * connector's topics. This passes that fact between the mirrors.
 */
void dataflow_share_null_handling(Dataflow *dataflow);
