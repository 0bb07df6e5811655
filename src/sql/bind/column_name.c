/*
 * Names an output column that has no AS, as PostgreSQL does. A column or a function gives a strong
 * name. A cast or a CASE passes a strong name on. Without one, the outermost cast or CASE gives the
 * name.
 */
#include "binder.h"

static const char *last_name(const json_t *fields, const char *list)
{
    const json_t *names = json_object_get(fields, list);
    return node_string(json_array_get(names, json_array_size(names) - 1));
}

static const char *subquery_name(const Scope *scope, const json_t *fields)
{
    if (field_is(fields, "subLinkType", "EXISTS_SUBLINK"))
        return "exists";
    if (field_is(fields, "subLinkType", "ARRAY_SUBLINK"))
        return "array";
    for (size_t i = 0; i < scope->subquery_count; i++) {
        const Subquery *subquery = scope->subqueries[i].subquery;
        if (scope->subqueries[i].fields == fields && subquery->kind == SUBQUERY_SCALAR)
            return subquery->plan->schema.columns[0].name;
    }
    return NULL;
}

static const char *strong_name(const Scope *scope, const json_t *node)
{
    const json_t *fields = node_fields(node);
    if (node_as(node, "ColumnRef"))
        return last_name(fields, "fields");
    if (node_as(node, "FuncCall"))
        return last_name(fields, "funcname");
    if (node_as(node, "SubLink"))
        return subquery_name(scope, fields);
    if (node_as(node, "SQLValueFunction"))
        return session_value_name(fields);
    if (node_as(node, "GroupingFunc"))
        return "grouping";
    if (node_as(node, "CoalesceExpr"))
        return "coalesce";
    if (node_as(node, "MinMaxExpr"))
        return field_is(fields, "op", "IS_GREATEST") ? "greatest" : "least";
    if (node_as(node, "A_Expr"))
        return field_is(fields, "kind", "AEXPR_NULLIF") ? "nullif" : NULL;
    if (node_as(node, "A_ArrayExpr"))
        return "array";
    if (node_as(node, "TypeCast") || node_as(node, "CollateClause") ||
        node_as(node, "A_Indirection"))
        return strong_name(scope, json_object_get(fields, "arg"));
    if (node_as(node, "CaseExpr"))
        return strong_name(scope, json_object_get(fields, "defresult"));
    return NULL;
}

const char *column_name_of(const Scope *scope, const json_t *node)
{
    const char *name = strong_name(scope, node);
    if (name)
        return name;
    if (node_as(node, "CollateClause") || node_as(node, "A_Indirection"))
        return column_name_of(scope, json_object_get(node_fields(node), "arg"));
    if (node_as(node, "TypeCast"))
        return last_name(json_object_get(node_fields(node), "typeName"), "names");
    return node_as(node, "CaseExpr") ? "case" : "?column?";
}
