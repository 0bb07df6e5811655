/*
 * Builds the expressions that SQL writes with keywords: AND, OR, NOT, IS NULL, IS DISTINCT FROM,
 * NULLIF, GREATEST, LEAST, COALESCE, CASE and IN.
 */
#include <stdlib.h>

#include "expr/functions/family.h"
#include "expr_internal.h"
#include "freshet/types/named.h"

const Expr *expr_logic(ExprContext *cx, ExprKind kind, const Expr **args, size_t count)
{
    args = args_copy(cx->arena, args, count);
    for (size_t i = 0; i < count; i++) {
        args[i] = expr_condition(cx, args[i], kind == EXPR_AND ? "AND" : "OR");
        if (!args[i])
            return NULL;
    }
    return count == 1 ? args[0] : node_new(cx, kind, type_of(TYPE_BOOL), args, count);
}

static bool negate(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, !args[0].i);
}

const Expr *expr_not(ExprContext *cx, const Expr *arg)
{
    static const Function row = UNARY("NOT", TYPE_BOOL, TYPE_BOOL, negate);
    arg = expr_condition(cx, arg, "NOT");
    return arg ? function_apply(cx, &row, &arg, 1) : NULL;
}

static bool is_null(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, args[0].null);
}

const Expr *expr_is_null(ExprContext *cx, const Expr *arg)
{
    static const Function row =
        UNARY("IS NULL", ARG_ANY, TYPE_BOOL, is_null, .flags = FN_KEYWORD, .nulls = NULLS_NEVER);
    /* Only PostgreSQL knows whether a type is a row, which is NULL if all its fields are. */
    if (type_is_carried(arg->type.id) && !type_may_be_row(arg->type))
        return node_call(cx, &row, type_of(TYPE_BOOL), &arg, 1);
    return function_apply(cx, &row, &arg, 1);
}

static bool is_distinct(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].null || args[1].null)
        return result_int(out, args[0].null != args[1].null);
    return result_int(out, compare_args(call, args[0], args[1]) != 0);
}

bool is_null_literal(const Expr *expr)
{
    return expr->kind == EXPR_CONST && expr->type.id == TYPE_UNKNOWN && expr->value.null;
}

const Expr *expr_is_distinct(ExprContext *cx, const Expr *left, const Expr *right)
{
    static const Function row = BINARY("IS DISTINCT FROM", ARG_ANY, ARG_ANY, TYPE_BOOL, is_distinct,
                                       .flags = FN_KEYWORD | FN_COMPARES, .nulls = NULLS_NEVER);
    if (is_null_literal(left) || is_null_literal(right)) {
        const Expr *test = expr_is_null(cx, is_null_literal(left) ? right : left);
        return test ? expr_not(cx, test) : NULL;
    }
    const Expr *args[] = { left, right };
    return operator_resolve(cx, "=", args) ? function_apply(cx, &row, args, 2) : NULL;
}

static bool null_if_equal(FunctionCall *call, const Value *args, Value *out)
{
    bool equal = !args[0].null && !args[1].null && compare_args(call, args[0], args[1]) == 0;
    *out = equal ? VALUE_NULL : args[0];
    return true;
}

const Expr *expr_nullif(ExprContext *cx, const Expr *left, const Expr *right)
{
    static const Function row = BINARY("NULLIF", ARG_ANY, ARG_ANY, ARG_ANY, null_if_equal,
                                       .flags = FN_COMPARES, .nulls = NULLS_ANY_TIME);
    const Expr *args[] = { left, right };
    return operator_resolve(cx, "=", args) ? node_call(cx, &row, type_base(args[0]->type), args, 2)
                                           : NULL;
}

/* Evaluates GREATEST (variant 1) or LEAST (variant -1). Of equal values, the first is returned. */
static bool greatest_or_least(FunctionCall *call, const Value *args, Value *out)
{
    *out = args[0];
    for (size_t i = 1; i < call->expr->arg_count; i++) {
        if (!args[i].null && (out->null || compare_args(call, args[i], *out) == call->variant))
            *out = args[i];
    }
    return true;
}

static const Expr *build_greatest_or_least(ExprContext *cx, const Function *row, const Expr **args,
                                           size_t count)
{
    args = args_copy(cx->arena, args, count);
    Type type;
    if (!check_not_carried(args, count, cx->err) ||
        !coerce_to_common(cx, args, count, row->name, &type))
        return NULL;
    if (type_is_comparable(type.id))
        return node_call(cx, row, type, args, count);
    error_fill(cx->err, SQLSTATE_UNDEFINED_FUNCTION,
               "could not identify a comparison function for type %s",
               type_name(ELEMENT_OF(type.id)));
    return NULL;
}

const Expr *expr_greatest(ExprContext *cx, const Expr **args, size_t count)
{
    static const Function row =
        UNARY("GREATEST", ARG_COMMON, ARG_COMMON, greatest_or_least, .variant = 1,
              .flags = FN_VARIADIC | FN_COMPARES | FN_ORDERS, .nulls = NULLS_IF_ALL);
    return build_greatest_or_least(cx, &row, args, count);
}

