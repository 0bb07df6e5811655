/*
 * Implements COLLATE, and derives the collation of a result from those of the arguments. As in
 * PostgreSQL, an explicit collation takes precedence over a column's, and a column's over the
 * default. Two explicit collations must agree. Two different collations of columns are an error
 * only if the text is then compared.
 */
#include "expr/functions/family.h"
#include "expr_internal.h"
#include "freshet/types/collation.h"

static bool merge_collation(Expr *node, const Expr *arg, Error *err)
{
    if (!type_is_collatable(arg->type.id))
        return true;
    const Collation *arg_collation = arg->type.collation;
    bool same = collation_equal(node->collation, arg_collation);
    if (node->collation_is_explicit)
        return !arg->collation_is_explicit || same ||
               error_set(err, SQLSTATE_COLLATION_MISMATCH,
                         "collation mismatch between explicit collations \"%s\" and \"%s\"",
                         collation_name(node->collation), collation_name(arg_collation));
    if (arg->collation_is_explicit || !node->collation)
        node->collation = arg_collation;
    else if (arg_collation && !same)
        node->collation = &collation_undetermined;
    node->collation_is_explicit = arg->collation_is_explicit;
    return true;
}

bool check_comparison(Type type, bool ordered, Error *err)
{
    if (!type_is_comparable(type.id))
        return error_set(err, SQLSTATE_UNDEFINED_FUNCTION, "could not identify %s for type %s",
                         ordered ? "a comparison function" : "an equality operator",
                         type_name(ELEMENT_OF(type.id)));
    return collation_check(type.collation, "string comparison", err);
}

bool collation_derive(Expr *node, const Expr **args, Error *err)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        if (!merge_collation(node, args[i], err))
            return false;
    }
    node->type.collation = type_is_collatable(node->type.id) ? node->collation : NULL;
    const Function *function = node->element_operator ? node->element_operator : node->function;
    if (!function || !(function->flags & FN_COMPARES))
        return true;
    Type compared = { .id = args[0]->type.id, .mod = -1, .collation = node->collation };
    return check_comparison(compared, function->flags & FN_ORDERS, err);
}

static void format_collate(const Expr *expr, const Schema *input, Buf *out)
{
    buf_put_byte(out, '(');
    expr_format(expr->args[0], input, out);
    if (!expr->type.collation)
        buf_put_str(out, " COLLATE \"default\"");
    collation_format(expr->type.collation, out);
    buf_put_byte(out, ')');
}

const Expr *expr_collate(ExprContext *cx, const Expr *arg, const Collation *collation)
{
    static const Function row = UNARY("COLLATE", ARG_ANY, ARG_ANY, NULL,
                                      .flags = FN_CAST | FN_IDENTITY, .format = format_collate);
    if (arg->type.id != TYPE_UNKNOWN && !collation_check_type(arg->type.id, cx->err))
        return NULL;
    Expr shape = { .kind = EXPR_CALL,
                   .type = arg->type,
                   .arg_count = 1,
                   .function = &row,
                   .collation = collation,
                   .collation_is_explicit = true };
    shape.type.collation = collation;
    return node_of_shape(cx, shape, &arg);
}

const Collation *expr_use_collation(ExprContext *cx, const Collation *collation)
{
    cx->uses_default_collation |= !collation;
    collation = collation ? collation : cx->collation;
    if (collation && collation->problem)
        cx->unusable_collation = collation;
    return collation;
}

unsigned expr_collation_use(const Expr *expr)
{
    const Function *function = expr->element_operator ? expr->element_operator : expr->function;
    return function && expr->arg_count && type_orders_text(expr->args[0]->type.id)
               ? function->flags & (FN_ORDERS | FN_CASE)
               : 0;
}
