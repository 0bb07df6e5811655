/*
 * Binds expressions, with one function for each kind of node. The constructors in
 * freshet/expr/expr.h work out the types.
 */
#include <errno.h>
#include <stdlib.h>

#include "binder.h"
#include "freshet/types/named.h"

/*
 * Returns the position of the first string literal in `operands` whose text the error message
 * quotes. If the message quotes nothing, any string literal matches.
 */
static size_t find_literal(const json_t *operands, const char *message)
{
    if (node_as(operands, "List"))
        operands = json_object_get(node_fields(operands), "items");
    else if (node_as(operands, "NamedArgExpr"))
        operands = json_object_get(node_fields(operands), "arg");
    for (size_t i = 0; i < json_array_size(operands); i++) {
        size_t position = find_literal(json_array_get(operands, i), message);
        if (position)
            return position;
    }
    const json_t *constant = node_as(operands, "A_Const");
    const char *text = field_text(json_object_get(constant, "sval"), "sval");
    if (!text)
        return 0;
    const char *quote = strchr(message, '"');
    size_t len = strlen(text);
    bool quoted = !quote || (strncmp(quote + 1, text, len) == 0 && quote[len + 1] == '"');
    bool holds_quoted =
        quote && text[0] == '{' && memmem(text, len, quote + 1, strcspn(quote + 1, "\""));
    return quoted || holds_quoted ? field_position(constant) : 0;
}

const Expr *bind_locate_error(Scope *scope, const Expr *result, size_t position,
                              const json_t *operands, const json_t *more_operands)
{
    Error *err = scope->cx->err;
    if (result || err->position)
        return result;
    if (strncmp(err->sqlstate, SQLSTATE_DATA_EXCEPTION, 2) == 0) {
        err->position = find_literal(operands, err->message);
        if (!err->position)
            err->position = find_literal(more_operands, err->message);
    }
    if (!err->position)
        err->position = position;
    return NULL;
}

const char *builtin_name(const json_t *names)
{
    size_t count = json_array_size(names);
    bool builtin = count == 1 ||
                   (count == 2 && strcmp(node_string(json_array_get(names, 0)), "pg_catalog") == 0);
    return builtin ? node_string(json_array_get(names, count - 1)) : NULL;
}

const Expr *bind_default_to_text(Scope *scope, const Expr *expr)
{
    if (!expr || expr->type.id != TYPE_UNKNOWN)
        return expr;
    return expr_cast(scope->cx, expr, type_of(TYPE_TEXT), CAST_IMPLICIT);
}

const Expr *bind_condition(Scope *scope, const json_t *node, const char *clause)
{
    const Expr *expr = bind_expr(scope, node);
    const Expr *condition = expr ? expr_condition(scope->cx, expr, clause) : NULL;
    if (expr && !condition)
        scope->cx->err->position = node_start(node);
    return condition;
}

const Expr **bind_list(Scope *scope, const json_t *list)
{
    const Expr **exprs = ARENA_NEW(scope->cx->arena, const Expr *, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        exprs[i] = bind_expr(scope, json_array_get(list, i));
        if (!exprs[i])
            return NULL;
    }
    return exprs;
}

/* A number that the scanner did not take as an integer gets the narrowest type that holds it. */
static const Expr *bind_number(ExprContext *cx, const char *text)
{
    char *end;
    errno = 0;
    long long integer = strtoll(text, &end, 10);
    if (*end == '\0' && errno == 0)
        return expr_const(cx, type_of(integer == (int32_t)integer ? TYPE_INT4 : TYPE_INT8),
                          value_int(integer));
    Value value;
    Type type = type_of(TYPE_NUMERIC);
    if (!value_parse(type, bytes_str(text), cx->zone, cx->arena, &value, cx->err))
        return NULL;
    return expr_const(cx, type, value);
}