const Expr *expr_least(ExprContext *cx, const Expr **args, size_t count)
{
    static const Function row =
        UNARY("LEAST", ARG_COMMON, ARG_COMMON, greatest_or_least, .variant = -1,
              .flags = FN_VARIADIC | FN_COMPARES | FN_ORDERS, .nulls = NULLS_IF_ALL);
    return build_greatest_or_least(cx, &row, args, count);
}

const Expr *expr_coalesce(ExprContext *cx, const Expr **args, size_t count)
{
    args = args_copy(cx->arena, args, count);
    Type type;
    if (!coerce_to_common(cx, args, count, "COALESCE", &type))
        return NULL;
    return node_new(cx, EXPR_COALESCE, type, args, count);
}

const Expr *expr_case(ExprContext *cx, const Expr **args, size_t count)
{
    args = args_copy(cx->arena, args, count);
    size_t branches = count / 2;

    /* As in PostgreSQL, the ELSE result comes first when the common type is chosen. */
    const Expr **results = ARENA_NEW(cx->arena, const Expr *, branches + 1);
    results[0] = args[count - 1];
    for (size_t i = 0; i < branches; i++) {
        args[2 * i] = expr_condition(cx, args[2 * i], "CASE/WHEN");
        if (!args[2 * i])
            return NULL;
        results[i + 1] = args[2 * i + 1];
    }
    Type type;
    if (!coerce_to_common(cx, results, branches + 1, "CASE", &type))
        return NULL;
    args[count - 1] = results[0];
    for (size_t i = 0; i < branches; i++)
        args[2 * i + 1] = results[i + 1];
    return node_new(cx, EXPR_CASE, type, args, count);
}

static int compare_items(const void *a, const void *b, void *type)
{
    return value_compare(*(const Type *)type, *(const Value *)a, *(const Value *)b);
}

static const void *sort_items(const Expr *call, Arena *arena)
{
    size_t count = call->arg_count - 1;
    Value *items = ARENA_NEW(arena, Value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = call->args[i + 1]->value;
    Type type = call->args[1]->type;
    type.collation = NULL;
    qsort_r(items, count, sizeof *items, compare_items, &type);
    return items;
}

static bool search_items(FunctionCall *call, const Value *args, Value *out)
{
    const Value *items = call->expr->prepared;
    size_t low = 0;
    size_t high = call->expr->arg_count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = compare_args(call, args[0], items[middle]);
        if (order == 0)
            return result_int(out, true);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return result_int(out, false);
}

/* The conditions that an IN list is turned into. They are joined by OR. */
typedef struct InConditions {
    const Expr **list;
    size_t count;
} InConditions;

static bool add_test(ExprContext *cx, InConditions *tests, const Expr *test)
{
    *ARENA_PUSH(cx->arena, tests->list, tests->count) = test;
    return test != NULL;
}

/*
 * Adds a binary search among constant items. `args` is the tested expression and then the items,
 * which are all converted to `common`.
 */
static bool add_search(ExprContext *cx, InConditions *tests, const Expr **args, size_t count,
                       Type common)
{
    static const Function row =
        BINARY("IN", ARG_ANY, ARG_ANY, TYPE_BOOL, search_items,
               .flags = FN_KEYWORD | FN_LIST | FN_COMPARES, .prepare = sort_items);
    const Expr *pair[] = { args[0], expr_const(cx, common, VALUE_NULL) };
    const Function *equal = operator_resolve(cx, "=", pair);
    if (!equal)
        return false;
    args[0] = pair[0];
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        const Expr *item = coerce(cx, args[i], common);
        if (!item || !(item = coerce(cx, item, type_among(equal->args[1], pair, 2))))
            return false;
        if (item->kind == EXPR_CONST && !item->value.null)
            args[kept++] = item;
        else if (!add_test(cx, tests, expr_operator(cx, "=", args[0], item)))
            return false;
    }
    return kept == 1 || add_test(cx, tests, node_call(cx, &row, type_of(TYPE_BOOL), args, kept));
}

/* As in PostgreSQL, two or more constant items are converted to a common type if there is one. */
const Expr *expr_in_list(ExprContext *cx, const Expr *arg, const Expr **items, size_t count)
{
    const Expr **search = ARENA_NEW(cx->arena, const Expr *, count + 1);
    size_t search_count = 0;
    search[search_count++] = arg;
    for (size_t i = 0; i < count; i++) {
        if (items[i]->constant)
            search[search_count++] = items[i];
    }
    Type common;
    Error ignored = { 0 };
    bool searched = search_count > 2 && common_type(search, search_count, "IN", &common, &ignored);
    error_clear(&ignored);

    InConditions tests = { 0 };
    if (searched && !add_search(cx, &tests, search, search_count, common))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (searched && items[i]->constant)
            continue;
        if (!add_test(cx, &tests, expr_operator(cx, "=", arg, items[i])))
            return NULL;
    }
    return expr_logic(cx, EXPR_OR, tests.list, tests.count);
}
