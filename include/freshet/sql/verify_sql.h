/*
 * Builds the SQL with which PostgreSQL verifies a table. This is the table's query, rewritten so
 * that PostgreSQL gives exactly the answer that Freshet does: it reads other relations, uses a
 * given clock, and orders rows that tie as Freshet orders them.
 */
#pragma once

#include "freshet/sql/plan.h"
#include "freshet/sql/references.h"

typedef struct VerifySqlOptions {
    const char *text;
    RelationRenaming renaming;
    const char *clock; /* a timestamptz expression that replaces now() and similar functions */
    bool break_ties;
} VerifySqlOptions;

typedef struct VerifySql {
    const char *sql;
    bool has_ties; /* the result can depend on the order in which PostgreSQL reads rows */
    /*
     * Names a construct whose ties the SQL does not break, such as "LIMIT after a set operation".
     * NULL if there is none.
     */
    const char *unbroken_ties;
} VerifySql;

bool verify_sql_build(Arena *arena, const VerifySqlOptions *options, VerifySql *out, Error *err);

/* Reasons other than ties why PostgreSQL may give a different answer that is equally right. */
typedef struct Nondeterminism {
    bool sums_floats;
    bool
        picks_representation; /* the plan shows one of several equal values, such as 1.0 and 1.00 */
    bool numbers_duplicates;  /* duplicate rows get different results from more than one window */
} Nondeterminism;

Nondeterminism plan_nondeterminism(const PlanNode *plan);
