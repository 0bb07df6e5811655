/* Building and improving plans. Nothing here fails, and nothing changes a node once it is built. */
#pragma once

#include "freshet/sql/plan.h"

/* They bound every recursion and every loop of the planner, and of whatever runs the plan. */
enum {
    MAX_COLUMNS = 1600,
    MAX_SELECTS = 200,
    MAX_WINDOW_CALLS = 200,
    MAX_JOINS = 100,
    MAX_JOIN_COLUMNS = 8000,
    MAX_EXPR_DEPTH = 500,
    MAX_EXPR_SIZE = 20000, /* of all of a query's expressions, as rewrite_size counts */
    /* Inlining copies an expression to each of its uses, which could double it at each level. */
    MAX_INLINED_SIZE = 5000
};

/* A filter at most doubles its conditions when it combines them. */
_Static_assert(2 * (MAX_EXPR_SIZE + MAX_INLINED_SIZE) <= EXPR_MAX_OPERATIONS,
               "the planner's own expressions must never be refused as too large");

/*
 * plan.c. The constructors work out the node's schema and keys. They may return a simpler node that
 * yields the same rows, and they take over the arrays that they are given.
 */
PlanNode *plan_node_new(Arena *arena, PlanKind kind, const PlanNode **inputs, size_t input_count);
const PlanNode *plan_scan(ExprContext *cx, const SourceDef *source);
const PlanNode *plan_one_row(ExprContext *cx);
const PlanNode *plan_filter(ExprContext *cx, const PlanNode *input, const Expr *condition);

/* A column whose name is NULL gets one that serves in plan_explain. */
const PlanNode *plan_project(ExprContext *cx, const PlanNode *input, const Expr **exprs,
                             const char **names, size_t count);
const PlanNode *plan_aggregate(ExprContext *cx, const PlanNode *input, size_t *group,
                               size_t group_count, AggregateCall *calls, size_t call_count);
const PlanNode *plan_aggregate_sets(ExprContext *cx, const PlanNode *input, size_t *group,
                                    size_t group_count, GroupingSets sets, AggregateCall *calls,
                                    size_t call_count);

/* Whether an aggregate has rows even when its input has none. */
bool plan_has_total(const PlanNode *aggregate);

/* Whether a column of an aggregate's group has the input's value in every row. */
bool plan_always_groups(const PlanNode *aggregate, size_t column);

/*
 * plan_join.c. `condition` reads the left columns and then the right ones; NULL is true. Keys are
 * found in it: each `l = r` or `l IS NOT DISTINCT FROM r` among the terms of its AND. The result
 * has the columns that JoinKind describes, but need not be a join node.
 *
 * A mark is the OR of the condition over all right rows, so wrap in rewrite_is_true whatever only
 * selects them: `x IN (SELECT y ... WHERE c)` is `c IS TRUE AND x = y`, and EXISTS is `c IS TRUE`.
 * Only an inner join's condition may encode ids; the binder must refuse the others.
 */
const PlanNode *plan_join(ExprContext *cx, JoinKind kind, const PlanNode *left,
                          const PlanNode *right, const Expr *condition);
const PlanNode *plan_right_join(ExprContext *cx, const PlanNode *left, const PlanNode *right,
                                const Expr *condition);
bool expr_encodes_ids(const Expr *expr);

/* A projection that only picks columns. */
const PlanNode *plan_select(ExprContext *cx, const PlanNode *input, const size_t *columns,
                            size_t count);

const PlanNode *plan_first_columns(ExprContext *cx, const PlanNode *input, size_t count);

const char **plan_names(Arena *arena, const PlanNode *plan);

/* The same rows under other column names. */
const PlanNode *plan_rename(ExprContext *cx, const PlanNode *plan, const char **names);

/* An expression for one of the plan's columns, or for each. */
const Expr *plan_column(ExprContext *cx, const PlanNode *plan, size_t column);
const Expr **plan_columns(ExprContext *cx, const PlanNode *plan);

/* plan_window.c */
const PlanNode *plan_top(ExprContext *cx, const PlanNode *input, TopPlan top);
const PlanNode *plan_window(ExprContext *cx, const PlanNode *input, WindowPlan window);
const PlanNode *plan_copies(ExprContext *cx, const PlanNode *input, Ordering equal_on);

/* For a node of one of those three kinds: its ordering, and the same node over another input. */
const Ordering *plan_ordering(const PlanNode *plan);
const PlanNode *plan_ordered_like(ExprContext *cx, const PlanNode *plan, const PlanNode *input);

