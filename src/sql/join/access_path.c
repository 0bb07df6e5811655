/*
 * Chooses how a join finds its matches: equalities become keys, and one comparison, or the two of a
 * BETWEEN, becomes a range.
 *
 * A pair of rows is looked up from whichever side changes, and a range may exclude the pair from
 * only one of the two lookups. The residual must therefore be false for such a pair without raising
 * an error. So in the residual, nothing that can fail comes before the terms of a range.
 */
#include "freshet/expr/function.h"
#include "freshet/types/collation.h"
#include "join_internal.h"

enum { FIRST_DAY_PAST_TIMESTAMPS = 106751983 }; /* 294277-01-01 */

/* A comparison between the two inputs. */
typedef struct JoinComparison {
    const Expr *sides[JOIN_INPUTS]; /* each over its own input */
    bool exchanged;                 /* the right input was written first */
} JoinComparison;

static bool split_by_input(ExprContext *cx, const Expr *call, size_t left_width,
                           JoinComparison *out)
{
    Reads first = join_reads(call->args[0], left_width);
    Reads second = join_reads(call->args[1], left_width);
    out->exchanged = first == READS_RIGHT && second == READS_LEFT;
    if (!out->exchanged && (first != READS_LEFT || second != READS_RIGHT))
        return false;
    out->sides[JOIN_LEFT_INPUT] = call->args[out->exchanged];
    out->sides[JOIN_RIGHT_INPUT] = join_to_right(cx, call->args[!out->exchanged], left_width);
    return true;
}

static bool is_date_or_timestamp(TypeId id)
{
    return id == TYPE_DATE || id == TYPE_TIMESTAMP || id == TYPE_TIMESTAMPTZ;
}

/* The side that must be cast for the key encodings to agree, or JOIN_INPUTS if they already do. */
static size_t narrower_side(const JoinComparison *comparison)
{
    TypeId left = comparison->sides[JOIN_LEFT_INPUT]->type.id;
    TypeId right = comparison->sides[JOIN_RIGHT_INPUT]->type.id;
    if (left == right || !is_date_or_timestamp(left))
        return JOIN_INPUTS;
    return left == TYPE_DATE || right == TYPE_TIMESTAMPTZ ? JOIN_LEFT_INPUT : JOIN_RIGHT_INPUT;
}

static const Expr *widened(ExprContext *cx, const JoinComparison *comparison, size_t side)
{
    const Expr *expr = comparison->sides[side];
    if (side != narrower_side(comparison))
        return expr;
    return expr_cast(cx, expr, type_of(comparison->sides[!side]->type.id), CAST_IMPLICIT);
}

/* A date that is too late to be cast to a timestamp equals no timestamp, so it becomes NULL. */
static const Expr *unless_too_late(ExprContext *cx, const Expr *date, const Expr *converted)
{
    const Expr *limit = expr_const(cx, type_of(TYPE_DATE), value_int(FIRST_DAY_PAST_TIMESTAMPS));
    const Expr *infinity = expr_const(cx, type_of(TYPE_DATE), value_int(INT32_MAX));
    const Expr *fits[] = { expr_operator(cx, "<", date, limit),
                           expr_operator(cx, "=", date, infinity) };
    const Expr *branches[] = { expr_logic(cx, EXPR_OR, fits, COUNT_OF(fits)), converted,
                               expr_const(cx, converted->type, VALUE_NULL) };
    return expr_case(cx, branches, COUNT_OF(branches));
}

static bool add_key(ExprContext *cx, Join *join, const Expr *term, size_t left_width)
{
    const Expr *call = join_equality(term);
    JoinComparison comparison;
    if (!call || !split_by_input(cx, call, left_width, &comparison))
        return false;
    JoinKey key = { .null_safe = call != term };
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        const Expr *written = comparison.sides[side];
        key.sides[side] = widened(cx, &comparison, side);
        if (key.sides[side] != written && written->type.id == TYPE_DATE && !key.null_safe)
            key.sides[side] = unless_too_late(cx, written, key.sides[side]);
    }
    *ARENA_PUSH(cx->arena, join->keys, join->key_count) = key;
    return true;
}

