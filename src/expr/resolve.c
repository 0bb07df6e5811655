/*
 * Chooses among the functions or operators of one name, by the steps that PostgreSQL's manual gives
 * under "Type Conversion". Each step scores the candidates and keeps the best.
 */
#include "expr_internal.h"
#include "freshet/base/suggest.h"
#include "freshet/expr/aggregate.h"

typedef struct OverloadChoice {
    Overload *candidates;
    size_t count;
    const Expr **args;
    size_t arg_count;
} OverloadChoice;

/* Whether a candidate scores a point for wanting the type `want` as argument `index`. */
typedef bool ScoreRule(const OverloadChoice *choice, size_t index, TypeId want);

static size_t score(const OverloadChoice *choice, const Overload *candidate, ScoreRule *test)
{
    size_t points = 0;
    for (size_t i = 0; i < choice->arg_count; i++)
        points += test(choice, i, candidate_arg_type(candidate, i));
    return points;
}

/*
 * Keeps the candidates with the most points. If the best has fewer than `min`, it keeps all and
 * returns false.
 */
static bool keep_best(OverloadChoice *choice, ScoreRule *test, size_t min, Arena *arena)
{
    size_t *points = ARENA_NEW(arena, size_t, choice->count);
    size_t best = 0;
    for (size_t i = 0; i < choice->count; i++) {
        points[i] = score(choice, &choice->candidates[i], test);
        best = MAX(best, points[i]);
    }
    if (best < min)
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < choice->count; i++) {
        if (points[i] == best)
            choice->candidates[kept++] = choice->candidates[i];
    }
    choice->count = kept;
    return true;
}

/* Keeps the candidates that accept arguments of these types, unless none does. */
static bool keep_accepting(OverloadChoice *choice, const TypeId *types)
{
    size_t kept = 0;
    for (size_t i = 0; i < choice->count; i++) {
        if (signature_accepts(&choice->candidates[i], types, choice->arg_count))
            choice->candidates[kept++] = choice->candidates[i];
    }
    if (kept)
        choice->count = kept;
    return kept > 0;
}

static bool is_exact(const OverloadChoice *choice, size_t index, TypeId want)
{
    return choice->args[index]->type.id == want;
}

static bool is_exact_or_preferred(const OverloadChoice *choice, size_t index, TypeId want)
{
    TypeId have = choice->args[index]->type.id;
    return have == want || (type_is_preferred(want) && type_category(want) == type_category(have));
}

/*
 * An untyped literal is taken as a string if any candidate accepts one. Otherwise the candidates
 * must agree on its category.
 */
static bool suits_literal(const OverloadChoice *choice, size_t index, TypeId want)
{
    if (choice->args[index]->type.id != TYPE_UNKNOWN)
        return true;
    TypeCategory category = type_category(want);
    for (size_t i = 0; i < choice->count; i++) {
        TypeId other = candidate_arg_type(&choice->candidates[i], index);
        bool loses = type_category(other) == category
                         ? type_is_preferred(other) && !type_is_preferred(want)
                         : category != CATEGORY_STRING;
        if (loses)
            return false;
    }
    return true;
}

/*
 * As a last resort, assumes that untyped literals have the type of the other arguments, if those
 * all have one type.
 */
static void keep_like_other_args(OverloadChoice *choice, TypeId *types)
{
    TypeId known = TYPE_UNKNOWN;
    for (size_t i = 0; i < choice->arg_count; i++) {
        if (types[i] == TYPE_UNKNOWN)
            continue;
        if (known != TYPE_UNKNOWN && known != types[i])
            return;
        known = types[i];
    }
    for (size_t i = 0; i < choice->arg_count; i++)
        types[i] = known;
    keep_accepting(choice, types);
}

/* get_bit('abc', 1) takes a bytea, although PostgreSQL finds that it might take a bit string. */
static bool avoids_bit_literal(const OverloadChoice *choice, size_t index, TypeId want)
{
    return choice->args[index]->type.id != TYPE_UNKNOWN || want != TYPE_BIT;
}

