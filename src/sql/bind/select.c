/* Binds one SELECT: its list of outputs, and then its other clauses in PostgreSQL's order. */
#include "binder.h"

static bool add_target(Scope *scope, TargetEntry target, size_t position)
{
    if (scope->target_count == MAX_COLUMNS) {
        bind_fail(scope, position, SQLSTATE_TOO_MANY_COLUMNS,
                  "target lists can have at most %d entries", MAX_COLUMNS);
        return false;
    }
    target.position = position;
    *ARENA_PUSH(scope->cx->arena, scope->targets, scope->target_count) = target;
    return true;
}

static bool bind_target(Scope *scope, const json_t *node, TargetEntry *out)
{
    scope->aggregate_position = 0;
    scope->set_calls_allowed = true;
    const Expr *written = bind_expr(scope, node);
    scope->set_calls_allowed = false;
    const Expr *expr = bind_default_to_text(scope, written);
    *out = (TargetEntry){ .expr = expr,
                          .aggregate_position = scope->aggregate_position,
                          .literal = expr == written ? NULL : written,
                          .has_explicit_collation = expr && expr->collation_is_explicit &&
                                                    type_is_collatable(expr->type.id) };
    return expr != NULL;
}

static bool add_columns_of(Scope *scope, OuterQuery *outer, const Relation *relation,
                           size_t position)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        TargetEntry target = { .name = relation->column_names[i],
                               .expr = outer
                                           ? outer_reference(outer, relation, i, position)
                                           : scope_relation_column(scope, relation, i, position) };
        if (!add_target(scope, target, position))
            return false;
    }
    return true;
}

static bool expand_star(Scope *scope, const json_t *reference)
{
    size_t position = field_position(reference);
    if (json_array_size(json_object_get(reference, "fields")) > 1) {
        OuterQuery *outer = scope_outer_of(scope, reference);
        const Relation *relation = scope_qualifier(outer ? outer->scope : scope, reference);
        return relation && add_columns_of(scope, outer, relation, position);
    }
    if (scope->relation_count == 0) {
        bind_fail(scope, position, SQLSTATE_SYNTAX_ERROR,
                  "SELECT * with no tables specified is not valid");
        return false;
    }
    for (size_t i = 0; i < scope->relation_count; i++) {
        const Relation *relation = &scope->relations[i];
        if (!relation->columns_are_hidden && !add_columns_of(scope, NULL, relation, position))
            return false;
    }
    return true;
}

static bool bind_output(Scope *scope, const json_t *fields)
{
    const json_t *node = json_object_get(fields, "val");
    if (reference_is_star(node_as(node, "ColumnRef")))
        return expand_star(scope, node_fields(node));
    const char *written = field_text(fields, "name");
    TargetEntry target;
    if (!bind_target(scope, node, &target))
        return false;
    target.name = arena_strdup(scope->cx->arena, written ? written : column_name_of(scope, node));
    return add_target(scope, target, field_position(fields));
}

static bool bind_outputs(Scope *scope, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!bind_output(scope, node_fields(json_array_get(list, i))))
            return false;
    }
    scope->output_count = scope->target_count;
    return true;
}

static bool find_output_named(Scope *scope, const json_t *reference, const char *clause,
                              size_t *out)
{
    const json_t *parts = json_object_get(reference, "fields");
    const char *name = json_array_size(parts) == 1 ? node_string(json_array_get(parts, 0)) : NULL;
    /*
     * If a name is both an input column and an output, GROUP BY means the input column and ORDER BY
     * the output.
     */
    if (!name || (strcmp(clause, "GROUP BY") == 0 && scope_has_column(scope, name)))
        return true;
    for (size_t i = 0; i < scope->output_count; i++) {
        if (strcmp(scope->targets[i].name, name) != 0)
            continue;
        if (*out != NO_COLUMN && !expr_equal(scope->targets[*out].expr, scope->targets[i].expr)) {
            bind_fail(scope, field_position(reference), SQLSTATE_AMBIGUOUS_COLUMN,
                      "%s \"%s\" is ambiguous", clause, name);
            return false;
        }
        *out = MIN(*out, i);
    }
    return true;
}

bool bind_target_reference(Scope *scope, const json_t *node, const char *clause, size_t *out)
{
    *out = NO_COLUMN;
    if (!bind_count_size(scope, node, 1))
        return false;
    if (!node_as(node, "A_Const"))
        return find_output_named(scope, node_as(node, "ColumnRef"), clause, out);
    int32_t ordinal;
    if (!node_integer(node, &ordinal))
        bind_fail(scope, node_start(node), SQLSTATE_SYNTAX_ERROR, "non-integer constant in %s",
                  clause);
    else if (ordinal < 1 || (size_t)ordinal > scope->output_count)
        bind_fail(scope, node_start(node), SQLSTATE_INVALID_COLUMN_REFERENCE,
                  "%s position %d is not in select list", clause, ordinal);
    else
        *out = (size_t)ordinal - 1;
    return *out != NO_COLUMN;
}

