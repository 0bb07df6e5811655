/*
 * Declarations shared by the files of the binder. The binder resolves the names in a parse tree and
 * builds an unoptimised plan for each SELECT, clause by clause.
 *
 * Clauses are bound in PostgreSQL's order, so a query with several mistakes reports the same one as
 * PostgreSQL does. A function that fails returns NULL or false.
 */
#pragma once

#include "freshet/sql/parse.h"
#include "freshet/sql/query.h"
#include "sql/row_order.h"
#include "sql/subquery/subquery.h"

/*
 * A query that encloses the one being bound. Its columns are passed in as parameters of `subquery`.
 */
typedef struct OuterQuery {
    struct Scope *scope;
    Subquery *subquery;
    struct OuterQuery *next; /* the next enclosing query */
    bool continues;          /* `next` is another part of the same FROM, further left */
    size_t reference_count;
    size_t first_position; /* of the first reference to this query */
    const char *first_relation;
} OuterQuery;

/*
 * Records whether anything depends on the order of one SELECT's rows. The first binding pass fills
 * it in and the second uses it (see row_order.c).
 */
typedef struct OrderUse {
    bool input_is_read; /* the order of FROM, or of a set operation's operands */
    bool output_is_read;
    bool output_follows_input;
    struct OrderUse **inputs; /* of the queries that make up the input's order */
    size_t input_count;
} OrderUse;

/*
 * The order of a query's rows. It has keys only in the second binding pass, and only if something
 * depends on the order.
 */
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
    OuterQuery *outer; /* encloses the next SELECT to be bound */
    size_t select_count;
    size_t window_count;
    size_t join_count;
    size_t depth; /* of the expression being bound */
    /* the size of the expressions so far, apart from `argument_size` */
    size_t expr_size;
    /* the size of aggregate and window arguments, and of subqueries */
    size_t argument_size;
    const struct TargetEntry *outputs; /* of the SELECT that was bound last */
    RowOrder order;                    /* the order of that SELECT's rows */
    OrderUse **uses;                   /* for each SELECT, in the order of binding */
    size_t use_count, next_use;
    bool reads_an_order;
} Binder;

/* A list of the WITH queries that are visible, innermost first. */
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
    bool columns_are_hidden; /* it is inside a join, so unqualified names mean the join's columns */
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
    const json_t *fields;       /* the parse tree of its first occurrence */
    const Aggregate *aggregate; /* NULL for GROUPING */
    const Expr *args[AGGREGATE_MAX_ARGS];
    const Expr *filter; /* or NULL */
    bool distinct;
    bool depends_on_order; /* its result depends on the order of its input rows */
    SortExpr *order;
    size_t order_count;
    ExprList grouping_args; /* the arguments of GROUPING */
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
typedef struct ColumnMention {
    const Expr *column;
    size_t position;
    bool in_subquery;
} ColumnMention;

typedef struct BoundSubquery {
    const json_t *fields;
    const Subquery *subquery;
} BoundSubquery;

typedef struct TargetEntry {
    const char *name; /* NULL for an expression that only ORDER BY has */
    const Expr *expr;
    size_t position;
    size_t aggregate_position; /* of its first aggregate call, or 0 */
    bool is_group;             /* GROUP BY names it */
    size_t group;              /* if so, its index in the scope's `groups` */
    const Expr *literal;       /* the untyped literal, if `expr` is one that defaulted to text */
    bool has_explicit_collation;
} TargetEntry;

/*
 * Until the windows are planned, the result of a SELECT's windows[i] is represented by a
 * placeholder column with this number plus i.
 */
enum { FIRST_WINDOW_COLUMN = 1 << 24 };

static inline bool is_window_result(const Expr *expr)
{
    return expr->kind == EXPR_COLUMN && expr->column >= FIRST_WINDOW_COLUMN;
}

typedef struct BoundWindow BoundWindow; /* defined in window_internal.h */

/*
 * The state of binding one SELECT. Its expressions read the columns of `input`. Until grouping
 * rewrites them, the result of calls[i] is represented by a placeholder column, whose number is the
 * input's column count plus i.
 */
