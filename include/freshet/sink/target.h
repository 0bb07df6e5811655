/*
 * Writes to the PostgreSQL target. The engine's thread submits jobs and later takes them back.
 * Meanwhile they run on other threads, each of which has its own connection. A job that has failed
 * is safe to submit again, whether or not it took effect.
 *
 * Order of calls: submit a Claim until it succeeds. After that, one StatusReport may be under way
 * at a time, and for each table one Refresh and one IdAllocation.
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

typedef struct PartitionMap PartitionMap; /* kafka/partition_map.h */

/* Another worker has claimed a table. */
#define SQLSTATE_FENCED "FR001"
/* The target no longer holds what was published last, so the table needs a build. */
#define SQLSTATE_DIVERGED "FR002"

/* Whether the job may succeed if it is simply tried again, as after an outage or a lock timeout. */
bool target_error_is_transient(const Error *err);

typedef struct Target Target;

typedef enum JobKind { JOB_CLAIM, JOB_REFRESH, JOB_ALLOCATE_IDS, JOB_REPORT } JobKind;

/* The first member of each kind of job. */
typedef struct Job {
    QueueItem item;
    JobKind kind;
    void *owner; /* for the submitter's own use */
    Error error; /* set if the job failed; the submitter clears it */
    int64_t duration_ms;
    int64_t expected_ms; /* the sink's note of how long its next run may take */
} Job;

/* `wakeup` is signalled when a job is done. Nothing connects before the first job. */
Target *target_new(const Config *config, Wakeup *wakeup, Error *err);

/* Interrupts the jobs that are running. */
void target_free(Target *target);

/*
 * Whether it is worth preparing another Refresh or IdAllocation, which it is unless many quick ones
 * are waiting. Claims and StatusReports have a connection of their own.
 */
bool target_can_publish(const Target *target);

/* Whether every job that was submitted has been taken back. */
bool target_is_idle(const Target *target);

/* Takes a job at any time. Those that wait start in an order that favours quick jobs. */
void target_submit(Target *target, Job *job);

/*
 * Ends a job within half a second, also in the server, and does not wait for that. The job must
 * still be taken back. Unless it had ended or has succeeded all the same, it fails with
 * SQLSTATE_CANCELED, which is transient: it may or may not have taken effect. Calling this again,
 * or for a job that is not under way, does no harm.
 */
void target_cancel(Target *target, const Job *job);

/*
 * Whether a job may soon be ready to be taken back. One is not counted if it has taken
 * `patience_ms` already, or took that long the last time. The second function looks only at Claims
 * and StatusReports.
 */
bool target_expects_end(const Target *target, int64_t patience_ms);
bool target_expects_report(const Target *target, int64_t patience_ms);

/* Returns a finished job, or NULL. It does not wait. */
Job *target_take_finished(Target *target);

/* What never changes about a table while a worker runs it. */
typedef struct TargetTable {
    const TableDef *def;
    const Schema *schema;
    const FullQuery *full;     /* set only for a table in full mode */
    const PlanNode *keyed;     /* the plan that knows the result's unique keys; or NULL */
    const SourceDef **sources; /* all that it reads, also through other tables */
    size_t source_count;
    uint64_t build_id; /* differs between definitions that could give different rows or keys */
    uint64_t former_build_id; /* what older catalogs have for the same build */
    bool is_stored;           /* a statement defined it, and not a file */
    int64_t token;            /* the fencing token; set by the Claim */
} TargetTable;

/* Fills in all but `sources`, the build ids, `is_stored` and `token`. */
TargetTable target_table_of(const ProjectTable *table);

/*
 * Whether a user has paused or stopped a source or table, as freshet.holds records. Stopping is a
 * pause during which offsets may be changed. This has nothing to do with a table that is held
 * because it is blocked.
 */
typedef enum Hold { HOLD_NONE, HOLD_PAUSED, HOLD_STOPPED } Hold;

/* What the target's catalog says about a table's last publication. */
typedef struct StoredTableState {
    int64_t refresh_id;
    Hold hold;
    int64_t lag_ms;            /* at the time of the claim; only a Claim sets it */
    int64_t duration_ms;       /* of the last refresh; only a Claim sets it */
    bool lacks_indexes_grants; /* its declared comments, indexes or grants are due */
    bool populated;            /* it exists and was not truncated; otherwise the rest is zero */
    bool no_data;              /* it exists, but WITH NO DATA was asked for; the rest is zero */
    uint64_t build_id;
    Checksum checksum;
    int64_t clock_us;
    Offsets *offsets;         /* one for each source; the submitter provides and frees them */
    PartitionMap *partitions; /* likewise: they number the offsets of a list or a pattern */
} StoredTableState;

