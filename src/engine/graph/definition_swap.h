/*
 * Changes a table's definition without a pause in its refreshes. While the new definition is built,
 * the table keeps running under its old one, along with all that the old one reads. Those are the
 * graph's *outgoing* tables.
 *
 * Order of calls: previous_tables_of the old graph; definition_swap_connect while the new graph
 * opens; definition_swap_start after the claim; definition_swap_retire after each refresh. A graph
 * that is changed in place needs definition_swap_link in place of the first two.
 */
#pragma once

#include "graph.h"

typedef struct PreviousInput {
    bool is_table;
    uint64_t fingerprint;
} PreviousInput;

/* What is remembered of one table of a graph that has been closed. */
typedef struct PreviousTable {
    const ProjectTable *spec;
    const char *prefix;
    PreviousInput *inputs; /* for each NodeInput */
    bool is_serving;       /* the target holds its rows */
} PreviousTable;

typedef struct PreviousTables {
    Arena arena;
    PreviousTable *tables; /* each comes after the tables that it reads */
    size_t count;
} PreviousTables;

PreviousTables previous_tables_of(const Graph *graph);
void previous_tables_free(PreviousTables *previous);

/* Adds as outgoing tables those of the previous graph that the new project does not have. */
void definition_swap_connect(Graph *graph, const PreviousTables *previous);

/* Decides which of the outgoing tables that have no group are to go on publishing. */
void definition_swap_link(Graph *graph);

/*
 * Makes interim groups beside those of the tables that have just been claimed. The outgoing tables
 * publish in those. Call definition_swap_retire next.
 */
void definition_swap_start(Graph *graph, Table *const *claimed, size_t count);

/* Removes the outgoing tables that nothing needs any more. Returns whether there were any. */
bool definition_swap_retire(Graph *graph);
