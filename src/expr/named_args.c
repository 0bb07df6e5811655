/* Resolves calls that name their arguments or omit some, such as make_interval(days => 3). */
#include "expr_internal.h"

typedef struct PassedArgs {
    const Expr **args;
    const char *const *names;
    size_t count;
} PassedArgs;

static size_t position_of(const Function *row, const char *name)
{
    size_t position = 0;
    while (position < function_arg_count(row) && strcmp(row->arg_names[position], name) != 0)
        position++;
    return position;
}

/*
 * Puts the arguments in the order of the function's signature. Returns false if they do not suit
 * it.
 */
static bool arrange(ExprContext *cx, const Function *row, PassedArgs passed, const Expr **out)
{
    size_t count = function_arg_count(row);
    for (size_t i = 0; i < passed.count; i++) {
        size_t position = passed.names[i] ? position_of(row, passed.names[i]) : i;
        if (position >= count || out[position] ||
            !can_coerce(passed.args[i]->type.id, row->args[position], CAST_IMPLICIT))
            return false;
        out[position] = passed.args[i];
    }
    for (size_t position = 0; position < count; position++) {
        if (out[position])
            continue;
        if (!row->arg_default)
            return false;
        out[position] =
            expr_const(cx, type_of(TYPE_UNKNOWN), value_of_bytes(bytes_str(row->arg_default)));
    }
    return true;
}

static void fail_no_match(Error *err, const char *name, PassedArgs passed)
{
    Buf text = { 0 };
    for (size_t i = 0; i < passed.count; i++)
        buf_printf(&text, "%s%s%s%s", i ? ", " : "", passed.names[i] ? passed.names[i] : "",
                   passed.names[i] ? " => " : "", type_name(passed.args[i]->type.id));
    error_fill(err, SQLSTATE_UNDEFINED_FUNCTION, "function %s(%s) does not exist", name,
               buf_str(&text));
    error_hint(err, "docs/functions.md gives the names and types of its arguments.");
    buf_free(&text);
}

const Expr *expr_function_named(ExprContext *cx, const char *name, const Expr **args,
                                const char *const *names, size_t count)
{
    PassedArgs passed = { args, names, count };
    bool takes_names = false;
    const Function *row;
    for (size_t i = 0; (row = function_at(i)); i++) {
        if (!row->arg_names || strcmp(row->name, name) != 0)
            continue;
        takes_names = true;
        const Expr *arranged[FUNCTION_MAX_ARGS] = { 0 };
        if (arrange(cx, row, passed, arranged))
            return function_apply(cx, row, arranged, function_arg_count(row));
    }
    if (count == 0 || !names[count - 1])
        return expr_function(cx, name, args, count);
    if (takes_names)
        fail_no_match(cx->err, name, passed);
    else
        error_fill(cx->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "a named argument of %s() is not supported", name);
    return NULL;
}