typedef struct Scope {
    Binder *binder;
    ExprContext *cx;
    const Cte *ctes;
    OuterQuery *outer;
    OuterQuery *lateral; /* while a FROM item is bound: the items to its left, if any */
    BoundSubquery *subqueries;
    size_t subquery_count;
    const PlanNode *input;
    Relation *relations;
    size_t relation_count;
    size_t first_visible; /* the first visible relation: ON sees only those of its own join */
    TargetEntry *targets; /* the outputs come first */
    size_t target_count;
    size_t output_count;
    const Expr **groups; /* with grouping sets, equal outputs each have their own entry */
    size_t group_count;
    bool has_grouping_sets; /* GROUP BY has ROLLUP, CUBE, GROUPING SETS or () */
    GroupSets sets;
    const Expr *having;
    BoundCall *calls;
    size_t call_count;
    ColumnMention *mentions;
    size_t mention_count;
    const char *no_aggregates_in; /* the clause being bound, if it allows none */
    size_t aggregate_position;    /* of the first call since this was last zeroed */
    const json_t *window_clause;
    /* for each entry of `window_clause`; NULL until it is bound */
    const struct WindowSpec **named_windows;
    BoundWindow *windows;
    size_t window_count;
    ExprList window_inputs;    /* every expression that the windows read */
    const char *no_windows_in; /* the clause being bound, if it allows aggregates but no windows */
    size_t window_position;    /* like `aggregate_position`, for window calls */
    Ordering order;            /* DISTINCT ON and ORDER BY, whose columns are targets */
    int64_t offset, limit;
    bool with_ties;
    bool outputs_are_bound;
    bool set_calls_allowed; /* whether the clause can have a set-returning function */
    /* the error message, if an enclosing expression forbids set-returning calls */
    const char *set_call_error;
    const Expr *set_call; /* the select list's set-returning call, if any */
    bool has_outer_join;  /* among the items of FROM so far */
    OrderUse *use;
    bool carries_input_order, carries_output_order; /* whether extra columns carry these orders */
    OrderKind input_kind;
    Ordering input_order; /* on columns of `input` */
    RowOrder output;
} Scope;

/* error.c. These set the error and return NULL, for the caller to return in turn. */
void *bind_fail(const Scope *scope, size_t position, const char *sqlstate, const char *format, ...)
    PRINTF_LIKE(4, 5);
void *bind_refuse(const Scope *scope, size_t position, const char *construct);
void *bind_refuse_node(const Scope *scope, const json_t *node);

/*
 * Check that SQL can group by `expr`, or sort by it. If not, as for json, they fail at `position`.
 */
bool bind_check_equality(const Scope *scope, const Expr *expr, size_t position);
bool bind_check_ordering(const Scope *scope, const Expr *expr, size_t position);

/* Refuses any field that is not among the space-separated `known`, so that none is ignored. */
bool bind_only_fields(const Scope *scope, const json_t *fields, const char *known);

/* select.c */
const PlanNode *bind_select(Binder *binder, const Cte *ctes, const json_t *node);

/*
 * Sets `out` to the index of the target that an item of GROUP BY or ORDER BY names, or to
 * NO_COLUMN.
 */
bool bind_target_reference(Scope *scope, const json_t *node, const char *clause, size_t *out);

/*
 * Finds the target that an item of ORDER BY or DISTINCT ON names or equals, or adds a hidden one.
 */
bool bind_sort_target(Scope *scope, const json_t *node, const char *clause, size_t *out);

/* Counts a SELECT, or anything as costly to plan, against MAX_SELECTS. */
bool bind_count_select(Scope *scope, size_t position);

/* set_ops_and_values.c. These take the place of binding FROM and the select list. */
bool bind_set_operation(Scope *scope, const json_t *fields);
bool bind_values(Scope *scope, const json_t *rows);

/* set_returning.c */
const Expr *bind_set_call(Scope *scope, const json_t *fields, const char *name);
const PlanNode *bind_function_item(Scope *scope, const json_t *fields, Relation *relation);

/*
 * If `right` only calls a set-returning function, plans the lateral join as a stateless expansion.
 * Otherwise returns NULL.
 */
const PlanNode *plan_lateral_call(ExprContext *cx, JoinKind kind, const PlanNode *left,
                                  const Subquery *right, const Expr *condition);

/*
 * current_time.c. `fields` are those of a SQLValueFunction, such as current_date.
 * session_value_name returns NULL unless the value is a date or a time.
 */
const Expr *bind_session_value(Scope *scope, const json_t *fields);
const char *session_value_name(const json_t *fields);

/* Returns NULL, with no error, unless the call reads the clock. */
const Expr *bind_clock_call(ExprContext *cx, const char *name, const Expr **args, size_t count);

/* from.c */
bool bind_with(Scope *scope, const json_t *with);
bool bind_from(Scope *scope, const json_t *items);

