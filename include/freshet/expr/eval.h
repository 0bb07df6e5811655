/* Evaluates an expression for every row of a delta. A row that fails does not stop the others. */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/expr/ids.h"
#include "freshet/types/delta.h"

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
} Eval;

/*
 * Returns one value for each row. The result may be a column of the input, so the caller must not
 * change it. The value of a row that has failed, now or earlier, is valid but meaningless, and may
 * be NULL even if the expression is not nullable. The branches of CASE, COALESCE, AND and OR are
 * evaluated only for the rows that reach them.
 */
Value *expr_eval(Eval *eval, const Expr *expr);
