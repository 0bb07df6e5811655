/*
 * A pipeline is the operators of one shard of a table. Deltas come in from exchanges, and go out to
 * exchanges and to the table's result.
 *
 * A step is any number of pushes followed by a flush. Operators may hold changes back until the
 * flush, so only after it is the output complete and the state ready for a checkpoint.
 */
#pragma once

#include "freshet/base/thread_pool.h"
#include "freshet/ops/failing_rows.h"
#include "freshet/ops/placement.h"

typedef struct Pipeline Pipeline;

/* All the shards of a table add to the same counters. */
typedef struct OpCounters {
    _Atomic uint64_t rows_out; /* insertions and retractions */
    _Atomic int64_t run_ns;
} OpCounters;

typedef struct PipelineOptions {
    const Placement *placement;
    size_t shard, shard_count;
    const Zone *zone;
    Store *store;
    const char *prefix; /* the prefix of its structures' names; it resumes from what they hold */
    PoolTask *task;     /* that runs it; NULL outside a pool */
    FailingRows *failing_rows;
    OpCounters *counters; /* by operator */

    /*
     * `emit` takes rows of the result, and `send` takes rows for an exchange. The delta is borrowed
     * for the call. `send` may push rows from that exchange and from those before it.
     */
    void (*emit)(void *context, const Delta *delta);
    void (*send)(void *context, size_t exchange, const Delta *delta);
    void *context;
} PipelineOptions;

Pipeline *pipeline_new(const PipelineOptions *options);
void pipeline_free(Pipeline *pipeline);

/*
 * Takes rows from one of the placement's exchanges. A row may be retracted only after it was
 * inserted. The store may evict during this call and the next, so neither `delta` nor the caller
 * may borrow from state.
 */
void pipeline_push(Pipeline *pipeline, size_t exchange, const Delta *delta);

/* Every shard must have flushed the earlier stages, and taken all the rows that they sent. */
void pipeline_flush(Pipeline *pipeline, size_t stage);

/* Whether any operator of that stage can hold changes back, so that the stage needs a flush. */
bool pipeline_stage_holds_rows(const Placement *placement, size_t stage);
