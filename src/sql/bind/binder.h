/*
 * What the files of the binder share. It resolves the names in a parse tree and builds the plain
 * plan of each SELECT, clause by clause. Clauses are bound in PostgreSQL's order, so a query with
 * several mistakes reports the same one. A function that fails returns NULL or false.
 */
#pragma once

#include "freshet/sql/parse.h"
#include "freshet/sql/query.h"
#include "sql/row_order.h"
#include "sql/subquery/subquery.h"

/* A query around the one being bound, and the subquery through which its columns come in. */
typedef struct Outer {
    struct Scope *scope;
    Subquery *subquery;
    struct Outer *next; /* further out */
    bool continues;     /* the next is more of the same FROM, further left */
    size_t reference_count;
    size_t first_position; /* of those references */
    const char *first_relation;
} Outer;

/* Who depends on the order of one SELECT's rows. It lasts from the first binding to the second. */
typedef struct OrderUse {
    bool input_is_read; /* the order of FROM, or of a set operation's operands */
    bool output_is_read;
    bool output_follows_input;
    struct OrderUse **inputs; /* of the queries that make up the input's order */
    size_t input_count;
} OrderUse;

/* The order of a query's rows. It has keys only in the second binding, and if it is read. */
typedef struct RowOrder {
    OrderKind kind;
    OrderUse *use;        /* NULL for a function */
    const PlanNode *rows; /* the query's columns, followed by the other columns of the keys */
    OrderKey *keys;
    size_t key_count;
    size_t whole_row_count; /* this many of the last keys only break ties by the whole row */
} RowOrder;

typedef struct Binder {
    ExprContext *cx;
    const QueryInput *input;
    Outer *outer; /* for the next SELECT */
    size_t select_count;
    size_t window_count;
    size_t join_count;
    size_t depth;                 /* of the expression being bound */
    size_t expr_size;             /* of all expressions so far, */
    size_t argument_size;         /* except the arguments of aggregates, which are counted here */
    const struct Target *outputs; /* of the SELECT that was bound last, */
    RowOrder order;               /* and the order of its rows */
    OrderUse **uses;              /* for each SELECT, in the order of binding */
    size_t use_count, next_use;
    bool reads_an_order;
} Binder;

/* The WITH queries in sight, innermost first. */
typedef struct Cte {
    const char *name;
    const PlanNode *plan; /* NULL under WITH RECURSIVE, until it is bound */
    const char **column_names;
    RowOrder order;
    const struct Cte *next;
} Cte;

/* An item of FROM. */
typedef struct Relation {
    const char *name;        /* NULL for a subquery without an alias */
    const SourceDef *source; /* NULL for a subquery or a WITH query */
    const char *hidden_name; /* what an alias replaced, if anything */
    const char **column_names;
    size_t first_column; /* in the scope's input */
    size_t column_count;
    const Expr **exprs;      /* a join's columns, over the scope's input; NULL for other items */
    bool columns_are_hidden; /* it is inside a join, which has the unqualified names */
    bool name_is_hidden;     /* it is inside a join that has an alias */
    bool is_scalar;          /* a function whose name alone stands for its one column */
    bool is_lateral;
    RowOrder order; /* its keys count from `first_column` */
} Relation;

typedef struct SortExpr {
    const Expr *expr;
    KeyOrder order;
} SortExpr;

/* An aggregate call over the scope's input, or a call of GROUPING. */
typedef struct BoundCall {
    const json_t *fields;       /* where it was first written */
    const Aggregate *aggregate; /* NULL for GROUPING */
    const Expr *args[AGGREGATE_MAX_ARGS];
    const Expr *filter; /* or NULL */
    bool distinct;
    bool sees_order; /* its result depends on the order in which it meets rows */
    SortExpr *order;
    size_t order_count;
    ExprList tested; /* the arguments of GROUPING */
} BoundCall;

/* A grouping set: bit i says whether it has the scope's groups[i]. */
typedef struct GroupSet {
    uint64_t words[(MAX_COLUMNS + 63) / 64];
} GroupSet;

typedef struct GroupSets {
    GroupSet *items;
    size_t count;
} GroupSets;

/* Where a column was named, for errors that are found later. */
typedef struct Mention {
    const Expr *column;
    size_t position;
    bool in_subquery;
} Mention;

typedef struct BoundSubquery {
    const json_t *fields;
    const Subquery *subquery;
} BoundSubquery;

typedef struct Target {
    const char *name; /* NULL for an expression that only ORDER BY has */
    const Expr *expr;
    size_t position;
    size_t aggregate_position; /* of its first aggregate call, or 0 */
    bool is_group;             /* GROUP BY names it, */
    size_t group;              /* as this one of the scope's groups */
    const Expr *literal;       /* what it was before it became text, if nothing gave it a type */
    bool names_collation;
} Target;

