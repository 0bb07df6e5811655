/*
 * Binds a subquery in an expression (a SubLink): EXISTS, IN, ANY, ALL, ARRAY or a scalar subquery.
 */
#include "window_internal.h"

static bool same_tree(const json_t *a, const json_t *b)
{
    if (json_is_array(a) && json_is_array(b)) {
        bool same = json_array_size(a) == json_array_size(b);
        for (size_t i = 0; same && i < json_array_size(a); i++)
            same = same_tree(json_array_get(a, i), json_array_get(b, i));
        return same;
    }
    if (!json_is_object(a) || !json_is_object(b))
        return json_equal(a, b);
    json_t *object = (json_t *)a; /* only read */
    bool same = json_object_size(a) == json_object_size(b);
    for (void *at = json_object_iter(object); same && at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        same = strcmp(key, "location") == 0 ||
               same_tree(json_object_iter_value(at), json_object_get(b, key));
    }
    return same;
}

/*
 * Subqueries with the same parse tree get the same number, so that they are equal expressions, as
 * GROUP BY needs.
 */
static const Expr *finish(Scope *scope, const json_t *fields, Subquery *subquery)
{
    for (size_t i = 0; i < scope->subquery_count; i++) {
        if (same_tree(scope->subqueries[i].fields, fields))
            subquery->number = scope->subqueries[i].subquery->number;
    }
    *ARENA_PUSH(scope->cx->arena, scope->subqueries, scope->subquery_count) =
        (BoundSubquery){ fields, subquery };
    return subquery_call(scope->cx, subquery);
}

static Subquery *bind_plan(Scope *scope, const json_t *fields, SubqueryKind kind,
                           const json_t *select)
{
    Binder *binder = scope->binder;
    OuterQuery outer = { .scope = scope, .next = scope->outer };
    outer.subquery =
        subquery_new(scope->cx->arena, kind, binder->select_count, field_position(fields));
    size_t size_before = binder->expr_size;
    outer.subquery->plan = bind_select_within(scope, &outer, select);
    binder->argument_size += binder->expr_size - size_before;
    binder->expr_size = size_before;
    return outer.subquery->plan ? outer.subquery : NULL;
}

static void *fail_not_one_column(const Scope *scope, const json_t *fields)
{
    return bind_fail(scope, field_position(fields), SQLSTATE_SYNTAX_ERROR,
                     "subquery must return only one column");
}

/*
 * ARRAY(SELECT x ... ORDER BY y) is coalesce(array_agg(x ORDER BY y), '{}'). Its ties are broken by
 * x instead of by the whole row.
 */
static const Expr *bind_array_of(Scope *scope, const json_t *fields)
{
    ExprContext *cx = scope->cx;
    Subquery *subquery =
        bind_plan(scope, fields, SUBQUERY_SCALAR, json_object_get(fields, "subselect"));
    if (!subquery)
        return NULL;
    if (subquery->plan->schema.count != 1)
        return fail_not_one_column(scope, fields);
    const RowOrder *order = &scope->binder->order;
    if (order->kind != ORDER_NONE)
        order_read_output(scope->binder, order->use);
    subquery->plan = order->rows;
    AggregateCall *call = ARENA_NEW(cx->arena, AggregateCall, 1);
    *call = (AggregateCall){ .filter = NO_COLUMN,
                             .order = order->keys,
                             .order_count = order->key_count - order->whole_row_count };

    const Expr *element = plan_column(cx, subquery->plan, 0);
    call->aggregate = aggregate_resolve(cx, "array_agg", &(const Expr *){ element }, 1);
    if (!call->aggregate)
        return bind_locate_error(scope, NULL, field_position(fields), NULL, NULL);
    const PlanNode *total = plan_aggregate(cx, subquery->plan, NULL, 0, call, 1);
    Type type = total->schema.columns[0].type;
    const Expr *empty = expr_const(cx, type_of(TYPE_UNKNOWN), value_of_bytes(bytes_str("{}")));
    const Expr *either[] = { plan_column(cx, total, 0), expr_cast(cx, empty, type, CAST_IMPLICIT) };
    type.mod = element->type.mod;
    ExprList result = { 0 };
    build_append(cx, &result, build_node(cx, EXPR_COALESCE, type, either, COUNT_OF(either)));
    subquery->plan = build_project(cx, total, result);
    return finish(scope, fields, subquery);
}

/* Binds what is compared with a subquery's rows: one value, or the fields of a row constructor. */
static bool bind_operands(Scope *scope, const json_t *node, ExprList *out)
{
    const json_t *row = node_as(node, "RowExpr");
    if (row) {
        const json_t *nodes = json_object_get(row, "args");
        *out = (ExprList){ bind_list(scope, nodes), json_array_size(nodes) };
        return out->items != NULL;
    }
    build_append(scope->cx, out, bind_expr(scope, node));
    return out->items[0] != NULL;
}

/* Rows are ordered by the first fields that differ: a < x OR (a = x AND b < y). */
static const Expr *compare_rows_in_order(ExprContext *cx, const char *name, const Expr **left,
                                         const Expr **right, size_t count)
{
    const char strict[] = { name[0], '\0' };
    const Expr *first = expr_operator(cx, count == 1 ? name : strict, left[0], right[0]);
    if (count == 1 || !first)
        return first;
    const Expr *tied[] = { expr_operator(cx, "=", left[0], right[0]),
                           compare_rows_in_order(cx, name, left + 1, right + 1, count - 1) };
    const Expr *alternatives[] = { first,
                                   tied[0] && tied[1] ? expr_logic(cx, EXPR_AND, tied, 2) : NULL };
    return alternatives[1] ? expr_logic(cx, EXPR_OR, alternatives, COUNT_OF(alternatives)) : NULL;
}

