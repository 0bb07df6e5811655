/*
 * Computes a source's generated columns, in a projection over its scan.
 *
 * PostgreSQL's streamed events lack such a column, and the mirror then has NULL. Other databases
 * send its value, which their own rules have computed. So the stored value is used if there is one.
 */
#include "generated.h"

#include "binder.h"
#include "freshet/expr/function.h"
#include "freshet/types/named.h"

#define CLAUSE "column generation expressions"

/*
 * PostgreSQL allows none of these in a generated column. So concat shows that the expression is
 * another database's, where it treats NULL differently.
 */
static const Function *find_mutable_call(const Expr *expr)
{
    const Function *function = expr->function;
    if (function &&
        ((function->flags & (FN_CLOCK | FN_ID | FN_SET)) ||
         strncmp(function->name, "concat", 6) == 0 || strcmp(function->name, "format") == 0))
        return function;
    const Function *found = NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = find_mutable_call(expr->args[i]);
    return found;
}

static const Expr *bind_over_scan(ExprContext *cx, const SourceDef *source, const PlanNode *scan,
                                  const json_t *node)
{
    QueryInput no_relations = { 0 };
    Binder binder = { .cx = cx, .input = &no_relations };
    Relation relation = { .name = source->name.name,
                          .source = source,
                          .column_names = plan_names(cx->arena, scan),
                          .column_count = scan->schema.count };
    Scope scope = { .binder = &binder,
                    .cx = cx,
                    .input = scan,
                    .relations = &relation,
                    .relation_count = 1,
                    .no_aggregates_in = CLAUSE };
    const Expr *expr = bind_expr(&scope, node);
    const Function *mutable = expr ? find_mutable_call(expr) : NULL;
    return mutable ? bind_fail(&scope, 0, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s is not immutable",
                               mutable->name)
                   : expr;
}

static bool has_subquery(const json_t *tree)
{
    bool found = node_as(tree, "SubLink");
    for (size_t i = 0; !found && i < json_array_size(tree); i++)
        found = has_subquery(json_array_get(tree, i));
    for (void *at = json_object_iter((json_t *)tree); !found && at;
         at = json_object_iter_next((json_t *)tree, at))
        found = has_subquery(json_object_iter_value(at));
    return found;
}

static const Expr *bind_generation(ExprContext *cx, const SourceDef *source, const PlanNode *scan,
                                   size_t column)
{
    const char *sql =
        arena_printf(cx->arena, "SELECT (%s)", source->column_options[column].generated_as);
    json_t *statements = parse_sql(bytes_str(sql), cx->err);
    const json_t *targets =
        json_object_get(node_fields(json_array_get(statements, 0)), "targetList");
    const json_t *node = json_object_get(node_fields(json_array_get(targets, 0)), "val");
    const Expr *expr = NULL;
    if (has_subquery(node))
        error_fill(cx->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "subqueries are not allowed in " CLAUSE);
    else if (statements)
        expr = bind_over_scan(cx, source, scan, node);
    json_decref(statements);
    return expr;
}

static const Expr *bind_value(ExprContext *cx, const SourceDef *source, const PlanNode *scan,
                              size_t column)
{
    Type type = source->schema.columns[column].type;
    const Expr *computed = bind_generation(cx, source, scan, column);
    computed = computed ? expr_cast(cx, computed, type_base(type), CAST_ASSIGNMENT) : NULL;
    const Expr *choices[] = { plan_column(cx, scan, column), computed };
    const Expr *either = computed ? expr_coalesce(cx, choices, COUNT_OF(choices)) : NULL;
    if (!either)
        return NULL;
    /* The column has its declared domain and collation, whatever those of the expression are. */
    Expr *value = arena_memdup(cx->arena, either, sizeof *either);
    value->type = type;
    value->collation = type.collation;
    value->collation_is_explicit = false;
    return value;
}

const PlanNode *bind_source_rows(ExprContext *cx, const SourceDef *source)
{
    const PlanNode *scan = plan_scan(cx, source);
    const Expr **exprs = NULL;
    for (size_t i = 0; i < source->schema.count; i++) {
        if (source_column_options(source, i).origin != COLUMN_GENERATED)
            continue;
        exprs = exprs ? exprs : plan_columns(cx, scan);
        if (!(exprs[i] = bind_value(cx, source, scan, i))) {
            error_context(cx->err, "generated column \"%s\"", source->schema.columns[i].name);
            cx->err->position = 0;
            return NULL;
        }
    }
    return exprs ? plan_project(cx, scan, exprs, plan_names(cx->arena, scan), scan->schema.count)
                 : scan;
}

const Expr *bind_generated(Arena *arena, const SourceDef *source, const TypeSet *types,
                           size_t column, Error *err)
{
    ExprContext cx = { .arena = arena, .err = err, .types = types };
    return bind_value(&cx, source, plan_scan(&cx, source), column);
}