static const Expr *bind_constant(Scope *scope, const json_t *fields)
{
    ExprContext *cx = scope->cx;
    const json_t *value;
    if (field_flag(fields, "isnull"))
        return expr_const(cx, type_of(TYPE_UNKNOWN), VALUE_NULL);
    if ((value = json_object_get(fields, "ival")))
        return expr_const(cx, type_of(TYPE_INT4),
                          value_int(json_integer_value(json_object_get(value, "ival"))));
    if ((value = json_object_get(fields, "boolval")))
        return expr_const(cx, type_of(TYPE_BOOL), value_int(field_flag(value, "boolval")));
    if ((value = json_object_get(fields, "fval")))
        return bind_locate_error(scope, bind_number(cx, field_text(value, "fval")),
                                 field_position(fields), NULL, NULL);
    if ((value = json_object_get(fields, "sval")))
        return expr_const(
            cx, type_of(TYPE_UNKNOWN),
            value_of_bytes(arena_copy(cx->arena, bytes_str(field_text(value, "sval")))));
    Type type = type_of(TYPE_BIT);
    Value bits;
    const char *text = field_text(json_object_get(fields, "bsval"), "bsval");
    bool ok = value_parse(type, bytes_str(text), NULL, cx->arena, &bits, cx->err);
    return bind_locate_error(scope, ok ? expr_const(cx, type, bits) : NULL, field_position(fields),
                             NULL, NULL);
}

static const Expr *bind_cast(Scope *scope, const json_t *fields)
{
    const json_t *type_name = json_object_get(fields, "typeName");
    const json_t *node = json_object_get(fields, "arg");
    Type type;
    if (!parse_type(scope->cx->arena, scope->cx->types, type_name, &type, scope->cx->err))
        return NULL;
    /* A column may have any type, but a cast can name only one that is known or has its schema. */
    if (type_is_carried(type.id) && !type_definition(type)->schema &&
        type_may_be_row(type_element(type)))
        return bind_fail(scope, field_position(type_name), SQLSTATE_UNDEFINED_OBJECT,
                         "type \"%s\" does not exist", type_definition(type)->name);
    const json_t *array = type_is_array(type.id) ? node_as(node, "A_ArrayExpr") : NULL;
    const Expr *arg = array ? bind_array_as(scope, array, &type) : bind_expr(scope, node);
    if (!arg)
        return NULL;
    size_t position = field_position(fields) ? field_position(fields) : field_position(type_name);
    return bind_locate_error(scope, expr_cast(scope->cx, arg, type, CAST_EXPLICIT), position, node,
                             NULL);
}

static const Expr *bind_collate(Scope *scope, const json_t *fields)
{
    ExprContext *cx = scope->cx;
    const Expr *arg = bind_expr(scope, json_object_get(fields, "arg"));
    const Collation *collation;
    if (!arg || !parse_collation(cx->arena, fields, &collation, cx->err))
        return NULL;
    return bind_locate_error(scope, expr_collate(cx, arg, collation), field_position(fields), NULL,
                             NULL);
}

static const Expr *bind_logic(Scope *scope, const json_t *fields)
{
    const json_t *nodes = json_object_get(fields, "args");
    if (field_is(fields, "boolop", "NOT_EXPR")) {
        const Expr *arg = bind_condition(scope, json_array_get(nodes, 0), "NOT");
        return arg ? expr_not(scope->cx, arg) : NULL;
    }
    bool all = field_is(fields, "boolop", "AND_EXPR");
    size_t count = json_array_size(nodes);
    const Expr **args = ARENA_NEW(scope->cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++) {
        args[i] = bind_condition(scope, json_array_get(nodes, i), all ? "AND" : "OR");
        if (!args[i])
            return NULL;
    }
    return expr_logic(scope->cx, all ? EXPR_AND : EXPR_OR, args, count);
}

static const Expr *bind_null_test(Scope *scope, const json_t *fields)
{
    const Expr *arg = bind_default_to_text(scope, bind_expr(scope, json_object_get(fields, "arg")));
    if (!arg)
        return NULL;
    const Expr *test = expr_is_null(scope->cx, arg);
    return field_is(fields, "nulltesttype", "IS_NULL") ? test : expr_not(scope->cx, test);
}

