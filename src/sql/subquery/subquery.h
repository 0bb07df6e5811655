/*
 * Turns subqueries into joins.
 *
 * A subquery is bound as an ordinary plan, in which each value from the enclosing query is a
 * parameter: a leaf expression that is neither a column nor a constant. In the enclosing
 * expression, the subquery is a call whose arguments are those values. Neither the parameters nor
 * the call can be evaluated. Before a clause is planned, its subqueries are joined to its rows, and
 * their parameters become columns. This goes from the innermost subquery outwards, so a parameter
 * of a level further out stays in place until that level is joined.
 *
 * A function that fails returns NULL, with the error at the subquery's position.
 */
#pragma once

#include "freshet/expr/function.h"
#include "sql/planner.h"

/* The most nodes in a plan with its subqueries. A node that is read twice counts twice. */
enum { MAX_SUBQUERY_NODES = 2000 };

typedef enum SubqueryKind {
    SUBQUERY_EXISTS,
    SUBQUERY_ANY, /* the OR of `test` over its rows */
    SUBQUERY_SCALAR,
    SUBQUERY_LATERAL
} SubqueryKind;

typedef struct Subquery {
    SubqueryKind kind;
    size_t number; /* tells apart the subqueries of one query */
    size_t position;
    const PlanNode *plan;
    const Expr *test;   /* reads the plan's columns, and parameters */
    ExprList arguments; /* what each parameter stands for, as it was first bound */
    Function parameter; /* marks the parameters as this subquery's */
} Subquery;

/* subquery.c */

Subquery *subquery_new(Arena *arena, SubqueryKind kind, size_t number, size_t position);

/* The parameter that stands for `argument`, an expression of the enclosing query. */
const Expr *subquery_parameter(ExprContext *cx, Subquery *subquery, const Expr *argument);
const Expr *subquery_parameter_at(ExprContext *cx, const Subquery *subquery, size_t index);

/* The call that stands for the subquery's result, and the subquery behind such a call (or NULL). */
const Expr *subquery_call(ExprContext *cx, const Subquery *subquery);
const Subquery *subquery_of(const Expr *expr);

/* The first subquery in `expr`, or NULL. */
const Subquery *subquery_find(const Expr *expr);

/*
 * Whether the expression or plan reads a parameter of the subquery. Unless `used` is NULL, sets its
 * entry for each parameter that is read.
 */
bool subquery_is_read_by(const Subquery *subquery, const Expr *expr, bool *used);
bool subquery_correlates(const Subquery *subquery, const PlanNode *plan, bool *used);

/*
 * subquery_can_fail tells whether the plan may raise an error: it computes more than comparisons,
 * or has a single join. subquery_has_single_join tests only for that join, which a scalar subquery
 * makes.
 */
bool subquery_can_fail(const PlanNode *plan);
bool subquery_has_single_join(const PlanNode *plan);

/* Replaces parameter i by values[i], and column i by columns[i]. Either array may be NULL. */
const Expr *subquery_substitute(ExprContext *cx, const Subquery *subquery, const Expr *expr,
                                const Expr **values, const Expr **columns);

/* Returns `plan`, but fails if it is NULL or has more than MAX_SUBQUERY_NODES nodes. */
const PlanNode *subquery_bounded(ExprContext *cx, const Subquery *subquery, const PlanNode *plan);

void *subquery_refuse(ExprContext *cx, const Subquery *subquery, const char *construct);

/* build.c: small constructors. Those for expressions neither fold constants nor add casts. */

void build_append(ExprContext *cx, ExprList *list, const Expr *expr);
void build_append_columns(ExprContext *cx, ExprList *list, const PlanNode *plan, size_t from,
                          size_t count);
const Expr *build_bool(ExprContext *cx, bool truth);
const Expr *build_node(ExprContext *cx, ExprKind kind, Type type, const Expr **args, size_t count);
const Expr *build_and(ExprContext *cx, ExprList terms);

/* An expression that is `value` where `condition` is true or absent, and NULL elsewhere. */
const Expr *build_when(ExprContext *cx, const Expr *condition, const Expr *value);

/* The plan's columns as they are numbered when `offset` others come before them. */
const Expr **build_shifted_columns(ExprContext *cx, const PlanNode *plan, size_t offset);

/* The result of one of an aggregate's calls, from a column that is NULL if there were no rows. */
const Expr *build_total(ExprContext *cx, const AggregateCall *call, const Expr *column);

const PlanNode *build_project(ExprContext *cx, const PlanNode *input, ExprList exprs);

/* Moves `count` columns, from `from` on, to the end. */
const PlanNode *build_moved_last(ExprContext *cx, const PlanNode *plan, size_t from, size_t count);

/*
 * Applies `plan`, which groups or orders rows, separately for each value of the last `count`
 * columns of `input`. `input` starts with the columns of the plan's own input. The result has the
 * plan's columns, then those `count` columns. A value without rows gets no grand total.
 */
const PlanNode *build_for_each(ExprContext *cx, const PlanNode *plan, const PlanNode *input,
                               size_t count);

/*
 * Maps each column that the condition of `join` reads to its column in a join of `left` and
 * `right`. Each of those two must start with the columns of the corresponding input of `join`.
 */
const Expr **build_pair_columns(ExprContext *cx, const PlanNode *join, const PlanNode *left,
                                const PlanNode *right);

/*
 * A plan that no longer reads its subquery's parameters. Its first columns are those of the
 * original plan. For any values of the parameters, the original's rows are the rows that meet
 * `conditions`.
 */
typedef struct Decorrelated {
    const PlanNode *rows;
    ExprList conditions;
} Decorrelated;

/*
 * There are two ways to decorrelate a plan. If `plan` is an aggregate without GROUP BY, both yield
 * no row for parameter values that select no input.
 *
 * pull_up.c moves the correlated conditions out of the plan. If it cannot, it returns false and
 * sets no error.
 */
bool subquery_pull_up(ExprContext *cx, const Subquery *subquery, const PlanNode *plan,
                      Decorrelated *out);

/* domain.c runs the plan for each distinct value that `arguments` take in `outer`. */
bool subquery_over_domain(ExprContext *cx, const Subquery *subquery, const PlanNode *plan,
                          const PlanNode *outer, const Expr **arguments, Decorrelated *out);

/* to_join.c */

/* One place where a subquery is needed. Its expressions read `rows`. */
typedef struct SubqueryUse {
    const Subquery *subquery;
    const Expr **arguments;
    const Expr *guard; /* true in the rows that need it; NULL if all do */
    const PlanNode
        *base; /* `rows` before any subquery was joined, which is cheaper to read again */
    /* the functions below replace it by a join that starts with its columns */
    const PlanNode *rows;
} SubqueryUse;

/* Returns the subquery's result. */
const Expr *subquery_join_value(ExprContext *cx, SubqueryUse *use);

/* Keeps the rows in which the result of an EXISTS or an ANY is `truth`. */
const PlanNode *subquery_join_filter(ExprContext *cx, SubqueryUse *use, bool truth);

/* As plan_join for an inner or a left join, with the subquery on the right. */
const PlanNode *subquery_join_lateral(ExprContext *cx, SubqueryUse *use, JoinKind kind,
                                      const Expr *condition);

/* lower.c */

/* Adds to `rows` the columns that `exprs` need, and rewrites them to have no subquery. */
const PlanNode *subqueries_lower(ExprContext *cx, const PlanNode *rows, ExprList exprs);

/* As plan_filter, for a condition that may have subqueries. */
const PlanNode *subqueries_filter(ExprContext *cx, const PlanNode *rows, const Expr *condition);
