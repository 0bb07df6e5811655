/* The steps from a query's text to its plan: parse, bind, name the columns, improve. */
#include "binder.h"

static const json_t *only_select(const json_t *statements, Error *err)
{
    const json_t *first = json_array_get(statements, 0);
    const json_t *second = json_array_get(statements, 1);
    if (node_as(first, "SelectStmt") && !second)
        return first;
    error_fill(err, SQLSTATE_SYNTAX_ERROR, "the query must be one SELECT statement");
    err->position = second ? node_start(second) : 1;
    return NULL;
}

static bool name_columns(const QueryInput *input, const Schema *schema, const char **names,
                         ExprContext *cx)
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
            return false;
        }
    }
    return true;
}

const PlanNode *query_plan(Arena *arena, const QueryInput *input, Error *err)
{
    json_t *statements = parse_sql(bytes_str(input->text), err);
    if (!statements)
        return NULL;
    ExprContext cx = { .arena = arena, .zone = input->zone, .err = err };
    Binder binder = { .cx = &cx, .input = input };
    const json_t *select = only_select(statements, err);
    const PlanNode *plan = select ? bind_select(&binder, NULL, select) : NULL;
    json_decref(statements);
    if (!plan)
        return NULL;

    const char **names = ARENA_NEW(arena, const char *, plan->schema.count);
    if (!name_columns(input, &plan->schema, names, &cx))
        return NULL;
    return plan_rename(&cx, prune_columns(&cx, push_filters(&cx, plan)), names);
}
