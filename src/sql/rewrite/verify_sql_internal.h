/*
 * What the files that restate a query share. They work on tokens, since the parse tree does not say
 * where a clause ends. The text is known to be a valid SELECT.
 */
#pragma once

#include "freshet/expr/set_function.h"
#include "freshet/sql/parse.h"
#include "freshet/sql/restate.h"
#include "sql/row_order.h"

/* The tokens from `from` up to, but without, `to`. */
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
    size_t operator_at; /* of a set operation; or 0 */
    size_t brackets;    /* how many pairs stand around the body */
} Query;

/* What is known of the order of one query's rows. */
typedef struct OrderNotes {
    OrderKind kind;
    bool kind_is_known;
    bool input_is_read, output_is_read;
    bool ties_by_value; /* as in ARRAY(query), and not by the whole row */
} OrderNotes;

/* An item of FROM that is not a join. */
typedef struct FromItem {
    size_t start;
    bool is_lateral;
    Range tokens;    /* after LATERAL */
    Range query;     /* of a subquery or a WITH query */
    size_t function; /* the token of its name; or 0 */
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
    bool can_number_items; /* without a change to what the SELECT returns */
    OrderNotes *notes;
    const struct Select *outer;
} Select;

typedef struct Restater {
    Arena *arena;
    const RestateOptions *options;
    Tokens tokens;
    size_t *ends;         /* for each token, the next one that is not within its brackets */
    const Select *select; /* the innermost; or NULL */
    OrderNotes *notes;    /* for each query, at its operator or else at the start of its body */
    bool has_new_notes;   /* so that what has been emitted may be out of date */
    const FromItem **numbered; /* at the start of each item that is yet to be numbered */
    Buf out;
    Restated *result;
} Restater;

/* restate.c. Whether the token is this symbol or keyword, and not a name that is spelt like it. */
bool restater_is(const Restater *r, size_t at, const char *word);

/* The same for any of some words, which have a space after each. */
bool restater_is_any(const Restater *r, size_t at, const char *words);

/* The first of the words outside brackets, or else `range.to`. */
size_t restater_find(const Restater *r, Range range, const char *words);

/* What is between the bracket at `at` and its partner. */
Range restater_inside(const Restater *r, size_t at);

/* Takes the next item from a list with commas. */
Range restater_take_item(const Restater *r, Range *list);

/* Where a call whose arguments open at `at` ends, with its WITHIN GROUP and FILTER. */
size_t restater_call_end(const Restater *r, size_t at);

/* Whether two tokens are one name. */
bool restater_same_name(const Restater *r, size_t a, size_t b);

/* Whether the token names an aggregate that lists its inputs in order. */
bool restater_is_list(const Restater *r, size_t at);

/* Append to the output: text as it is, and tokens restated. */
void restater_put(Restater *r, const char *text);
void restater_put_token(Restater *r, size_t at);
void restater_emit(Restater *r, Range range);

/* Notes a construct that depends on the order of rows. Returns whether to give it one. */
bool restater_meets_ties(Restater *r, const char *construct);

/* Notes one whose order may not be Freshet's. */
void restater_leaves_ties(Restater *r, const char *construct);

/* restate_query.c. Each range is a whole query. */
bool restater_is_query(const Restater *r, Range range);
OrderKind restater_order_kind(const Restater *r, Range range);
void restate_query(Restater *r, Range range);

/* As restate_query, for what stands in ARRAY(). */
void restate_array(Restater *r, Range range);

/* Notes that something depends on the query's order. */
void restater_read_order(Restater *r, Range range);

/* Sets a flag of an OrderNotes. */
void restater_note(Restater *r, bool *note);

/* Whether to sort the query's rows so that none tie. `picks_first` is for DISTINCT ON. */
bool restater_needs_order(Restater *r, const Query *query, const OrderNotes *notes,
                          bool picks_first);

/* restate_select.c. The query's body is a SELECT; these leave its WITH and LIMIT to the caller. */
OrderKind restater_select_kind(const Restater *r, const Query *query);
void restate_select(Restater *r, const Query *query, OrderNotes *notes);

/* Emits the sort keys that break the ties of a clause or a window of the present SELECT. */
void restate_ties(Restater *r, bool has_order_by);

/* restate_from.c */
From restater_read_from(const Restater *r, Range range);

/* The WITH query that a relation's name means; empty if it means none. */
Range restater_find_cte(const Restater *r, size_t name);

/* The set-returning function that the token names, or NULL. */
const SetFunction *restater_set_function(const Restater *r, size_t at);

/* Has the items numbered when they are next emitted, by restate_item. That returns their end. */
void restater_number_items(Restater *r, const From *from);
size_t restate_item(Restater *r, const FromItem *item);

/* Emits what `*` means, without the numbers. */
void restate_star(Restater *r, const From *from);

/* Emits the order of the SELECT's FROM as sort keys. */
void restate_from_order(Restater *r, const Select *select);

/*
 * The first two go around a query in FROM, before its alias. They number its rows, in their own
 * order or else by the whole row. The third emits that number. `id` tells such queries apart.
 */
void restate_numbering_start(Restater *r, size_t id, bool has_order);
void restate_numbering_end(Restater *r, size_t id);
void restate_number(Restater *r, size_t id);

/* restate_window.c. Emits the OVER at `over`, of the function at `name`; returns where it ends. */
size_t restate_over(Restater *r, size_t name, size_t over);
