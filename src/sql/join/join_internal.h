/* What the files that plan joins share. */
#pragma once

#include "sql/planner.h"

/* join_terms.c: taking a join's condition apart. */

typedef struct JoinTerms {
    ExprList sure;   /* a pair is no match unless each is true */
    ExprList unsure; /* only in a mark join: these make the mark unknown if they are NULL */
} JoinTerms;

JoinTerms join_terms(ExprContext *cx, JoinKind kind, const Expr *condition);

/* Adds the sure terms of `condition`, with those that all the arms of an OR share set apart. */
void join_split(ExprContext *cx, const Expr *condition, ExprList *out);

/* The terms as one condition, in their order; NULL if there are none. */
const Expr *join_condition(ExprContext *cx, JoinKind kind, JoinTerms terms);

/* The `=` or IS DISTINCT FROM call of a term that says that two things are equal, or else NULL. */
const Expr *join_equality(const Expr *term);

typedef enum Reads { READS_NONE, READS_LEFT, READS_RIGHT, READS_BOTH } Reads;
Reads join_reads(const Expr *expr, size_t left_width);

/* Makes an expression that reads only the right columns of a pair read the right input. */
const Expr *join_to_right(ExprContext *cx, const Expr *expr, size_t left_width);

static inline void terms_add(Arena *arena, ExprList *list, const Expr *term)
{
    *ARENA_PUSH(arena, list->items, list->count) = term;
}

/* join_access.c: sets the keys, the ranges and the residual. */
void join_choose_access(ExprContext *cx, Join *join, size_t left_width);

/* join_infer.c: whether no row of the other input can match two rows of `input`. */
bool join_is_lookup(const Join *join, const PlanNode *input, size_t side);

/* join_graph.c */

/* Where one of the columns of all the inputs is by now. */
typedef struct Place {
    size_t part;
    size_t column;
} Place;

/* The columns of all the inputs are numbered in one series, which the terms read. */
typedef struct Graph {
    ExprContext *cx;
    const PlanNode **parts; /* NULL once joined to an earlier one */
    size_t part_count;
    Place *places;
    size_t column_count;
    ExprList terms;  /* NULL once applied */
    bool may_inline; /* projections that compute something can be taken apart too */
    size_t growth;   /* of the expressions, by that */
    bool too_large;
} Graph;

/* The two lowest parts that an expression reads. */
typedef struct Span {
    size_t parts[2];
    size_t count; /* 3 for any more */
} Span;

/* The graph of an inner join under more conditions. Returns the plan's columns, as terms read. */
const Expr **join_graph(ExprContext *cx, const PlanNode *plan, ExprList conditions, Graph *out);
Span span_of(const Graph *graph, const Expr *expr);

/* join_order.c: the rows of an inner join that meet the conditions, as push_conditions gives. */
const PlanNode *join_reorder(ExprContext *cx, const PlanNode *plan, ExprList conditions);
