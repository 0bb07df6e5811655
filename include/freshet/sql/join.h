/* Describes what a join node computes, and how it finds the rows that match. */
#pragma once

#include "freshet/expr/expr.h"

/* A right join is a left join with its inputs exchanged. */
typedef enum JoinKind {
    JOIN_INNER, /* these four yield the left columns, then the right ones */
    JOIN_LEFT,
    JOIN_FULL,
    JOIN_SINGLE, /* a left join in which a left row is an error while it has two matches */
    JOIN_SEMI,   /* the left rows that have a match */
    JOIN_ANTI,   /* the left rows that have no match */
    JOIN_MARK    /* the left columns, then the OR of the condition over all right rows */
} JoinKind;

enum { JOIN_LEFT_INPUT, JOIN_RIGHT_INPUT, JOIN_INPUTS };

/*
 * An equality key: one expression over each input. In rows that match, the two values have the same
 * key encoding.
 */
typedef struct JoinKey {
    const Expr *sides[JOIN_INPUTS];
    bool null_safe; /* NULL matches NULL; otherwise it matches nothing */
} JoinKey;

/*
 * Narrows the search among rows with the same key. The expressions read this input, and any of them
 * may be NULL.
 */
typedef struct JoinRange {
    const Expr *order;      /* sorts this input's rows */
    const Expr *low, *high; /* bounds on the `order` of the other input's matching rows */
} JoinRange;

typedef struct Join {
    JoinKind kind;
    Schema pair; /* the left columns, then the right ones */
    /*
     * The whole condition, over the columns of `pair`. The keys, the residual and the ranges are
     * derived from it.
     */
    const Expr *condition;
    JoinKey *keys;
    size_t key_count;
    /*
     * The part of the condition that is still tested on each pair with equal keys, or NULL. It
     * includes the comparisons that the ranges come from, except in a mark join whose only other
     * term is an equality that can be unknown, as in NOT IN.
     */
    const Expr *residual;
    JoinRange ranges[JOIN_INPUTS];
    const Collation *range_collation; /* orders text in the ranges; NULL for byte order */
    bool unknown_in_range; /* a NULL in a range may make the mark unknown, so it excludes no pair */
    /* For each column of a pair, whether it is kept in state. The others come out as NULL. */
    const bool *stored;
} Join;

static inline bool join_yields_right(JoinKind kind)
{
    return kind <= JOIN_SINGLE;
}

/* Whether every pair that matches is a row of the result. */
static inline bool join_yields_pairs(JoinKind kind)
{
    return kind <= JOIN_FULL;
}

/* Whether the output for a row of that input depends on how many matches the row has. */
static inline bool join_counts_matches(JoinKind kind, size_t input)
{
    return input == JOIN_LEFT_INPUT ? kind != JOIN_INNER : kind == JOIN_FULL;
}
