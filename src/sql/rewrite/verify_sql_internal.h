/*
 * Declarations shared by the files that rewrite a query for verification. They work on tokens,
 * since the parse tree does not say where a clause ends. The text is known to be a valid SELECT.
 *
 * An `at` is the index of a token. To emit tokens is to append their rewritten form to the output.
 */
#pragma once

#include "freshet/expr/set_function.h"
#include "freshet/sql/parse.h"
#include "freshet/sql/restate.h"
#include "sql/row_order.h"

/* The tokens from `from` up to, but not including, `to`. */
typedef struct Range {
    size_t from, to;
} Range;

static inline bool range_is_empty(Range range)
{
    return range.from >= range.to;
}

typedef enum Clause {
    CLAUSE_TARGETS,
    CLAUSE_FROM,
    CLAUSE_WHERE,
    CLAUSE_GROUP,
    CLAUSE_HAVING,
    CLAUSE_WINDOW,
    CLAUSE_COUNT
} Clause;

typedef struct Query {
    Range with;         /* with its keyword */
    Range body;         /* a SELECT, VALUES, TABLE or a set operation */
    Range order;        /* without its keywords */
    Range limit;        /* with OFFSET and FETCH, and with the keywords */
    size_t operator_at; /* the token of a set operator; or 0 */
    size_t brackets;    /* how many pairs of parentheses enclose the body */
} Query;

/* What is known of the order of one query's rows. */
typedef struct OrderNotes {
    OrderKind kind;
    bool kind_is_known;
    bool input_is_read, output_is_read;
    /* ties are broken by the output value, as in ARRAY(query), not by the whole row */
    bool ties_by_value;
} OrderNotes;

/* An item of FROM that is not a join. */
typedef struct FromItem {
    size_t start;
    bool is_lateral;
    Range tokens;    /* after LATERAL */
    Range query;     /* of a subquery or a WITH query */
    size_t function; /* the token of the function's name; or 0 */
    bool has_ordinality;
    size_t name;        /* the token that the SELECT knows it by */
    Range column_names; /* with their brackets */
    OrderKind kind;
} FromItem;

typedef struct From {
    FromItem *items;
    size_t item_count;
    OrderKind kind;
    bool hides_items;    /* a join has an alias */
    bool merges_columns; /* a join is NATURAL, or has USING */
} From;

typedef struct Select {
    const Query *query;
    Range clauses[CLAUSE_COUNT];
    bool distinct;
    Range distinct_on;
    bool is_grouped;
    From from;
    /* whether row numbers can be added to FROM without changing the result */
    bool can_number_items;
    OrderNotes *notes;
    const struct Select *outer;
} Select;

typedef struct Restater {
    Arena *arena;
    const RestateOptions *options;
    Tokens tokens;
    /* for each token, the index after it, or after its closing bracket if it opens one */
    size_t *ends;
    const Select *select; /* the innermost SELECT being emitted; or NULL */
    /* for each query, indexed by its set operator or else by the start of its body */
    OrderNotes *notes;
    bool has_new_notes;   /* the notes have changed, so the output must be written again */
    /* indexed by first token: the FROM items that still need row numbers */
    const FromItem **numbered;
    Buf out;
    Restated *result;
} Restater;

/*
 * verify_sql.c. Whether the token is this symbol or keyword, and not a name that is spelt like it.
 */
bool restater_is(const Restater *r, size_t at, const char *word);

/* The same for any of several words. In `words`, each is followed by a space. */
bool restater_is_any(const Restater *r, size_t at, const char *words);

/* Finds the first of the words that is outside brackets. Returns `range.to` if there is none. */
size_t restater_find(const Restater *r, Range range, const char *words);

/* The tokens between the bracket at `at` and its closing bracket. */
Range restater_inside(const Restater *r, size_t at);

/* Removes the next item from a comma-separated list, and returns it. */
Range restater_take_item(const Restater *r, Range *list);

/* Where a call whose arguments open at `at` ends, with its WITHIN GROUP and FILTER. */
size_t restater_call_end(const Restater *r, size_t at);

/* Whether two tokens are the same name. */
bool restater_same_name(const Restater *r, size_t a, size_t b);

/* Whether the token names an aggregate that lists its inputs in order. */
bool restater_is_list(const Restater *r, size_t at);

/* These append to the output. The first two copy their text unchanged; the third rewrites it. */
void restater_put(Restater *r, const char *text);
void restater_put_token(Restater *r, size_t at);
void restater_emit(Restater *r, Range range);

/* Records a construct that depends on the order of rows. Returns whether to break its ties. */
bool restater_meets_ties(Restater *r, const char *construct);

/* Records a construct whose ties PostgreSQL may order differently from Freshet. */
void restater_leaves_ties(Restater *r, const char *construct);

/* verify_sql_query.c. Each range is a whole query. */
bool restater_is_query(const Restater *r, Range range);
OrderKind restater_order_kind(const Restater *r, Range range);
void restate_query(Restater *r, Range range);

/* Like rewriter_emit_query, for the query inside ARRAY(). */
void restate_array(Restater *r, Range range);

/* Notes that something depends on the query's order. */
void restater_read_order(Restater *r, Range range);

/* Sets a flag of an OrderNotes. If it was not set before, another pass is needed. */
void restater_note(Restater *r, bool *note);

/* Whether to sort the query's rows so that none tie. `picks_first` is for DISTINCT ON. */
bool restater_needs_order(Restater *r, const Query *query, const OrderNotes *notes,
                          bool picks_first);

/*
 * verify_sql_select.c. The query's body is a SELECT. These leave its WITH and LIMIT to the caller.
 */
OrderKind restater_select_kind(const Restater *r, const Query *query);
void restate_select(Restater *r, const Query *query, OrderNotes *notes);

/* Emits the sort keys that break the ties of a clause or a window of the current SELECT. */
void restate_ties(Restater *r, bool has_order_by);

/* verify_sql_from.c */
From restater_read_from(const Restater *r, Range range);

/* The WITH query that a relation's name means; empty if it means none. */
Range restater_find_cte(const Restater *r, size_t name);

/* The set-returning function that the token names, or NULL. */
const SetFunction *restater_set_function(const Restater *r, size_t at);

/*
 * The first marks the FROM items as needing row numbers. The second emits one such item with its
 * numbers, and returns where the item ends.
 */
void restater_number_items(Restater *r, const From *from);
size_t restate_item(Restater *r, const FromItem *item);

/* Emits the expansion of `*`, without the added row numbers. */
void restate_star(Restater *r, const From *from);

/* Emits the order of the SELECT's FROM as sort keys. */
void restate_from_order(Restater *r, const Select *select);

/*
 * The first two are called before and after emitting a query in FROM, ahead of its alias. They
 * number its rows, in the query's own order or else by the whole row. The third emits a reference
 * to that number. `id` tells such queries apart.
 */
void restate_numbering_start(Restater *r, size_t id, bool has_order);
void restate_numbering_end(Restater *r, size_t id);
void restate_number(Restater *r, size_t id);

/*
 * verify_sql_window.c. Emits the OVER clause at `over`, which belongs to the function at `name`.
 * Returns where the clause ends.
 */
size_t restate_over(Restater *r, size_t name, size_t over);
