/* A project's sources, tables, groups and flows, opened and connected. */
#pragma once

#include "flow.h"

typedef struct Graph {
    Arena arena;
    Feed *feeds; /* in the order of the project's sources... */
    size_t feed_count;
    Table *tables; /* ...and of its tables */
    size_t table_count;
    Group *groups;
    size_t group_count;
    Flow *flows;
    size_t flow_count;
} Graph;

typedef struct GraphOptions {
    const Project *project;
    Store *store;
    Reader *reader;
    const char *spool_dir;
    bool stop_at_end;
} GraphOptions;

/* Also removes from the store the state of tables that the project no longer has. */
void graph_open(Graph *graph, const GraphOptions *options);

/* A zeroed Graph may be closed too. */
void graph_close(Graph *graph);

/* Puts into the store all that a checkpoint must hold. */
void graph_save(Graph *graph);