size_t candidates_narrow(Overload *candidates, size_t count, const Expr **args, size_t arg_count)
{
    if (count == 0)
        return 0;
    OverloadChoice choice = { candidates, count, args, arg_count };
    Arena scratch = { 0 };
    TypeId *types = args_types(&scratch, args, arg_count);
    if (keep_accepting(&choice, types)) {
        keep_best(&choice, is_exact, 0, &scratch);
        keep_best(&choice, is_exact_or_preferred, 0, &scratch);
        keep_best(&choice, suits_literal, arg_count, &scratch);
        keep_like_other_args(&choice, types);
    } else {
        choice.count = 0;
    }
    arena_free(&scratch);
    return choice.count;
}

static OverloadChoice candidates_named(Arena *arena, const char *name, bool is_operator,
                                       const Expr **args, size_t arg_count)
{
    OverloadChoice choice = { .args = args, .arg_count = arg_count };
    const Function *row;
    for (size_t i = 0; (row = function_at(i)); i++) {
        if ((row->flags & FN_CAST) || strcmp(row->name, name) != 0 ||
            function_is_operator(row) != is_operator)
            continue;
        size_t count = function_arg_count(row);
        if (count == arg_count || (count < arg_count && (row->flags & FN_VARIADIC)))
            *ARENA_PUSH(arena, choice.candidates, choice.count) =
                (Overload){ row, row->args, count };
    }
    return choice;
}

/* Prints a call as "name(integer, text)" or "integer + text". */
static void format_signature(const char *name, bool is_operator, const Expr **args, size_t count,
                             Buf *out)
{
    if (is_operator) {
        if (count == 2)
            type_put_name(args[0]->type, out);
        buf_printf(out, "%s%s ", count == 2 ? " " : "", name);
        type_put_name(args[count - 1]->type, out);
        return;
    }
    buf_printf(out, "%s(", name);
    for (size_t i = 0; i < count; i++) {
        buf_put_str(out, i ? ", " : "");
        type_put_name(args[i]->type, out);
    }
    buf_put_byte(out, ')');
}

/* Suggests a similar name in the hint, unless the name exists and only the arguments are wrong. */
static bool suggest_function(const char *name, Error *err)
{
    Suggestion suggestion = { .typed = name };
    const Function *function;
    for (size_t i = 0; (function = function_at(i)); i++) {
        if (!(function->flags & FN_CAST) && strcmp(function->name, name) == 0)
            return false;
    }
    for (size_t i = 0; (function = function_at(i)); i++) {
        if (!(function->flags & FN_CAST) && !function_is_operator(function))
            suggestion_offer(&suggestion, function->name);
    }
    const Aggregate *aggregate;
    for (size_t i = 0; (aggregate = aggregate_at(i)); i++)
        suggestion_offer(&suggestion, aggregate->name);
    return suggestion.best && strcmp(suggestion.best, name) != 0 &&
           suggestion_hint(&suggestion, err);
}

#define TRY_CASTS "You might need to add explicit type casts."

void fail_function_choice(Error *err, const char *name, const Expr **args, size_t count,
                          size_t candidate_count)
{
    Buf text = { 0 };
    format_signature(name, false, args, count, &text);
    if (candidate_count) {
        error_fill(err, SQLSTATE_AMBIGUOUS_FUNCTION, "function %s is not unique", buf_str(&text));
        error_hint(err, "Could not choose a best candidate function. " TRY_CASTS);
    } else {
        error_fill(err, SQLSTATE_UNDEFINED_FUNCTION, "function %s does not exist", buf_str(&text));
        if (!suggest_function(name, err))
            error_hint(err, "Freshet has no function of this name for these argument types; "
                            "docs/functions.md lists those that it has. " TRY_CASTS);
    }
    buf_free(&text);
}

static void fail_operator_choice(Error *err, const char *name, const Expr **args, size_t count,
                                 size_t candidate_count)
{
    Buf text = { 0 };
    format_signature(name, true, args, count, &text);
    if (candidate_count) {
        error_fill(err, SQLSTATE_AMBIGUOUS_FUNCTION, "operator is not unique: %s", buf_str(&text));
        error_hint(err, "Could not choose a best candidate operator. " TRY_CASTS);
    } else {
        error_fill(err, SQLSTATE_UNDEFINED_FUNCTION, "operator does not exist: %s", buf_str(&text));
        error_hint(err, "No operator matches the given name and argument types. " TRY_CASTS);
    }
    buf_free(&text);
}

