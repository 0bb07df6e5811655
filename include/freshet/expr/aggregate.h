/* The registry of aggregate functions, and what each kind needs from whoever computes it. */
#pragma once

#include "freshet/expr/expr.h"

enum { AGGREGATE_MAX_ARGS = 2 };

typedef enum AggregateKind {
    AGGREGATE_FOLD,     /* an accumulator, from which any input can be subtracted again */
    AGGREGATE_LEAST,    /* the first argument of the input that aggregate_sort_key puts first */
    AGGREGATE_GREATEST, /* of the one that it puts last */
    AGGREGATE_LIST,     /* `collect` computes it from all the inputs, in order */
    AGGREGATE_SET,      /* likewise, but order and repeats do not matter, and it can be revised */
    /* The rest are written with WITHIN GROUP, which gives their last argument; never with OVER. */
    AGGREGATE_MODE,
    AGGREGATE_PERCENTILE_DISC, /* the first argument is a fraction, or an array of them */
    AGGREGATE_PERCENTILE_CONT
} AggregateKind;

/* Which rows an aggregate ignores: bit i is set if it ignores those where argument i is NULL. */
typedef enum Skips {
    SKIPS_NONE = 0,
    SKIPS_NULL_FIRST = 1,
    SKIPS_NULL_SECOND = 2,
    SKIPS_NULL_EITHER = 3
} Skips;

/*
 * An accumulator is `size` bytes, aligned to 16, that start zeroed; what more it needs comes from
 * `arena`. Its result depends only on the inputs present, never on their order or on inputs that
 * came and went. A weight is negative to retract inputs that were added before. The caller leaves
 * out the rows that the aggregate skips.
 */
typedef struct Fold {
    size_t size;
    void (*add)(void *accumulator, const Value *args, int64_t weight, Arena *arena);
    bool (*finish)(const void *accumulator, Arena *arena, Value *out, Error *err);
    void (*save)(const void *accumulator, Buf *out);
    /* Into a zeroed accumulator, which must not borrow from `in`. */
    void (*load)(void *accumulator, Bytes *in, Arena *arena);
} Fold;

typedef struct AggregateInput {
    Value args[AGGREGATE_MAX_ARGS];
    int64_t weight; /* how many rows in a row have these arguments */
} AggregateInput;

/* What `collect` works on. The result over no inputs is NULL, without a call. */
typedef struct Collection {
    const Type *types; /* of the arguments */
    const AggregateInput *inputs;
    size_t count;
    /*
     * Optional, and only for AGGREGATE_SET: an earlier result to revise. The inputs then are the
     * values that have joined it, and with a negative weight those that have left, as they did so.
     */
    const Value *previous;
    const Zone *zone;
    Arena *arena; /* for the result */
} Collection;

typedef struct Aggregate {
    const char *name;
    size_t arg_count;                /* 0 for count(*) */
    TypeId args[AGGREGATE_MAX_ARGS]; /* these and the result may be function.h's ARG_ markers */
    TypeId result;                   /* perhaps polymorphic: ask aggregate_result_type */
    AggregateKind kind;
    Skips skips;
    bool never_null;  /* even over no rows */
    bool may_be_null; /* even over inputs without a NULL */
    const Fold *fold;
    bool (*collect)(const Collection *in, Value *out, Error *err);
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

/* min_by and max_by, whose second argument chooses the row. */
static inline bool aggregate_is_by_second(const Aggregate *aggregate)
{
    return aggregate->arg_count == 2 &&
           (aggregate->kind == AGGREGATE_LEAST || aggregate->kind == AGGREGATE_GREATEST);
}

/* `types` are those of the arguments, as aggregate_resolve left them. */
Type aggregate_result_type(const Aggregate *aggregate, const Type *types);

/*
 * Appends a key that sorts inputs by their arguments: the order of AGGREGATE_LEAST and _GREATEST,
 * and of a list that is given no other. Inputs with the same key are equal in SQL.
 */
void aggregate_sort_key(const Aggregate *aggregate, const Type *types, const Value *args, Buf *out);

/* What a percentile is taken from. */
typedef struct Ranking {
    const Type *types; /* of the arguments */
    Value fractions;
    int64_t rows; /* not 0 */
    /* The input at a position, from 0. `fraction` numbers the element of `fractions` that asks. */
    Value (*input_at)(void *context, size_t fraction, int64_t position);
    void *context;
    Arena *arena; /* for the result */
} Ranking;

bool aggregate_percentiles(const Aggregate *aggregate, const Ranking *in, Value *out, Error *err);

/* The rows of the registry, from 0; NULL after the last. */
const Aggregate *aggregate_at(size_t index);

bool aggregate_exists(const char *name);

/* Chooses among the aggregates of that name, and converts `args` in place to what it takes. */
const Aggregate *aggregate_resolve(ExprContext *cx, const char *name, const Expr **args,
                                   size_t count);
