/*
 * One dynamic table in the dataflow, as its driver sees it. Its operators run on the thread pool,
 * and no function here waits for them. barrier.h has the way to its result.
 *
 * A table that has no state is *built*: its edges scan the inputs' mirrors, one after another. If
 * other tables read it, its whole result is kept in a mirror, which serves them as a source's does.
 */
#pragma once

#include "freshet/dataflow/profile.h"
#include "freshet/dataflow/result.h"
#include "freshet/dataflow/source_node.h"
#include "freshet/ops/ids.h"
#include "freshet/sql/project.h"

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

/* How far a table is behind the rows that it has been given. */
typedef struct Backlog {
    uint64_t rows;
    bool is_lagging;      /* a row waits for over a second of the table's running time */
    bool is_far_behind;   /* it also makes no progress, or needs over 3 seconds more */
    size_t barrier_count; /* that it has not passed */
    bool has_room;        /* for more rows of a build */
    /* A build would take less than catching up, or it has failed. The driver should rebuild it. */
    bool is_overflowing;
    const Error *failure; /* why it has lost rows or must give up its state; or NULL */
} Backlog;

/* The table's state has outgrown the disk: see disk_space.c. It is zeroed if that is not so. */
typedef struct DiskShortage {
    uint64_t needed_bytes;
    bool has_dropped_state;
    Error error;
} DiskShortage;

/* CPU time in which each moment counts for less as it gets older. */
typedef struct RecentCpu {
    int64_t total_ns; /* at the last sample */
    double recent_ns;
} RecentCpu;

struct TableNode {
    const ProjectTable *spec;
    Runtime *runtime;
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
    OnError on_error;
    bool reads_clock;
    bool depends_on_time; /* its result can change when no source does */

    struct Executor *executor;
    BarrierProgress progress;
    const Placement *placement;
    size_t shard_count;
    bool has_resumed;       /* it was opened from stored state */
    int64_t earlier_cpu_ns; /* from before it was last rebuilt */
    RecentCpu cpu;

    SourceDef mirror_def;
    Store *mirror_store;
    Mirror *mirror; /* of its result; NULL unless it had readers when it was opened */
    EdgeList edges; /* to those */

    Result result;
    int64_t clock_us;      /* the time of its last barrier that had one; or NO_CLOCK */
    uint64_t last_barrier; /* the number of the last that it was given */
    Backlog backlog;       /* as of the last dataflow_poll */
    DiskShortage disk_shortage;
};

/* These two are for dataflow.c. */
void table_node_connect(TableNode *node, const ProjectTable *spec, const NodeInput *inputs,
                        Runtime *runtime, Arena *arena);
void table_node_close(TableNode *node);

/*
 * The table has another definition, with the same plan and rows. `spec` and `arena` must last until
 * the next call. The node's own `spec` stays.
 */
void table_node_redefine(TableNode *node, const ProjectTable *spec, Arena *arena);

/* Scans about `row_count` more rows. Returns false if there are none, or they must wait. */
bool table_node_build(TableNode *node, size_t row_count);

/*
 * Opens the state under `prefix`, which must outlive the node. `record` is what table_node_save
 * wrote for that state, and is advanced past it. If it is NULL, or if the state was not saved with
 * it, a build starts. The tables that it reads must be open.
 */
void table_node_open(TableNode *node, const char *prefix, Bytes *record);

/* Writes what a checkpoint needs besides the state. barrier_save must follow at once. */
void table_node_save(const TableNode *node, Buf *record);

/* What a record says of its state: whether that includes a mirror, and how many shards it has. */
bool table_node_record_has_mirror(Bytes record);
size_t table_node_record_shard_count(Bytes record);

/* The prefix under which the operators of one shard keep their state. */
const char *table_node_shard_prefix(Arena *arena, const char *prefix, size_t shard);

/* Discards the state and starts a build. Tables that read this one see its rows go and return. */
void table_node_rebuild(TableNode *node);

/* Whether the table's own build has rows left to scan. */
bool table_node_is_scanning(const TableNode *node);

/* Whether no table of its lineage has rows left to scan. */
bool table_node_has_scanned(const TableNode *node);

/* Whether a table of its lineage is so far behind that nobody should wait for it. */
bool table_node_is_far_behind(const TableNode *node);

/* Of the tables in its lineage, one whose build waits for disk space; or NULL. */
const TableNode *table_node_without_disk_space(const TableNode *node);

/* The sealed changes have been written, so they are forgotten; or they become pending again. */
void table_node_confirm(TableNode *node);
void table_node_unseal(TableNode *node);

/* Whether it has changes that are not sealed, or rows that may yet make some. */
bool table_node_has_changes(const TableNode *node);

/* The number of its failing rows, as of the last time that it had caught up. */
uint64_t table_node_failure_count(const TableNode *node);

/* These are like the functions in failing_rows.h. */
size_t table_node_failures(const TableNode *node, size_t limit, Arena *arena, FailingRow **rows);
bool table_node_check_failing_rows(const TableNode *node, Error *err);

/* How many values wait for ids, and whether a barrier has failed for the lack of some of them. */
uint64_t table_node_missing_id_count(const TableNode *node);
bool table_node_awaits_ids(const TableNode *node);

/*
 * Returns the next values whose ids should be fetched, if there are any yet. They are the same, and
 * stay valid, until their ids are supplied or the table is rebuilt.
 */
size_t table_node_wanted_ids(const TableNode *node, const IdEntry **entries);
void table_node_supply_ids(TableNode *node, const IdEntry *entries);

/* While it is sealed: for each of its mappings, the highest id that it has used. */
const IdEntry *table_node_highest_ids(const TableNode *node);

/* The insertions and retractions that the table has taken since it was opened. */
uint64_t table_node_rows_in(const TableNode *node);

/* The CPU time that it has used since it was opened. */
int64_t table_node_cpu_ns(const TableNode *node);

StoreUsage table_node_usage(const TableNode *node);
TableProfile table_node_profile(const TableNode *node, Arena *arena);
