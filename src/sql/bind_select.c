/* One SELECT: its list of outputs, and the order in which its clauses are bound and applied. */
#include "binder.h"

static bool add_target(Scope *scope, Target target, size_t position)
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

static bool bind_target(Scope *scope, const json_t *node, const char *name, Target *out)
{
    scope->aggregate_position = 0;
    const Expr *expr = bind_known_type(scope, bind_expr(scope, node));
    *out = (Target){ .name = name, .expr = expr, .aggregate_position = scope->aggregate_position };
    return expr != NULL;
}

static bool add_columns_of(Scope *scope, const Relation *relation, size_t position)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        Target target = { .name = relation->column_names[i],
                          .expr = scope_column(scope, relation->first_column + i, position) };
        if (!add_target(scope, target, position))
            return false;
    }
    return true;
}

static bool expand_star(Scope *scope, const json_t *reference)
{
    size_t position = field_position(reference);
    if (json_array_size(json_object_get(reference, "fields")) > 1) {
        const Relation *relation = scope_qualifier(scope, reference);
        return relation && add_columns_of(scope, relation, position);
    }
    if (scope->relation_count == 0) {
        bind_fail(scope, position, SQLSTATE_SYNTAX_ERROR,
                  "SELECT * with no tables specified is not valid");
        return false;
    }
    for (size_t i = 0; i < scope->relation_count; i++) {
        if (!add_columns_of(scope, &scope->relations[i], position))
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
    const char *name = arena_strdup(scope->cx->arena, written ? written : column_name_of(node));
    Target target;
    return bind_target(scope, node, name, &target) &&
           add_target(scope, target, field_position(fields));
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
    /* Given both, GROUP BY means the input column and ORDER BY the output. */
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
    if (!bind_charge(scope, node, 1))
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

static bool is_target(const Scope *scope, const Expr *expr)
{
    for (size_t i = 0; i < scope->target_count; i++) {
        if (expr_equal(scope->targets[i].expr, expr))
            return true;
    }
    return false;
}

/*
 * A table has no order, so ORDER BY is only checked. Its expressions become hidden targets, which
 * must obey the grouping; `first_hidden` is where the first of them was written.
 */
static bool bind_order_by(Scope *scope, const json_t *items, size_t *first_hidden)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *fields = node_fields(json_array_get(items, i));
        const json_t *node = json_object_get(fields, "node");
        size_t output;
        if (!bind_only_fields(scope, fields, "node sortby_dir sortby_nulls") ||
            !bind_target_reference(scope, node, "ORDER BY", &output))
            return false;
        Target target = output == NO_COLUMN ? (Target){ 0 } : scope->targets[output];
        if ((!target.expr && !bind_target(scope, node, NULL, &target)) ||
            !bind_check_ordering(scope, target.expr, node_start(node)))
            return false;
        if (is_target(scope, target.expr))
            continue;
        if (!add_target(scope, target, node_start(node)))
            return false;
        if (!*first_hidden)
            *first_hidden = node_start(node);
    }
    return true;
}

static bool check_distinct(const Scope *scope, const json_t *clause, size_t first_hidden)
{
    if (node_fields(json_array_get(clause, 0)))
        bind_refuse(scope, node_start(clause), "DISTINCT ON");
    else if (clause && first_hidden)
        bind_fail(scope, first_hidden, SQLSTATE_INVALID_COLUMN_REFERENCE,
                  "for SELECT DISTINCT, ORDER BY expressions must appear in select list");
    else
        return true;
    return false;
}

static const PlanNode *bind_where(Scope *scope, const json_t *node)
{
    if (!node)
        return scope->input;
    scope->no_aggregates_in = "WHERE";
    const Expr *condition = bind_condition(scope, node, "WHERE");
    scope->no_aggregates_in = NULL;
    return condition ? plan_filter(scope->cx, scope->input, condition) : NULL;
}

static bool bind_having(Scope *scope, const json_t *node)
{
    scope->having = node ? bind_condition(scope, node, "HAVING") : NULL;
    return !node || scope->having;
}

static const PlanNode *plan_outputs(const Scope *scope, const PlanNode *rows, bool distinct)
{
    size_t count = scope->output_count;
    const Expr **exprs = ARENA_NEW(scope->cx->arena, const Expr *, count);
    const char **names = ARENA_NEW(scope->cx->arena, const char *, count);
    size_t *all = ARENA_NEW(scope->cx->arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        exprs[i] = scope->targets[i].expr;
        names[i] = scope->targets[i].name;
        all[i] = i;
    }
    const PlanNode *plan = plan_project(scope->cx, rows, exprs, names, count);
    if (distinct)
        plan = plan_aggregate(scope->cx, plan, all, count, NULL, 0);
    return plan_rename(scope->cx, plan, names);
}

static const PlanNode *bind_clauses(Scope *scope, const json_t *fields)
{
    if (!bind_with(scope, json_object_get(fields, "withClause")) ||
        !bind_from(scope, json_object_get(fields, "fromClause")) ||
        !bind_outputs(scope, json_object_get(fields, "targetList")))
        return NULL;
    const json_t *group_by = json_object_get(fields, "groupClause");
    const json_t *distinct = json_object_get(fields, "distinctClause");
    size_t first_hidden = 0;
    const PlanNode *rows = bind_where(scope, json_object_get(fields, "whereClause"));
    if (!rows || !bind_having(scope, json_object_get(fields, "havingClause")) ||
        !bind_order_by(scope, json_object_get(fields, "sortClause"), &first_hidden) ||
        !bind_group_by(scope, fields) || !check_distinct(scope, distinct, first_hidden))
        return NULL;
    for (size_t i = 0; distinct && i < scope->output_count; i++) {
        if (!bind_check_equality(scope, scope->targets[i].expr, scope->targets[i].position))
            return NULL;
    }
    if (distinct && scope->output_count == 0)
        return bind_fail(scope, node_start(fields), SQLSTATE_SYNTAX_ERROR,
                         "SELECT DISTINCT must have at least one column");
    if (group_by || scope->having || scope->call_count > 0)
        rows = bind_grouping(scope, rows);
    return rows ? plan_outputs(scope, rows, distinct != NULL) : NULL;
}

const PlanNode *bind_select(Binder *binder, const Cte *ctes, const json_t *node)
{
    Scope scope = { .binder = binder, .cx = binder->cx, .ctes = ctes };
    const json_t *fields = node_as(node, "SelectStmt");
    if (!fields)
        return bind_refuse_node(&scope, node);
    if (++binder->select_count > MAX_SELECTS)
        return bind_fail(&scope, node_start(node), SQLSTATE_TOO_COMPLEX,
                         "query has more than %d SELECTs", MAX_SELECTS);
    if (!field_is(fields, "op", "SETOP_NONE"))
        return bind_refuse(&scope, node_start(json_object_get(fields, "rarg")),
                           field_text(fields, "op") + strlen("SETOP_"));
    if (!bind_only_fields(&scope, fields,
                          "withClause distinctClause targetList fromClause whereClause groupClause "
                          "groupDistinct havingClause sortClause limitOption op"))
        return NULL;
    return bind_clauses(&scope, fields);
}
