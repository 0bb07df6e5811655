/*
 * The PostgreSQL target. The engine's thread submits jobs and takes them back; they run on other
 * threads, each with a connection of its own. A job is tried once, and is safe to submit again
 * whatever became of it.
 *
 * Order of calls: one Claim, until it succeeds; then any Reports, one at a time, and Refreshes
 * and Allocations, one of each at a time for a table.
 */
#pragma once

#include "freshet/base/hash.h"
#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"
#include "freshet/catalog/definition.h"
#include "freshet/kafka/offsets.h"
#include "freshet/ops/ids.h"
#include "freshet/sink/spool.h"
#include "freshet/sql/project.h"
#include "freshet/types/checksum.h"

/* Another worker has claimed a table. */
#define SQLSTATE_FENCED "FR001"
/* The target does not hold what was published last, so changes to that cannot be applied. */
#define SQLSTATE_DIVERGED "FR002"

/* Whether trying again may be all that a failed job needs: an outage, or a lock. */
bool target_error_is_transient(const Error *err);

typedef struct Target Target;

typedef enum JobKind { JOB_CLAIM, JOB_REFRESH, JOB_ALLOCATE, JOB_REPORT } JobKind;

typedef struct Job {
    QueueItem item;
    JobKind kind;
    void *owner; /* for the submitter */
    Error error; /* set if it failed; the submitter clears it */
    int64_t duration_ms;
} Job;

/* `wakeup` rings when a job is done. Nothing connects before the first job. */
Target *target_new(const Config *config, Wakeup *wakeup, Error *err);

/* Breaks off the jobs that are running. */
void target_free(Target *target);

/* Whether a connection is free for a Refresh or an Allocation. Other jobs have one to
 * themselves. */
bool target_can_publish(const Target *target);
bool target_is_idle(const Target *target);
void target_submit(Target *target, Job *job);

/* A finished job, or NULL. */
Job *target_take(Target *target);

/* What never changes about a table while a worker runs it. */
typedef struct TargetTable {
    const TableDef *def;
    const Schema *schema;
    const FullQuery *full;     /* or NULL */
    const PlanNode *keyed;     /* the plan that knows the result's unique keys; or NULL */
    const SourceDef **sources; /* all that it depends on, also through other tables */
    size_t source_count;
    uint64_t build_id; /* differs between definitions that could give different rows or keys */
    bool is_stored;    /* a statement defined it */
    int64_t token;     /* set by the Claim */
} TargetTable;

/* Without its sources, its build id and a token. */
TargetTable target_table_of(const ProjectTable *table);

/* How an operator has halted a source or table. Stopping is a pause that lets offsets be changed.
 */
typedef enum Hold { HOLD_NONE, HOLD_PAUSED, HOLD_STOPPED } Hold;

/* What the target holds of a table. */
typedef struct Published {
    int64_t refresh_id;
    Hold hold;
    int64_t lag_ms;      /* as the catalog had it at the claim */
    int64_t duration_ms; /* of the last refresh; likewise only from a claim */
    bool unfurnished;    /* it lacks the comments, indexes or grants that are declared */
    bool populated;      /* it is there, and was not truncated; otherwise the rest is zero */
    bool no_data;        /* it is there, but unpopulated by request; the rest is zero */
    uint64_t build_id;
    Checksum tally;
    int64_t clock_us;
    Offsets *offsets; /* one for each source; the submitter provides and frees them */
} Published;

/* What the target knows of a source. */
typedef struct SourceRecord {
    Hold hold;
    int64_t lag_ms; /* -1 if no worker has reported on it */
} SourceRecord;

/* Takes all the tables from their previous worker, in one transaction. */
typedef struct Claim {
    Job job;
    const Project *project;
    bool is_shared;        /* other workers of its name run the rest of the project */
    SourceRecord *sources; /* receives one for each of its sources */
    TargetTable **tables;
    Published *published; /* receives one for each table */
    size_t count;
} Claim;

/* Why a table refreshes. */
typedef enum Trigger {
    TRIGGER_BUILD,
    TRIGGER_FRESHNESS,
    TRIGGER_SCHEDULE,
    TRIGGER_DOWNSTREAM,
    TRIGGER_MANUAL,
    TRIGGER_WAIT
} Trigger;

/* One table's rows, and their frontier. */
typedef struct Publication {
    const TargetTable *table;
    int64_t refresh_id; /* one more than the last */
    bool whole;         /* `added` is the entire result: make the target equal to it */
    bool run_query;     /* in full mode, where there are no rows: the result may have changed */
    bool no_data;       /* with `whole`, and no rows: reading the table is to be an error */
    Trigger trigger;
    const char *partition; /* NULL, or the value of one that a manual refresh names */
    Checksum before;
    Checksum after;
    int64_t clock_us;       /* as a timestamptz; it also orders a flow's frontiers */
    Offsets *offsets;       /* one for each source */
    int64_t source_time_ms; /* of the newest event, by the source database's clock; or 0 */
    int64_t kafka_time_ms;  /* likewise, by Kafka's */
    int64_t current_ms;     /* by the steady clock: it has all that Kafka had by then */
    /* For each mapping; zeroed if none. Should one be missing, the target has lost ids. */
    IdEntry *highest_ids;
    Spool added;
    Spool changed;
    Spool gone;
    Spool former; /* of an exported table: the changed rows as they were */
} Publication;

/* Writes the publications of a group of tables in one transaction. */
typedef struct Refresh {
    Job job;
    const Publication **publications;
    size_t count;
    size_t culprit; /* result: the one that was being written when it failed */
} Refresh;

/* Finds the ids of values in a table's mappings, adding those that have none. */
typedef struct Allocation {
    Job job;
    const TargetTable *table;
    IdEntry *entries; /* receive their ids */
    size_t count;
} Allocation;

typedef struct TableReport {
    const TargetTable *table;
    bool changed; /* since the last Report; otherwise the next five are not written */
    const char *state;
    const char *reason;
    int64_t next_run_ms; /* by the wall clock, for a table on a schedule; or 0 */
    int64_t behind_ms;   /* by the steady clock: when its lag began; NEVER_MS if it has none */
    FailingRow *failures;
    size_t failure_count;
    int64_t refresh_id; /* that the target must have reached; 0 not to check */
    bool diverged;      /* result: it has not, or the table was truncated or dropped */
} TableReport;

/* An event that a source has passed over. */
typedef struct Reject {
    int32_t partition;
    int64_t offset;
    bool was_decoded; /* it was applying it that failed */
    const char *cause;
} Reject;

typedef struct SourceReport {
    const SourceDef *source;
    bool changed;
    const char *state;
    const char *reason;
    int64_t behind_ms; /* as a table's */
    const char *drift;
    bool is_bootstrapped;
    Reject *rejects;
    size_t reject_count;
} SourceReport;

/* The worker's heartbeat: writes states to the catalog, and looks for tables lost or taken. */
typedef struct Report {
    Job job;
    TableReport *tables;
    size_t table_count;
    SourceReport *sources;
    size_t source_count;
    const char *reason; /* why the worker itself is unwell, or NULL */
    bool is_last;       /* the worker is stopping */
    Error left_out;     /* result: why one of its stored definitions is not in force, if any */
} Report;
