/*
 * A project's sources, tables, groups and flows, opened on a store and connected in a dataflow. New
 * definitions, and some repairs, close the graph and open another on the same store.
 *
 * Order of calls: graph_init; graph_add_outgoing, if the graph replaces another; graph_open_tables;
 * graph_form_flows. For the sources alone, graph_init is enough.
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
    Table *tables; /* likewise */
    size_t table_count;
    /*
     * First the *outgoing* tables, and then the project's. Outgoing tables are of earlier projects,
     * and publish until their successors have been built: see definition_swap.h.
     */
    Table **all_tables;
    size_t all_count;
    size_t outgoing_count;

    Group *groups;
    size_t group_count;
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

/* Connects a table of an earlier project, whose state is under `prefix`. */
Table *graph_add_outgoing(Graph *graph, const Project *project, const ProjectTable *spec,
                          const NodeInput *inputs, const char *prefix, bool is_remote);

/* Closes an outgoing table that no other reads, and removes its state. */
void graph_remove_outgoing(Graph *graph, Table *table);

/* Also removes from the store the state of tables that the graph does not have. */
void graph_open_tables(Graph *graph);

/* Puts the tables into groups, and the sources and tables into flows. */
void graph_form_flows(Graph *graph);

/* Adds an empty interim group for `main_group`. */
Group *graph_add_interim(Graph *graph, Group *main_group);

/* A zeroed Graph may be closed too. */
void graph_close(Graph *graph);

/*
 * A checkpoint needs both of these, with no input between them. The first puts into the store's
 * root all that it must hold. The second starts the barrier at which each table adds its own state.
 */
void graph_save_records(Graph *graph);
Barrier *graph_save_tables(Graph *graph, bool is_checkpoint);

/* Saves all for the next graph, and waits. A table that is far behind will be built again. */
void graph_save_before_close(Graph *graph);

/* Sets the tables' deadlines from what has happened to their sources since the last call. */
void graph_update_deadlines(Graph *graph);

/*
 * Call it every turn. It measures the tables' backlogs, and rebuilds a table whose backlog has
 * grown too long. Returns when to call it again at the latest; or NEVER_MS.
 */
int64_t graph_poll_backlogs(Graph *graph, int64_t now_ms);

Flow *graph_flow_of_group(const Graph *graph, const Group *group);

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