void ordering_mark_columns(const Ordering *ordering, bool *used);
void window_call_mark_columns(const WindowCall *call, bool *used);

/* Copies in which column i has become places[i]. */
Ordering ordering_moved(Arena *arena, const Ordering *ordering, const size_t *places);
WindowCall window_call_moved(WindowCall call, const size_t *places);

/* Whether no two rows of a partition can tie. */
bool ordering_is_total(Arena *arena, const Ordering *ordering, const PlanNode *plan);

/* Adds those of the keys that it lacks, but stops once no rows can tie. Returns how many. */
size_t ordering_extend(Arena *arena, Ordering *ordering, const PlanNode *plan, const OrderKey *keys,
                       size_t count, bool reversed);

/* Likewise for the plan's columns from `from` up to `to`, which count as breaking ties. */
void ordering_break_ties(Arena *arena, Ordering *ordering, const PlanNode *plan, size_t from,
                         size_t to, bool reversed);

const char *window_call_name(const WindowCall *call);

/* explain_window.c: the parts of plan_explain for those three kinds. */
void explain_ordered_heading(const PlanNode *plan, Buf *out);
void explain_ordered_origin(const PlanNode *plan, size_t column, Buf *out);
const char *explain_ordered_state(const PlanNode *plan);

/* infer.c: sets a new node's keys; narrows a new filter's nullability. */
void infer_keys(Arena *arena, PlanNode *node);
void infer_not_null(Arena *arena, PlanNode *filter);
bool infer_call_is_nullable(const PlanNode *aggregate, const AggregateCall *call);
bool infer_unique_on(Arena *arena, const PlanNode *plan, const size_t *columns, size_t count);

/* The column that `expr` is, perhaps under conversions that keep equality; or else NO_COLUMN. */
size_t infer_column_behind(const Expr *expr);

/* Marks those of `count` columns that cannot be NULL if `condition` is true. */
void infer_implied_not_null(Arena *arena, const Expr *condition, bool *not_null, size_t count);

/* Whether it only compares columns and constants: it cannot fail, nor tell equal values apart. */
bool infer_only_compares(const Expr *condition);

/* pushdown.c. The columns that a pass returns are the same, but may have other names. */
const PlanNode *push_filters(ExprContext *cx, const PlanNode *plan);

/* rewrite.c */

typedef struct ExprList {
    const Expr **items;
    size_t count;
} ExprList;

/* The place of `expr` in the list, where it is added if need be. */
size_t expr_list_place(Arena *arena, ExprList *list, const Expr *expr);

/* Replaces each outermost part for which `rule` does not return NULL. */
typedef const Expr *RewriteRule(const Expr *expr, void *context);
const Expr *rewrite_expr(ExprContext *cx, const Expr *expr, RewriteRule *rule, void *context);

/* Replaces column i by columns[i]. */
const Expr *rewrite_columns(ExprContext *cx, const Expr *expr, const Expr **columns);

/* Whether rewrite_columns on all of `exprs` keeps them within reason in size and depth. */
bool rewrite_is_affordable(Arena *arena, ExprList exprs, ExprList columns);

/* Counts nodes, a shared one each time it is reached. Gives up once it is past `limit`. */
size_t rewrite_size(const Expr *expr, size_t limit);

void rewrite_mark_columns(const Expr *expr, bool *used);

/* Whether it reads any of the columns from `first` up to `end`. */
bool rewrite_reads_among(const Expr *expr, size_t first, size_t end);

/* Appends conditions that are all true exactly when `condition` is. */
void rewrite_split(Arena *arena, const Expr *condition, ExprList *out);

/* `condition` IS TRUE. */
const Expr *rewrite_is_true(ExprContext *cx, const Expr *condition);

/*
 * rank_filter.c: if some of the conditions limit a ranking of `window`, removes them from the list
 * and returns the rows that meet them. Otherwise NULL.
 */
const PlanNode *rank_filter_apply(ExprContext *cx, const PlanNode *window, ExprList *conditions);

