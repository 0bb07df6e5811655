/* What the constructors of expressions share: nodes, conversions and the choice of a function. */
#pragma once

#include "freshet/expr/function.h"

/* expr.c: a node over a copy of `args`, folded if it can be. */
const Expr *node_new(ExprContext *cx, ExprKind kind, Type type, const Expr **args, size_t count);
const Expr *node_call(ExprContext *cx, const Function *function, Type type, const Expr **args,
                      size_t count);
const Expr *node_finish(ExprContext *cx, Expr shape, const Expr **args);

/* As node_finish, for a shape whose collations are set. */
const Expr *node_of_shape(ExprContext *cx, Expr shape, const Expr **args);

/* A constant in place of `source`, whose collation it takes if it can have one. */
const Expr *node_const_for(ExprContext *cx, const Expr *source, Type type, Value value);

const Expr **args_copy(Arena *arena, const Expr **args, size_t count);

/* collate.c: sets a new node's collations from its arguments. */
bool collation_derive(Expr *node, const Expr **args, Error *err);

/* Fails for json, arrays of it, and text whose collation is undetermined. */
bool check_comparison(Type type, bool ordered, Error *err);

/* coerce.c */

/* Types of one category can meet in a CASE; each category has one type that it prefers. */
typedef enum Category {
    CATEGORY_NONE,
    CATEGORY_BOOLEAN,
    CATEGORY_NUMBER,
    CATEGORY_STRING,
    CATEGORY_DATETIME,
    CATEGORY_TIMESPAN,
    CATEGORY_ARRAY,
    CATEGORY_OTHER
} Category;

Category type_category(TypeId id);
bool type_is_preferred(TypeId id);
bool can_coerce(TypeId from, TypeId to, CastKind kind);

/* Converts implicitly to a type of a signature. An argument of that type keeps its modifier. */
const Expr *coerce(ExprContext *cx, const Expr *arg, TypeId to);

/* One step towards a common type, from TYPE_UNKNOWN. False if `next` is of another category. */
bool common_type_widen(TypeId *common, TypeId next);

/* The type that all of `args` can be converted to. `construct` is for the error: "COALESCE". */
bool common_type(const Expr **args, size_t count, const char *construct, TypeId *out, Error *err);

/* Converts `args` in place to their common type, which keeps a modifier that they all have. */
bool coerce_to_common(ExprContext *cx, const Expr **args, size_t count, const char *construct,
                      Type *out);

/* resolve.c */

typedef struct Candidate {
    const void *row;
    const TypeId *args;
    size_t count; /* if fewer than are passed, the last is repeated */
} Candidate;

static inline TypeId candidate_wants(const Candidate *candidate, size_t index)
{
    return candidate->args[MIN(index, candidate->count - 1)];
}

/* Narrows `candidates` to those that suit `args` best, and returns how many that leaves. */
size_t candidates_narrow(Candidate *candidates, size_t count, const Expr **args, size_t arg_count);

/* Reports that narrowing left none, or several. */
void fail_function_choice(Error *err, const char *name, const Expr **args, size_t count,
                          size_t left);

/* Chooses a binary operator, and converts the two `args` in place to what it takes. */
const Function *operator_resolve(ExprContext *cx, const char *name, const Expr **args);

/* Calls `function`, converting `args` to what it takes. */
const Expr *function_apply(ExprContext *cx, const Function *function, const Expr **args,
                           size_t count);

/* signature.c */

TypeId *args_types(Arena *arena, const Expr *const *args, size_t count);

/* Whether arguments of these types can be passed, with each marker standing for one type. */
bool signature_accepts(const Candidate *signature, const TypeId *types, size_t count);

/* Converts in place `args`, which the signature accepts. */
bool signature_convert(ExprContext *cx, const Candidate *signature, const Expr **args,
                       size_t count);

/* What `result` stands for, given the converted `args`. It has their collation, and no modifier. */
Type signature_result(const Candidate *signature, TypeId result, const Type *args, size_t count);

/* registry.c: the row that converts between two different types, or NULL. */
const Function *cast_find(TypeId from, TypeId to);

/* fn_cast.c: casts that suit many types. The call's type says what they convert to. */
extern const Function cast_relabel, cast_to_text, cast_from_text, cast_fit_explicit,
    cast_fit_assigned, cast_elements;