/* The result of a SELECT's windows[i] poses as this column plus i, until the windows are planned.
 */
enum { FIRST_WINDOW_COLUMN = 1 << 24 };

static inline bool is_window_result(const Expr *expr)
{
    return expr->kind == EXPR_COLUMN && expr->column >= FIRST_WINDOW_COLUMN;
}

typedef struct BoundWindow BoundWindow; /* bind_window.h */

/*
 * One SELECT. Its expressions read the columns of `input`. Until grouping rewrites them, the result
 * of calls[i] poses as column i after the last of those.
 */
typedef struct Scope {
    Binder *binder;
    ExprContext *cx;
    const Cte *ctes;
    Outer *outer;
    Outer *lateral; /* while an item of FROM is bound: those to its left, if any */
    BoundSubquery *subqueries;
    size_t subquery_count;
    const PlanNode *input;
    Relation *relations;
    size_t relation_count;
    size_t first_visible; /* of the relations: ON sees only those of its own join */
    Target *targets;      /* the outputs come first */
    size_t target_count;
    size_t output_count;
    const Expr **groups; /* with grouping sets, equal outputs are each one of these */
    size_t group_count;
    bool writes_sets; /* GROUP BY has ROLLUP, CUBE, GROUPING SETS or () */
    GroupSets sets;
    const Expr *having;
    BoundCall *calls;
    size_t call_count;
    Mention *mentions;
    size_t mention_count;
    const char *no_aggregates_in; /* the clause being bound, if it allows none */
    size_t aggregate_position;    /* of the first call since this was last zeroed */
    const json_t *window_clause;
    const struct WindowSpec **named_windows; /* for each entry of that; NULL until it is bound */
    BoundWindow *windows;
    size_t window_count;
    ExprList window_inputs;    /* all that they read */
    const char *no_windows_in; /* a clause that allows aggregates, but not these */
    size_t window_position;    /* as aggregate_position */
    Ordering order;            /* DISTINCT ON and ORDER BY, whose columns are targets */
    int64_t offset, limit;
    bool with_ties;
    bool outputs_are_bound;
    bool sets_allowed;             /* whether the clause can have a set-returning function */
    const char *objection_to_sets; /* of an expression around this one, if any */
    const Expr *set_call;          /* the one that the select list has, if any */
    bool has_outer_join;           /* among the items of FROM so far */
    OrderUse *use;
    bool carries_input_order, carries_output_order; /* in extra columns */
    OrderKind input_kind;
    Ordering input_order; /* on columns of `input` */
    RowOrder output;
} Scope;

/* bind_error.c. These return NULL, for the caller to return in turn. */
void *bind_fail(const Scope *scope, size_t position, const char *sqlstate, const char *format, ...)
    PRINTF_LIKE(4, 5);
void *bind_refuse(const Scope *scope, size_t position, const char *construct);
void *bind_refuse_node(const Scope *scope, const json_t *node);

/* Whether SQL can group by `expr`, or sort by it. If not, as for json, they fail at `position`. */
bool bind_check_equality(const Scope *scope, const Expr *expr, size_t position);
bool bind_check_ordering(const Scope *scope, const Expr *expr, size_t position);

/* Refuses any field that is not among the space-separated `known`, so that none is ignored. */
bool bind_only_fields(const Scope *scope, const json_t *fields, const char *known);

/* bind_select.c */
const PlanNode *bind_select(Binder *binder, const Cte *ctes, const json_t *node);

/* The index of the target that an item of GROUP BY or ORDER BY names, or else NO_COLUMN. */
bool bind_target_reference(Scope *scope, const json_t *node, const char *clause, size_t *out);

/* The target that an item of ORDER BY or DISTINCT ON names or equals, or else a new hidden one. */
bool bind_sort_target(Scope *scope, const json_t *node, const char *clause, size_t *out);

/* Counts a SELECT, or what costs as much to plan, against MAX_SELECTS. */
bool bind_count_select(Scope *scope, size_t position);

/* bind_compound.c. In place of FROM and the select list. */
bool bind_set_operation(Scope *scope, const json_t *fields);
bool bind_values(Scope *scope, const json_t *rows);

/* bind_set_call.c */
const Expr *bind_set_call(Scope *scope, const json_t *fields, const char *name);
const PlanNode *bind_function_item(Scope *scope, const json_t *fields, Relation *relation);

/* The lateral join with no state at all, if `right` only calls a function. Otherwise NULL. */
const PlanNode *plan_lateral_call(ExprContext *cx, JoinKind kind, const PlanNode *left,
                                  const Subquery *right, const Expr *condition);

/* bind_clock.c. `fields` are those of a SQLValueFunction, whose name is NULL unless it is a time.
 */
