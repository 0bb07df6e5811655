/*
 * One dynamic table in a worker: its pipeline, its pending changes, and where it stands with the
 * target. Its group decides when it publishes, and its flow how far the sources are read.
 *
 * Order of calls: table_connect, for each table after those that it reads; table_place and
 * table_open; table_recover with the answer to the claim; then anything, with each table_seal
 * followed by table_confirm, table_unseal or table_rebuild.
 */
#pragma once

#include "engine/source/source.h"
#include "freshet/base/backoff.h"
#include "freshet/sql/project.h"
#include "metrics.h"
#include "pending.h"

/* Something that the plan scans, other than the clock: a source, or another table. */
typedef struct Input {
    const SourceDef *relation;
    Source *source; /* one of these two is set */
    Table *table;
    MapCursor build;     /* over its mirror */
    const bool *columns; /* whether the result can depend on each */
} Input;

/* A job that is tried until it works. */
typedef struct Attempts {
    bool in_flight;
    Error refusal; /* why the last one failed */
    Backoff backoff;
    int64_t retry_ms;
} Attempts;

/* A refresh that someone is waiting for. It is made whatever the schedule or a pause says. */
typedef struct Demand {
    const void *by; /* NULL if there is none */
    Trigger trigger;
    char *partition;
    bool no_data; /* empty the table instead */
    bool sealed;  /* the publication on its way will meet it */
} Demand;

struct Table {
    Project *project; /* held */
    const ProjectTable *spec;
    Store *store;
    const char *prefix;
    TargetTable target;

    Input *inputs;
    size_t input_count;
    uint64_t *versions; /* the fingerprints of the inputs, and then of what it follows */
    Table **lineage;    /* the tables that it depends on, each after its own, and last itself */
    size_t lineage_count;
    Source **sources; /* their sources, in the order of `target.sources` */
    bool reads_clock;
    bool ticks; /* it or a table of its lineage does, or varies in another way */

    bool flushed;
    uint64_t held_rows; /* pushed since the flush */
    Pipeline *pipeline;
    Pending *pending;
    Readers readers;
    SourceDef output_def;
    Mirror *output; /* the result, if other tables read it */

    /* These are checkpointed, with the inputs' cursors. */
    int64_t clock_us; /* what the pipeline has been told; or NO_CLOCK */
    Tally published;  /* what pending is a change to */
    bool whole;       /* pending is the entire result, not a change to a published one */
    bool sealed;      /* a publication's outcome is not known yet */
    Tally sealed_tally;

    /* The frontier in the target, or on its way there. The table never goes behind it. */
    Offsets *floors;
    int64_t floor_clock_us;
    int64_t refresh_id;
    bool recovering; /* the target is ahead of the state; at the floors they should agree on... */
    Tally expected;  /* ...this */

    bool paused;
    bool stopped;
    bool is_remote;   /* another worker of the cluster runs it */
    bool outdated;    /* the target does not hold this definition's rows */
    bool is_lost;     /* ...because it has lost or changed rows that were published */
    bool unfurnished; /* its next refresh is to bring comments, indexes or grants */
    bool unpopulated; /* WITH NO DATA, and not refreshed since */
    Demand demand;
    uint64_t setbacks; /* counts the refreshes that failing rows or the target have prevented */

    /* While a changed definition builds, the one before it goes on publishing under the name. */
    Table *predecessor;
    Table *successor;
    bool replaced; /* of a predecessor: it publishes no more */

    int64_t due_ms;     /* for the oldest change that is not sealed; or NEVER_MS */
    int64_t publish_ms; /* how long a refresh has lately taken */
    Publication publication;
    Arena publication_arena;

    Allocation allocation;
    Arena allocation_arena;
    Attempts allocating;
    bool allocation_void; /* it was asked for by state that has since been discarded */
    bool needs_ids;       /* something waits until it has all that it wants */

    struct Group *group;
    TableMeter meter;
};

typedef struct TableOptions {
    const Project *project;
    const ProjectTable *spec;
    Input *inputs;
    size_t input_count;
    Table **followed; /* what it reads in full mode */
    size_t followed_count;
    Store *store;
    const char *spool_dir;
} TableOptions;

/* The version of the table whose rows are in the target. */
static inline const Table *table_serving(const Table *table)
{
    return table->predecessor ? table->predecessor : table;
}

bool tables_contain(Table *const *tables, size_t count, const Table *table);
void tables_remove(Table **tables, size_t *count, const Table *table);