bool bind_sort_target(Scope *scope, const json_t *node, const char *clause, size_t *out)
{
    TargetEntry target;
    if (!bind_target_reference(scope, node, clause, out))
        return false;
    if (*out != NO_COLUMN)
        return true;
    if (!bind_target(scope, node, &target))
        return false;
    for (*out = 0; *out < scope->target_count; ++*out) {
        if (expr_equal(scope->targets[*out].expr, target.expr))
            return true;
    }
    return add_target(scope, target, node_start(node));
}

/* A table has no order, so this matters only to bind_top, and to the query around a subquery. */
static bool bind_order_by(Scope *scope, const json_t *items)
{
    Ordering *order = &scope->order;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *fields = node_fields(json_array_get(items, i));
        const json_t *node = json_object_get(fields, "node");
        OrderKey key = { .order = bind_key_order(fields) };
        if (!bind_only_fields(scope, fields, "node sortby_dir sortby_nulls") ||
            !bind_sort_target(scope, node, "ORDER BY", &key.column) ||
            !bind_check_ordering(scope, scope->targets[key.column].expr, node_start(node)))
            return false;
        *ARENA_PUSH(scope->cx->arena, order->keys, order->key_count) = key;
    }
    order->peer_count = order->key_count;
    return true;
}

static bool check_distinct(const Scope *scope, const json_t *select)
{
    if (scope->target_count > scope->output_count)
        return bind_fail(scope, scope->targets[scope->output_count].position,
                         SQLSTATE_INVALID_COLUMN_REFERENCE,
                         "for SELECT DISTINCT, ORDER BY expressions must appear in select list");
    for (size_t i = 0; i < scope->output_count; i++) {
        if (!bind_check_equality(scope, scope->targets[i].expr, scope->targets[i].position))
            return false;
    }
    return scope->output_count > 0 || bind_fail(scope, node_start(select), SQLSTATE_SYNTAX_ERROR,
                                                "SELECT DISTINCT must have at least one column");
}

static const PlanNode *bind_where(Scope *scope, const json_t *node)
{
    if (!node)
        return scope->input;
    scope->no_aggregates_in = "WHERE";
    const Expr *condition = bind_condition(scope, node, "WHERE");
    scope->no_aggregates_in = NULL;
    return condition ? subqueries_filter(scope->cx, scope->input, condition) : NULL;
}

static bool bind_having(Scope *scope, const json_t *node)
{
    scope->no_windows_in = "HAVING";
    scope->having = node ? bind_condition(scope, node, "HAVING") : NULL;
    scope->no_windows_in = NULL;
    return !node || scope->having;
}

static ExprList output_exprs(const Scope *scope)
{
    ExprList exprs = { 0 };
    for (size_t i = 0; i < scope->output_count; i++)
        build_append(scope->cx, &exprs, scope->targets[i].expr);
    return exprs;
}

static const char **output_names(const Scope *scope)
{
    const char **names = ARENA_NEW(scope->cx->arena, const char *, scope->output_count);
    for (size_t i = 0; i < scope->output_count; i++)
        names[i] = scope->targets[i].name;
    return names;
}

