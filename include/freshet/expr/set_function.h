/*
 * Declares the registry of set-returning functions. A call is an expression whose function has
 * FN_SET. It is never passed to expr_eval: the planner gives it an operator of its own.
 */
#pragma once

#include "freshet/expr/function.h"

enum { SET_MAX_COLUMNS = 2, SET_MAX_ROWS = 10000000 }; /* the limits of one call */

typedef struct SetFunctionCall {
    const Expr *expr;
    const Zone *zone;
    Arena *arena; /* for the rows */
    Error *err;
    /* Receives each row, which may borrow from the arguments. If it fails, so does the function. */
    bool (*yield)(struct SetFunctionCall *call, const Value *row);
} SetFunctionCall;

typedef struct SetFunction {
    Function function; /* the signature; its result is the type of the last column */
    /*
     * Yields the rows. The same arguments always give the same rows. The first argument is not
     * NULL.
     */
    bool (*rows)(SetFunctionCall *call, const Value *args);
    const char *key_name; /* if there are two columns, the name of the first, which is text */
    /* The last column's name, or NULL if an alias or the function's name gives it. */
    const char *value_name;
    bool takes_nulls; /* otherwise a NULL argument gives no rows */
    bool never_null;  /* the last column is never NULL */
    bool distinct;    /* the first column never repeats */
} SetFunction;

/* Returns a row of the registry by its index, or NULL after the last. */
const SetFunction *set_function_at(size_t index);
bool set_function_exists(const char *name);

/* Like expr_function, for a set-returning function. */
const Expr *expr_set_function(ExprContext *cx, const char *name, const Expr **args, size_t count);

static inline const SetFunction *set_function_of(const Expr *call)
{
    return (const SetFunction *)call->function;
}

static inline size_t set_function_width(const SetFunction *function)
{
    return function->key_name ? 2 : 1;
}
