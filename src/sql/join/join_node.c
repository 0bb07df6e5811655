/* Constructs a join node, and prunes its columns. */
#include "join_internal.h"

static Schema pair_schema(Arena *arena, const PlanNode *left, const PlanNode *right)
{
    size_t width = left->schema.count, count = width + right->schema.count;
    Schema pair = { ARENA_NEW(arena, Column, count), count };
    for (size_t i = 0; i < count; i++)
        pair.columns[i] = i < width ? left->schema.columns[i] : right->schema.columns[i - width];
    return pair;
}

/* Rewrites the condition to use the nullability of the inputs' columns. */
static const Expr *over_pair(ExprContext *cx, const Expr *condition, Schema pair)
{
    if (!condition)
        return expr_const(cx, type_of(TYPE_BOOL), value_int(true));
    return rewrite_columns(cx, condition, plan_columns(cx, &(PlanNode){ .schema = pair }));
}

static Schema result_schema(Arena *arena, const Join *join, size_t left_width)
{
    JoinKind kind = join->kind;
    bool *not_null = ARENA_NEW(arena, bool, join->pair.count);
    if (kind == JOIN_INNER || kind == JOIN_SEMI)
        infer_implied_not_null(arena, join->condition, not_null, join->pair.count);

    size_t count = join_yields_right(kind) ? join->pair.count : left_width;
    Schema schema = { ARENA_NEW(arena, Column, count + 1), count };
    for (size_t i = 0; i < count; i++) {
        bool padded = kind == JOIN_FULL || (i >= left_width && kind != JOIN_INNER);
        schema.columns[i] = join->pair.columns[i];
        schema.columns[i].nullable = padded || (schema.columns[i].nullable && !not_null[i]);
    }
    if (kind == JOIN_MARK)
        schema.columns[schema.count++] = (Column){ .name = "mark",
                                                   .type = type_of(TYPE_BOOL),
                                                   .nullable = join->condition->nullable };
    return schema;
}

/* `wanted` tells which of the pair's columns are read above; NULL for all that the join yields. */
static const PlanNode *join_new(ExprContext *cx, JoinKind kind, const PlanNode *left,
                                const PlanNode *right, const Expr *condition, const bool *wanted)
{
    size_t left_width = left->schema.count;
    Join *join = ARENA_NEW(cx->arena, Join, 1);
    join->kind = kind;
    join->pair = pair_schema(cx->arena, left, right);
    join->condition = over_pair(cx, condition, join->pair);
    join_choose_access(cx, join, left_width);
    if (kind == JOIN_SINGLE && join_is_lookup(join, right, JOIN_RIGHT_INPUT))
        join->kind = JOIN_LEFT;

    bool *stored = ARENA_NEW(cx->arena, bool, join->pair.count);
    for (size_t i = 0; i < join->pair.count; i++)
        stored[i] = wanted ? wanted[i] : i < left_width || join_yields_right(kind);
    if (join->residual)
        rewrite_mark_columns(join->residual, stored);
    join->stored = stored;

    PlanNode *node = ARENA_NEW(cx->arena, PlanNode, 1);
    node->kind = PLAN_JOIN;
    node->join = join;
    *ARENA_PUSH(cx->arena, node->inputs, node->input_count) = left;
    *ARENA_PUSH(cx->arena, node->inputs, node->input_count) = right;
    node->schema = result_schema(cx->arena, join, left_width);
    infer_keys(cx->arena, node);
    return node;
}

/* The input with one more column. */
static const PlanNode *extended(ExprContext *cx, const PlanNode *input, const Expr *expr)
{
    size_t count = input->schema.count + 1;
    const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        exprs[i] = i + 1 < count ? plan_column(cx, input, i) : expr;
    return plan_project(cx, input, exprs, ARENA_NEW(cx->arena, const char *, count), count);
}

/* Whether the term is `l = r` with one input on each side, which could be a key. */
static bool equates_inputs(const Expr *term, size_t left_width)
{
    if (join_equality(term) != term)
        return false;
    Reads first = join_reads(term->args[0], left_width);
    Reads second = join_reads(term->args[1], left_width);
    return first != READS_BOTH && second != READS_BOTH && (first | second) == READS_BOTH;
}

/*
 * Plans an inner join on `equality` and `rest`. The equality's operands are computed below the
 * join.
 */
static const PlanNode *join_computed(ExprContext *cx, const PlanNode *left, const PlanNode *right,
                                     const Expr *equality, ExprList rest)
{
    size_t left_width = left->schema.count, width = left_width + right->schema.count;
    bool exchanged = join_reads(equality->args[0], left_width) == READS_RIGHT;
    left = extended(cx, left, equality->args[exchanged]);
    right = extended(cx, right, join_to_right(cx, equality->args[!exchanged], left_width));

    const PlanNode pair = { .schema = pair_schema(cx->arena, left, right) };
    size_t *column_map = ARENA_NEW(cx->arena, size_t, width);
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, width);
    for (size_t i = 0; i < width; i++) {
        column_map[i] = i + (i >= left_width);
        columns[i] = plan_column(cx, &pair, column_map[i]);
    }
    for (size_t i = 0; i < rest.count; i++)
        rest.items[i] = rewrite_columns(cx, rest.items[i], columns);
    const Expr *operands[2];
    operands[exchanged] = plan_column(cx, &pair, left_width);
    operands[!exchanged] = plan_column(cx, &pair, width + 1);
    terms_add(cx->arena, &rest, expr_with_args(cx, equality, operands));
    const Expr *condition = join_condition(cx, JOIN_INNER, (JoinTerms){ .required = rest });
    return plan_select(cx, plan_join(cx, JOIN_INNER, left, right, condition), column_map, width);
}

