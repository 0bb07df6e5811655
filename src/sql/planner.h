/*
 * The planner's internal interface, for building and optimising plans. Nothing here fails, and only
 * plan_assign_collations changes a node once it is built. File names in this header are relative to
 * src/sql.
 */
#pragma once

#include "freshet/sql/plan.h"

/* These limits bound every recursion and loop of the planner, and of whatever runs the plan. */
enum {
    MAX_COLUMNS = 1600,
    MAX_SELECTS = 200,
    MAX_WINDOW_CALLS = 200,
    MAX_JOINS = 100,
    MAX_JOIN_COLUMNS = 8000,
    MAX_EXPR_DEPTH = 500,
    MAX_EXPR_SIZE = 20000, /* the total for a query's expressions, as rewrite_size counts */
    /* Inlining copies an expression to each of its uses, which could double it at each level. */
    MAX_INLINED_SIZE = 5000
};

/* A filter at most doubles its conditions when it combines them. */
_Static_assert(2 * (MAX_EXPR_SIZE + MAX_INLINED_SIZE) <= EXPR_MAX_OPERATIONS,
               "the planner's own expressions must never be refused as too large");

/*
 * plan/basic_nodes.c. The constructors work out the node's schema and keys. They may return a
 * simpler node that yields the same rows, and they take ownership of the arrays that they are
 * given.
 */
PlanNode *plan_node_new(Arena *arena, PlanKind kind, const PlanNode **inputs, size_t input_count);
const PlanNode *plan_scan(ExprContext *cx, const SourceDef *source);
const PlanNode *plan_one_row(ExprContext *cx);
const PlanNode *plan_filter(ExprContext *cx, const PlanNode *input, const Expr *condition);

/* A column whose name is NULL gets a generated one, for plan_explain. */
const PlanNode *plan_project(ExprContext *cx, const PlanNode *input, const Expr **exprs,
                             const char **names, size_t count);
const PlanNode *plan_aggregate(ExprContext *cx, const PlanNode *input, size_t *group,
                               size_t group_count, AggregateCall *calls, size_t call_count);
const PlanNode *plan_aggregate_sets(ExprContext *cx, const PlanNode *input, size_t *group,
                                    size_t group_count, GroupingSets sets, AggregateCall *calls,
                                    size_t call_count);

/* Whether an aggregate has a grand total: a row that exists even when the input is empty. */
bool plan_has_grand_total(const PlanNode *aggregate);

/* Whether a column of an aggregate's group has the input's value in every row. */
bool plan_always_groups(const PlanNode *aggregate, size_t column);

/*
 * join/join_node.c. `condition` reads the left columns and then the right ones; NULL means true.
 * Each `l = r` or `l IS NOT DISTINCT FROM r` among the terms of its AND becomes a join key. The
 * result has the columns that JoinKind describes, but need not be a join node.
 *
 * A mark is the OR of the condition over all right rows, so a term that only selects right rows
 * must be wrapped in rewrite_is_true: `x IN (SELECT y ... WHERE c)` is `c IS TRUE AND x = y`, and
 * EXISTS is `c IS TRUE`. Only an inner join's condition may encode ids; the binder must refuse the
 * others.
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

/* plan/window_nodes.c */
const PlanNode *plan_top(ExprContext *cx, const PlanNode *input, TopPlan top);
const PlanNode *plan_window(ExprContext *cx, const PlanNode *input, WindowPlan window);
const PlanNode *plan_copies(ExprContext *cx, const PlanNode *input, Ordering equal_on);

/* For a TopN, window or copies node: its ordering, and the same node over another input. */
const Ordering *plan_ordering(const PlanNode *plan);
const PlanNode *plan_ordered_like(ExprContext *cx, const PlanNode *plan, const PlanNode *input);

void ordering_mark_columns(const Ordering *ordering, bool *used);
void window_call_mark_columns(const WindowCall *call, bool *used);

/* These return a copy in which column i has become column_map[i]. */
Ordering ordering_moved(Arena *arena, const Ordering *ordering, const size_t *column_map);
WindowCall window_call_moved(WindowCall call, const size_t *column_map);

/* Whether no two rows of a partition can tie. */
bool ordering_is_total(Arena *arena, const Ordering *ordering, const PlanNode *plan);

/*
 * Adds the `keys` that the ordering lacks, but stops once no rows can tie. Returns how many it
 * added.
 */