static const Function *choose_operator(ExprContext *cx, const char *name, const Expr **args,
                                       size_t count)
{
    if (!check_not_carried(args, count, cx->err))
        return NULL;
    OverloadChoice choice = candidates_named(cx->arena, name, true, args, count);
    TypeId left = args[0]->type.id;
    TypeId right = args[count - 1]->type.id;
    if (left == right && !type_same(args[0]->type, args[count - 1]->type))
        choice.count = 0; /* two different enums */

    /* A literal is first taken to be of the other operand's type. */
    for (size_t i = 0; i < choice.count; i++) {
        const TypeId *want = choice.candidates[i].args;
        if (want[0] == (left == TYPE_UNKNOWN ? right : left) &&
            want[count - 1] == (right == TYPE_UNKNOWN ? left : right))
            return choice.candidates[i].row;
    }
    size_t remaining = candidates_narrow(choice.candidates, choice.count, args, count);
    if (remaining == 1)
        return choice.candidates[0].row;
    fail_operator_choice(cx->err, name, args, count, remaining);
    return NULL;
}

/* Converts `args` in place, and gives the type of the result. */
static bool convert_args(ExprContext *cx, const Function *function, const Expr **args, size_t count,
                         Type *result)
{
    Overload signature = { function, function->args, function_arg_count(function) };
    if (!check_not_carried(args, count, cx->err) || !signature_convert(cx, &signature, args, count))
        return false;
    Type *types = ARENA_NEW(cx->arena, Type, count);
    for (size_t i = 0; i < count; i++)
        types[i] = args[i]->type;
    *result = signature_result(&signature, function->result, types, count);
    return true;
}

const Function *operator_resolve(ExprContext *cx, const char *name, const Expr **args)
{
    const Function *function = choose_operator(cx, name, args, 2);
    Type result;
    return function && convert_args(cx, function, args, 2, &result) ? function : NULL;
}

const Expr *function_apply(ExprContext *cx, const Function *function, const Expr **args,
                           size_t count)
{
    args = args_copy(cx->arena, args, count);
    Type result;
    if (!convert_args(cx, function, args, count, &result))
        return NULL;
    if (!(function->flags & FN_UNSUPPORTED))
        return node_call(cx, function, result, args, count);
    Buf text = { 0 };
    format_signature(function->name, function_is_operator(function), args, count, &text);
    error_fill(cx->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s is not supported", buf_str(&text));
    error_hint(cx->err, "Cast the arguments to another type.");
    buf_free(&text);
    return NULL;
}

const Expr *expr_operator(ExprContext *cx, const char *name, const Expr *left, const Expr *right)
{
    const Expr *args[] = { left ? left : right, right };
    size_t count = left ? 2 : 1;
    const Function *function = choose_operator(cx, name, args, count);
    return function ? function_apply(cx, function, args, count) : NULL;
}

/* Whether the call is a function-style cast, such as date(placed). */
static bool names_cast(const char *name, const Expr *arg, Type *type)
{
    Error ignored = { 0 };
    bool is_type = type_lookup(name, NULL, 0, type, &ignored);
    error_clear(&ignored);
    return is_type && can_coerce(arg->type.id, type->id, CAST_EXPLICIT);
}

const Expr *expr_function(ExprContext *cx, const char *name, const Expr **args, size_t count)
{
    OverloadChoice choice = candidates_named(cx->arena, name, false, args, count);
    choice.count = candidates_narrow(choice.candidates, choice.count, args, count);
    if (choice.count > 1)
        keep_best(&choice, avoids_bit_literal, 0, cx->arena);
    if (choice.count == 1)
        return function_apply(cx, choice.candidates[0].row, args, count);
    Type type;
    if (count == 1 && names_cast(name, args[0], &type))
        return expr_cast(cx, args[0], type, CAST_EXPLICIT);
    fail_function_choice(cx->err, name, args, count, choice.count);
    return NULL;
}
