/* Evaluates an expression for every row of a delta. A row that fails does not stop the others. */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/expr/ids.h"
#include "freshet/types/delta.h"

/* Set `arena`, `zone` and `input`, zero the rest, and evaluate any number of expressions. */
typedef struct Eval {
    Arena *arena; /* holds the results */
    const Zone *zone;
    const Delta *input;
    IdLookup *ids; /* may be NULL: then no id is known */
    /* NULL until a row fails; then for each row NULL or its first error's message. */
    const char **failures;
} Eval;

/*
 * One value for each row; perhaps the input's own column, so the caller must not change it. The
 * value of a row that has failed, now or earlier, is valid but meaningless, and may be NULL even
 * if the expression is not nullable. The branches of CASE, COALESCE, AND and OR are evaluated only
 * for the rows that reach them.
 */
Value *expr_eval(Eval *eval, const Expr *expr);
