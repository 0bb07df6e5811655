/*
 * The registry of functions that return sets of rows. A call is an expression whose function has
 * FN_SET. It is never evaluated as one: the planner gives it an operator of its own.
 */
#pragma once

#include "freshet/expr/function.h"

enum { SET_MAX_COLUMNS = 2, SET_MAX_ROWS = 10000000 }; /* of one call */

typedef struct SetCall {
    const Expr *expr;
    const Zone *zone;
    Arena *arena; /* for the rows */
    Error *err;
    /* Takes a row, which may borrow from the arguments. If it fails, so does the function. */
    bool (*yield)(struct SetCall *call, const Value *row);
} SetCall;

typedef struct SetFunction {
    Function function; /* the signature, whose result is the last column */
    /* The same arguments always give the same rows. The first is not NULL. */
    bool (*rows)(SetCall *call, const Value *args);
    const char *key_name;   /* of a first column of text, if there are two */
    const char *value_name; /* of the last column; NULL if an alias or the function names it */
    bool takes_nulls;       /* otherwise a NULL argument gives no rows */
    bool never_null;        /* the last column */
    bool distinct;          /* the first column never repeats */
} SetFunction;

/* The rows of the registry, from 0; NULL after the last. */
const SetFunction *set_function_at(size_t index);
bool set_function_exists(const char *name);

/* As expr_function. */
const Expr *expr_set_function(ExprContext *cx, const char *name, const Expr **args, size_t count);

static inline const SetFunction *set_function_of(const Expr *call)
{
    return (const SetFunction *)call->function;
}

static inline size_t set_function_width(const SetFunction *function)
{
    return function->key_name ? 2 : 1;
}
