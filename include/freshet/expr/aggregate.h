/*
 * Declares the registry of aggregate functions, and what an operator must do to compute each kind.
 */
#pragma once

#include "freshet/expr/expr.h"

enum { AGGREGATE_MAX_ARGS = 2 };

typedef enum AggregateKind {
    AGGREGATE_FOLD,     /* has an accumulator (a Fold), from which any input can be subtracted */
    AGGREGATE_LEAST,    /* the first argument of the input that aggregate_sort_key puts first */
    AGGREGATE_GREATEST, /* the first argument of the input that it puts last */
    AGGREGATE_LIST,     /* `collect` computes the result from all the inputs, in order */
    /* like a list, but ignores order and duplicates; `collect` can update a previous result */
    AGGREGATE_SET,
    /* The kinds below take their last argument from WITHIN GROUP, and cannot be used with OVER. */
    AGGREGATE_MODE,
    AGGREGATE_PERCENTILE_DISC, /* the first argument is a fraction, or an array of them */
    AGGREGATE_PERCENTILE_CONT
} AggregateKind;

/* Which rows an aggregate ignores: bit i is set if it ignores those where argument i is NULL. */
typedef enum NullSkipping {
    SKIPS_NONE = 0,
    SKIPS_NULL_FIRST = 1,
    SKIPS_NULL_SECOND = 2,
    SKIPS_NULL_EITHER = 3
} NullSkipping;

/*
 * The functions of an aggregate that is computed by adding inputs to an accumulator, and by
 * subtracting them again.
 *
 * An accumulator is `size` bytes, aligned to 16, that start zeroed. Any further memory comes from
 * `arena`. Its result depends only on the inputs present, never on their order or on inputs that
 * were added and retracted. A negative weight retracts inputs that were added before. The caller
 * leaves out the rows that the aggregate skips.
 */
typedef struct Fold {
    size_t size;
    void (*add)(void *accumulator, const Value *args, int64_t weight, Arena *arena);
    bool (*finish)(const void *accumulator, Arena *arena, Value *out, Error *err);
    void (*save)(const void *accumulator, Buf *out);
    /* Loads saved bytes into a zeroed accumulator, which must not borrow from `in`. */
    void (*load)(void *accumulator, Bytes *in, Arena *arena);
} Fold;

typedef struct AggregateInput {
    Value args[AGGREGATE_MAX_ARGS];
    int64_t weight; /* how many consecutive rows have these arguments */
} AggregateInput;

/*
 * The input of `collect`. If there are no inputs, the result is NULL and `collect` is not called.
 */
typedef struct AggregateInputList {
    const Type *types; /* of the arguments */
    const AggregateInput *inputs;
    size_t count;
    /*
     * An earlier result to update. It is optional, and only for AGGREGATE_SET. The inputs are then
     * the changes since that result, in the order in which they happened: a positive weight for a
     * value that entered the set, and a negative weight for one that left it.
     */
    const Value *previous;
    const Zone *zone;
    Arena *arena; /* for the result */
} AggregateInputList;

typedef struct Aggregate {
    const char *name;
    size_t arg_count;                /* 0 for count(*) */
    TypeId args[AGGREGATE_MAX_ARGS]; /* these and the result may be function.h's ARG_ markers */
    TypeId result;                   /* may be polymorphic: use aggregate_result_type */
    AggregateKind kind;
    NullSkipping skips;
    bool never_null;  /* the result is not NULL even over no rows */
    bool may_be_null; /* the result can be NULL even if no input is */
    const Fold *fold;
    bool (*collect)(const AggregateInputList *in, Value *out, Error *err);
} Aggregate;

static inline bool aggregate_skips(const Aggregate *aggregate, const Value *args)
{
    return ((aggregate->skips & SKIPS_NULL_FIRST) && args[0].null) ||
           ((aggregate->skips & SKIPS_NULL_SECOND) && args[1].null);
}

static inline bool aggregate_is_within_group(const Aggregate *aggregate)
{
    return aggregate->kind >= AGGREGATE_MODE;
}

/* Whether this is min_by or max_by, whose second argument chooses the row. */
static inline bool aggregate_is_min_max_by(const Aggregate *aggregate)
{
    return aggregate->arg_count == 2 &&
           (aggregate->kind == AGGREGATE_LEAST || aggregate->kind == AGGREGATE_GREATEST);
}

/* `types` are those of the arguments, as aggregate_resolve left them. */
Type aggregate_result_type(const Aggregate *aggregate, const Type *types);

/*
 * Appends a key that sorts inputs by their arguments. This is the order of AGGREGATE_LEAST and
 * AGGREGATE_GREATEST, and of a list without ORDER BY. Inputs with the same key are equal in SQL.
 */
void aggregate_sort_key(const Aggregate *aggregate, const Type *types, const Value *args, Buf *out);

/* The sorted inputs from which percentiles are computed. */
typedef struct PercentileInput {
    const Type *types; /* of the arguments */
    Value fractions;
    int64_t rows; /* the number of inputs, which is not 0 */
    /*
     * Returns the input at a position, counted from 0. `fraction` is the index of the element of
     * `fractions` that needs it.
     */
    Value (*input_at)(void *context, size_t fraction, int64_t position);
    void *context;
    Arena *arena; /* for the result */
} PercentileInput;

bool aggregate_percentiles(const Aggregate *aggregate, const PercentileInput *in, Value *out,
                           Error *err);

/* Returns a row of the registry by its index, or NULL after the last. */
const Aggregate *aggregate_at(size_t index);

bool aggregate_exists(const char *name);

/* Chooses among the aggregates of that name, and converts `args` in place to what it takes. */
const Aggregate *aggregate_resolve(ExprContext *cx, const char *name, const Expr **args,
                                   size_t count);
