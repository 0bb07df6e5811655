/* Binds calls of set-returning functions, as items of FROM and in the select list. */
#include "binder.h"
#include "freshet/expr/set_function.h"

static const Expr *resolve_call(Scope *scope, const json_t *fields, const char *name)
{
    const json_t *nodes = json_object_get(fields, "args");
    if (!bind_only_fields(scope, fields, "funcname args funcformat"))
        return NULL;
    scope->set_call_error = "nested set-returning functions are not supported";
    const Expr **args = bind_list(scope, nodes);
    scope->set_call_error = NULL;
    if (!args)
        return NULL;
    const Expr *call = expr_set_function(scope->cx, name, args, json_array_size(nodes));
    return bind_locate_error(scope, call, field_position(fields), nodes, NULL);
}

/*
 * This only returns the call. plan_project adds its expand node where the SELECT first computes it.
 */
const Expr *bind_set_call(Scope *scope, const json_t *fields, const char *name)
{
    size_t position = field_position(fields);
    const char *clause = scope->no_windows_in ? scope->no_windows_in : scope->no_aggregates_in;
    if (scope->set_call_error)
        return bind_fail(scope, position, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s",
                         scope->set_call_error);
    if (!scope->set_calls_allowed)
        return bind_fail(scope, position, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "set-returning functions are not allowed %s%s", clause ? "in " : "here",
                         clause ? clause : "");
    const Expr *call = resolve_call(scope, fields, name);
    if (!call)
        return NULL;
    if (set_function_of(call)->key_name)
        return bind_refuse(scope, position,
                           arena_printf(scope->cx->arena, "%s() outside FROM", name));
    if (scope->set_call && !expr_equal(scope->set_call, call))
        return bind_refuse(scope, position, "a second set-returning function outside FROM");
    if (!scope->set_call && scope->outputs_are_bound)
        return bind_refuse(scope, position,
                           "a set-returning function that is not in the select list");
    scope->set_call = call;
    return call;
}

static const Expr *bind_item_call(Scope *scope, const json_t *node)
{
    const json_t *fields = node_as(node, "FuncCall");
    const char *name = builtin_name(json_object_get(fields, "funcname"));
    if (!name || !set_function_exists(name))
        return bind_refuse(
            scope, node_start(node),
            arena_printf(scope->cx->arena, "%s() in FROM", column_name_of(scope, node)));
    if (strcmp(name, "unnest") == 0 && json_array_size(json_object_get(fields, "args")) > 1)
        return bind_refuse(scope, node_start(node), "unnest() of several arrays");
    scope->no_aggregates_in = "functions in FROM";
    return resolve_call(scope, fields, name);
}

/* A function in FROM is bound like a LATERAL subquery, whether or not LATERAL is written. */
const PlanNode *bind_function_item(Scope *scope, const json_t *fields, Relation *relation)
{
    ExprContext *cx = scope->cx;
    const json_t *pair = node_fields(json_array_get(json_object_get(fields, "functions"), 0));
    const json_t *node = json_array_get(json_object_get(pair, "items"), 0);
    if (!bind_only_fields(scope, fields, "lateral ordinality functions alias") ||
        !bind_count_select(scope, node_start(node)))
        return NULL;
    Scope inner = { .binder = scope->binder,
                    .cx = cx,
                    .ctes = scope->ctes,
                    .input = plan_one_row(cx),
                    .outer = scope->lateral ? scope->lateral : scope->outer };
    const Expr *call = bind_item_call(&inner, node);
    const PlanNode *rows = call ? subqueries_lower(cx, inner.input, (ExprList){ &call, 1 }) : NULL;
    if (!rows)
        return NULL;

    const SetFunction *function = set_function_of(call);
    const PlanNode *plan = plan_expand(cx, rows, call, false);
    size_t count = set_function_width(function) + field_flag(fields, "ordinality");
    const char **names = plan_names(cx->arena, plan) + rows->schema.count;
    const char *alias = field_text(json_object_get(fields, "alias"), "aliasname");
    if (alias && !function->value_name)
        names[0] = arena_strdup(cx->arena, alias);
    relation->name = function->function.name;
    relation->is_scalar = count == 1;
    size_t ordinality = set_function_width(function);
    relation->order = (RowOrder){
        .kind = ORDER_IMPLIED,
        .rows = plan_project(cx, plan, plan_columns(cx, plan) + rows->schema.count, names,
                             ordinality + 1),
    };
    *ARENA_PUSH(cx->arena, relation->order.keys, relation->order.key_count) =
        (OrderKey){ .column = ordinality };
    return plan_project(cx, plan, plan_columns(cx, plan) + rows->schema.count, names, count);
}

const PlanNode *plan_lateral_call(ExprContext *cx, JoinKind kind, const PlanNode *left,
                                  const Subquery *right, const Expr *condition)
{
    const PlanNode *top = right->plan;
    const PlanNode *expand = top->kind == PLAN_PROJECT ? top->inputs[0] : top;
    ExprList terms = { 0 };
    if (condition)
        rewrite_split(cx->arena, condition, &terms);
    if (expand->kind != PLAN_EXPAND || expand->inputs[0]->kind != PLAN_ONE_ROW ||
        expand->expand.pads || (kind != JOIN_INNER && terms.count > 0))
        return NULL;
    size_t width = left->schema.count + top->schema.count;
    size_t *columns = ARENA_NEW(cx->arena, size_t, width);
    for (size_t i = 0; i < width; i++)
        columns[i] = i;
    for (size_t i = 0; top != expand && i < top->schema.count; i++) {
        if (top->exprs[i]->kind != EXPR_COLUMN)
            return NULL;
        columns[left->schema.count + i] = left->schema.count + top->exprs[i]->column;
    }
    const Expr *call =
        subquery_substitute(cx, right, expand->expand.call, right->arguments.items, NULL);
    const PlanNode *pairs =
        plan_select(cx, plan_expand(cx, left, call, kind != JOIN_INNER), columns, width);
    return condition ? plan_filter(cx, pairs, condition) : pairs;
}
