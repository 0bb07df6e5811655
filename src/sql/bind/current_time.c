/*
 * Binds current_date, now() and the other ways to ask for the time. Each becomes an expression of
 * now(), which is the frontier's clock.
 */
#include "binder.h"

static const Expr *clock_as(ExprContext *cx, TypeId id, int32_t precision)
{
    return expr_cast(cx, expr_clock(cx), (Type){ .id = id, .mod = precision }, CAST_EXPLICIT);
}

const char *session_value_name(const json_t *fields)
{
    static const char *const names[] = { "current_date", "current_timestamp", "localtimestamp",
                                         "localtime" };
    const char *op = field_text(fields, "op") + strlen("SVFOP_");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncasecmp(op, names[i], strlen(names[i])) == 0)
            return names[i];
    }
    return NULL;
}

const Expr *bind_session_value(Scope *scope, const json_t *fields)
{
    enum { MAX_PRECISION = 6 };
    /* The suffix _N, as in "SVFOP_CURRENT_TIME_N", means that a precision was given. */
    char *op = arena_strdup(scope->cx->arena, field_text(fields, "op") + strlen("SVFOP_"));
    char *suffix = op + strlen(op) - strlen("_N");
    int32_t precision = -1;
    if (strcmp(suffix, "_N") == 0) {
        *suffix = '\0';
        precision =
            (int32_t)MIN(json_integer_value(json_object_get(fields, "typmod")), MAX_PRECISION);
    }
    if (!session_value_name(fields))
        return bind_refuse(scope, field_position(fields), op);
    TypeId id = strcmp(op, "CURRENT_DATE") == 0        ? TYPE_DATE
                : strcmp(op, "CURRENT_TIMESTAMP") == 0 ? TYPE_TIMESTAMPTZ
                : strcmp(op, "LOCALTIME") == 0         ? TYPE_TIME
                                                       : TYPE_TIMESTAMP;
    return clock_as(scope->cx, id, precision);
}

const Expr *bind_clock_call(ExprContext *cx, const char *name, const Expr **args, size_t count)
{
    if (count == 0 && (strcmp(name, "now") == 0 || strcmp(name, "statement_timestamp") == 0 ||
                       strcmp(name, "transaction_timestamp") == 0))
        return expr_clock(cx);
    TypeId id = count == 1 && strcmp(name, "age") == 0 ? args[0]->type.id : TYPE_UNKNOWN;
    if (id != TYPE_DATE && id != TYPE_TIMESTAMP && id != TYPE_TIMESTAMPTZ)
        return NULL;
    Type type = type_of(id == TYPE_TIMESTAMP ? id : TYPE_TIMESTAMPTZ);
    const Expr *pair[] = { expr_cast(cx, clock_as(cx, TYPE_DATE, -1), type, CAST_EXPLICIT),
                           args[0] };
    return expr_function(cx, name, pair, COUNT_OF(pair));
}