size_t ordering_extend(Arena *arena, Ordering *ordering, const PlanNode *plan, const OrderKey *keys,
                       size_t count, bool reversed);

/* Likewise adds the plan's columns from `from` up to `to`, and counts them as tie-breaks. */
void ordering_break_ties(Arena *arena, Ordering *ordering, const PlanNode *plan, size_t from,
                         size_t to, bool reversed);

const char *window_call_name(const WindowCall *call);

/* plan/explain_window.c: the parts of plan_explain for TopN, window and copies nodes. */
void explain_ordered_heading(const PlanNode *plan, Buf *out);
void explain_ordered_origin(const PlanNode *plan, size_t column, Buf *out);
const char *explain_ordered_state(const PlanNode *plan);

/* plan/infer.c. These set a new node's keys, and mark a new filter's columns as not null. */
void infer_keys(Arena *arena, PlanNode *node);
void infer_not_null(Arena *arena, PlanNode *filter);
bool infer_call_is_nullable(const PlanNode *aggregate, const AggregateCall *call);
bool infer_unique_on(Arena *arena, const PlanNode *plan, const size_t *columns, size_t count);

/*
 * If `expr` is a column, perhaps under casts that preserve equality, returns it. Otherwise
 * NO_COLUMN.
 */
size_t infer_underlying_column(const Expr *expr);

/* Marks those of `count` columns that cannot be NULL if `condition` is true. */
void infer_implied_not_null(Arena *arena, const Expr *condition, bool *not_null, size_t count);

/*
 * Whether the condition only compares columns and constants. Such a condition cannot fail, and
 * cannot tell equal values such as 1.0 and 1.00 apart.
 */
bool infer_only_compares(const Expr *condition);

/* optimize/pushdown.c. A pass returns the same columns, but perhaps under other names. */
const PlanNode *push_filters(ExprContext *cx, const PlanNode *plan);

/* plan/expr_rewrite.c */

typedef struct ExprList {
    const Expr **items;
    size_t count;
} ExprList;

/* Returns the index of `expr` in the list, and appends it first if it is not there. */
size_t expr_list_find_or_add(Arena *arena, ExprList *list, const Expr *expr);

/* Replaces each outermost subexpression for which `rule` does not return NULL. */
typedef const Expr *RewriteRule(const Expr *expr, void *context);
const Expr *rewrite_expr(ExprContext *cx, const Expr *expr, RewriteRule *rule, void *context);

/* Replaces column i by columns[i]. */
const Expr *rewrite_columns(ExprContext *cx, const Expr *expr, const Expr **columns);

/* Whether rewrite_columns on all of `exprs` keeps them within the limits on size and depth. */
bool rewrite_can_inline(Arena *arena, ExprList exprs, ExprList columns);

/* Counts an expression's nodes, a shared one each time it is reached. Stops once past `limit`. */
size_t rewrite_size(const Expr *expr, size_t limit);

void rewrite_mark_columns(const Expr *expr, bool *used);

/* Whether the expression reads any of the columns from `first` up to `end`. */
bool rewrite_reads_among(const Expr *expr, size_t first, size_t end);

/* Appends conditions that are all true exactly when `condition` is. */
void rewrite_split(Arena *arena, const Expr *condition, ExprList *out);

/* `condition` IS TRUE. */
const Expr *rewrite_is_true(ExprContext *cx, const Expr *condition);

/*
 * optimize/rank_filter.c. If some of the conditions limit a ranking function of `window`, removes
 * them from the list and returns the rows that meet them. Otherwise returns NULL.
 */
const PlanNode *rank_filter_apply(ExprContext *cx, const PlanNode *window, ExprList *conditions);

/*
 * optimize/pushdown.c. Both return the rows of `plan` that meet the conditions. The first pushes
 * them as far down as it can; the second puts a filter directly above `plan`.
 */
