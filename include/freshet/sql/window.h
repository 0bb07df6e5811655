/* Describes the plan nodes that put rows in order: TopN, deduplication and window functions. */
#pragma once

#include "freshet/expr/aggregate.h"
#include "freshet/types/row.h"

typedef struct OrderKey {
    size_t column;
    KeyOrder order;
} OrderKey;

/* PARTITION BY and ORDER BY, on columns of the input. */
typedef struct Ordering {
    size_t *partition;
    size_t partition_count;
    OrderKey *keys;
    size_t key_count;
    size_t peer_count; /* rows that are equal on this many keys are peers */
    size_t tie_count;  /* this many of the last keys are not in the query, and only break ties */
} Ordering;

typedef enum FrameMode { FRAME_ROWS, FRAME_RANGE, FRAME_GROUPS } FrameMode;

typedef enum Exclusion { EXCLUDE_NONE, EXCLUDE_ROW, EXCLUDE_GROUP, EXCLUDE_TIES } Exclusion;

/* A zeroed bound is CURRENT ROW. */
typedef struct FrameBound {
    bool unbounded;
    int64_t steps;      /* rows or groups ahead, or behind if negative; RANGE uses only the sign */
    const Expr *offset; /* RANGE: a constant bigint, double precision, numeric or interval */
    /*
     * RANGE: computes the key (column 0) moved by `offset`; NULL if plain C arithmetic can do that
     */
    const Expr *moved;
} FrameBound;

typedef struct WindowFrame {
    FrameMode mode;
    FrameBound start, end;
    Exclusion exclusion;
} WindowFrame;

/* The binder builds percent_rank, cume_dist and ntile from these. */
typedef enum WindowFunction {
    WINDOW_ROW_NUMBER, /* the three ranking functions add `number` to their result */
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_LAG, /* with a constant offset, their frame is just the row that they read */
    WINDOW_LEAD,
    WINDOW_NTH_VALUE, /* first_value is number 1 */
    WINDOW_LAST_VALUE,
    WINDOW_AGGREGATE
} WindowFunction;

/* The purposes for which a call reads a column of the input. */
typedef enum WindowRole {
    ROLE_VALUE, /* an aggregate's other arguments follow this one */
    ROLE_FILTER = AGGREGATE_MAX_ARGS,
    ROLE_NUMBER, /* an offset or an n that differs from row to row */
    ROLE_DEFAULT,
    ROLE_COUNT
} WindowRole;

typedef struct WindowCall {
    WindowFunction function;
    const Aggregate *aggregate; /* WINDOW_AGGREGATE */
    size_t columns[ROLE_COUNT]; /* or NO_COLUMN */
    int64_t number;
    WindowFrame frame; /* holds every row that the result depends on, for any function */
    Type type;
} WindowCall;

/*
 * Yields the input's columns, then the calls. No two input rows may be equal on the partition and
 * all the keys.
 */
typedef struct WindowPlan {
    Ordering ordering;
    bool by_peers; /* every call gives all peers the same result */
    WindowCall *calls;
    size_t call_count;
} WindowPlan;

#define NO_LIMIT INT64_MAX

/* Yields the rows of each partition whose rank is above `skipped` and at most `last`. */
typedef struct TopPlan {
    Ordering ordering;
    WindowFunction ranking; /* only WINDOW_ROW_NUMBER has keys that break ties */
    int64_t skipped;
    int64_t last;
} TopPlan;

static inline bool window_is_ranking(WindowFunction function)
{
    return function <= WINDOW_DENSE_RANK;
}

static inline bool frame_bound_is_current(const FrameBound *bound)
{
    return !bound->unbounded && bound->steps == 0;
}
