/* Binds operators, and the other constructs that parse as an A_Expr: IN, BETWEEN, LIKE, NULLIF. */
#include "binder.h"

/* The bound operands of an A_Expr. */
typedef struct OperatorCall {
    const char *name; /* "+", "~~", "NOT BETWEEN"; "<>" for NOT IN */
    const Expr *left; /* NULL for a prefix operator */
    const Expr **right;
    size_t right_count;
} OperatorCall;

static const Expr *negate(ExprContext *cx, const Expr *expr)
{
    return expr ? expr_not(cx, expr) : NULL;
}

static const Expr *build_plain(ExprContext *cx, const OperatorCall *op)
{
    return expr_operator(cx, op->name, op->left, op->right[0]);
}

static const Expr *build_distinct(ExprContext *cx, const OperatorCall *op)
{
    return expr_is_distinct(cx, op->left, op->right[0]);
}

static const Expr *build_not_distinct(ExprContext *cx, const OperatorCall *op)
{
    return negate(cx, build_distinct(cx, op));
}

static const Expr *build_nullif(ExprContext *cx, const OperatorCall *op)
{
    return expr_nullif(cx, op->left, op->right[0]);
}

static const Expr *build_any(ExprContext *cx, const OperatorCall *op)
{
    return expr_quantified(cx, op->name, op->left, op->right[0], true);
}

static const Expr *build_all(ExprContext *cx, const OperatorCall *op)
{
    return expr_quantified(cx, op->name, op->left, op->right[0], false);
}

static const Expr *build_in(ExprContext *cx, const OperatorCall *op)
{
    const Expr *found = expr_in_list(cx, op->left, op->right, op->right_count);
    if (strcmp(op->name, "=") == 0)
        return found;
    /* The error of a NOT IN names the operator <>. */
    for (size_t i = 0; !found && i < op->right_count; i++) {
        if (!expr_operator(cx, op->name, op->left, op->right[i]))
            break;
    }
    return negate(cx, found);
}

static const Expr *build_range(ExprContext *cx, const Expr *arg, const Expr *low, const Expr *high,
                               bool outside)
{
    const Expr *tests[2] = { expr_operator(cx, outside ? "<" : ">=", arg, low), NULL };
    if (tests[0])
        tests[1] = expr_operator(cx, outside ? ">" : "<=", arg, high);
    return tests[1] ? expr_logic(cx, outside ? EXPR_OR : EXPR_AND, tests, 2) : NULL;
}

static const Expr *build_between(ExprContext *cx, const OperatorCall *op)
{
    bool outside = strstr(op->name, "NOT") != NULL;
    const Expr *alternatives[2] = { build_range(cx, op->left, op->right[0], op->right[1], outside),
                                    NULL };
    if (!alternatives[0] || !strstr(op->name, "SYMMETRIC"))
        return alternatives[0];
    alternatives[1] = build_range(cx, op->left, op->right[1], op->right[0], outside);
    return alternatives[1] ? expr_logic(cx, outside ? EXPR_AND : EXPR_OR, alternatives, 2) : NULL;
}

typedef struct OperatorKind {
    const char *kind;
    const Expr *(*build)(ExprContext *cx, const OperatorCall *op);
} OperatorKind;

static const OperatorKind kinds[] = {
    { "AEXPR_OP", build_plain },
    { "AEXPR_LIKE", build_plain },
    { "AEXPR_ILIKE", build_plain },
    { "AEXPR_DISTINCT", build_distinct },
    { "AEXPR_NOT_DISTINCT", build_not_distinct },
    { "AEXPR_NULLIF", build_nullif },
    { "AEXPR_IN", build_in },
    { "AEXPR_BETWEEN", build_between },
    { "AEXPR_NOT_BETWEEN", build_between },
    { "AEXPR_BETWEEN_SYM", build_between },
    { "AEXPR_NOT_BETWEEN_SYM", build_between },
    { "AEXPR_OP_ANY", build_any },
    { "AEXPR_OP_ALL", build_all },
    { "AEXPR_SIMILAR", build_plain },
};

static bool bind_operands(Scope *scope, const json_t *left, const json_t *right, OperatorCall *op)
{
    op->left = left ? bind_expr(scope, left) : NULL;
    if (left && !op->left)
        return false;
    const json_t *items = json_object_get(node_as(right, "List"), "items");
    if (items) {
        op->right = bind_list(scope, items);
        op->right_count = json_array_size(items);
        return op->right != NULL;
    }
    op->right = ARENA_NEW(scope->cx->arena, const Expr *, 1);
    op->right[op->right_count++] = bind_expr(scope, right);
    return op->right[0] != NULL;
}

static const Expr *bind_kind(Scope *scope, const json_t *fields, const OperatorKind *kind)
{
    size_t position = field_position(fields);
    OperatorCall op = { .name = builtin_name(json_object_get(fields, "name")) };
    if (!op.name)
        return bind_refuse(scope, position, "an operator outside pg_catalog");
    const json_t *left = json_object_get(fields, "lexpr");
    const json_t *right = json_object_get(fields, "rexpr");
    if (!bind_operands(scope, left, right, &op))
        return NULL;
    return bind_locate_error(scope, kind->build(scope->cx, &op), position, left, right);
}

const Expr *bind_operator(Scope *scope, const json_t *fields)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (field_is(fields, "kind", kinds[i].kind))
            return bind_kind(scope, fields, &kinds[i]);
    }
    return bind_refuse(scope, field_position(fields), field_text(fields, "kind"));
}
