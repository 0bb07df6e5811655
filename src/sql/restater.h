/*
 * What the files that restate a query share. They work on tokens, since the parse tree does not say
 * where a clause ends. The text is known to be a valid SELECT.
 */
#pragma once

#include "freshet/sql/parse.h"
#include "freshet/sql/restate.h"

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
    CLAUSE_ORDER,
    CLAUSE_LIMIT, /* with OFFSET and FETCH, and with the keywords */
    CLAUSE_COUNT
} Clause;

typedef struct Select {
    Range clauses[CLAUSE_COUNT];
    bool distinct;
    Range distinct_on;
} Select;

typedef struct Restater {
    Arena *arena;
    const RestateOptions *options;
    Tokens tokens;
    size_t *ends;         /* for each token, the next one that is not within its brackets */
    const Select *select; /* the innermost; or NULL */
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
void restater_emit(Restater *r, Range range);

/* Notes a construct that depends on the order of rows. Returns whether to give it one. */
bool restater_meets_ties(Restater *r, const char *construct);

/* Notes one whose order may not be Freshet's. */
void restater_leaves_ties(Restater *r, const char *construct);

/* restate_select.c. Emits the SELECT that starts the range, and returns where it ends. */
size_t restate_select(Restater *r, Range range);

/* Emits the present SELECT's whole row, as one sort key. */
void restate_whole_row(Restater *r);

/* restate_window.c. Emits the OVER at `over`, of the function at `name`; returns where it ends. */
size_t restate_over(Restater *r, size_t name, size_t over);
