/* Turns a query's text into its plan: parses it, binds it, names the columns and optimises it. */
#include "freshet/types/collation.h"
#include "sql/bind/binder.h"

/* Where an output column is written. After a star has expanded, that is only known roughly. */
static size_t column_position(const json_t *select, size_t column, size_t column_count)
{
    const json_t *targets = json_object_get(node_fields(select), "targetList");
    size_t from_end = MIN(column_count - column, json_array_size(targets));
    return node_start(json_array_get(targets, json_array_size(targets) - from_end));
}

static bool name_columns(const QueryInput *input, const json_t *select, const Schema *schema,
                         const char **names, ExprContext *cx)
{
    if (input->column_name_count > schema->count)
        return error_set(cx->err, SQLSTATE_SYNTAX_ERROR, "too many column names were specified");
    for (size_t i = 0; i < schema->count; i++) {
        names[i] = i < input->column_name_count ? arena_strdup(cx->arena, input->column_names[i])
                                                : schema->columns[i].name;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(names[earlier], names[i]) != 0)
                continue;
            error_fill(cx->err, SQLSTATE_DUPLICATE_COLUMN, "column \"%s\" specified more than once",
                       names[i]);
            error_hint(cx->err, "Use AS to give output column %zu or %zu another name.",
                       earlier + 1, i + 1);
            cx->err->position = column_position(select, i, schema->count);
            return false;
        }
    }
    return true;
}

static bool check_collations(const json_t *select, const Schema *schema, const char **names,
                             Error *err)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (collation_check(schema->columns[i].type.collation, "the result", err))
            continue;
        error_context(err, "column \"%s\"", names[i]);
        err->position = column_position(select, i, schema->count);
        return false;
    }
    return true;
}

/* bind/row_order.c explains why binding can take two passes. */
static const PlanNode *bind_query(ExprContext *cx, const QueryInput *input, const json_t *select)
{
    Binder first = { .cx = cx, .input = input };
    const PlanNode *plan = bind_select(&first, NULL, select);
    if (!plan || !first.reads_an_order)
        return plan;
    Binder second = { .cx = cx, .input = input, .uses = first.uses, .use_count = first.use_count };
    return bind_select(&second, NULL, select);
}

const PlanNode *query_plan(Arena *arena, const QueryInput *input, Error *err)
{
    json_t *statements = parse_sql(bytes_str(input->text), err);
    if (!statements)
        return NULL;
    ExprContext cx = {
        .arena = arena,
        .zone = input->zone,
        .err = err,
        .collation = input->collation,
        .types = input->types,
    };
    const json_t *select = parse_only_select(statements, err);
    const PlanNode *plan = select ? bind_query(&cx, input, select) : NULL;
    const char **names = plan ? ARENA_NEW(arena, const char *, plan->schema.count) : NULL;
    bool named = plan && name_columns(input, select, &plan->schema, names, &cx) &&
                 check_collations(select, &plan->schema, names, err);
    json_decref(statements);
    if (!named)
        return NULL;
    plan = plan_with_thresholds(&cx, plan_with_clock(&cx, plan_optimize(&cx, plan)));
    plan = plan_rename(&cx, plan, names);
    plan_assign_collations(&cx, plan);
    if (input->uses_collation)
        *input->uses_collation = cx.uses_default_collation;
    return collation_check_usable(cx.unusable_collation, err) ? plan : NULL;
}
