/*
 * Detects unsupported features that only a constant argument reveals, such as a kind of regular
 * expression, an encoding or a template. The call is evaluated once on dummy values while the query
 * is planned, so that the query can fall back to full mode instead of failing on every row.
 */
#include "freshet/expr/function.h"
#include "freshet/types/datetime.h"

static bool dummy_value(const Expr *arg, Value *out)
{
    static const Interval no_time;
    TypeId type = arg->type.id;
    if (arg->kind == EXPR_CONST)
        *out = arg->value;
    else if (type == TYPE_TEXT || type == TYPE_CITEXT || type == TYPE_BYTEA)
        *out = value_of_bytes(bytes_str("1"));
    else if (type == TYPE_FLOAT4 || type == TYPE_FLOAT8)
        *out = value_float(1);
    else if ((type >= TYPE_INT2 && type <= TYPE_NUMERIC) ||
             (type >= TYPE_DATE && type <= TYPE_TIMESTAMPTZ))
        *out = value_int(1);
    else if (type == TYPE_INTERVAL)
        *out = value_of_bytes(bytes_of(&no_time, sizeof no_time));
    else
        return false;
    return !out->null;
}

bool expr_check_support(ExprContext *cx, const Expr *expr)
{
    const Function *function = expr->function;
    if (expr->kind != EXPR_CALL || !function->eval || (function->flags & (FN_LIST | FN_SET)) ||
        expr->arg_count > FUNCTION_MAX_ARGS)
        return true;
    Value args[FUNCTION_MAX_ARGS], result;
    bool has_constant_text = false;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!dummy_value(expr->args[i], &args[i]))
            return true;
        has_constant_text |=
            expr->args[i]->kind == EXPR_CONST &&
            (expr->args[i]->type.id == TYPE_TEXT || expr->args[i]->type.id == TYPE_CITEXT);
    }
    if (!has_constant_text)
        return true;

    Arena arena = { 0 };
    Error err = { 0 };
    FunctionCall call = {
        .expr = expr, .variant = function->variant, .zone = cx->zone, .arena = &arena, .err = &err
    };
    bool supported =
        function->eval(&call, args, &result) || !error_is(&err, SQLSTATE_FEATURE_NOT_SUPPORTED);
    if (!supported)
        error_move(cx->err, &err);
    error_clear(&err);
    buf_free(&call.scratch);
    arena_free(&call.cache);
    arena_free(&arena);
    return supported;
}
