/*
 * What an operator is. Operators turn deltas into deltas, and never touch the network.
 *
 * They are push-driven: an operator hands its output to op_emit as often as it likes, so a change
 * that fans out streams through bounded memory. Every operator keeps one promise, and may rely on
 * it from its inputs: a row is retracted only after it was inserted.
 *
 * Adding one takes a file, a row in pipeline.c's registry, and a planner rule.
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
    /* Ends the step: emits all that was held back. The inputs have been flushed. */
    void (*flush)(Op *op);
    void (*close)(Op *op);
} OpClass;

/* Where an operator's output goes. */
typedef struct OpLink {
    Op *parent;
    size_t input;
} OpLink;

struct Op {
    const OpClass *class;
    const PlanNode *plan;
    Pipeline *pipeline;
    size_t id;
    OpLink *links; /* none for the operator that yields the result */
    size_t link_count;
    uint64_t rows_out;
    Arena scratch; /* reset after each push and flush */
};

extern const OpClass op_aggregate;
extern const OpClass op_copies;
extern const OpClass op_expand;
extern const OpClass op_filter;
extern const OpClass op_join;
extern const OpClass op_overlap;
extern const OpClass op_project;
extern const OpClass op_scan;
extern const OpClass op_threshold;
extern const OpClass op_top;
extern const OpClass op_union;
extern const OpClass op_values;
extern const OpClass op_window;

/* The operator's own state. */
Map *op_map(Op *op, const char *name);
Index *op_index(Op *op, const char *name);

/* The store may evict during the call, so neither `delta` nor the caller may borrow from state. */
void op_emit(Op *op, const Delta *delta);

/* For a caller that does borrow. Until it returns, state can outgrow the budget. */
void op_emit_borrowing(Op *op, const Delta *delta);

/*
 * Lets the store keep to its budget during long work; call it for every row. It ends all borrowing
 * from maps and indexes.
 */
void op_breathe(Op *op);

/* Adds a row to the failing rows, or with a negative weight takes it away again. */
void op_fail(Op *op, const Schema *schema, const Value *row, int64_t weight, const char *message);

/* Starts evaluating expressions over a delta of the first input. */
Eval op_eval(Op *op, const Delta *input);

/* If the evaluation failed on that row of its input, deals with it as below and returns true. */
bool op_set_aside(Op *op, const Eval *eval, size_t row);

/*
 * Emits `output`, which has a row for each of the evaluation's. Rows that failed go to op_fail
 * instead, and those that lack an id are pushed again when it is known; with a `condition`, only
 * rows where it is true are emitted.
 */
void op_emit_evaluated(Op *op, const Eval *eval, const Value *condition, const Delta *output);