static bool is_inequality(const Expr *term)
{
    static const char *const names[] = { "<", "<=", ">", ">=" };
    for (size_t i = 0; term->kind == EXPR_CALL && i < COUNT_OF(names); i++) {
        if (strcmp(term->function->name, names[i]) == 0)
            return true;
    }
    return false;
}

/* Uses the term as a range bound for each input whose matches are sorted by the other operand. */
static bool add_bound(ExprContext *cx, Join *join, const Expr *term, size_t left_width)
{
    JoinComparison comparison;
    if (!is_inequality(term) || !split_by_input(cx, term, left_width, &comparison))
        return false;
    const Collation *collation = collation_is_bytewise(term->collation) ? NULL : term->collation;
    if (join->ranges[0].order && !collation_equal(collation, join->range_collation))
        return false;
    join->range_collation = collation;
    const Expr *sides[JOIN_INPUTS];
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        sides[side] = widened(cx, &comparison, side);
        if (!join->ranges[side].order)
            join->ranges[side].order = sides[side];
    }
    size_t lesser = (term->function->name[0] == '>') != comparison.exchanged;
    bool added = false;
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        const Expr **bound = side == lesser ? &join->ranges[side].low : &join->ranges[side].high;
        if (!*bound && expr_equal(join->ranges[!side].order, sides[!side])) {
            *bound = sides[side];
            added = true;
        }
    }
    return added;
}

static void add_bounds(ExprContext *cx, Join *join, JoinTerms rest, size_t left_width)
{
    for (size_t i = 0; i < rest.required.count + rest.three_valued.count; i++) {
        bool required = i < rest.required.count;
        const Expr *term =
            required ? rest.required.items[i] : rest.three_valued.items[i - rest.required.count];
        if (add_bound(cx, join, term, left_width))
            join->unknown_in_range |= !required;
        else if (!infer_only_compares(term))
            return;
    }
}

/*
 * An equality that can be unknown cannot be a key, since NULL must be paired with every row. It
 * becomes a range instead.
 */
static bool choose_three_valued_equality(ExprContext *cx, Join *join, JoinTerms rest,
                                         size_t left_width)
{
    for (size_t i = 0; i < rest.three_valued.count; i++) {
        const Expr *term = rest.three_valued.items[i];
        JoinComparison comparison;
        if (join_equality(term) != term || !split_by_input(cx, term, left_width, &comparison))
            continue;
        for (size_t side = 0; side < JOIN_INPUTS; side++) {
            const Expr *operand = widened(cx, &comparison, side);
            join->ranges[side] = (JoinRange){ operand, operand, operand };
        }
        join->unknown_in_range = true;
        rest.three_valued.items[i] = rest.three_valued.items[--rest.three_valued.count];
        const Expr *both[] = { term, join_condition(cx, JOIN_MARK, rest) };
        if (both[1] || narrower_side(&comparison) != JOIN_INPUTS)
            join->residual = expr_logic(cx, EXPR_AND, both, both[1] ? 2 : 1);
        return true;
    }
    return false;
}

void join_choose_access(ExprContext *cx, Join *join, size_t left_width)
{
    JoinTerms terms = join_terms(cx, join->kind, join->condition);
    JoinTerms rest = { .three_valued = terms.three_valued };
    ExprList fallible = { 0 };
    for (size_t i = 0; i < terms.required.count; i++) {
        const Expr *term = terms.required.items[i];
        if (!add_key(cx, join, term, left_width))
            terms_add(cx->arena, infer_only_compares(term) ? &rest.required : &fallible, term);
    }
    for (size_t i = 0; i < fallible.count; i++)
        terms_add(cx->arena, &rest.required, fallible.items[i]);
    if (choose_three_valued_equality(cx, join, rest, left_width))
        return;
    add_bounds(cx, join, rest, left_width);
    join->residual = join_condition(cx, join->kind, rest);
}
