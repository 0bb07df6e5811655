/*
 * A table's query, restated so that PostgreSQL gives the very answer that Freshet does: over other
 * relations, at a given clock, and with Freshet's order for rows that tie.
 */
#pragma once

#include "freshet/sql/plan.h"
#include "freshet/sql/references.h"

typedef struct RestateOptions {
    const char *text;
    Renaming renaming;
    const char *clock; /* an expression of type timestamptz, for now() and its like */
    bool break_ties;
} RestateOptions;

typedef struct Restated {
    const char *sql;
    bool has_ties; /* the result can depend on the order in which PostgreSQL meets rows */
    /* Where it still can, as in "LIMIT after a set operation"; or NULL. */
    const char *loose_ties;
} Restated;

bool query_restate(Arena *arena, const RestateOptions *options, Restated *out, Error *err);

/* What else in a plan lets PostgreSQL give another answer, and both be right. */
typedef struct Leeway {
    bool sums_floats;
    bool picks_spellings; /* it shows one of several equal values, such as 1.0 and 1.00 */
    bool numbers_copies;  /* equal rows get different results from more than one window */
} Leeway;

Leeway plan_leeway(const PlanNode *plan);
