/* Declarations shared by the files that plan joins. A term is one operand of a condition's AND. */
#pragma once

#include "sql/planner.h"

/* terms.c: splitting a join's condition into terms. */

typedef struct JoinTerms {
    ExprList required;     /* a pair matches only if each of these is true */
    ExprList three_valued; /* only in a mark join: these make the mark unknown if they are NULL */
} JoinTerms;

JoinTerms join_terms(ExprContext *cx, JoinKind kind, const Expr *condition);

/* Appends the terms of `condition`. A term that every arm of an OR has is factored out. */
void join_split(ExprContext *cx, const Expr *condition, ExprList *out);

/* Combines the terms into one condition, in their order. Returns NULL if there are none. */
const Expr *join_condition(ExprContext *cx, JoinKind kind, JoinTerms terms);

/* If the term is an equality, returns its `=` or IS DISTINCT FROM call. Otherwise NULL. */
const Expr *join_equality(const Expr *term);

typedef enum Reads { READS_NONE, READS_LEFT, READS_RIGHT, READS_BOTH } Reads;
Reads join_reads(const Expr *expr, size_t left_width);

/* Makes an expression that reads only the right columns of a pair read the right input. */
const Expr *join_to_right(ExprContext *cx, const Expr *expr, size_t left_width);

static inline void terms_add(Arena *arena, ExprList *list, const Expr *term)
{
    *ARENA_PUSH(arena, list->items, list->count) = term;
}

/* access_path.c. Sets the join's keys, ranges and residual. */
void join_choose_access(ExprContext *cx, Join *join, size_t left_width);

/* unique_keys.c. Whether each row of the other input matches at most one row of `input`. */
bool join_is_lookup(const Join *join, const PlanNode *input, size_t side);

/* graph.c */

/* Which part now holds one of the graph's columns, and at which index. */
typedef struct ColumnLocation {
    size_t part;
    size_t column;
} ColumnLocation;

/*
 * A tree of inner joins, flattened into its inputs (the parts) and its terms. The columns of all
 * the parts are numbered in one series, which the terms read.
 */
typedef struct JoinGraph {
    ExprContext *cx;
    const PlanNode **parts; /* an entry is NULL once it has been joined to an earlier part */
    size_t part_count;
    ColumnLocation *locations;
    size_t column_count;
    ExprList terms;  /* an entry is NULL once it has been applied */
    bool may_inline; /* projections that compute something may be flattened too */
    size_t growth;   /* how many nodes inlining has added to the expressions */
    bool too_large;
} JoinGraph;

/* The parts that an expression reads. Only the two with the lowest numbers are kept. */
typedef struct PartSet {
    size_t parts[2];
    size_t count; /* 3 stands for three or more */
} PartSet;

/*
 * Builds the graph of an inner join and of further conditions on it. Returns the plan's columns as
 * expressions over the graph's columns.
 */
const Expr **join_graph(ExprContext *cx, const PlanNode *plan, ExprList conditions, JoinGraph *out);
PartSet parts_read_by(const JoinGraph *graph, const Expr *expr);

/* reorder.c. Does the work of push_conditions for an inner join, and chooses the join order. */
const PlanNode *join_reorder(ExprContext *cx, const PlanNode *plan, ExprList conditions);
