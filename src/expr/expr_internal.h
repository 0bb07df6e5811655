/*
 * Declares what the constructors of expressions share: nodes, conversions and overload resolution.
 */
#pragma once

#include "freshet/expr/function.h"

/* expr.c. These build a node over a copy of `args`, and fold it to a constant if they can. */
const Expr *node_new(ExprContext *cx, ExprKind kind, Type type, const Expr **args, size_t count);
const Expr *node_call(ExprContext *cx, const Function *function, Type type, const Expr **args,
                      size_t count);
const Expr *node_finish(ExprContext *cx, Expr shape, const Expr **args);

/* Like node_finish, for a `shape` whose collations are already set. */
const Expr *node_of_shape(ExprContext *cx, Expr shape, const Expr **args);

/*
 * Builds a constant to replace `source`. It keeps the collation of `source` if its type can have
 * one.
 */
const Expr *node_const_for(ExprContext *cx, const Expr *source, Type type, Value value);

bool is_null_literal(const Expr *expr);
const Expr **args_copy(Arena *arena, const Expr **args, size_t count);

/* collate.c. This sets a new node's collations from those of its arguments. */
bool collation_derive(Expr *node, const Expr **args, Error *err);

/*
 * Fails if the type cannot be compared: json, arrays of json, and text whose collation is
 * undetermined.
 */
bool check_comparison(Type type, bool ordered, Error *err);

/* coerce.c */

/*
 * PostgreSQL's type categories. Types of one category can be mixed in a CASE, and a category can
 * have a preferred type.
 */
typedef enum TypeCategory {
    CATEGORY_NONE,
    CATEGORY_BOOLEAN,
    CATEGORY_NUMBER,
    CATEGORY_STRING,
    CATEGORY_DATETIME,
    CATEGORY_TIMESPAN,
    CATEGORY_NETWORK,
    CATEGORY_BITS,
    CATEGORY_ENUM,
    CATEGORY_ARRAY,
    CATEGORY_OTHER
} TypeCategory;

TypeCategory type_category(TypeId id);
bool type_is_preferred(TypeId id);
bool can_coerce(TypeId from, TypeId to, CastKind kind);

/* Converts implicitly to a type of a signature. An argument of that type keeps its modifier. */
const Expr *coerce(ExprContext *cx, const Expr *arg, Type to);

/*
 * Widens `*common`, which starts as TYPE_UNKNOWN, to cover `next`. Returns false if their
 * categories differ.
 */
bool common_type_widen(TypeId *common, TypeId next);

/*
 * Finds the type that all of `args` convert to. `construct` names the place in an error:
 * "COALESCE".
 */
bool common_type(const Expr **args, size_t count, const char *construct, Type *out, Error *err);

/* Converts `args` in place to their common type, which keeps a modifier that they all have. */
bool coerce_to_common(ExprContext *cx, const Expr **args, size_t count, const char *construct,
                      Type *out);

/* named_types.c */

/* Returns the type with that id. For an enum or a carried type, it is the one that `args` have. */
Type type_among(TypeId id, const Expr *const *args, size_t count);

/* Gives citext the default collation's case rules, and records that those are used. */
Type expr_use_type(ExprContext *cx, Type type);

/* Whether both are NULL, or are the same type with the same modifiers. */
bool named_equal(const NamedType *a, const NamedType *b);

/* These fail, so that the query runs in full mode, on what only PostgreSQL can do. */
bool check_not_carried(const Expr *const *args, size_t count, Error *err);
bool check_carried_conversion(const Expr *arg, Type type, Error *err);
bool check_domain_cast(const Expr *arg, Type type, Error *err);

/* Fails with a message that names two types. */
bool fail_two_types(Error *err, const char *sqlstate, const char *before, Type a,
                    const char *between, Type b);

/* resolve.c */

typedef struct Overload {
    const void *row;
    const TypeId *args;
    size_t count; /* if a call has more arguments than this, the last type repeats */
} Overload;

static inline TypeId candidate_arg_type(const Overload *candidate, size_t index)
{
    return candidate->args[MIN(index, candidate->count - 1)];
}

/* Narrows `candidates` to those that suit `args` best, and returns how many that leaves. */
size_t candidates_narrow(Overload *candidates, size_t count, const Expr **args, size_t arg_count);

/* Reports that candidates_narrow left no overload, or more than one. */
void fail_function_choice(Error *err, const char *name, const Expr **args, size_t count,
                          size_t candidate_count);

/* Chooses a binary operator, and converts the two `args` in place to what it takes. */
const Function *operator_resolve(ExprContext *cx, const char *name, const Expr **args);

/* Builds a call of `function`, converting `args` to the types that it takes. */
const Expr *function_apply(ExprContext *cx, const Function *function, const Expr **args,
                           size_t count);

/* signature.c */

TypeId *args_types(Arena *arena, const Expr *const *args, size_t count);

/* Whether arguments of these types can be passed, with each ARG_ marker standing for one type. */
bool signature_accepts(const Overload *signature, const TypeId *types, size_t count);

/* Converts `args` in place to the signature's types. The signature must accept them. */
bool signature_convert(ExprContext *cx, const Overload *signature, const Expr **args, size_t count);

/*
 * Resolves the type `result`, which may be a marker, from the converted `args`. It gets their
 * collation, and no modifier.
 */
Type signature_result(const Overload *signature, TypeId result, const Type *args, size_t count);

/* functions/registry.c. This returns the cast between two different types, or NULL. */
const Function *cast_find(TypeId from, TypeId to);

/* functions/cast.c. These casts serve many types, and convert to the type of the call. */
extern const Function cast_relabel, cast_to_text, cast_from_text, cast_typmod_explicit,
    cast_typmod_assigned, cast_elements;