/*
 * A join cannot wait for an id to be fetched, so id encoding moves to a projection below it or a
 * filter above it.
 */
static const PlanNode *join_with_id_encoding(ExprContext *cx, const PlanNode *left,
                                             const PlanNode *right, const Expr *condition)
{
    ExprList terms = join_terms(cx, JOIN_INNER, condition).required;
    JoinTerms within = { 0 }, above = { 0 };
    for (size_t i = 0; i < terms.count; i++) {
        const Expr *term = terms.items[i];
        if (expr_encodes_ids(term) && equates_inputs(term, left->schema.count)) {
            terms.count--;
            memmove(&terms.items[i], &terms.items[i + 1], (terms.count - i) * sizeof *terms.items);
            return join_computed(cx, left, right, term, terms);
        }
        terms_add(cx->arena, expr_encodes_ids(term) ? &above.required : &within.required, term);
    }
    const PlanNode *plan =
        join_new(cx, JOIN_INNER, left, right, join_condition(cx, JOIN_INNER, within), NULL);
    return above.required.count ? plan_filter(cx, plan, join_condition(cx, JOIN_INNER, above))
                                : plan;
}

const PlanNode *plan_join(ExprContext *cx, JoinKind kind, const PlanNode *left,
                          const PlanNode *right, const Expr *condition)
{
    if (kind == JOIN_INNER && condition && expr_encodes_ids(condition))
        return join_with_id_encoding(cx, left, right, condition);
    return join_new(cx, kind, left, right, condition, NULL);
}

const PlanNode *plan_right_join(ExprContext *cx, const PlanNode *left, const PlanNode *right,
                                const Expr *condition)
{
    size_t left_width = left->schema.count, right_width = right->schema.count;
    size_t width = left_width + right_width;
    size_t *column_map = ARENA_NEW(cx->arena, size_t, width);
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, width);
    const PlanNode exchanged = { .schema = pair_schema(cx->arena, right, left) };
    for (size_t i = 0; i < width; i++) {
        column_map[i] = i < left_width ? right_width + i : i - left_width;
        columns[i] = plan_column(cx, &exchanged, column_map[i]);
    }
    condition = condition ? rewrite_columns(cx, condition, columns) : NULL;
    return plan_select(cx, plan_join(cx, JOIN_LEFT, right, left, condition), column_map, width);
}

/* Whether the join yields each left row exactly once, and only left columns are wanted. */
static bool is_redundant(const PlanNode *plan, const bool *wanted)
{
    const Join *join = plan->join;
    bool redundant = join->kind == JOIN_SINGLE || join->kind == JOIN_MARK ||
                     (join->kind == JOIN_LEFT &&
                      join_is_lookup(join, plan->inputs[JOIN_RIGHT_INPUT], JOIN_RIGHT_INPUT));
    for (size_t i = plan->inputs[JOIN_LEFT_INPUT]->schema.count;
         redundant && i < plan->schema.count; i++)
        redundant = !wanted[i];
    return redundant;
}

const PlanNode *prune_join(ExprContext *cx, const PlanNode *plan, const bool *wanted)
{
    if (is_redundant(plan, wanted))
        return prune_to(cx, plan->inputs[JOIN_LEFT_INPUT], wanted);
    const Join *join = plan->join;
    size_t left_width = plan->inputs[JOIN_LEFT_INPUT]->schema.count;
    size_t yielded = plan->schema.count - (join->kind == JOIN_MARK);
    bool *read = ARENA_NEW(cx->arena, bool, join->pair.count);
    memcpy(read, wanted, yielded * sizeof *read);
    rewrite_mark_columns(join->condition, read);
    const PlanNode *left = prune_to(cx, plan->inputs[JOIN_LEFT_INPUT], read);
    const PlanNode *right = prune_to(cx, plan->inputs[JOIN_RIGHT_INPUT], read + left_width);

    const PlanNode pair = { .schema = pair_schema(cx->arena, left, right) };
    const Expr **columns = ARENA_NEW(cx->arena, const Expr *, join->pair.count);
    bool *kept = ARENA_NEW(cx->arena, bool, pair.schema.count);
    size_t *picked = ARENA_NEW(cx->arena, size_t, plan->schema.count);
    size_t count = 0;
    for (size_t i = 0, next = 0; i < join->pair.count; i++) {
        if (!read[i])
            continue;
        kept[next] = i < yielded && wanted[i];
        if (kept[next])
            picked[count++] = next;
        columns[i] = plan_column(cx, &pair, next++);
    }
    if (join->kind == JOIN_MARK && wanted[yielded])
        picked[count++] = left->schema.count;
    const Expr *condition = rewrite_columns(cx, join->condition, columns);
    return plan_select(cx, join_new(cx, join->kind, left, right, condition, kept), picked, count);
}