const PlanNode *push_conditions(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *apply_conditions(ExprContext *cx, const PlanNode *plan, ExprList conditions);

/* optimize/prune.c. The same rows with exactly the wanted columns, in their old order. */
const PlanNode *prune_to(ExprContext *cx, const PlanNode *plan, const bool *wanted);

/*
 * How each pass treats a join: unique_keys.c, push_filters.c, join_node.c and explain_join.c in
 * join/.
 */
void join_infer_keys(Arena *arena, PlanNode *node);
const PlanNode *push_into_join(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *prune_join(ExprContext *cx, const PlanNode *plan, const bool *wanted);
void explain_join_heading(const PlanNode *plan, Buf *out);
void explain_join_state(const PlanNode *plan, int indent, Buf *out);

/*
 * optimize/prune.c. Of `count` original columns, `plan` has those that are `present`. Keeps the
 * ones that are also `wanted`.
 */
const PlanNode *prune_narrow(ExprContext *cx, const PlanNode *plan, const bool *present,
                             const bool *wanted, size_t count);

/*
 * optimize/shared_subplans.c. Marks `plan` to be computed once, however many nodes read the result
 * or renamed copies of it. No reader's condition is pushed into it. With only one reader, this call
 * has no effect.
 */
const PlanNode *plan_share(ExprContext *cx, const PlanNode *plan);

/* Pushes filters down and prunes columns. No PLAN_SHARED is left. */
const PlanNode *plan_optimize(ExprContext *cx, const PlanNode *plan);

/*
 * Replaces each node once, inputs first, by the result of `rule`, which must have the same columns.
 */
typedef const PlanNode *PlanRule(ExprContext *cx, const PlanNode *node);
const PlanNode *plan_transform(ExprContext *cx, const PlanNode *plan, PlanRule *rule);

/*
 * Returns a copy of `replacement`, which yields the rows of `plan`, with the schema and keys of
 * `plan`.
 */
const PlanNode *plan_in_place_of(ExprContext *cx, const PlanNode *replacement,
                                 const PlanNode *plan);

/* For each node of a plan_list, how often it is an input. */
size_t *plan_parent_counts(Arena *arena, PlanList list);

/*
 * plan/set_nodes.c. The inputs' columns have the same types. The result has the first one's names.
 */
const PlanNode *plan_union(ExprContext *cx, const PlanNode **inputs, size_t count);
const PlanNode *plan_union_distinct(ExprContext *cx, const PlanNode *left, const PlanNode *right);
const PlanNode *plan_intersect_except(ExprContext *cx, const PlanNode *left, const PlanNode *right,
                                      IntersectExceptPlan intersect_except);
const PlanNode *plan_set_like(ExprContext *cx, const PlanNode *plan, const PlanNode **inputs);
const PlanNode *plan_values(ExprContext *cx, Schema schema, ValuesPlan values);
const PlanNode *push_into_set(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *prune_set(ExprContext *cx, const PlanNode *plan, const bool *wanted);
void explain_set_heading(const PlanNode *plan, Buf *out);

/* plan/expand_node.c */
const PlanNode *plan_expand(ExprContext *cx, const PlanNode *input, const Expr *call, bool pads);
const PlanNode *push_into_expand(ExprContext *cx, const PlanNode *plan, ExprList conditions);
const PlanNode *prune_expand(ExprContext *cx, const PlanNode *plan, const bool *wanted);

/*
 * If `exprs` hold a set-returning call, expands `input` by it and rewrites them to read its result.
 */
const PlanNode *plan_lift_set_call(ExprContext *cx, const PlanNode *input, const Expr **exprs,
                                   size_t count);

/* optimize/clock.c. Runs after plan_optimize, and removes now() from every expression. */
const PlanNode *plan_with_clock(ExprContext *cx, const PlanNode *plan);
bool expr_reads_clock(const Expr *expr);

/* plan/threshold_node.c */

typedef struct ThresholdTerm {
    const Expr *operand, *bound;
    unsigned passing;
    const Collation *collation;
} ThresholdTerm;

/* If `term` is a comparison, reads it with its argument `side` as the operand. */
bool threshold_term(const Expr *term, size_t side, ThresholdTerm *out);

/*
 * Returns the rows that meet the term. The term's bound is the only column of `bound`, which has at
 * most one row at each flush. Call this only after plan_optimize, whose passes stop at a threshold.
 */
const PlanNode *plan_threshold(ExprContext *cx, const PlanNode *rows, const ThresholdTerm *term,
                               const PlanNode *bound);

/* The last pass: turns into a threshold each join that only compares rows with a single value. */
const PlanNode *plan_with_thresholds(ExprContext *cx, const PlanNode *plan);
void explain_threshold_heading(const PlanNode *plan, Buf *out);

/*
 * plan/collation_use.c. Gives each node the default collation, and records in `cx` the collations
 * that the plan uses.
 */
void plan_assign_collations(ExprContext *cx, const PlanNode *plan);

/* Writes a line for each collation that the node's result or state depends on, with its version. */
void explain_collations(const PlanNode *plan, int indent, Buf *out);
