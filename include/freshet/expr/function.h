/*
 * Declares the registry of functions, operators and casts. Each is a row that gives its signature
 * and a C function that computes one result. The evaluator calls that function for each row of a
 * delta, and deals with NULLs.
 *
 * An operator is a row named by its symbol. To add a function, add a row to its family's table in
 * src/expr/functions. To add a family, list its table in registry.c there. The oracle test then
 * covers the function, and `make docs` adds it to docs/functions.md.
 */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/expr/ids.h"

enum { FUNCTION_MAX_ARGS = 7 };

/*
 * A signature names types by their ids, so text[] is ARRAY_OF(TYPE_TEXT). The markers below are
 * polymorphic: each stands for more than one type. ARG_COMMON and those after it can also be the
 * result type, which then depends on the arguments.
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

typedef enum NullBehavior {
    NULLS_STRICT,         /* the result is NULL exactly when an argument is; `eval` sees no NULL */
    NULLS_STRICT_OR_MORE, /* the same, but `eval` may return NULL too */
    NULLS_NEVER,          /* never NULL; from here on, `eval` sees NULL arguments */
    NULLS_IF_ALL,         /* NULL only when every argument is */
    NULLS_ANY_TIME
} NullBehavior;

enum {
    FN_ID = 1 << 15,        /* an id encoding function: see ids.h */
    FN_VARIADIC = 1 << 0,   /* the last argument may be repeated */
    FN_IDENTITY = 1 << 1,   /* the result is the argument, so there is no `eval` */
    FN_LIST = 1 << 2,       /* `eval` gets the first argument; the rest are constants to prepare */
    FN_CAST = 1 << 3,       /* a cast; explicit only, unless one of the next two is set */
    FN_ASSIGNMENT = 1 << 4, /* CAST_ASSIGNMENT */
    FN_IMPLICIT = 1 << 5,   /* CAST_IMPLICIT */
    FN_KEYWORD = 1 << 6,    /* the name is written after the first argument: IS NULL */
    FN_SET = 1 << 8,        /* it returns rows: see set_function.h */
    FN_CLOCK = 1 << 9,      /* now(), which the planner replaces by a column */
    FN_COMPARES = 1 << 12,  /* the arguments need an equality operator, and one collation */
    FN_ORDERS = 1 << 13,    /* with FN_COMPARES: the result depends on their order */
    FN_CASE = 1 << 11,      /* the result depends on what is a letter, and on its case */
    FN_EXTENSION = 1 << 14, /* PostgreSQL has no such function */
    FN_UNSUPPORTED = 1 << 7 /* listed only so that a call is refused, not resolved to another */
};

/* The state of one call in an expression, while one delta is evaluated. */
typedef struct FunctionCall {
    const Expr *expr; /* has the types of the arguments and the result, and `prepared` */
    int variant;      /* copied from the Function */
    const Zone *zone;
    IdLookup *ids;
    Arena *arena; /* for the result */
    Error *err;
    void *memo;  /* for the function's own use: NULL at first, and kept from row to row */
    Buf scratch; /* also kept from row to row; the evaluator frees it */
    /* Kept and freed like `scratch`. The function may reset it to bound what it keeps. */
    Arena cache;
    struct Eval *eval; /* NULL if nothing can stop the call */
    size_t work;       /* done since the evaluation was last asked whether to go on */
} FunctionCall;

enum { FUNCTION_WORK_PER_CHECK = 1 << 16 };

bool function_check_work(FunctionCall *call);

/*
 * A function whose time can grow faster than the size of its arguments calls this as it goes.
 * `work` is about the number of bytes that it has looked at. When this fails, so must the function.
 */
static inline bool function_count_work(FunctionCall *call, size_t work)
{
    call->work += work;
    return __builtin_expect(call->work < FUNCTION_WORK_PER_CHECK, 1) || function_check_work(call);
}

struct Function {
    const char *name;
    TypeId args[FUNCTION_MAX_ARGS]; /* the unused entries are zero */
    TypeId result;
    const char *const *arg_names; /* one for each argument, if calls may use named arguments */
    const char *arg_default;      /* with `arg_names`: the literal for an omitted argument */
    /* The result may borrow from the arguments, and from `prepared`. */
    bool (*eval)(FunctionCall *call, const Value *args, Value *out);
    int variant; /* tells apart the rows that share an `eval` */
    unsigned flags;
    NullBehavior nulls;
    /*
     * Optional. It does the work that depends only on constant arguments, once, when the expression
     * is built. It returns NULL if they are not constant or are invalid, and `eval` must then do
     * that work itself.
     */
    const void *(*prepare)(const Expr *call, Arena *arena);
    /* Optional. It replaces expr_format for a call that has a syntax of its own. */
    void (*format)(const Expr *call, const Schema *input, Buf *out);
};

/* Returns a row of the registry by its index, or NULL after the last. */
const Function *function_at(size_t index);
const char *function_title_at(size_t index); /* the heading of that row's family in the manual */

size_t function_arg_count(const Function *function);
bool function_is_operator(const Function *function);

static inline bool function_is_strict(const Function *function)
{
    return function->nulls <= NULLS_STRICT_OR_MORE;
}
