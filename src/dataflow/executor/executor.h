/*
 * An executor runs one table on the thread pool, from the opening of its state until it is closed
 * or rebuilt. Nothing here waits for the table's operators, except executor_stop.
 *
 *   deltas and barriers ─▶ queue ─▶ exchanges ─▶ shard 0: pipeline ─▶ pending
 *                                     ▲     └──▶ shard 1: pipeline ─▶ pending
 *                                     └─────────────────────┘
 *
 * Only the driver calls these functions, except for executor_enqueue.
 */
#pragma once

#include "freshet/cdc/mirror.h"
#include "freshet/dataflow/profile.h"
#include "freshet/dataflow/result.h"
#include "freshet/dataflow/runtime.h"
#include "freshet/ops/ids.h"
#include "freshet/sql/project.h"
#include "shared_delta.h"

typedef struct Executor Executor;

typedef struct ExecutorInput {
    const SourceDef *relation;
    const BarrierProgress *progress; /* of the table that it is; NULL for a source */
} ExecutorInput;

typedef struct ExecutorOptions {
    Runtime *runtime;
    const ProjectTable *spec;
    const char *prefix; /* the table's; it resumes from the state under this */
    const Placement *placement;
    size_t shard_count;
    Result result;
    const ExecutorInput *inputs;
    size_t input_count;
    BarrierProgress *progress;

    /* The mirror of the result and its part of the store, if other tables can read this one. */
    Mirror *mirror;
    Store *mirror_store;
    bool clears_mirror; /* it still has the rows of an earlier executor */
} ExecutorOptions;

/* All that the options point to must outlive the executor. */
Executor *executor_new(const ExecutorOptions *options);

/*
 * Ends the table's work, which takes milliseconds, and abandons its barriers. From then on it
 * ignores what it is given. Returns true if it has done nothing since its state was saved.
 * Otherwise all its parts are cancelled, the mirror's too.
 */
bool executor_stop(Executor *executor);

/* Call executor_stop first. The state is dropped, or goes back to the store's root. */
void executor_free(Executor *executor, bool keeps_state);

/* The prefix of one shard's state. The first shard's also has the table's failing rows. */
const char *executor_shard_prefix(Arena *arena, const char *prefix, size_t shard);

/* Reads what the last save under that prefix has stored. Returns false if there was none. */
bool executor_load_result(Store *store, const char *prefix, Result *result);

/* Adds a delta of an input to the queue. A table that is an input calls it from its own threads. */
void executor_enqueue(Executor *executor, size_t input, SharedDelta *rows);

/* The sealed changes are forgotten, or become pending again. */
void executor_confirm(Executor *executor);
void executor_unseal(Executor *executor);

bool executor_has_barriers(const Executor *executor);

/* Whether there are rows that have not been through the operators, or have not been flushed. */
bool executor_has_input(const Executor *executor);

/* Whether there are pending changes, or such rows. */
bool executor_has_changes(Executor *executor);

/* The set has passing errors too, while rows are on their way. This count leaves those out. */
uint64_t executor_failure_count(const Executor *executor);
FailingRows *executor_failing_rows(Executor *executor);

/* See the functions for ids in table_node.h. */
uint64_t executor_missing_id_count(const Executor *executor);
bool executor_awaits_ids(const Executor *executor);
size_t executor_wanted_ids(Executor *executor, const IdEntry **entries);
void executor_supply_ids(Executor *executor, const IdEntry *entries);
const IdEntry *executor_highest_ids(const Executor *executor);

typedef struct ExecutorLoad {
    bool is_idle;
    bool is_full;         /* its queue holds as much as it should */
    bool is_half_full;    /* the driver is woken when this ends */
    bool has_spilled;     /* part of its queue is in a file */
    size_t barrier_count; /* in its queue */
    uint64_t rows;        /* that have not been through the operators */
    int64_t delay_ms;     /* the running time that it takes to get through its queue */
    int64_t remaining_ms; /* the same for what is in it now, judged by its latest rows */
    int64_t blocked_ms;   /* for how long it has been waiting for other tables */
    int64_t stalled_ms;   /* since it last got through anything */
    const Error *failure; /* why it has lost rows of its queue; or NULL */
} ExecutorLoad;

/* The times are sampled, so call it regularly. The runtime's mutex must be locked. */
ExecutorLoad executor_measure(Executor *executor, int64_t now_ms);

/* How many distinct rows the mirror of its result has. */
uint64_t executor_mirror_rows(const Executor *executor);

int64_t executor_cpu_ns(const Executor *executor);
StoreUsage executor_usage(const Executor *executor);
TableProfile executor_profile(const Executor *executor, Arena *arena);