static const Expr *bind_boolean_test(Scope *scope, const json_t *fields)
{
    ExprContext *cx = scope->cx;
    char *clause = arena_strdup(cx->arena, field_text(fields, "booltesttype")); /* IS_NOT_TRUE */
    for (char *gap = strchr(clause, '_'); gap; gap = strchr(gap, '_'))
        *gap = ' ';
    const Expr *arg = bind_condition(scope, json_object_get(fields, "arg"), clause);
    if (!arg)
        return NULL;
    /* Even if `arg` cannot be NULL here, a grouping set may yet put NULL in its columns. */
    const Expr *or_false[] = { strstr(clause, "FALSE") ? expr_not(cx, arg) : arg,
                               expr_const(cx, type_of(TYPE_BOOL), value_int(false)) };
    const Expr *test = strstr(clause, "UNKNOWN") ? expr_is_null(cx, arg)
                                                 : expr_coalesce(cx, or_false, COUNT_OF(or_false));
    return strstr(clause, "NOT") ? expr_not(cx, test) : test;
}

const Expr *bind_locate_mismatch(Scope *scope, const Expr **exprs, const json_t *nodes,
                                 size_t position)
{
    Error ignored = { 0 };
    ExprContext probe = { .arena = scope->cx->arena, .zone = scope->cx->zone, .err = &ignored };
    const Expr *pair[2] = { NULL, NULL };
    for (size_t i = 0; i < json_array_size(nodes) && !error_is_set(&ignored); i++) {
        if (exprs[i]->type.id == TYPE_UNKNOWN)
            continue;
        pair[pair[0] != NULL] = exprs[i];
        if (pair[1] && !expr_coalesce(&probe, pair, 2))
            position = node_start(json_array_get(nodes, i));
    }
    error_clear(&ignored);
    return bind_locate_error(scope, NULL, position, nodes, NULL);
}

/* COALESCE, GREATEST and LEAST. */
static const Expr *bind_choice(Scope *scope, const json_t *fields)
{
    const json_t *nodes = json_object_get(fields, "args");
    const Expr **args = bind_list(scope, nodes);
    if (!args)
        return NULL;
    size_t count = json_array_size(nodes);
    const Expr *result =
        field_is(fields, "op", "IS_GREATEST") ? expr_greatest(scope->cx, args, count)
        : field_is(fields, "op", "IS_LEAST")  ? expr_least(scope->cx, args, count)
                                              : expr_coalesce(scope->cx, args, count);
    return result ? result : bind_locate_mismatch(scope, args, nodes, field_position(fields));
}

/* `subject` is what a simple CASE compares with, or NULL. */
static const Expr *bind_when(Scope *scope, const json_t *when, const Expr *subject)
{
    const json_t *node = json_object_get(when, "expr");
    if (!subject)
        return bind_condition(scope, node, "CASE/WHEN");
    const Expr *value = bind_expr(scope, node);
    if (!value)
        return NULL;
    return bind_locate_error(scope, expr_operator(scope->cx, "=", subject, value),
                             field_position(when), node, NULL);
}

/* PostgreSQL considers the ELSE first when it looks for the type of a CASE. */
static const Expr *locate_case_mismatch(Scope *scope, const json_t *fields, const Expr **args)
{
    const json_t *whens = json_object_get(fields, "args");
    size_t count = json_array_size(whens);
    const Expr **results = ARENA_NEW(scope->cx->arena, const Expr *, count + 1);
    json_t *nodes = json_array();
    if (json_array_append(nodes, json_object_get(fields, "defresult")) == 0)
        results[0] = args[2 * count];
    for (size_t i = 0; i < count; i++) {
        results[json_array_size(nodes)] = args[2 * i + 1];
        json_array_append(nodes, json_object_get(node_fields(json_array_get(whens, i)), "result"));
    }
    bind_locate_mismatch(scope, results, nodes, field_position(fields));
    json_decref(nodes);
    return NULL;
}

static const Expr *bind_case(Scope *scope, const json_t *fields)
{
    const json_t *subject_node = json_object_get(fields, "arg");
    const Expr *subject =
        subject_node ? bind_default_to_text(scope, bind_expr(scope, subject_node)) : NULL;
    if (subject_node && !subject)
        return NULL;

    const json_t *whens = json_object_get(fields, "args");
    size_t count = json_array_size(whens);
    const Expr **args = ARENA_NEW(scope->cx->arena, const Expr *, 2 * count + 1);
    for (size_t i = 0; i < count; i++) {
        const json_t *when = node_fields(json_array_get(whens, i));
        args[2 * i] = bind_when(scope, when, subject);
        args[2 * i + 1] = args[2 * i] ? bind_expr(scope, json_object_get(when, "result")) : NULL;
        if (!args[2 * i + 1])
            return NULL;
    }
    const json_t *otherwise = json_object_get(fields, "defresult");
    args[2 * count] = otherwise ? bind_expr(scope, otherwise)
                                : expr_const(scope->cx, type_of(TYPE_UNKNOWN), VALUE_NULL);
    if (!args[2 * count])
        return NULL;
    const Expr *result = expr_case(scope->cx, args, 2 * count + 1);
    return result ? result : locate_case_mismatch(scope, fields, args);
}

