/*
 * The registry of functions, operators and casts. Each is a row, which gives its signature and a C
 * function that computes one result; the evaluator runs that down a column, and deals with NULLs.
 *
 * An operator is a row named by its symbol. To add a function, add a row to its family's table in
 * src/expr; to add a family, list its table in registry.c. The oracle test then covers it, and
 * `make docs` adds it to docs/functions.md.
 */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/expr/ids.h"

enum { FUNCTION_MAX_ARGS = 7 };

/*
 * A signature names types by their ids, so text[] is ARRAY_OF(TYPE_TEXT). These stand for more than
 * one type. From ARG_COMMON on they may also be the result, which then follows the arguments.
 */
#define ARG_ANY ((TypeId)(TYPE_COUNT + 1))      /* passed as it is; a literal as text */
#define ARG_AS_TEXT ((TypeId)(TYPE_COUNT + 2))  /* any type but an array, cast to text */
#define ARG_COMMON ((TypeId)(TYPE_COUNT + 3))   /* anycompatible: converted to their common type */
#define ARG_COMMON_ARRAY ARRAY_OF(ARG_COMMON)   /* anycompatiblearray: an array of that type */
#define ARG_ELEMENT ((TypeId)(TYPE_COUNT + 4))  /* anyelement: all of exactly one type */
#define ARG_NONARRAY ((TypeId)(TYPE_COUNT + 5)) /* anynonarray: that type, which is no array */
#define ARG_ARRAY ARRAY_OF(ARG_ELEMENT)         /* anyarray: an array of that type */

static inline bool arg_is_polymorphic(TypeId id)
{
    return ELEMENT_OF(id) > TYPE_COUNT;
}

typedef enum Nulls {
    NULLS_STRICT,         /* the result is NULL exactly when an argument is; `eval` sees no NULL */
    NULLS_STRICT_OR_MORE, /* likewise, but `eval` may return NULL too */
    NULLS_NEVER,          /* this and the rest see NULL arguments */
    NULLS_IF_ALL,         /* NULL only when every argument is */
    NULLS_ANY_TIME
} Nulls;

enum {
    FN_ID = 1 << 15,        /* an id encoding function: see ids.h */
    FN_VARIADIC = 1 << 0,   /* the last argument may be repeated */
    FN_IDENTITY = 1 << 1,   /* the result is the argument, so there is no `eval` */
    FN_LIST = 1 << 2,       /* `eval` gets the first argument; the rest are constants to prepare */
    FN_CAST = 1 << 3,       /* applied only when written, unless one of the next two is set */
    FN_ASSIGNMENT = 1 << 4, /* CAST_ASSIGNMENT */
    FN_IMPLICIT = 1 << 5,   /* CAST_IMPLICIT */
    FN_KEYWORD = 1 << 6,    /* the name is written after the first argument: IS NULL */
    FN_SET = 1 << 8,        /* it returns rows: see set_function.h */
    FN_CLOCK = 1 << 9,      /* now(), which the planner replaces by a column */
    FN_COMPARES = 1 << 12,  /* the arguments need an equality operator, and one collation */
    FN_ORDERS = 1 << 13,    /* with that: the result depends on their order */
    FN_CASE = 1 << 11,      /* the result depends on what is a letter, and on its case */
    FN_EXTENSION = 1 << 14, /* PostgreSQL has no such function */
    FN_MISSING = 1 << 7     /* PostgreSQL would choose it, so the call is refused */
};

/* One call site, while one delta is evaluated. */
typedef struct Call {
    const Expr *expr; /* has the types of the arguments and the result, and `prepared` */
    int variant;      /* the row's */
    const Zone *zone;
    IdLookup *ids;
    Arena *arena; /* for the result */
    Error *err;
    void *memo;  /* NULL at first; kept from row to row */
    Buf scratch; /* likewise kept, and freed by the evaluator */
    Arena cache; /* the same; for what a function keeps until it resets the arena */
} Call;

struct Function {
    const char *name;
    TypeId args[FUNCTION_MAX_ARGS]; /* as many as are set */
    TypeId result;
    const char *const *arg_names; /* one for each, if a call may name them */
    const char *arg_default;      /* with names: the literal for any that is left out */
    /* The result may borrow from the arguments, and from `prepared`. */
    bool (*eval)(Call *call, const Value *args, Value *out);
    int variant; /* tells apart the rows that share an `eval` */
    unsigned flags;
    Nulls nulls;
    /*
     * Optional: does once what depends only on constant arguments. It returns NULL if they are not
     * constant or are wrong, and `eval` must then do without.
     */
    const void *(*prepare)(const Expr *call, Arena *arena);
    /* Optional: expr_format, for a call with a syntax of its own. */
    void (*format)(const Expr *call, const Schema *input, Buf *out);
};

/* The rows of the registry, from 0; NULL after the last. */
const Function *function_at(size_t index);
const char *function_title_at(size_t index); /* of that row's family */

size_t function_arg_count(const Function *function);
bool function_is_operator(const Function *function);

static inline bool function_is_strict(const Function *function)
{
    return function->nulls <= NULLS_STRICT_OR_MORE;
}