/* Rewrites the targets to read the result. */
static const PlanNode *plan_distinct(Scope *scope, const PlanNode *rows)
{
    ExprContext *cx = scope->cx;
    size_t count = scope->output_count;
    const char **names = output_names(scope);
    size_t *all = ARENA_NEW(cx->arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        all[i] = i;
    rows = plan_project(cx, rows, output_exprs(scope).items, names, count);
    rows = plan_rename(cx, plan_aggregate(cx, rows, all, count, NULL, 0), names);
    for (size_t i = 0; i < count; i++)
        scope->targets[i].expr = plan_column(cx, rows, i);
    order_forget_input(scope);
    return rows;
}

static const PlanNode *join_target_subqueries(Scope *scope, const PlanNode *rows)
{
    ExprList exprs = { 0 };
    for (size_t i = 0; i < scope->target_count; i++)
        build_append(scope->cx, &exprs, scope->targets[i].expr);
    rows = subqueries_lower(scope->cx, rows, exprs);
    for (size_t i = 0; i < scope->target_count; i++)
        scope->targets[i].expr = exprs.items[i];
    return rows;
}

/* Plans the clauses that apply after WHERE. */
static const PlanNode *plan_clauses(Scope *scope, const PlanNode *rows, bool grouped, bool distinct)
{
    rows = grouped ? bind_grouping(scope, rows) : rows;
    if (!rows)
        return NULL;
    size_t width = rows->schema.count;
    rows = subqueries_lower(scope->cx, rows, scope->window_inputs);
    rows = rows ? join_target_subqueries(scope, bind_windows(scope, rows)) : NULL;
    if (!rows)
        return NULL;
    if (distinct) {
        rows = plan_distinct(scope, rows);
        width = rows->schema.count;
    }
    rows = bind_top(scope, rows, width);
    return order_finish_select(scope, rows, output_exprs(scope), output_names(scope));
}

/* Binds the clauses that determine the output columns. */
static bool bind_body(Scope *scope, const json_t *fields)
{
    if (!field_is(fields, "op", "SETOP_NONE"))
        return bind_set_operation(scope, fields);
    if (json_object_get(fields, "valuesLists"))
        return bind_values(scope, json_object_get(fields, "valuesLists"));
    return bind_from(scope, json_object_get(fields, "fromClause")) &&
           bind_window_clause_start(scope, json_object_get(fields, "windowClause")) &&
           bind_outputs(scope, json_object_get(fields, "targetList"));
}

static bool check_set_operation_order_by(const Scope *scope, const json_t *fields)
{
    if (field_is(fields, "op", "SETOP_NONE") || scope->target_count == scope->output_count)
        return true;
    bind_fail(scope, scope->targets[scope->output_count].position, SQLSTATE_FEATURE_NOT_SUPPORTED,
              "invalid UNION/INTERSECT/EXCEPT ORDER BY clause");
    error_detail(scope->cx->err, "It can name only columns of the result.");
    return false;
}

/*
 * Leaves the outputs in the binder, for a set operation to read. A literal that was grouped or made
 * DISTINCT has been compared as text, so it can no longer take another type.
 */
static void expose_outputs(const Scope *scope, bool distinct)
{
    for (size_t i = 0; i < scope->output_count; i++) {
        if (distinct || scope->targets[i].is_group)
            scope->targets[i].literal = NULL;
    }
    scope->binder->outputs = scope->targets;
}

static const PlanNode *bind_clauses(Scope *scope, const json_t *fields)
{
    if (!bind_with(scope, json_object_get(fields, "withClause")) || !bind_body(scope, fields))
        return NULL;
    scope->outputs_are_bound = true;
    const json_t *distinct_on = json_object_get(fields, "distinctClause");
    bool distinct = distinct_on && !node_fields(json_array_get(distinct_on, 0));
    const PlanNode *rows = bind_where(scope, json_object_get(fields, "whereClause"));
    if (!rows || !bind_having(scope, json_object_get(fields, "havingClause")) ||
        !bind_order_by(scope, json_object_get(fields, "sortClause")) ||
        !check_set_operation_order_by(scope, fields) || !bind_group_by(scope, fields) ||
        !(distinct ? check_distinct(scope, fields) : bind_distinct_on(scope, distinct_on)) ||
        !bind_limit(scope, fields) || !bind_window_clause_finish(scope))
        return NULL;
    bool grouped = json_object_get(fields, "groupClause") || scope->having || scope->call_count > 0;
    expose_outputs(scope, distinct);
    order_describe_output(scope, grouped || distinct);
    return plan_clauses(scope, rows, grouped, distinct);
}

bool bind_count_select(Scope *scope, size_t position)
{
    return ++scope->binder->select_count <= MAX_SELECTS ||
           bind_fail(scope, position, SQLSTATE_TOO_COMPLEX, "query has more than %d SELECTs",
                     MAX_SELECTS);
}

const PlanNode *bind_select(Binder *binder, const Cte *ctes, const json_t *node)
{
    Scope scope = { .binder = binder, .cx = binder->cx, .ctes = ctes, .outer = binder->outer };
    const json_t *fields = node_as(node, "SelectStmt");
    if (!fields)
        return bind_refuse_node(&scope, node);
    if (!bind_count_select(&scope, node_start(node)) ||
        !bind_only_fields(&scope, fields,
                          "withClause distinctClause targetList fromClause whereClause groupClause "
                          "groupDistinct havingClause windowClause sortClause limitCount "
                          "limitOffset limitOption op all larg rarg valuesLists"))
        return NULL;
    order_start_select(&scope);
    return bind_clauses(&scope, fields);
}
