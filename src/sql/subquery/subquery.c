/*
 * Builds the expressions that stand for a subquery and its parameters, and searches plans for them.
 */
#include "subquery.h"

static const Function exists_function = { .name = "EXISTS", .nulls = NULLS_NEVER };
static const Function value_function = { .name = "subquery", .nulls = NULLS_ANY_TIME };

Subquery *subquery_new(Arena *arena, SubqueryKind kind, size_t number, size_t position)
{
    Subquery *subquery = ARENA_NEW(arena, Subquery, 1);
    *subquery = (Subquery){ .kind = kind,
                            .number = number,
                            .position = position,
                            .parameter = { .name = "parameter", .nulls = NULLS_ANY_TIME } };
    return subquery;
}

/* A parameter is always nullable, since grouping sets may later make its argument NULL. */
const Expr *subquery_parameter_at(ExprContext *cx, const Subquery *subquery, size_t index)
{
    const Expr *argument = subquery->arguments.items[index];
    Expr *parameter = ARENA_NEW(cx->arena, Expr, 1);
    *parameter = (Expr){ .kind = EXPR_CALL,
                         .type = argument->type,
                         .nullable = true,
                         .column = index,
                         .function = &subquery->parameter,
                         .collation_is_explicit = argument->collation_is_explicit };
    return parameter;
}

const Expr *subquery_parameter(ExprContext *cx, Subquery *subquery, const Expr *argument)
{
    return subquery_parameter_at(cx, subquery,
                                 expr_list_find_or_add(cx->arena, &subquery->arguments, argument));
}

const Expr *subquery_call(ExprContext *cx, const Subquery *subquery)
{
    bool is_scalar = subquery->kind == SUBQUERY_SCALAR;
    bool is_exists = subquery->kind == SUBQUERY_EXISTS;
    Expr *call = ARENA_NEW(cx->arena, Expr, 1);
    *call = (Expr){ .kind = EXPR_CALL,
                    .type = is_scalar ? subquery->plan->schema.columns[0].type : type_of(TYPE_BOOL),
                    .nullable = !is_exists,
                    .arg_count = subquery->arguments.count,
                    .column = subquery->number,
                    .function = is_exists ? &exists_function : &value_function,
                    .prepared = subquery };
    return expr_with_args(cx, call, subquery->arguments.items);
}

const Subquery *subquery_of(const Expr *expr)
{
    bool is_call = expr->function == &exists_function || expr->function == &value_function;
    return is_call ? expr->prepared : NULL;
}

const Subquery *subquery_find(const Expr *expr)
{
    const Subquery *found = subquery_of(expr);
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = subquery_find(expr->args[i]);
    return found;
}

/* The expressions that the node itself evaluates. */
static ExprList exprs_of(const PlanNode *plan)
{
    switch (plan->kind) {
    case PLAN_FILTER:
        return (ExprList){ (const Expr **)&plan->condition, 1 };
    case PLAN_PROJECT:
        return (ExprList){ plan->exprs, plan->schema.count };
    case PLAN_JOIN:
        return (ExprList){ (const Expr **)&plan->join->condition, 1 };
    case PLAN_EXPAND:
        return (ExprList){ (const Expr **)&plan->expand.call, 1 };
    case PLAN_VALUES:
    case PLAN_UNION:
    case PLAN_INTERSECT_EXCEPT:
    case PLAN_THRESHOLD:
    case PLAN_SHARED:
    case PLAN_SCAN:
    case PLAN_ONE_ROW:
    case PLAN_AGGREGATE:
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
    case PLAN_KIND_COUNT:
        break;
    }
    return (ExprList){ 0 };
}

bool subquery_is_read_by(const Subquery *subquery, const Expr *expr, bool *used)
{
    bool found = expr->function == &subquery->parameter;
    if (found && used)
        used[expr->column] = true;
    for (size_t i = 0; (used || !found) && i < expr->arg_count; i++)
        found |= subquery_is_read_by(subquery, expr->args[i], used);
    return found;
}

bool subquery_correlates(const Subquery *subquery, const PlanNode *plan, bool *used)
{
    ExprList exprs = exprs_of(plan);
    bool found = false;
    for (size_t i = 0; (used || !found) && i < exprs.count; i++)
        found |= subquery_is_read_by(subquery, exprs.items[i], used);
    for (size_t i = 0; (used || !found) && i < plan->input_count; i++)
        found |= subquery_correlates(subquery, plan->inputs[i], used);
    return found;
}

static bool is_single_join(const PlanNode *plan)
{
    return plan->kind == PLAN_JOIN && plan->join->kind == JOIN_SINGLE;
}

static bool expr_can_fail(const Expr *expr)
{
    bool is_test = expr->kind == EXPR_CALL && expr->arg_count > 0 && expr->type.id == TYPE_BOOL &&
                   strchr("<=>", expr->function->name[0]);
    if (expr->kind == EXPR_CALL && expr->arg_count > 0 && !is_test)
        return !infer_only_compares(expr);
    bool found = false;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = expr_can_fail(expr->args[i]);
    return found;
}

bool subquery_can_fail(const PlanNode *plan)
{
    ExprList exprs = exprs_of(plan);
    bool found = is_single_join(plan);
    for (size_t i = 0; !found && i < exprs.count; i++)
        found = expr_can_fail(exprs.items[i]);
    for (size_t i = 0; !found && i < plan->input_count; i++)
        found = subquery_can_fail(plan->inputs[i]);
    return found;
}

bool subquery_has_single_join(const PlanNode *plan)
{
    bool found = is_single_join(plan);
    for (size_t i = 0; !found && i < plan->input_count; i++)
        found = subquery_has_single_join(plan->inputs[i]);
    return found;
}

typedef struct Substitution {
    const Subquery *subquery;
    const Expr **values;
    const Expr **columns;
} Substitution;

static const Expr *substitute(const Expr *expr, void *context)
{
    const Substitution *with = context;
    if (expr->kind == EXPR_COLUMN && with->columns)
        return with->columns[expr->column];
    if (expr->function == &with->subquery->parameter && with->values)
        return with->values[expr->column];
    return NULL;
}

const Expr *subquery_substitute(ExprContext *cx, const Subquery *subquery, const Expr *expr,
                                const Expr **values, const Expr **columns)
{
    return rewrite_expr(cx, expr, substitute, &(Substitution){ subquery, values, columns });
}

/* Stops counting once it is past `limit`. */
static size_t count_nodes(const PlanNode *plan, size_t limit)
{
    size_t count = 1;
    for (size_t i = 0; i < plan->input_count && count <= limit; i++)
        count += count_nodes(plan->inputs[i], limit - count);
    return count;
}

const PlanNode *subquery_bounded(ExprContext *cx, const Subquery *subquery, const PlanNode *plan)
{
    if (!plan || count_nodes(plan, MAX_SUBQUERY_NODES) <= MAX_SUBQUERY_NODES)
        return plan;
    return subquery_refuse(cx, subquery,
                           arena_printf(cx->arena,
                                        "a subquery that makes a plan of more than %d operators",
                                        MAX_SUBQUERY_NODES));
}

void *subquery_refuse(ExprContext *cx, const Subquery *subquery, const char *construct)
{
    error_fill(cx->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s is not supported", construct);
    cx->err->position = subquery->position;
    return NULL;
}
