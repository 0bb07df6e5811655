/* The registry of aggregate functions. All of them ignore a row whose first argument is NULL. */
#pragma once

#include "freshet/expr/expr.h"

enum { AGGREGATE_MAX_ARGS = 2 };

typedef enum AggregateKind {
    AGGREGATE_FOLD,    /* an accumulator, from which any input can be subtracted again */
    AGGREGATE_LEAST,   /* the first of the inputs, which the operator keeps in order */
    AGGREGATE_GREATEST /* the last of them */
} AggregateKind;

/*
 * An accumulator is `size` bytes, aligned to 16, that start zeroed; what more it needs comes from
 * `arena`. Its result depends only on the inputs present, never on their order or on inputs that
 * came and went. A weight is negative to retract inputs that were added before. The caller leaves
 * out the rows whose first argument is NULL.
 */
typedef struct Fold {
    size_t size;
    void (*add)(void *accumulator, const Value *args, int64_t weight, Arena *arena);
    bool (*finish)(const void *accumulator, Arena *arena, Value *out, Error *err);
    void (*save)(const void *accumulator, Buf *out);
    /* Into a zeroed accumulator, which must not borrow from `in`. */
    void (*load)(void *accumulator, Bytes *in, Arena *arena);
} Fold;

typedef struct Aggregate {
    const char *name;
    size_t arg_count; /* 0 for count(*) */
    TypeId args[AGGREGATE_MAX_ARGS];
    TypeId result;
    AggregateKind kind;
    bool never_null; /* even over no rows */
    const Fold *fold;
} Aggregate;

/* The rows of the registry, from 0; NULL after the last. */
const Aggregate *aggregate_at(size_t index);

bool aggregate_exists(const char *name);

/* Chooses among the aggregates of that name, and converts `args` in place to what it takes. */
const Aggregate *aggregate_resolve(ExprContext *cx, const char *name, const Expr **args,
                                   size_t count);
