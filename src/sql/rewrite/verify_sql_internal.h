/*
 * Declarations shared by the files that rewrite a query for verification. They work on tokens,
 * since the parse tree does not say where a clause ends. The text is known to be a valid SELECT.
 *
 * An `at` is the index of a token. To emit tokens is to append their rewritten form to the output.
 */
#pragma once

#include "freshet/expr/set_function.h"
#include "freshet/sql/parse.h"
#include "freshet/sql/verify_sql.h"
#include "sql/row_order.h"

/* The tokens from `from` up to, but not including, `to`. */
typedef struct TokenSlice {
    size_t from, to;
} TokenSlice;

static inline bool slice_is_empty(TokenSlice slice)
{
    return slice.from >= slice.to;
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

typedef struct QueryParts {
    TokenSlice with;    /* with its keyword */
    TokenSlice body;    /* a SELECT, VALUES, TABLE or a set operation */
    TokenSlice order;   /* without its keywords */
    TokenSlice limit;   /* with OFFSET and FETCH, and with the keywords */
    size_t operator_at; /* the token of a set operator; or 0 */
    size_t brackets;    /* how many pairs of parentheses enclose the body */
} QueryParts;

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
    TokenSlice tokens; /* after LATERAL */
    TokenSlice query;  /* of a subquery or a WITH query */
    size_t function;   /* the token of the function's name; or 0 */
    bool has_ordinality;
    size_t name;             /* the token that the SELECT knows it by */
    TokenSlice column_names; /* with their brackets */
    OrderKind kind;
} FromItem;

typedef struct FromClause {
    FromItem *items;
    size_t item_count;
    OrderKind kind;
    bool hides_items;    /* a join has an alias */
    bool merges_columns; /* a join is NATURAL, or has USING */
} FromClause;

typedef struct SelectParts {
    const QueryParts *query;
    TokenSlice clauses[CLAUSE_COUNT];
    bool distinct;
    TokenSlice distinct_on;
    bool is_grouped;
    FromClause from;
    /* whether row numbers can be added to FROM without changing the result */
    bool can_number_items;
    OrderNotes *notes;
    const struct SelectParts *outer;
} SelectParts;

typedef struct VerifyRewriter {
    Arena *arena;
    const VerifySqlOptions *options;
    SqlTokens tokens;
    /* for each token, the index after it, or after its closing bracket if it opens one */
    size_t *ends;
    const SelectParts *select; /* the innermost SELECT being emitted; or NULL */
    /* for each query, indexed by its set operator or else by the start of its body */
    OrderNotes *notes;
    bool has_new_notes; /* the notes have changed, so the output must be written again */
    /* indexed by first token: the FROM items that still need row numbers */
    const FromItem **numbered;
    Buf out;
    VerifySql *result;
} VerifyRewriter;

/*
 * verify_sql.c. Whether the token is this symbol or keyword, and not a name that is spelt like it.
 */
bool rewriter_is(const VerifyRewriter *r, size_t at, const char *word);

/* The same for any of several words. In `words`, each is followed by a space. */
bool rewriter_is_any(const VerifyRewriter *r, size_t at, const char *words);

/* Finds the first of the words that is outside brackets. Returns `slice.to` if there is none. */
size_t rewriter_find(const VerifyRewriter *r, TokenSlice slice, const char *words);

/* The tokens between the bracket at `at` and its closing bracket. */
TokenSlice rewriter_inside(const VerifyRewriter *r, size_t at);

/* Removes the next item from a comma-separated list, and returns it. */
TokenSlice rewriter_take_item(const VerifyRewriter *r, TokenSlice *list);

/* Where a call whose arguments open at `at` ends, with its WITHIN GROUP and FILTER. */
size_t rewriter_call_end(const VerifyRewriter *r, size_t at);

/* Whether two tokens are the same name. */
bool rewriter_same_name(const VerifyRewriter *r, size_t a, size_t b);