/* table.c. Enters it with what it reads. Names and lists go in `arena`. */
void table_connect(Table *table, const TableOptions *options, Arena *arena);

/* Chooses its prefix, once the tables that read it are connected. */
void table_place(Table *table, Arena *arena);

/* Resumes from the store's state, or starts a build. */
void table_open(Table *table, Arena *arena);

/* Undoes table_connect, and removes its state. Nothing may read it any more. */
void table_discard(Table *table);
void table_close(Table *table);

/* For a checkpoint; after the tables that it reads. */
void table_save(Table *table);

/*
 * Discards the state, and starts over from the mirrors. Not while it is being published. `cause` is
 * what has gone wrong in the target, or NULL if a user has asked for it.
 */
void table_rebuild(Table *table, const char *cause);

/* Feeds it a little more of the mirrors. Returns false if it had them all. */
bool table_build(Table *table, Arena *scratch);

/* Flushes it if it has taken more rows than that since it last was. */
void table_ease(Table *table, uint64_t most_rows);

/* Whether it and its lineage have been through their mirrors. */
bool table_is_built(const Table *table);

/* Ends the step of its lineage, at that clock. Returns false if ids must be fetched first. */
bool table_settle(Table *table, int64_t clock_us);

/* The table of its lineage whose failing rows hold it, or that cannot get its ids; or NULL. */
Table *table_failing(const Table *table);
Table *table_without_ids(const Table *table);

/* table_ids.c. Whether its lineage has been asked to fetch ids, and has yet to get them all. */
bool table_awaits_ids(const Table *table);

/* When it wants table_request_ids, on the steady clock; or NEVER_MS. The job's owner is the table.
 */
int64_t table_ids_due_ms(const Table *table);
Job *table_request_ids(Table *table);
void table_take_ids(Table *table, int64_t now_ms);

/* Takes a finished job's error, if it has one. Returns whether it worked. */
bool attempts_conclude(Attempts *attempts, Job *job, int64_t now_ms);

/* Whether the target has refused it for a cause that waiting will not mend. */
bool retry_is_refused(const Attempts *attempts);

/* table_publish.c. Squares the state with what the target holds. */
void table_recover(Table *table, const Published *published);

/* For a recovering table that is settled at its floors. */
void table_arrive(Table *table);

/* Its floor in that source; for one that it does not depend on, where the source is now. */
const Offsets *table_floor(const Table *table, const Source *source);

/* Whether every source has been read up to the floors, or further. */
bool table_reaches_floors(const Table *table);

/* Whether it is built, and its sources have been read to where they ended at the start. */
bool table_has_caught_up(const Table *table);

/* Whether the target lacks anything that has been read. */
bool table_is_behind(const Table *table);

/* Whether its present frontier is one that may be published. */
bool table_is_ready(const Table *table);

/* Fills in the publication, for a table that is settled at that clock. */
void table_seal(Table *table, int64_t clock_us);

/* The same for a table that is to be emptied. Nothing is sealed, since it can be done twice. */
void table_prepare_emptying(Table *table);
void table_confirm_emptying(Table *table);

/* The target has the publication, or it has not. */
void table_confirm(Table *table, int64_t duration_ms);
void table_unseal(Table *table);

/* Frees what the publication holds. */
void table_drop_publication(Table *table);

/* table_timing.c. It has news, received at that time: start the clock, if it is not running. */
void table_note_input(Table *table, int64_t received_ms);

/* The same for the passing of time, which is news only after the usual wait. */
void table_note_time(Table *table, int64_t now_ms);

/* If it has anything to publish, have that done as soon as possible. */
void table_hurry(Table *table);

/* When its freshness or schedule wants a change that Kafka had at that time; or NEVER_MS. */
int64_t table_promised_ms(const Table *table, int64_t changed_ms);

/* When its schedule next fires, by the wall clock; or 0. */
int64_t table_next_run_ms(const Table *table);

/* Whether it publishes only on demand: it is paused, or auto_refresh is off. */
bool table_is_suspended(const Table *table);

/* Whether it is meant to stay as it is until someone refreshes it. */
bool table_is_dormant(const Table *table);

/* Replaces the demand with a copy of this one; with NULL, withdraws it. */
void table_demand(Table *table, const Demand *demand);

/* The deadline, in the table's record. */
void table_put_due(const Table *table, Buf *out);
void table_take_due(Table *table, Bytes *in);