const Expr *bind_session_value(Scope *scope, const json_t *fields);
const char *session_value_name(const json_t *fields);

/* NULL, with no error, unless the call reads the clock. */
const Expr *bind_clock_call(ExprContext *cx, const char *name, const Expr **args, size_t count);

/* bind_from.c */
bool bind_with(Scope *scope, const json_t *with);
bool bind_from(Scope *scope, const json_t *items);

/* Adds the item's relations to the scope, as if it were the whole input, and returns its rows. */
const PlanNode *bind_item(Scope *scope, const json_t *node);

/* `names` with the first of them replaced; `what` and `name` are for the error. */
const char **bind_aliases(const Scope *scope, const char **names, size_t count,
                          const json_t *aliases, const char *what, const char *name);

/* bind_join.c */
const PlanNode *bind_join(Scope *scope, const json_t *fields);

/* Like bind_item, and the scope's input becomes its cross product with the item. */
const PlanNode *bind_next_item(Scope *scope, const json_t *node);

/* bind_subquery.c: takes the fields of a SubLink. */
const Expr *bind_sublink(Scope *scope, const json_t *fields);

/* bind_outer.c */
const PlanNode *bind_select_within(Scope *scope, Outer *outer, const json_t *node);

/* As scope_relation_column in the outer query's scope, for use within the subquery. */
const Expr *outer_reference(Outer *outer, const Relation *relation, size_t column, size_t position);

/* The items of FROM so far, as a LATERAL item to their right sees them. */
Outer *outer_for_lateral(Scope *scope, size_t position);

/* The same items as any other sees them: only so that an error can tell that they exist. */
Outer *outer_out_of_sight(Scope *scope);

typedef struct OuterCounts {
    size_t references, arguments;
} OuterCounts;

/* What had been referred to before an aggregate's arguments were bound. */
typedef struct OuterMark {
    size_t mention_count;
    size_t select_count;
    OuterCounts *levels;
    size_t level_count;
} OuterMark;

OuterMark outer_mark(const Scope *scope);

/* An aggregate belongs to the innermost query that it reads. NULL if that is the scope's own. */
Outer *outer_owning_call(const Scope *scope, const OuterMark *mark);

/* Binds such a call again, in the query that it belongs to. */
const Expr *outer_aggregate(Scope *scope, const OuterMark *mark, const json_t *fields,
                            const char *name);

/* scope.c. `reference` is the fields of a ColumnRef. */
const Expr *scope_resolve(Scope *scope, const json_t *reference);
/* The query around that has what the reference names, if the scope does not; or else NULL. */
Outer *scope_outer_of(const Scope *scope, const json_t *reference);
const Relation *scope_qualifier(const Scope *scope, const json_t *reference);
const Expr *scope_column(Scope *scope, size_t column, size_t position);
const Expr *scope_relation_column(Scope *scope, const Relation *relation, size_t column,
                                  size_t position);
const Relation *scope_relation_of(const Scope *scope, size_t column);
bool scope_has_column(const Scope *scope, const char *name);
bool reference_is_star(const json_t *reference);

/* bind_expr.c */
const Expr *bind_expr(Scope *scope, const json_t *node);
const Expr *bind_condition(Scope *scope, const json_t *node, const char *clause);
/* As bind_list, and gives each argument's name, or NULL. */
const Expr **bind_arguments(Scope *scope, const json_t *nodes, const char ***names);
const Expr **bind_list(Scope *scope, const json_t *list);

/* Counts `size` more parts, written at `node`, against MAX_EXPR_SIZE. */
bool bind_charge(Scope *scope, const json_t *node, size_t size);

/* Types a literal that nothing else has typed. */
const Expr *bind_known_type(Scope *scope, const Expr *expr);

/*
 * Passes on a constructor's result. If that failed, points the error at the literal that it could
 * not read, which is among the `operands` (nodes or lists of them), or else at `position`.
 */
const Expr *bind_located(Scope *scope, const Expr *result, size_t position, const json_t *operands,
                         const json_t *more_operands);

/*
 * After a failure to find one type for `exprs`, which were bound from `nodes`: points at the first
 * that does not go with those before it, or at an unreadable literal.
 */
const Expr *bind_blame_mismatch(Scope *scope, const Expr **exprs, const json_t *nodes,
                                size_t position);

/* The last part of a function's or an operator's name; NULL if it is not in pg_catalog. */
const char *builtin_name(const json_t *names);

/* Each takes the fields of its kind of node. */
const Expr *bind_operator(Scope *scope, const json_t *fields); /* bind_operator.c */
const Expr *bind_call(Scope *scope, const json_t *fields);     /* bind_call.c */

/* bind_jsonb.c: `steps` are A_Indices nodes, and `slice` says whether any is one. */
const Expr *bind_jsonb_subscripts(Scope *scope, const Expr *document, const json_t *steps,
                                  bool slice);

