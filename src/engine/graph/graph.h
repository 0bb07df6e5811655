/* A project's sources, tables, groups and flows, opened and connected. */
#pragma once

#include "flow.h"

typedef struct Graph {
    Arena arena;
    const Project *project;
    Store *store;
    const char *url;
    Source *sources; /* in the order of the project's sources... */
    size_t source_count;
    Table *tables; /* ...and of its tables */
    size_t table_count;
    /* Tables of earlier projects, which serve until their successors are built. */
    Table **outgoing;
    size_t outgoing_count;
    Group *groups;
    size_t group_count;
    Flow *flows;
    size_t flow_count;
    TransactionLog *log; /* NULL without a transaction topic */

    struct WorkerHealth *health; /* only in a worker */

    /* Between errands and the worker. */
    bool changed;    /* since the last checkpoint was cut */
    bool newsworthy; /* the next report is to be made at once */
    bool telling;    /* a report is on its way */
    bool held;       /* no job may start */
    bool quiet;      /* no job is running */
    bool left_held;
    struct AdhocQuery *visits;
    bool wants_boundary; /* one of them waits for all sources to stand between transactions */
    Project *next;       /* held; the worker is to go on with this one, `held` if `left_held` */
} Graph;

typedef struct Heritage Heritage; /* succession.h */

typedef struct GraphOptions {
    const Project *project;
    Store *store;
    Reader *reader;
    const char *spool_dir;
    const bool *remote;            /* NULL, or as cluster_share gives it */
    const char *url;               /* of this worker, for reports; or NULL */
    const char *transaction_topic; /* or NULL */
    bool stop_at_end;
    const Heritage *heritage; /* of the graph that this one replaces, or NULL */
} GraphOptions;

/* Also removes from the store the state of tables that the project no longer has. */
void graph_open(Graph *graph, const GraphOptions *options);

/* A zeroed Graph may be closed too. */
void graph_close(Graph *graph);

/* Puts into the store all that a checkpoint must hold. */
void graph_save(Graph *graph);

/*
 * A flush stops the engine for as long as the operators have held back work. So this flushes early
 * the tables that could otherwise make a fresher one late.
 */
void graph_keep_pace(Graph *graph);

/* The outgoing tables and then the project's, so that a later claim of a name is the newer one. */
Table *graph_table_at(const Graph *graph, size_t index);

/* NULL if no source has its state there. */
Source *graph_source_at_prefix(Graph *graph, const char *prefix);

/* By the name that a user typed. The error suggests the nearest, or is SQLSTATE_ELSEWHERE. */
Source *graph_find_source(Graph *graph, const char *name, Error *err);
Table *graph_find_table(Graph *graph, const char *name, Error *err);
