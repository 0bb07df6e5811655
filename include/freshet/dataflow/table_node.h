/*
 * One dynamic table in the dataflow: the edges from its inputs, its pipeline, and its result.
 *
 * A table that has no state is *built*: its edges scan the inputs' mirrors, one after another.
 * Operators may hold changes back, so the result is complete only after table_node_flush.
 */
#pragma once

#include "freshet/dataflow/result.h"
#include "freshet/dataflow/source_node.h"
#include "freshet/ops/ids.h"

typedef struct TableNode TableNode;

/*
 * Something that a table reads; one of the two is set. A table's list of these has one for each of
 * its definition's `reads` except the clock, and then one for each of its `full_inputs`.
 */
typedef struct NodeInput {
    SourceNode *source;
    TableNode *table;
} NodeInput;

/* An input that the table's plan scans. */
typedef struct ScannedInput {
    NodeInput from;
    const SourceDef *relation;
    const bool *columns; /* for each of the input's columns, whether the result can depend on it */
    Edge edge;
} ScannedInput;

struct TableNode {
    const ProjectTable *spec;
    Store *store;
    const char *prefix; /* of the names of its state in the store; NULL until it is opened */
    Arena names;

    ScannedInput *inputs;
    size_t input_count;
    TableNode **readers; /* the tables that scan this one */
    size_t reader_count;
    /* The tables that it depends on, each after its own inputs, and finally the table itself. */
    TableNode **lineage;
    size_t lineage_count;
    SourceNode **sources; /* all that the tables of its lineage read */
    size_t source_count;
    bool reads_clock;
    bool depends_on_time; /* its result can change when no source does */

    Pipeline *pipeline;
    Result result;
    bool may_be_parallel;  /* the dataflow has several threads */
    bool is_parallel;      /* its pipeline may run at the same time as others */
    int64_t clock_us;      /* the time that the pipeline was last given; or NO_CLOCK */
    uint64_t flushed_rows; /* table_node_rows_in at the last flush */
    bool needs_flush;      /* even if no row has come since */
    bool wants_ids;        /* the last flush left rows that wait for ids */
};

/* These three are for dataflow.c. */
void table_node_connect(TableNode *node, const Project *project, const ProjectTable *spec,
                        const NodeInput *inputs, Store *store, bool may_be_parallel, Arena *arena);
void table_node_close(TableNode *node);
bool table_node_build(TableNode *node, size_t row_count, Arena *scratch);

/*
 * Opens the state under `prefix`, which must outlive the node. `record` is what table_node_save
 * wrote for that state, and is advanced past it. If it is NULL, a build starts.
 */
void table_node_open(TableNode *node, const char *prefix, Bytes *record);

/*
 * Flushes the table, and writes what a checkpoint needs besides the state. Save its inputs first.
 */
void table_node_save(TableNode *node, Buf *record);

/* Whether the state that has this record includes a mirror of the result, for other tables. */
bool table_node_record_has_mirror(Bytes record);

/* Discards the state and starts a build. Tables that read this one see its rows go and return. */
void table_node_rebuild(TableNode *node);

/* Whether the table's own build has rows left to scan. */
bool table_node_is_scanning(const TableNode *node);

/* Whether no table of its lineage has rows left to scan. */
bool table_node_has_scanned(const TableNode *node);

/*
 * Moves the clock of each table of its lineage forward to `clock_us`, and flushes them in order.
 * Returns false if rows wait for ids: supply those, and flush again.
 */
bool table_node_flush(TableNode *node, int64_t clock_us);

/* Flushes the table alone, if it has taken more than `row_count` rows since its last flush. */
void table_node_flush_if_over(TableNode *node, uint64_t row_count);

/* Whether a flush has found rows that wait for ids, and some of them still do. */
bool table_node_wants_ids(const TableNode *node);

/* Gives the pipeline the entries that pipeline_wanted_ids returned, with their ids filled in. */
void table_node_supply_ids(TableNode *node, const IdEntry *entries, size_t count);

/* The insertions and retractions that the table has taken since it was opened. */
uint64_t table_node_rows_in(const TableNode *node);