/* pushdown.c: the rows of `plan` that meet the conditions, filtered far down or right above it. */
const PlanNode *push_conditions(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *apply_conditions(ExprContext *cx, const PlanNode *plan, ExprList conditions);

/* prune.c: the same rows with exactly the wanted columns, in their old order. */
const PlanNode *prune_to(ExprContext *cx, const PlanNode *plan, const bool *wanted);

/* A join's part in each pass: join_infer.c, join_push.c, plan_join.c and explain_join.c. */
void join_infer_keys(Arena *arena, PlanNode *node);
const PlanNode *push_into_join(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *prune_join(ExprContext *cx, const PlanNode *plan, const bool *wanted);
void explain_join_heading(const PlanNode *plan, Buf *out);
void explain_join_state(const PlanNode *plan, int indent, Buf *out);

/* prune.c: `plan` has those of `count` columns that are `present`; keeps those also `wanted`. */
const PlanNode *prune_narrow(ExprContext *cx, const PlanNode *plan, const bool *present,
                             const bool *wanted, size_t count);

/*
 * share.c. However many nodes read the result, or renamed copies of it, `plan` is computed once,
 * and no condition of theirs moves into it. If only one does, it is as if this had not been called.
 */
const PlanNode *plan_share(ExprContext *cx, const PlanNode *plan);

/* Pushes filters down and prunes columns. No PLAN_SHARED is left. */
const PlanNode *plan_improve(ExprContext *cx, const PlanNode *plan);

/* Replaces each node once, inputs first, by what `rule` makes of it: a node of the same columns. */
typedef const PlanNode *PlanRule(ExprContext *cx, const PlanNode *node);
const PlanNode *plan_transform(ExprContext *cx, const PlanNode *plan, PlanRule *rule);

/* A new node that yields the rows of `plan`, with all that is known of them. */
const PlanNode *plan_in_place_of(ExprContext *cx, const PlanNode *replacement,
                                 const PlanNode *plan);

/* For each node of a plan_list, how often it is an input. */
size_t *plan_parent_counts(Arena *arena, PlanList list);

/* plan_set.c. The inputs have columns of the same types, and the result the names of the first. */
const PlanNode *plan_union(ExprContext *cx, const PlanNode **inputs, size_t count);
const PlanNode *plan_union_distinct(ExprContext *cx, const PlanNode *left, const PlanNode *right);
const PlanNode *plan_overlap(ExprContext *cx, const PlanNode *left, const PlanNode *right,
                             OverlapPlan overlap);
const PlanNode *plan_set_like(ExprContext *cx, const PlanNode *plan, const PlanNode **inputs);
const PlanNode *plan_values(ExprContext *cx, Schema schema, ValuesPlan values);
const PlanNode *push_into_set(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *prune_set(ExprContext *cx, const PlanNode *plan, const bool *wanted);
void explain_set_heading(const PlanNode *plan, Buf *out);

/* plan_expand.c */
const PlanNode *plan_expand(ExprContext *cx, const PlanNode *input, const Expr *call, bool pads);
const PlanNode *push_into_expand(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *prune_expand(ExprContext *cx, const PlanNode *plan, const bool *wanted);

/* Expands `input` by the set-returning call in `exprs`, if any, which then read its result. */
const PlanNode *plan_lift_set_call(ExprContext *cx, const PlanNode *input, const Expr **exprs,
                                   size_t count);

/* plan_clock.c: follows plan_improve, and leaves no now() in any expression. */
const PlanNode *plan_with_clock(ExprContext *cx, const PlanNode *plan);
bool expr_reads_clock(const Expr *expr);

/* plan_threshold.c */

typedef struct ThresholdTerm {
    const Expr *operand, *bound;
    unsigned passing;
    const Collation *collation;
} ThresholdTerm;

/* If `term` is a comparison, reads it with its argument `side` as the operand. */
bool threshold_term(const Expr *term, size_t side, ThresholdTerm *out);

/*
 * The rows that meet the term, whose bound is the only column of `bound`, which has at most one row
 * at each flush. It is for after plan_improve, whose passes stop at this node.
 */
const PlanNode *plan_threshold(ExprContext *cx, const PlanNode *rows, const ThresholdTerm *term,
                               const PlanNode *bound);

/* The last pass: turns into a threshold each join that only compares rows with a single value. */
const PlanNode *plan_with_thresholds(ExprContext *cx, const PlanNode *plan);
void explain_threshold_heading(const PlanNode *plan, Buf *out);

/* text_order.c. Gives each node the default collation, and notes in `cx` those that it uses. */
void plan_settle_collations(ExprContext *cx, const PlanNode *plan);

/* A line for each collation that the node's result or state depends on, with its version. */
void explain_collations(const PlanNode *plan, int indent, Buf *out);