/* Adds the item's relations to the scope, as if it were the whole input, and returns its rows. */
const PlanNode *bind_item(Scope *scope, const json_t *node);

/*
 * Returns `names` with the first ones replaced by `aliases`. `what` and `name` are for the error.
 */
const char **bind_aliases(const Scope *scope, const char **names, size_t count,
                          const json_t *aliases, const char *what, const char *name);

/* join.c */
const PlanNode *bind_join(Scope *scope, const json_t *fields);

/* Like bind_item, but also replaces the scope's input by its cross product with the item. */
const PlanNode *bind_next_item(Scope *scope, const json_t *node);

/* sublink.c. Takes the fields of a SubLink. */
const Expr *bind_sublink(Scope *scope, const json_t *fields);

/* outer_query.c */
const PlanNode *bind_select_within(Scope *scope, OuterQuery *outer, const json_t *node);

/* As scope_relation_column in the outer query's scope, for use within the subquery. */
const Expr *outer_reference(OuterQuery *outer, const Relation *relation, size_t column,
                            size_t position);

/* The items of FROM so far, as a LATERAL item to their right sees them. */
OuterQuery *outer_for_lateral(Scope *scope, size_t position);

/*
 * The same items as a non-LATERAL item sees them. They cannot be referred to, but an error can say
 * that they exist.
 */
OuterQuery *outer_for_error_hints(Scope *scope);

typedef struct OuterCounts {
    size_t references, arguments;
} OuterCounts;

/* The references to columns that had been made before an aggregate's arguments were bound. */
typedef struct OuterMark {
    size_t mention_count;
    size_t select_count;
    OuterCounts *levels;
    size_t level_count;
} OuterMark;

OuterMark outer_mark(const Scope *scope);

/*
 * An aggregate belongs to the innermost query whose columns it reads. Returns that query, or NULL
 * if it is the scope's own.
 */
OuterQuery *outer_owning_call(const Scope *scope, const OuterMark *mark);

/* Binds such a call again, in the query that it belongs to. */
const Expr *outer_aggregate(Scope *scope, const OuterMark *mark, const json_t *fields,
                            const char *name);

/* scope.c. `reference` is the fields of a ColumnRef. */
const Expr *scope_resolve(Scope *scope, const json_t *reference);
/*
 * The enclosing query that can resolve the reference, if the scope itself cannot. Otherwise NULL.
 */
OuterQuery *scope_outer_of(const Scope *scope, const json_t *reference);
const Relation *scope_qualifier(const Scope *scope, const json_t *reference);
const Expr *scope_column(Scope *scope, size_t column, size_t position);
const Expr *scope_relation_column(Scope *scope, const Relation *relation, size_t column,
                                  size_t position);
const Relation *scope_relation_of(const Scope *scope, size_t column);
bool scope_has_column(const Scope *scope, const char *name);
bool reference_is_star(const json_t *reference);

/* expr.c */
const Expr *bind_expr(Scope *scope, const json_t *node);
const Expr *bind_condition(Scope *scope, const json_t *node, const char *clause);
/* Like bind_list, but also gives each argument's name, or NULL if it has none (arguments.c). */
const Expr **bind_arguments(Scope *scope, const json_t *nodes, const char ***names);
const Expr **bind_list(Scope *scope, const json_t *list);

/* Counts `size` more expression nodes against MAX_EXPR_SIZE. An error points at `node`. */
bool bind_count_size(Scope *scope, const json_t *node, size_t size);

/* Casts a literal that is still untyped to text. Returns any other expression unchanged. */
const Expr *bind_default_to_text(Scope *scope, const Expr *expr);

/*
 * Returns `result`, which came from an expression constructor. If it is NULL, gives the error a
 * position: that of the invalid literal among the `operands` (nodes or lists of nodes), or else
 * `position`.
 */
const Expr *bind_locate_error(Scope *scope, const Expr *result, size_t position,
                              const json_t *operands, const json_t *more_operands);

/*
 * Gives a position to the failure to find a common type for `exprs`, which were bound from `nodes`.
 * It points at the first one that does not fit those before it, or at an invalid literal.
 */
const Expr *bind_locate_mismatch(Scope *scope, const Expr **exprs, const json_t *nodes,
                                 size_t position);

/* The last part of a function's or an operator's name; NULL if it is not in pg_catalog. */
const char *builtin_name(const json_t *names);

/* Each takes the fields of its kind of node. */
const Expr *bind_operator(Scope *scope, const json_t *fields); /* operator.c */
const Expr *bind_call(Scope *scope, const json_t *fields);     /* call.c */