/* bind_ids.c: passes `call` on, after checking and noting its mapping if it encodes ids. */
const Expr *bind_id_mapping(Scope *scope, const Expr *call, const json_t *args);

/* bind_array.c, likewise. `cast_to` is as for expr_array. */
const Expr *bind_array(Scope *scope, const json_t *fields);
const Expr *bind_array_as(Scope *scope, const json_t *fields, const Type *cast_to);
const Expr *bind_subscripts(Scope *scope, const json_t *fields);

/* bind_aggregate.c. `name` is NULL for GROUPING. */
const Expr *bind_aggregate(Scope *scope, const json_t *fields, const char *name);
const Expr *bind_grouping_call(Scope *scope, const json_t *fields);

/* A call's FILTER, if `node` is one; otherwise `*out` is NULL. */
bool bind_filter(Scope *scope, const json_t *node, const Expr **out);

/* bind_sets.c. `select` is the fields of the SELECT. */
bool bind_group_by(Scope *scope, const json_t *select);

/* Adds `expr` to the set, and to the scope's groups if it is new. */
bool group_set_add(Scope *scope, GroupSet *set, const Expr *expr);
void group_set_merge(GroupSet *set, const GroupSet *other);

static inline bool group_set_has(const GroupSet *set, size_t group)
{
    return set->words[group / 64] >> group % 64 & 1;
}

/* bind_group.c. The first place of `expr` among the scope's groups, or NO_COLUMN. */
size_t scope_find_group(const Scope *scope, const Expr *expr);

/* An aggregate's argument, computed only in the rows that pass `filter`, if there is one. */
const Expr *bind_guard_argument(ExprContext *cx, const Expr *arg, const Expr *filter);

/* Groups `rows` and applies HAVING. Rewrites the targets to read the result. */
const PlanNode *bind_grouping(Scope *scope, const PlanNode *rows);

/* bind_window_call.c. A window function that lacks its OVER counts too. */
bool bind_is_window_call(const json_t *fields, const char *name);
const Expr *bind_window_call(Scope *scope, const json_t *fields, const char *name);

/* bind_frame.c. The entries of WINDOW are bound when first used, and the rest at the finish. */
bool bind_window_clause_start(Scope *scope, const json_t *clause);
bool bind_window_clause_finish(Scope *scope);

/* bind_windows.c. Adds the windows' results to `rows`, and rewrites the targets to read them. */
const PlanNode *bind_windows(Scope *scope, const PlanNode *rows);
bool bind_check_no_window(const Scope *scope, const Expr *expr, const char *sqlstate,
                          const char *message);

/* bind_top.c */
bool bind_distinct_on(Scope *scope, const json_t *items);
bool bind_limit(Scope *scope, const json_t *select);

/* The direction of an item of ORDER BY, from its fields. */
KeyOrder bind_key_order(const json_t *item);

/*
 * Applies both to rows whose first `width` columns are the whole row. Rewrites the targets to read
 * the result, and if the output's order is carried, sets its keys.
 */
const PlanNode *bind_top(Scope *scope, const PlanNode *rows, size_t width);

/* bind_order.c, in the order in which a SELECT calls them. */
void order_start_select(Scope *scope);

/* Notes a query whose order is part of the input's. */
void order_add_input(Scope *scope, const RowOrder *order);

/* Returns the rows of an item of FROM, with the columns of its order if that is carried. */
const PlanNode *order_add_item(Scope *scope, Relation *item, const PlanNode *rows);
void order_finish_from(Scope *scope);

/* `merges_rows` says whether the SELECT is grouped or DISTINCT. */
void order_describe_output(Scope *scope, bool merges_rows);

/* From here on, the rows are no longer those of the input. */
void order_forget_input(Scope *scope);

/*
 * These two add keys to an ordering of `rows`, until no rows can tie: those of the input's order,
 * and those of the whole row, which is the first `width` columns.
 */
void order_follow_input(Scope *scope, Ordering *ordering, const PlanNode *rows, bool reversed);
void order_break_ties(const Scope *scope, Ordering *ordering, const PlanNode *rows, size_t width,
                      bool reversed);

/* Computes the outputs from `rows`, and leaves their order in the binder. */
const PlanNode *order_finish_select(Scope *scope, const PlanNode *rows, ExprList outputs,
                                    const char **names);

/* Notes that something depends on the order of a SELECT that has been bound. */
void order_read_output(Binder *binder, OrderUse *use);

/* Adds a column that tells equal rows apart, unless the rows have a key. */
const PlanNode *order_number_copies(ExprContext *cx, const PlanNode *rows);

/* column_name.c: what PostgreSQL calls an output column that has no AS, once it is bound. */
const char *column_name_of(const Scope *scope, const json_t *node);