/* What the target's catalog says about a source. */
typedef struct StoredSourceStatus {
    Hold hold;
    int64_t lag_ms; /* -1 if no worker has reported on it */
} StoredSourceStatus;

/* The job that takes all the tables over from their previous worker, in one transaction. */
typedef struct Claim {
    Job job;
    const Project *project;
    bool is_shared;              /* other workers of the same name run the rest of the project */
    StoredSourceStatus *sources; /* receives one for each of the project's sources */
    TargetTable **tables;
    StoredTableState *published; /* receives one for each table */
    size_t count;
    /* The worker is running, and claims only tables whose definitions changed. No `sources`. */
    bool is_partial;
    const Name *removed; /* with `is_partial`: the tables that the project no longer has */
    size_t removed_count;
} Claim;

/* Why a table refreshes. */
typedef enum RefreshTrigger {
    TRIGGER_BUILD,
    TRIGGER_FRESHNESS,
    TRIGGER_SCHEDULE,
    TRIGGER_DOWNSTREAM,
    TRIGGER_MANUAL,
    TRIGGER_WAIT
} RefreshTrigger;

/* What one refresh writes for one table: its changed rows, and the frontier that they reflect. */
typedef struct Publication {
    const TargetTable *table;
    int64_t refresh_id; /* one more than the last */
    bool whole;         /* `added` is the entire result: make the target equal to it */
    bool run_query;     /* full mode only, which sends no rows: the result may have changed */
    bool no_data;       /* with `whole` and no rows: make reading the table an error */
    RefreshTrigger trigger;
    const char *partition; /* the partition that a manual refresh names, or NULL */
    Checksum before;       /* of the result that the changes apply to */
    Checksum after;
    int64_t clock_us;         /* as a timestamptz; it also orders a flow's frontiers */
    Offsets *offsets;         /* one for each source */
    PartitionMap *partitions; /* likewise: they number the offsets of a list or a pattern */
    int64_t source_time_ms;   /* of the newest event, by the source database's clock; or 0 */
    int64_t kafka_time_ms;    /* of the newest event, by Kafka's clock; or 0 */
    int64_t current_ms;       /* steady clock: the rows reflect all that Kafka had by then */
    /*
     * For each of the table's id mappings, the highest id in use; zeroed if none is. If the target
     * lacks that entry, it has lost ids.
     */
    IdEntry *highest_ids;
    Spool added;
    Spool changed; /* the new versions of rows whose keys stay */
    Spool gone;    /* the deleted rows */
    Spool former;  /* the old versions of `changed`, for a target_table or a sink topic */
} Publication;

/* The job that writes the publications of a group of tables, in one transaction. */
typedef struct Refresh {
    Job job;
    const Publication **publications;
    size_t count;
    size_t culprit; /* result: the index of the publication on which the job failed */
} Refresh;

/*
 * The job that finds the ids of values in a table's mappings, and adds the values that have none.
 */
typedef struct IdAllocation {
    Job job;
    const TargetTable *table;
    IdEntry *entries; /* receive their ids */
    size_t count;
} IdAllocation;

typedef struct TableReport {
    const TargetTable *table;
    bool changed; /* since the last report; if not, the table's status is not written */
    const char *state;
    const char *reason;
    int64_t next_run_ms; /* by the wall clock, for a table on a schedule; or 0 */
    int64_t behind_ms;   /* steady clock: when its lag began; NEVER_MS if it has none */
    FailingRow *failures;
    size_t failure_count;
    int64_t refresh_id; /* the refresh that the target must have reached; 0 not to check */
    /* result: the target is behind `refresh_id`, or has lost the table's rows */
    bool diverged;
} TableReport;

/* An event that a source has skipped because it could not be decoded or applied. */
typedef struct RejectedEvent {
    int32_t partition;
    int64_t offset;
    bool was_decoded; /* decoding succeeded, and applying the event failed */
    const char *cause;
    const char *topic;
    int32_t number; /* of the partition, in the source's PartitionMap */
} RejectedEvent;

typedef struct SourceReport {
    const SourceDef *source;
    bool changed;
    const char *state;
    const char *reason;
    int64_t behind_ms; /* as in a TableReport */
    const char *drift;
    bool is_bootstrapped;
    RejectedEvent *rejects;
    size_t reject_count;
} SourceReport;

/*
 * The job that writes the worker's heartbeat, and the states of its sources and tables, to the
 * catalog. It also finds out whether a table has lost its rows or was claimed by another worker.
 */
typedef struct StatusReport {
    Job job;
    TableReport *tables;
    size_t table_count;
    SourceReport *sources;
    size_t source_count;
    const char *reason; /* why the worker itself is unhealthy, or NULL */
    bool is_last;       /* the worker is stopping */
    Error left_out;     /* result: set if a stored definition is not running, with the reason */
} StatusReport;