static bool is_ordering(const char *name)
{
    return (name[0] == '<' || name[0] == '>') && (!name[1] || strcmp(name + 1, "=") == 0);
}

static const Expr *compare_rows(Scope *scope, const char *name, ExprList left, const Expr **right)
{
    enum { MAX_ORDERED_FIELDS = 32 };
    ExprContext *cx = scope->cx;
    ExprList tests = { 0 };
    for (size_t i = 0; i < left.count; i++) {
        const Expr *test = expr_operator(cx, name, left.items[i], right[i]);
        if (!test)
            return NULL;
        if (test->type.id != TYPE_BOOL)
            return bind_fail(scope, 0, SQLSTATE_DATATYPE_MISMATCH,
                             "row comparison operator must yield type boolean, not type %s",
                             type_name(test->type.id));
        build_append(cx, &tests, test);
    }
    if (tests.count == 1)
        return tests.items[0];
    if (strcmp(name, "=") == 0 || strcmp(name, "<>") == 0)
        return expr_logic(cx, name[0] == '=' ? EXPR_AND : EXPR_OR, tests.items, tests.count);
    if (!is_ordering(name))
        return bind_fail(scope, 0, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "could not determine interpretation of row comparison operator %s", name);
    if (left.count > MAX_ORDERED_FIELDS)
        return bind_refuse(
            scope, 0,
            arena_printf(cx->arena, "ordering rows of more than %d fields", MAX_ORDERED_FIELDS));
    return compare_rows_in_order(cx, name, left.items, right, left.count);
}

/*
 * Negates the comparison. Uses the opposite operator if there is one, since a join can index that.
 */
static const Expr *compare_negated(Scope *scope, const char *name, ExprList left,
                                   const Expr **right)
{
    static const char *const opposites[][2] = {
        { "<>", "=" }, { "<", ">=" }, { "<=", ">" }, { ">", "<=" }, { ">=", "<" },
    };
    const Expr *test = compare_rows(scope, name, left, right);
    for (size_t i = 0; test && i < COUNT_OF(opposites); i++) {
        if (strcmp(name, opposites[i][0]) == 0)
            return compare_rows(scope, opposites[i][1], left, right);
    }
    return test ? expr_not(scope->cx, test) : NULL;
}

/* ALL holds unless its opposite holds for ANY row. */
static const Expr *bind_quantified(Scope *scope, const json_t *fields, Subquery *subquery)
{
    ExprContext *cx = scope->cx;
    size_t position = field_position(fields);
    const json_t *operator_name = json_object_get(fields, "operName");
    const char *name = operator_name ? builtin_name(operator_name) : "=";
    if (!name)
        return bind_refuse(scope, position, "an operator outside pg_catalog");
    const json_t *node = json_object_get(fields, "testexpr");
    ExprList left = { 0 };
    if (!bind_operands(scope, node, &left))
        return NULL;
    if (left.count != subquery->plan->schema.count)
        return bind_fail(scope, position, SQLSTATE_SYNTAX_ERROR, "subquery has too %s columns",
                         left.count < subquery->plan->schema.count ? "many" : "few");
    if (left.count == 0)
        return bind_refuse(scope, position, "comparing rows of no fields");
    for (size_t i = 0; i < left.count; i++) {
        if (!left.items[i]->constant)
            left.items[i] = subquery_parameter(cx, subquery, left.items[i]);
    }
    bool all = field_is(fields, "subLinkType", "ALL_SUBLINK");
    const Expr **right = plan_columns(cx, subquery->plan);
    const Expr *test =
        all ? compare_negated(scope, name, left, right) : compare_rows(scope, name, left, right);
    const json_t *literals =
        node_as(node, "RowExpr") ? json_object_get(node_fields(node), "args") : node;
    subquery->test = bind_locate_error(scope, test, position, literals, NULL);
    if (!subquery->test)
        return NULL;
    const Expr *any = finish(scope, fields, subquery);
    return all ? expr_not(cx, any) : any;
}

const Expr *bind_sublink(Scope *scope, const json_t *fields)
{
    if (field_is(fields, "subLinkType", "ARRAY_SUBLINK"))
        return bind_array_of(scope, fields);
    SubqueryKind kind = field_is(fields, "subLinkType", "EXISTS_SUBLINK") ? SUBQUERY_EXISTS
                        : field_is(fields, "subLinkType", "EXPR_SUBLINK") ? SUBQUERY_SCALAR
                                                                          : SUBQUERY_ANY;
    Subquery *subquery = bind_plan(scope, fields, kind, json_object_get(fields, "subselect"));
    if (!subquery)
        return NULL;
    if (kind == SUBQUERY_ANY)
        return bind_quantified(scope, fields, subquery);
    if (kind == SUBQUERY_SCALAR && subquery->plan->schema.count != 1)
        return fail_not_one_column(scope, fields);
    return finish(scope, fields, subquery);
}
