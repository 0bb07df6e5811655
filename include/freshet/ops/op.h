/*
 * Defines the interface of operators, which turn deltas into deltas and never use the network.
 *
 * Operators are push-driven. An operator may call op_emit any number of times for one input, so a
 * change that fans out needs only bounded memory. Every operator guarantees that it retracts a row
 * only after inserting it, and may assume the same of its inputs.
 *
 * An operator sees only the rows of its own shard: see placement.h. If its table is cancelled, its
 * indexes suddenly seem empty and its output is dropped, which ends its loops.
 *
 * CONTRIBUTING.md has a worked example of adding an operator.
 */
#pragma once

#include "freshet/expr/eval.h"
#include "freshet/ops/pipeline.h"

typedef struct Op Op;

/* Any function but `push` may be NULL. */
typedef struct OpClass {
    size_t size; /* of the operator's struct, which begins with an Op and starts zeroed */
    void (*open)(Op *op);
    /* `delta` is not empty, and is borrowed for this call. */
    void (*push)(Op *op, size_t input, const Delta *delta);
    /* Ends the step by emitting everything that was held back. The inputs are already flushed. */
    void (*flush)(Op *op);
    void (*close)(Op *op);
} OpClass;

/* Where an operator's output goes. */
typedef struct OpLink {
    Op *parent; /* NULL for the table's result */
    size_t input;
    size_t exchange; /* that the rows go through; or NO_EXCHANGE */
} OpLink;

struct Op {
    const OpClass *class;
    const PlanNode *plan;
    Pipeline *pipeline;
    size_t id;
    OpLink *links;
    size_t link_count;
    Arena scratch; /* reset after each push and flush */
};

extern const OpClass op_aggregate;
extern const OpClass op_copies;
extern const OpClass op_expand;
extern const OpClass op_filter;
extern const OpClass op_join;
extern const OpClass op_intersect_except;
extern const OpClass op_project;
extern const OpClass op_scan;
extern const OpClass op_threshold;
extern const OpClass op_top;
extern const OpClass op_union;
extern const OpClass op_values;
extern const OpClass op_window;

/* These return a map or an index that is private to the operator. */
Map *op_map(Op *op, const char *name);
Index *op_index(Op *op, const char *name);

/*
 * Sends `delta` to the operator's parents. The store may evict during the call, so neither `delta`
 * nor the caller may hold bytes borrowed from state.
 */
void op_emit(Op *op, const Delta *delta);

/*
 * Like op_emit, but pins the store, so borrowed bytes stay valid. State may exceed the memory
 * budget until it returns.
 */
void op_emit_borrowing(Op *op, const Delta *delta);

/*
 * Lets the store evict and other tasks run during long work. Call it once for each row. It
 * invalidates all bytes borrowed from maps and indexes. Returns false if the table is cancelled.
 */
bool op_allow_eviction(Op *op);

/* The number of shards that the operator runs on. */
size_t op_shard_count(const Op *op);

/* For a loop that borrows from state, and that an empty index would not end. */
bool op_is_cancelled(const Op *op);

/* Adds a row to the pipeline's failing rows or, with a negative weight, removes it again. */
void op_fail(Op *op, const Schema *schema, const Value *row, int64_t weight, const char *message);

/* Starts evaluating expressions over a delta of the first input. */
Eval op_eval(Op *op, const Delta *input);

/*
 * If the evaluation failed on that input row, passes the row to op_fail, or parks it if it only
 * lacks an id, and returns true.
 */
bool op_handle_failed_row(Op *op, const Eval *eval, size_t row);

/*
 * Emits `output`, which has one row for each row of the evaluation's input. Rows that failed go to
 * op_fail instead, and rows that lack an id are pushed again once it is known. With a `condition`,
 * only the rows where it is true are emitted.
 */
void op_emit_evaluated(Op *op, const Eval *eval, const Value *condition, const Delta *output);