static const struct {
    const char *kind;
    const Expr *(*bind)(Scope *scope, const json_t *fields);
} binders[] = {
    { "A_ArrayExpr", bind_array },
    { "A_Indirection", bind_subscripts },
    { "CollateClause", bind_collate },
    { "GroupingFunc", bind_grouping_call },
    { "ColumnRef", scope_resolve },
    { "A_Const", bind_constant },
    { "A_Expr", bind_operator },
    { "FuncCall", bind_call },
    { "TypeCast", bind_cast },
    { "BoolExpr", bind_logic },
    { "NullTest", bind_null_test },
    { "BooleanTest", bind_boolean_test },
    { "CaseExpr", bind_case },
    { "SubLink", bind_sublink },
    { "CoalesceExpr", bind_choice },
    { "MinMaxExpr", bind_choice },
    { "SQLValueFunction", bind_session_value },
};

static const Expr *bind_by_kind(Scope *scope, const json_t *node)
{
    for (size_t i = 0; i < COUNT_OF(binders); i++) {
        if (strcmp(binders[i].kind, node_kind(node)) == 0)
            return binders[i].bind(scope, node_fields(node));
    }
    return bind_refuse_node(scope, node);
}

#define NO_SETS_IN "set-returning functions are not allowed in "

/*
 * The error message for a set-returning call among the node's operands. NULL if such a call is
 * allowed, because each operand is computed once for each row.
 */
static const char *set_call_error(const json_t *node)
{
    const json_t *call = node_as(node, "FuncCall");
    const char *name = builtin_name(json_object_get(call, "funcname"));
    if (json_object_get(call, "over"))
        return "window function calls cannot contain set-returning function calls";
    if (name && aggregate_exists(name))
        return "aggregate function calls cannot contain set-returning function calls";
    return node_as(node, "CaseExpr")       ? NO_SETS_IN "CASE"
           : node_as(node, "CoalesceExpr") ? NO_SETS_IN "COALESCE"
           : node_as(node, "BoolExpr")     ? NO_SETS_IN "AND, OR or NOT"
                                           : NULL;
}

bool bind_count_size(Scope *scope, const json_t *node, size_t size)
{
    Binder *binder = scope->binder;
    binder->expr_size += size;
    if (binder->expr_size + binder->argument_size <= MAX_EXPR_SIZE)
        return true;
    bind_fail(scope, node_start(node), SQLSTATE_TOO_COMPLEX,
              "the query's expressions have more than %d parts", MAX_EXPR_SIZE);
    return false;
}

/*
 * BETWEEN and some other constructs use an operand twice, so nesting them doubles the tree at each
 * level. Checking the size of every result stops that before anything has to walk such a tree.
 */
const Expr *bind_expr(Scope *scope, const json_t *node)
{
    Binder *binder = scope->binder;
    if (binder->depth == MAX_EXPR_DEPTH)
        return bind_fail(scope, node_start(node), SQLSTATE_TOO_COMPLEX,
                         "expression is nested more than %d levels deep", MAX_EXPR_DEPTH);
    size_t size_before = binder->expr_size;
    binder->depth++;
    const char *outer_error = scope->set_call_error;
    scope->set_call_error = outer_error ? outer_error : set_call_error(node);
    const Expr *expr = bind_by_kind(scope, node);
    scope->set_call_error = outer_error;
    binder->depth--;
    if (!expr)
        return NULL;
    if (!expr_check_support(scope->cx, expr))
        return bind_locate_error(scope, NULL, node_start(node), NULL, NULL);
    binder->expr_size = size_before;
    return bind_count_size(scope, node, rewrite_size(expr, MAX_EXPR_SIZE)) ? expr : NULL;
}
