/*
 * Typed scalar expressions. The constructors apply PostgreSQL's rules for choosing a function and
 * converting its arguments, so a tree is always well typed, and they fold constants. Trees are
 * read-only, and live in the context's arena. A constructor that fails returns NULL.
 *
 * A constant call that fails, such as 1/0, is left unfolded: it fails for each row that reaches it.
 * Constructors copy the arrays that they are given, but borrow the bytes of a constant.
 */
#pragma once

#include "freshet/types/value.h"

typedef struct Function Function; /* function.h */

/* The most operations in one expression. A shared subtree counts each time that it is used. */
enum { EXPR_MAX_OPERATIONS = 50000 };

typedef enum ExprKind {
    EXPR_CONST,
    EXPR_COLUMN,
    EXPR_CALL, /* functions, operators and casts */
    EXPR_AND,
    EXPR_OR,
    EXPR_CASE, /* condition, result, ..., else-result */
    EXPR_COALESCE
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    Type type;
    bool nullable;
    bool constant; /* it reads no column: an EXPR_CONST, or a call whose folding failed */
    const struct Expr **args;
    size_t arg_count;
    Value value; /* EXPR_CONST */
    /*
     * EXPR_COLUMN: its index in the input. The planner also numbers its subqueries and their
     * parameters here.
     */
    size_t column;
    const Function *function; /* EXPR_CALL */
    const void *prepared;     /* EXPR_CALL: the result of the function's `prepare` */
    size_t operations;        /* the number of nodes that are neither constants nor columns */
    const Function
        *element_operator; /* ANY and ALL: the operator that each element is tested with */
    /* The common collation of the arguments. If the node uses the default, that is filled in. */
    const Collation *collation;
    /* The collation, or for a constant that of its type, comes from a COLLATE clause. */
    bool collation_is_explicit;
} Expr;

typedef struct ExprContext {
    Arena *arena;
    const Zone *zone;
    Error *err;
    const Collation *collation; /* the default; NULL for byte order */
    const TypeSet *types;       /* the enums and domains that casts can name, or NULL */
    /* Set by expr_use_collation, which also sees calls that are then folded into constants. */
    bool uses_default_collation;
    const Collation *unusable_collation;
} ExprContext;

typedef enum CastKind { CAST_IMPLICIT, CAST_ASSIGNMENT, CAST_EXPLICIT } CastKind;

/* A quoted literal or a bare NULL has TYPE_UNKNOWN, with its text as the value. */
const Expr *expr_const(ExprContext *cx, Type type, Value value);
const Expr *expr_column(ExprContext *cx, size_t column, Type type, bool nullable);
const Expr *expr_cast(ExprContext *cx, const Expr *arg, Type type, CastKind kind);

/* Converts `arg` to a boolean. `clause` names the place in an error: "WHERE", "CASE/WHEN". */
const Expr *expr_condition(ExprContext *cx, const Expr *arg, const char *clause);

const Expr *expr_function(ExprContext *cx, const char *name, const Expr **args, size_t count);

/* `names` has NULL for each positional argument. Those come first, and no name is repeated. */
const Expr *expr_function_named(ExprContext *cx, const char *name, const Expr **args,
                                const char *const *names, size_t count);

/* `name` is PostgreSQL's: "+", "<>", "~~" (LIKE), "!~~*". `left` is NULL for a prefix operator. */
const Expr *expr_operator(ExprContext *cx, const char *name, const Expr *left, const Expr *right);

/* `kind` is EXPR_AND or EXPR_OR. */
const Expr *expr_logic(ExprContext *cx, ExprKind kind, const Expr **args, size_t count);
const Expr *expr_not(ExprContext *cx, const Expr *arg);
const Expr *expr_is_null(ExprContext *cx, const Expr *arg);
const Expr *expr_is_distinct(ExprContext *cx, const Expr *left, const Expr *right);
const Expr *expr_in_list(ExprContext *cx, const Expr *arg, const Expr **items, size_t count);
const Expr *expr_nullif(ExprContext *cx, const Expr *left, const Expr *right);
const Expr *expr_coalesce(ExprContext *cx, const Expr **args, size_t count);
const Expr *expr_greatest(ExprContext *cx, const Expr **args, size_t count);
const Expr *expr_least(ExprContext *cx, const Expr **args, size_t count);

/* `args` are pairs of a condition and a result, and then the ELSE result, which is required. */
const Expr *expr_case(ExprContext *cx, const Expr **args, size_t count);

/*
 * Builds ARRAY[items]. If the array is cast, `cast_to` is that array type, and it decides the type
 * of the items. Otherwise it is NULL.
 */
const Expr *expr_array(ExprContext *cx, const Expr **items, size_t count, const Type *cast_to);

/* For a slice, `subscripts` are pairs of a lower and an upper bound, each NULL if it is omitted. */
const Expr *expr_subscript(ExprContext *cx, const Expr *array, const Expr **subscripts,
                           size_t count, bool slice);

/* Builds `left name ANY (array)`, or the same with ALL if `any` is false. */
const Expr *expr_quantified(ExprContext *cx, const char *name, const Expr *left, const Expr *array,
                            bool any);

const Expr *expr_collate(ExprContext *cx, const Expr *arg, const Collation *collation);

/*
 * Records in `cx` that a result depends on a collation, and returns it. NULL is replaced by the
 * default collation.
 */
const Collation *expr_use_collation(ExprContext *cx, const Collation *collation);

/* Returns how the node's own result depends on its collation: FN_ORDERS, FN_CASE, or 0. */
unsigned expr_collation_use(const Expr *expr);

/* Copies a node with other arguments of the same types, and works out its nullability again. */
const Expr *expr_with_args(ExprContext *cx, const Expr *expr, const Expr **args);

/* Builds now(). It is not a constant and cannot be evaluated: the planner replaces it. */
const Expr *expr_clock(ExprContext *cx);

/* Returns the first call in `expr` of a function that has any of these flags, or NULL. */
const Expr *expr_find_call(const Expr *expr, unsigned flags);

/*
 * Finds the common type of the expressions, with its modifier and collation, for a construct such
 * as "UNION". On failure, `*mismatch_index` is the index of the expression that does not fit.
 */
bool expr_common_type(const Expr **exprs, size_t count, const char *construct, Type *out,
                      size_t *mismatch_index, Error *err);

/* Fails if a call's constant arguments ask for something that is not supported. */
bool expr_check_support(ExprContext *cx, const Expr *expr);

bool expr_equal(const Expr *a, const Expr *b);

/*
 * Prints an expression as SQL, with column names from `input`. Different expressions give different
 * text.
 */
void expr_format(const Expr *expr, const Schema *input, Buf *out);
