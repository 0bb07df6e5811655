/*
 * The dataflow: sources, their mirrors, and the dynamic tables that are computed from them. The
 * worker, `replay`, `verify` and ad-hoc queries all run this same code.
 *
 *   events ─▶ source node ─▶ edge ─▶ table node ─────────────────────────▶ output
 *             (mirror)               (queue, shards, pending) └─▶ edge ─▶ tables that read this one
 *
 * The input is source_node_apply, which takes decoded events. The output is an Output, which
 * receives a table's net changes. The dataflow does not know where events come from or where rows
 * go, and it never waits for the network. Its *driver* decides when to build and to publish, and
 * says what time it is.
 *
 * The driver's thread updates the mirrors. Tables run on the thread pool, each at its own pace, and
 * signal the driver's wakeup when there is news. A driver's loop:
 *
 *   1. dataflow_poll, and dataflow_build.
 *   2. source_node_apply for each batch of events whose source is not full.
 *   3. When a table is to be published: barrier_seal, and barrier_end once that has an outcome.
 *   4. table_node_confirm once the changes have been written, or table_node_unseal if they were
 * not.
 *
 * The driver owns the nodes' memory, so it can make a node the first member of its own struct.
 * Anyone may read a struct's fields, but only the dataflow writes them. All calls come from the
 * driver's thread.
 */
#pragma once

#include "freshet/dataflow/table_node.h"

/* It must stay at one address. */
typedef struct Dataflow {
    Store *store;
    ThreadPool *pool;
    Runtime runtime;
    SourceNode **sources;
    size_t source_count;
    TableNode **tables; /* each comes after the tables that it reads */
    size_t table_count;
    size_t memory_budget;
    size_t next_to_build;
    int64_t disk_checked_ms;
    RecentCpu cpu; /* the whole process's */
    int64_t cpu_sampled_ms;
} Dataflow;

/* A dataflow in which no table is opened needs only the store. */
typedef struct DataflowOptions {
    Store *store;
    ThreadPool *pool; /* a new table gets a shard for each of its slots */
    Wakeup *wakeup;
    const char *spill_dir; /* for the queues of tables that fall behind */
    size_t memory_budget;  /* the store's; the queues take up to an eighth of that besides */
    bool has_ids_at_hand;  /* so tables ask for each id at once, and wait for no full batch */
} DataflowOptions;

void dataflow_init(Dataflow *dataflow, const DataflowOptions *options);

/*
 * Closes every node. The state of sources stays in the store, and so does that of each table which
 * has done nothing since barrier_save saved it.
 */
void dataflow_close(Dataflow *dataflow);

/* Closes it, if need be. Its barriers must have been ended. A zeroed Dataflow may be freed too. */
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
void dataflow_add_table(Dataflow *dataflow, TableNode *node, const ProjectTable *spec,
                        const NodeInput *inputs, Arena *arena);

/* Closes a table that no other table reads, and ends its work within milliseconds. */
void dataflow_remove_table(Dataflow *dataflow, TableNode *node);

/*
 * Updates each table's `backlog` and each source's `is_full`. Returns when to call it again at the
 * latest, or NEVER_MS if the wakeup will tell.
 */
int64_t dataflow_poll(Dataflow *dataflow, int64_t now_ms);

/* dataflow_poll calls this every second. It fails a table that is about to fill the disk. */
void dataflow_check_disk(Dataflow *dataflow, uint64_t free_bytes);

/*
 * The first takes a sample, and should be called about once a second. The second returns the
 * table's part of the process's CPU time in about the last minute, from 0 to 1.
 */
void dataflow_sample_cpu(Dataflow *dataflow, int64_t now_ms);
double dataflow_cpu_share(const Dataflow *dataflow, const TableNode *node);

/*
 * Gives more rows of their mirrors to some of the tables that are being built and have room, which
 * takes a few milliseconds. Returns whether it gave any.
 */
bool dataflow_build(Dataflow *dataflow);

/* For a driver that has nothing else to do: waits until no table has work, or a full queue. */
void dataflow_wait_until_idle(Dataflow *dataflow);
void dataflow_wait_for_room(Dataflow *dataflow);

/*
 * If one topic proves that a connector's converter keeps NULLs, the same is true of all that
 * connector's topics. This passes that fact between the mirrors.
 */
void dataflow_share_null_handling(Dataflow *dataflow);
