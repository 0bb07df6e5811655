/*
 * A pipeline is one table's operators. Deltas of its sources go in, and deltas of its result come
 * out.
 *
 * A step is any number of pushes followed by a flush. Operators may hold changes back until the
 * flush, so only after it is the output complete and the state ready for a checkpoint.
 */
#pragma once

#include "freshet/sql/plan.h"
#include "freshet/state/store.h"
#include "freshet/types/delta.h"

typedef struct Pipeline Pipeline;

typedef struct PipelineOptions {
    const PlanNode *plan;
    const Zone *zone;
    Store *store;
    const char *prefix; /* the prefix of its structures' names; it resumes from what they hold */
    /* The delta is borrowed for the call. */
    void (*emit)(void *context, const Delta *delta);
    void *context;
} PipelineOptions;

Pipeline *pipeline_new(const PipelineOptions *options);
void pipeline_free(Pipeline *pipeline);

/*
 * Whether each input change makes only a few changes to state, so that the pipeline can run while
 * the store is pinned.
 */
bool pipeline_has_bounded_fanout(const Pipeline *pipeline);

/*
 * A row may be retracted only after it was inserted. The store may evict during either call, so
 * neither `delta` nor the caller may borrow from state.
 */
void pipeline_push(Pipeline *pipeline, const SourceDef *source, const Delta *delta);

/* May call store_maintain, so the caller must hold nothing that it borrowed from state. */
void pipeline_flush(Pipeline *pipeline);

#define NO_CLOCK INT64_MIN

/*
 * Pushes an update of the row of clock_source, which holds now(). `from_us` is NO_CLOCK the first
 * time.
 */
void pipeline_move_clock(Pipeline *pipeline, int64_t from_us, int64_t to_us);

/* A row that is left out of the result because an expression fails on it. */
typedef struct FailingRow {
    const char *message;
    const char *row;
    int64_t count;
} FailingRow;

uint64_t pipeline_failure_count(const Pipeline *pipeline);

/* Copies up to `limit` of the currently failing rows to `arena`, and returns their number. */
size_t pipeline_failures(Pipeline *pipeline, size_t limit, Arena *arena, FailingRow **rows);

/* Fails if there are failing rows, with an error that describes one of them. */
bool pipeline_check_failing_rows(Pipeline *pipeline, Error *err);
