/*
 * One dynamic table in a worker: a node of the dataflow, and all that is needed to publish it. The
 * table's group decides when it publishes, and its flow decides how far its sources are read.
 *
 * Each part of the struct is written only by its own file. These files work with several parts:
 *
 *   table.c      opens, saves, rebuilds and closes a table
 *   readiness.c  tells whether it may publish, and what holds it
 *   refresh.c    seals a refresh, and takes its outcome
 *   recovery.c   brings the state into agreement with the target after a start
 *
 * Order of calls: table_new, for each table after those that it reads; one of the functions that
 * give it a prefix; table_open; table_recover with the answer to the claim; then anything.
 */
#pragma once

#include "freshet/dataflow/barrier.h"
#include "id_requests.h"
#include "metrics.h"
#include "publication.h"

typedef struct Table Table;

/* Hashes of what was last said about a source or a table. status.c writes them. */
typedef struct ToldStatus {
    uint64_t logged;
    uint64_t reported; /* to the catalog */
} ToldStatus;

struct Table {
    TableNode node;
    Arena arena;
    /* The shared one. The node keeps the one that it began with, which gives the same rows. */
    const ProjectTable *spec;
    Arena spec_arena; /* holds `spec`, if that is not the node's */
    TargetTable target;
    const char *prefix; /* of the names of its state in the store */
    NodeInput *inputs;
    uint64_t *input_fingerprints; /* for each NodeInput */
    /* The node's lists of the same names, as the structs that the nodes are part of. */
    Table **lineage;
    size_t lineage_count;
    Source **sources;
    size_t source_count;

    bool is_remote;      /* another worker of the cluster runs it */
    bool awaits_claim;   /* it starts no job until then, and nothing is reported about it */
    struct Group *group; /* NULL only for an outgoing table that does not publish */
    /* While a changed definition is built, the one before it goes on publishing under the name. */
    Table *predecessor;
    Table *successor;
    bool is_replaced; /* it is of an earlier definition, and publishes no more */

    PublishedState published;
    Barrier *comparison; /* while it recovers: seals it at the target's frontier; or NULL */
    TableSchedule schedule;
    PublicationBuilder next; /* its part of the refresh that is sealed or being sealed */
    IdRequests ids;
    TableMetrics metrics;
    ToldStatus told;
};

typedef struct TableOptions {
    Dataflow *dataflow;
    const ProjectTable *spec;
    const NodeInput *inputs; /* the nodes of Sources and Tables */
    const char *spool_dir;
    bool is_remote;
} TableOptions;

/* Adds the table to the dataflow. */
Table *table_new(const TableOptions *options);

/*
 * The first is for a table of a graph that is being opened, once its readers are connected. The
 * second is for an outgoing table of such a graph. The third is for a table that joins running
 * ones.
 */
void table_choose_prefix(Table *table);
void table_set_prefix(Table *table, const char *prefix);
void table_choose_empty_prefix(Table *table, Table *const *running, size_t count);

/* Whether its state is that of a table with this definition and these inputs. */
bool table_has_same_rows(const Table *table, const ProjectTable *spec, const NodeInput *inputs);

/* Makes it the project's table for such a definition. It must have no group and no job. */
void table_redefine(Table *table, const ProjectTable *spec);

/* It must be claimed, or has been. */
void table_await_claim(Table *table);
void table_note_claim(Table *table);

/*
 * Resumes from the store's state, or starts a build. If it returns false, call table_rebuild once
 * the tables that read this one are open.
 */
bool table_open(Table *table);

/* The dataflow closes the node, and then this frees the rest. */
void table_free(Table *table);

/* Puts its record into the store. barrier_save does the rest. */
void table_save(Table *table);

/*
 * Discards the state, and starts over from the mirrors. No refresh of it may be running. `cause` is
 * what has gone wrong in the target, or NULL if nothing has.
 */
void table_rebuild(Table *table, const char *cause);

void table_set_comparison(Table *table, Barrier *barrier);
void table_cancel_comparison(Table *table);

/* For a node that is known to be part of a Table. */
static inline Table *table_of_node(TableNode *node)
{
    return (Table *)node;
}

void table_set_group(Table *table, struct Group *group);
void table_inherit_metrics(Table *table, const TableMetrics *previous);

/* The table publishes under the name until its successor has been built. */
void table_link_successor(Table *table, Table *successor);
void table_unlink_successor(Table *table);
void table_mark_replaced(Table *table);

/* The version of the table whose rows are in the target. */
static inline const Table *table_serving(const Table *table)
{
    return table->predecessor ? table->predecessor : table;
}

/* Whether its next refresh writes the whole result, because it is new or has been rebuilt. */
static inline bool table_is_building(const Table *table)
{
    return table->node.result.awaits_first_refresh;
}

/* Whether it has a refresh that is being sealed, or whose outcome is not known yet. */
static inline bool table_is_sealed(const Table *table)
{
    return table->node.result.is_sealed;
}

bool tables_contain(Table *const *tables, size_t count, const Table *table);

/* The place of the source in the table's `sources`; `source_count` if it is not among them. */
size_t table_source_index(const Table *table, const Source *source);

/* The offsets that it has published; for a source that it does not read, the source's own. */
const Offsets *table_published_offsets(const Table *table, const Source *source);

/* Whether the target lacks anything that has been read. */
bool table_is_behind(const Table *table);

/* It has taken events that were received at that time. */
void table_note_input(Table *table, int64_t received_ms);

/* If it has anything to publish, makes it due now. */
void table_make_due_if_behind(Table *table);

/* Whether it publishes only on request, because it is paused or auto_refresh is off. */
bool table_is_suspended(const Table *table);

/* Whether it is meant to stay as it is until someone refreshes it. */
bool table_is_dormant(const Table *table);

/* When its schedule next fires, by the wall clock; or 0. */
int64_t table_next_run_ms(const Table *table);

/* When the lag of the table, or of its slowest source, began; NEVER_MS if there is none. */
int64_t table_behind_since_ms(const Table *table);
int64_t table_sources_behind_since_ms(const Table *table);
