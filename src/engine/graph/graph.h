/*
 * A project's sources, tables, groups and flows, opened on a store and connected in a dataflow.
 * Other tables change the graph in place: see graph_change.h. Other sources, and some repairs,
 * close the graph and open another on the same store.
 *
 * Order of calls: graph_init; graph_add_outgoing, if the graph replaces another; graph_open_tables;
 * graph_form_flows of graph_flows.h. For the sources alone, graph_init is enough.
 */
#pragma once

#include "flow.h"

typedef struct Graph {
    Arena arena;
    const Project *project;
    Store *store;
    const char *spool_dir;
    bool stops_at_end;
    bool is_cluster;
    Dataflow dataflow;
    TransactionLog *log; /* NULL without a transaction topic */

    Source *sources; /* in the order of the project's */
    size_t source_count;
    size_t table_count; /* of the project; see graph_table */
    /*
     * First the *outgoing* tables, and then the project's. Outgoing tables are of earlier projects,
     * and publish until their successors have been built: see definition_swap.h.
     */
    Table **all_tables;
    size_t all_count;
    size_t outgoing_count;

    Group **groups;
    size_t group_count;
    Arena flow_arena;
    Flow *flows;
    size_t flow_count;
    Flow **flow_of_source;
} Graph;

typedef struct GraphOptions {
    const Project *project;
    Store *store;
    /* For the sources alone, these three are not needed. */
    ThreadPool *pool;
    Wakeup *wakeup;
    size_t memory_budget;
    BatchSupplier supplier;
    const char *spool_dir;
    const char *transaction_topic; /* or NULL */
    /* For each source and then each table, whether another worker runs it. May be NULL. */
    const bool *remote;
    bool stops_at_end; /* the worker runs --until-caught-up */
} GraphOptions;

/* Opens the sources, and connects the tables. The graph must stay at one address. */
void graph_init(Graph *graph, const GraphOptions *options);

/* The project's table at that place. */
static inline Table *graph_table(const Graph *graph, size_t index)
{
    return graph->all_tables[graph->outgoing_count + index];
}

/* The project's table of exactly that name, which may be hidden or remote; or NULL. */
Table *graph_table_named(const Graph *graph, Name name);

/*
 * What one of a project's tables reads, if `tables` stand for the project's. Returns NULL if one of
 * those that it needs is NULL.
 */
const NodeInput *graph_find_inputs(const Graph *graph, const Project *project,
                                   const ProjectTable *spec, Table *const *tables, Arena *arena);

/* Adds a table to the dataflow. graph_set_tables must then be given it. */
Table *graph_connect_table(Graph *graph, const ProjectTable *spec, const NodeInput *inputs,
                           bool is_remote);
void graph_set_tables(Graph *graph, const Project *project, Table *const *tables,
                      Table *const *outgoing, size_t outgoing_count);

/* Connects a table of an earlier project, whose state is under `prefix`. */
Table *graph_add_outgoing(Graph *graph, const ProjectTable *spec, const NodeInput *inputs,
                          const char *prefix, bool is_remote);

/* Frees an outgoing table that has no group and no reader, and removes its state. */
void graph_remove_outgoing(Graph *graph, Table *table);

/* Also removes from the store the state of tables that the graph does not have. */
void graph_open_tables(Graph *graph);

/* A zeroed Graph may be closed too. */
void graph_close(Graph *graph);

/*
 * A checkpoint needs both of these, with no input between them. The first puts into the store's
 * root all that it must hold. The second starts the barrier at which each table adds its own state.
 */
void graph_save_records(Graph *graph);
Barrier *graph_save_tables(Graph *graph, bool is_checkpoint);

/* Call it before the last checkpoint, so that no table waits for another to be sealed. */
void graph_stop_groups(Graph *graph);

/* Saves all for the next graph, and waits. A table that is far behind will be built again. */
void graph_save_before_close(Graph *graph);

/* Sets the tables' deadlines from what has happened to their sources since the last call. */
void graph_update_deadlines(Graph *graph);

/*
 * Call it every turn. It measures the tables' backlogs, and rebuilds a table whose backlog has
 * grown too long. Returns when to call it again at the latest; or NEVER_MS.
 */
int64_t graph_poll_backlogs(Graph *graph, int64_t now_ms);

/* NULL if no source has its state there. */
Source *graph_source_at_prefix(Graph *graph, const char *prefix);

/*
 * These find a source or table by the name that a user typed. If there is none, the error suggests
 * the nearest name. If another worker runs it, the error is SQLSTATE_ON_OTHER_WORKER.
 */
Source *graph_find_source(Graph *graph, const char *name, Error *err);
Table *graph_find_table(Graph *graph, const char *name, Error *err);

/* The graph's source for a definition that may be of another project. Fails if it has changed. */
Source *graph_find_same_source(Graph *graph, const SourceDef *def, Error *err);