/* jsonb_subscript.c. `steps` are A_Indices nodes, and `slice` says whether any is a slice. */
const Expr *bind_jsonb_subscripts(Scope *scope, const Expr *document, const json_t *steps,
                                  bool slice);

/* id_encoding.c. Returns `call`. If it encodes ids, first checks and records its id mapping. */
const Expr *bind_id_mapping(Scope *scope, const Expr *call, const json_t *args);

/* array.c. Each takes the fields of its kind of node. `cast_to` is as for expr_array. */
const Expr *bind_array(Scope *scope, const json_t *fields);
const Expr *bind_array_as(Scope *scope, const json_t *fields, const Type *cast_to);
const Expr *bind_subscripts(Scope *scope, const json_t *fields);

/* aggregate.c. `name` is NULL for GROUPING. */
const Expr *bind_aggregate(Scope *scope, const json_t *fields, const char *name);
const Expr *bind_grouping_call(Scope *scope, const json_t *fields);

/* Binds a call's FILTER condition. If `node` is NULL, so is `*out`. */
bool bind_filter(Scope *scope, const json_t *node, const Expr **out);

/* grouping_sets.c. `select` is the fields of the SELECT. */
bool bind_group_by(Scope *scope, const json_t *select);

/* Adds `expr` to the set, and to the scope's groups if it is new. */
bool group_set_add(Scope *scope, GroupSet *set, const Expr *expr);
void group_set_merge(GroupSet *set, const GroupSet *other);

static inline bool group_set_has(const GroupSet *set, size_t group)
{
    return set->words[group / 64] >> group % 64 & 1;
}

/* grouping.c. The index of the first of the scope's groups that equals `expr`, or NO_COLUMN. */
size_t scope_find_group(const Scope *scope, const Expr *expr);

/*
 * Wraps an aggregate's argument so that it is computed only in the rows that pass `filter`, if any.
 */
const Expr *bind_guard_argument(ExprContext *cx, const Expr *arg, const Expr *filter);

/* Groups `rows` and applies HAVING. Rewrites the targets to read the result. */
const PlanNode *bind_grouping(Scope *scope, const PlanNode *rows);

/* window_call.c. A window function that lacks its OVER counts as a window call too. */
bool bind_is_window_call(const json_t *fields, const char *name);
const Expr *bind_window_call(Scope *scope, const json_t *fields, const char *name);

/*
 * window_definition.c. An entry of the WINDOW clause is bound when it is first used.
 * bind_window_clause_finish binds the unused ones.
 */
bool bind_window_clause_start(Scope *scope, const json_t *clause);
bool bind_window_clause_finish(Scope *scope);

/* window_plan.c. Adds the windows' results to `rows`, and rewrites the targets to read them. */
const PlanNode *bind_windows(Scope *scope, const PlanNode *rows);
bool bind_check_no_window(const Scope *scope, const Expr *expr, const char *sqlstate,
                          const char *message);

/* top_n.c */
bool bind_distinct_on(Scope *scope, const json_t *items);
bool bind_limit(Scope *scope, const json_t *select);

/* The direction of an item of ORDER BY, from its fields. */
KeyOrder bind_key_order(const json_t *item);

/*
 * Applies DISTINCT ON and LIMIT to `rows`, whose first `width` columns are the whole row for
 * breaking ties. Rewrites the targets to read the result. If the output's order is carried, sets
 * its keys.
 */
const PlanNode *bind_top(Scope *scope, const PlanNode *rows, size_t width);

/* row_order.c. These are listed roughly in the order in which a SELECT calls them. */
void order_start_select(Scope *scope);

/* Notes a query whose order is part of the input's. */
void order_add_input(Scope *scope, const RowOrder *order);

/* Returns the rows of an item of FROM, with the columns of its order if that is carried. */
const PlanNode *order_add_item(Scope *scope, Relation *item, const PlanNode *rows);
void order_finish_from(Scope *scope);

/* `merges_rows` says whether the SELECT is grouped or DISTINCT. */
void order_describe_output(Scope *scope, bool merges_rows);

/* Discards the input's order, once the rows are no longer those of the input. */
void order_forget_input(Scope *scope);

/*
 * These two add keys to an ordering of `rows` until no rows can tie. The first adds the keys of the
 * input's order. The second adds the whole row, which is the first `width` columns.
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

/*
 * column_name.c. PostgreSQL's name for an output column without AS. `node` must be bound already.
 */
const char *column_name_of(const Scope *scope, const json_t *node);