/* Whether the token names an aggregate that lists its inputs in order. */
bool rewriter_is_list_aggregate(const VerifyRewriter *r, size_t at);

/* These append to the output. The first two copy their text unchanged; the third rewrites it. */
void rewriter_put(VerifyRewriter *r, const char *text);
void rewriter_put_token(VerifyRewriter *r, size_t at);
void rewriter_emit(VerifyRewriter *r, TokenSlice slice);

/* Records a construct that depends on the order of rows. Returns whether to break its ties. */
bool rewriter_should_break_ties(VerifyRewriter *r, const char *construct);

/* Records a construct whose ties PostgreSQL may order differently from Freshet. */
void rewriter_note_unbroken_ties(VerifyRewriter *r, const char *construct);

/* verify_sql_query.c. Each slice is a whole query. */
bool rewriter_is_query(const VerifyRewriter *r, TokenSlice slice);
OrderKind rewriter_order_kind(const VerifyRewriter *r, TokenSlice slice);
void rewriter_emit_query(VerifyRewriter *r, TokenSlice slice);

/* Like rewriter_emit_query, for the query inside ARRAY(). */
void rewriter_emit_array(VerifyRewriter *r, TokenSlice slice);

/* Notes that something depends on the query's order. */
void rewriter_read_order(VerifyRewriter *r, TokenSlice slice);

/* Sets a flag of an OrderNotes. If it was not set before, another pass is needed. */
void rewriter_set_flag(VerifyRewriter *r, bool *flag);

/* Whether to sort the query's rows so that none tie. `picks_first` is for DISTINCT ON. */
bool rewriter_needs_order(VerifyRewriter *r, const QueryParts *query, const OrderNotes *notes,
                          bool picks_first);

/*
 * verify_sql_select.c. The query's body is a SELECT. These leave its WITH and LIMIT to the caller.
 */
OrderKind rewriter_select_kind(const VerifyRewriter *r, const QueryParts *query);
void rewriter_emit_select(VerifyRewriter *r, const QueryParts *query, OrderNotes *notes);

/* Emits the sort keys that break the ties of a clause or a window of the current SELECT. */
void rewriter_emit_tie_breaks(VerifyRewriter *r, bool has_order_by);

/* verify_sql_from.c */
FromClause rewriter_read_from(const VerifyRewriter *r, TokenSlice slice);

/* The WITH query that a relation's name means; empty if it means none. */
TokenSlice rewriter_find_cte(const VerifyRewriter *r, size_t name);

/* The set-returning function that the token names, or NULL. */
const SetFunction *rewriter_set_function(const VerifyRewriter *r, size_t at);

/*
 * The first marks the FROM items as needing row numbers. The second emits one such item with its
 * numbers, and returns where the item ends.
 */
void rewriter_number_items(VerifyRewriter *r, const FromClause *from);
size_t rewriter_emit_numbered_item(VerifyRewriter *r, const FromItem *item);

/* Emits the expansion of `*`, without the added row numbers. */
void rewriter_emit_star(VerifyRewriter *r, const FromClause *from);

/* Emits the order of the SELECT's FROM as sort keys. */
void rewriter_emit_from_order(VerifyRewriter *r, const SelectParts *select);

/*
 * The first two are called before and after emitting a query in FROM, ahead of its alias. They
 * number its rows, in the query's own order or else by the whole row. The third emits a reference
 * to that number. `id` tells such queries apart.
 */
void rewriter_emit_numbering_start(VerifyRewriter *r, size_t id, bool has_order);
void rewriter_emit_numbering_end(VerifyRewriter *r, size_t id);
void rewriter_emit_row_number(VerifyRewriter *r, size_t id);

/*
 * verify_sql_window.c. Emits the OVER clause at `over`, which belongs to the function at `name`.
 * Returns where the clause ends.
 */
size_t rewriter_emit_over(VerifyRewriter *r, size_t name, size_t over);
