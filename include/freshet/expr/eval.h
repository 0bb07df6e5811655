/* Evaluates an expression for every row of a delta. A row that fails does not stop the others. */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/expr/ids.h"
#include "freshet/types/delta.h"

enum { EVAL_SLICE_BYTES = 8 << 20 };

/* A row fails if the results of all its function calls together are larger. */
#define EVAL_ROW_MAX_BYTES ((size_t)2 << 30)

/* Lets the owner of an evaluation that runs long attend to other things, or end it. */
typedef struct EvalWatch {
    /* May suspend the thread. Once it returns false, the results are no longer wanted. */
    bool (*should_go_on)(struct EvalWatch *watch);
} EvalWatch;

/*
 * The context of an evaluation. Set `arena`, `zone` and `input`, zero the rest, and then evaluate
 * any number of expressions.
 */
typedef struct Eval {
    Arena *arena; /* holds the results */
    const Zone *zone;
    const Delta *input;
    IdLookup *ids;    /* may be NULL: then no id is known */
    EvalWatch *watch; /* may be NULL */
    /*
     * NULL until a row fails. Then it has an entry for each row: its first error's message, or
     * NULL.
     */
    const char **failures;

    /*
     * 0, or the most memory that the evaluation may take. It does not apply to a single row. The
     * caller must be ready to evaluate fewer rows instead: see eval_in_slices.
     */
    size_t max_bytes;
    /* Set when `max_bytes` or the watch has ended the evaluation. Discard all its results then. */
    bool is_stopped;
    bool is_too_large;   /* it was `max_bytes` */
    size_t result_bytes; /* the total length of the values that have been computed */
} Eval;

/*
 * Returns one value for each row. The result may be a column of the input, so the caller must not
 * change it. The value of a row that has failed, now or earlier, is valid but meaningless, and may
 * be NULL even if the expression is not nullable. The branches of CASE, COALESCE, AND and OR are
 * evaluated only for the rows that reach them.
 */
Value *expr_eval(Eval *eval, const Expr *expr);

/* Whether a row's failure, of which only the message is kept, is SQLSTATE_LIMIT_EXCEEDED. */
bool eval_failure_is_limit(const char *message);

/*
 * Evaluates and uses one slice, whose first row is number `first` of the whole input. If the
 * evaluation stops, it must have no effect.
 */
typedef void EvalSliceFunction(void *context, Eval *eval, size_t first);

/*
 * Calls the function for consecutive slices of the input of `unused`, an evaluation that has not
 * begun. The slices are short enough for their results to fit EVAL_SLICE_BYTES, so ordinary rows
 * make one slice. The arena is reset between slices. Returns false if the watch has ended it.
 */
bool eval_in_slices(const Eval *unused, EvalSliceFunction *function, void *context);
