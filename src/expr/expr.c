/*
 * Creates the nodes of expressions, works out their nullability, folds constants, and compares
 * trees.
 */
#include "expr_internal.h"
#include "freshet/expr/eval.h"
#include "freshet/types/collation.h"

static Expr *node_copy(ExprContext *cx, Expr node)
{
    Expr *copy = ARENA_NEW(cx->arena, Expr, 1);
    *copy = node;
    return copy;
}

const Expr *expr_const(ExprContext *cx, Type type, Value value)
{
    return node_copy(cx, (Expr){ .kind = EXPR_CONST,
                                 .type = type,
                                 .nullable = value.null,
                                 .constant = true,
                                 .value = value });
}

const Expr *node_const_for(ExprContext *cx, const Expr *source, Type type, Value value)
{
    bool collatable = type.id == TYPE_UNKNOWN || type_is_collatable(type.id);
    type.collation = collatable ? source->type.collation : NULL;
    Expr constant = *expr_const(cx, type, value);
    constant.collation_is_explicit = collatable && source->collation_is_explicit;
    return node_copy(cx, constant);
}

const Expr *expr_column(ExprContext *cx, size_t column, Type type, bool nullable)
{
    return node_copy(
        cx, (Expr){ .kind = EXPR_COLUMN, .type = type, .nullable = nullable, .column = column });
}

const Expr **args_copy(Arena *arena, const Expr **args, size_t count)
{
    const Expr **copy = ARENA_NEW(arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = args[i];
    return copy;
}

static bool is_nullable(const Expr *node)
{
    size_t nullable = 0;
    for (size_t i = 0; i < node->arg_count; i++) {
        bool is_condition = node->kind == EXPR_CASE && i % 2 == 0 && i + 1 < node->arg_count;
        nullable += node->args[i]->nullable && !is_condition;
    }
    NullBehavior rule = node->kind == EXPR_COALESCE ? NULLS_IF_ALL : NULLS_STRICT;
    if (node->function)
        rule = node->function->nulls;
    switch (rule) {
    case NULLS_STRICT:
        return nullable > 0;
    case NULLS_IF_ALL:
        return nullable == node->arg_count;
    case NULLS_NEVER:
        return false;
    default:
        return true;
    }
}

/* Builds a node with these arguments, and works out the members that depend on them. */
static Expr *node_over(ExprContext *cx, Expr shape, const Expr **args)
{
    Expr *node = node_copy(cx, shape);
    node->args = args_copy(cx->arena, args, node->arg_count);
    node->nullable = is_nullable(node);
    node->constant = !node->function || !(node->function->flags & (FN_SET | FN_CLOCK));
    node->operations = 1;
    for (size_t i = 0; i < node->arg_count; i++) {
        node->constant &= args[i]->constant;
        node->operations = MIN(node->operations + args[i]->operations, SIZE_MAX / 4);
    }
    if (node->function && node->function->prepare)
        node->prepared = node->function->prepare(node, cx->arena);
    return node;
}

const Expr *expr_with_args(ExprContext *cx, const Expr *expr, const Expr **args)
{
    return expr->arg_count ? node_over(cx, *expr, args) : expr;
}

/* Whether this constant argument is the node's result, whatever the others are. */
static bool decides(const Expr *node, Value constant)
{
    if (node->function)
        return constant.null && function_is_strict(node->function);
    if (node->kind == EXPR_AND || node->kind == EXPR_OR)
        return !constant.null && constant.i == (node->kind == EXPR_OR);
    return false;
}

/* Nothing can cancel the planner, so it leaves a slow call for the table or query to evaluate. */
typedef struct FoldWatch {
    EvalWatch watch;
    int checks_left;
} FoldWatch;

static bool may_go_on_folding(EvalWatch *watch)
{
    return --((FoldWatch *)watch)->checks_left > 0;
}

static const Expr *fold(ExprContext *cx, const Expr *node)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        const Expr *arg = node->args[i];
        if (arg->kind == EXPR_CONST && decides(node, arg->value))
            return node_const_for(cx, node, node->type, arg->value);
    }
    if (!node->constant)
        return node;
    FoldWatch limit = { { may_go_on_folding }, .checks_left = 2048 };
    Eval eval = {
        .arena = cx->arena, .zone = cx->zone, .input = &(Delta){ .count = 1 }, .watch = &limit.watch
    };
    const Value *result = expr_eval(&eval, node);
    return eval.failures ? node : node_const_for(cx, node, node->type, *result);
}

const Expr *node_of_shape(ExprContext *cx, Expr shape, const Expr **args)
{
    const Expr *node = node_over(cx, shape, args);
    if (node->operations <= EXPR_MAX_OPERATIONS)
        return fold(cx, node);
    error_fill(cx->err, SQLSTATE_LIMIT_EXCEEDED, "expression is too complex");
    error_detail(cx->err, "An expression can have at most %d operations.", EXPR_MAX_OPERATIONS);
    return NULL;
}

const Expr *node_finish(ExprContext *cx, Expr shape, const Expr **args)
{
    if (!collation_derive(&shape, args, cx->err))
        return NULL;
    shape.args = args;
    if (expr_collation_use(&shape))
        shape.collation = expr_use_collation(cx, shape.collation);
    return node_of_shape(cx, shape, args);
}

const Expr *node_new(ExprContext *cx, ExprKind kind, Type type, const Expr **args, size_t count)
{
    return node_finish(cx, (Expr){ .kind = kind, .type = type, .arg_count = count }, args);
}

const Expr *node_call(ExprContext *cx, const Function *function, Type type, const Expr **args,
                      size_t count)
{
    Expr shape = { .kind = EXPR_CALL, .type = type, .arg_count = count, .function = function };
    return node_finish(cx, shape, args);
}

const Expr *expr_clock(ExprContext *cx)
{
    static const Function row = { .name = "now", .result = TYPE_TIMESTAMPTZ, .flags = FN_CLOCK };
    return node_call(cx, &row, type_of(row.result), (const Expr *[]){ NULL }, 0);
}

const Expr *expr_find_call(const Expr *expr, unsigned flags)
{
    const Expr *found = expr->function && (expr->function->flags & flags) ? expr : NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = expr_find_call(expr->args[i], flags);
    return found;
}

static bool same_constant(const Expr *a, const Expr *b)
{
    TypeId id = a->type.id;
    bool is_bytes = type_category(id) == CATEGORY_STRING || id == TYPE_BYTEA || id == TYPE_UNKNOWN;
    if (is_bytes && !a->value.null && !b->value.null)
        return bytes_equal(value_bytes(a->value), value_bytes(b->value));
    return value_identical(a->value, b->value);
}

bool expr_equal(const Expr *a, const Expr *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || a->type.id != b->type.id || a->type.mod != b->type.mod ||
        a->arg_count != b->arg_count || a->function != b->function || a->column != b->column)
        return false;
    if (a->element_operator != b->element_operator || !named_equal(a->type.named, b->type.named) ||
        !collation_equal(a->collation, b->collation) ||
        !collation_equal(a->type.collation, b->type.collation))
        return false;
    if (a->kind == EXPR_CONST)
        return same_constant(a, b);
    for (size_t i = 0; i < a->arg_count; i++) {
        if (!expr_equal(a->args[i], b->args[i]))
            return false;
    }
    return true;
}
