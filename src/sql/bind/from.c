/* Binds WITH and FROM: the relations that a SELECT reads, and their names. */
#include "binder.h"
#include "freshet/base/suggest.h"
#include "generated.h"

const char **bind_aliases(const Scope *scope, const char **names, size_t count,
                          const json_t *aliases, const char *what, const char *name)
{
    size_t alias_count = json_array_size(aliases);
    if (alias_count > count)
        return bind_fail(scope, 0, SQLSTATE_INVALID_COLUMN_REFERENCE,
                         "%s \"%s\" has %zu columns available but %zu columns specified", what,
                         name, count, alias_count);
    Arena *arena = scope->cx->arena;
    const char **renamed = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        renamed[i] = i < alias_count ? arena_strdup(arena, node_string(json_array_get(aliases, i)))
                                     : names[i];
    return renamed;
}

/* Searches from `cte` up to but not including `end`. */
static const Cte *find_cte(const Cte *cte, const Cte *end, const char *name)
{
    for (; cte != end; cte = cte->next) {
        if (strcmp(cte->name, name) == 0)
            return cte;
    }
    return NULL;
}

/*
 * MATERIALIZED changes no result, so it is ignored. A WITH query is shared if it has several
 * readers.
 */
static const Cte *bind_cte(Scope *scope, const json_t *fields, const Cte *outer)
{
    if (!bind_only_fields(scope, fields, "ctename aliascolnames ctematerialized ctequery"))
        return NULL;
    Cte *cte = ARENA_NEW(scope->cx->arena, Cte, 1);
    cte->name = field_text(fields, "ctename");
    cte->next = scope->ctes;
    if (find_cte(scope->ctes, outer, cte->name))
        return bind_fail(scope, field_position(fields), SQLSTATE_DUPLICATE_ALIAS,
                         "WITH query name \"%s\" specified more than once", cte->name);
    cte->plan = bind_select(scope->binder, scope->ctes, json_object_get(fields, "ctequery"));
    if (!cte->plan)
        return NULL;
    size_t width = cte->plan->schema.count;
    cte->order = scope->binder->order;
    cte->plan = cte->order.rows = plan_share(scope->cx, cte->order.rows);
    if (cte->plan->schema.count > width)
        cte->plan = plan_first_columns(scope->cx, cte->plan, width);
    cte->column_names =
        bind_aliases(scope, plan_names(scope->cx->arena, cte->plan), cte->plan->schema.count,
                     json_object_get(fields, "aliascolnames"), "WITH query", cte->name);
    if (!cte->column_names) {
        scope->cx->err->position = field_position(fields);
        return NULL;
    }
    return cte;
}

bool bind_with(Scope *scope, const json_t *with)
{
    if (!bind_only_fields(scope, with, "ctes recursive"))
        return false;
    const json_t *list = json_object_get(with, "ctes");
    for (size_t i = 0; field_flag(with, "recursive") && i < json_array_size(list); i++) {
        Cte *unbound = ARENA_NEW(scope->cx->arena, Cte, 1);
        unbound->name = field_text(node_fields(json_array_get(list, i)), "ctename");
        unbound->next = scope->ctes;
        scope->ctes = unbound;
    }
    const Cte *outer = scope->ctes;
    for (size_t i = 0; i < json_array_size(list); i++) {
        scope->ctes = bind_cte(scope, node_fields(json_array_get(list, i)), outer);
        if (!scope->ctes)
            return false;
    }
    return true;
}

static const SourceDef *relation_at(const QueryInput *input, size_t index)
{
    return index < input->source_count ? &input->sources[index]
                                       : input->tables[index - input->source_count];
}

static const SourceDef *find_source(const Scope *scope, const json_t *fields)
{
    const QueryInput *input = scope->binder->input;
    const char *schema = field_text(fields, "schemaname");
    const char *name = field_text(fields, "relname");
    for (size_t i = 0; i < input->source_count + input->table_count; i++) {
        const SourceDef *source = relation_at(input, i);
        if (strcmp(source->name.name, name) == 0 &&
            strcmp(source->name.schema, schema ? schema : "public") == 0)
            return source;
    }

    bind_fail(scope, field_position(fields), SQLSTATE_UNDEFINED_TABLE,
              "relation \"%s%s%s\" does not exist", schema ? schema : "", schema ? "." : "", name);
    Suggestion nearest = { .typed = name };
    for (const Cte *cte = scope->ctes; cte; cte = cte->next)
        suggestion_offer(&nearest, cte->name);
    for (size_t i = 0; i < input->source_count + input->table_count; i++) {
        const Name *known = &relation_at(input, i)->name;
        suggestion_offer(&nearest, known->name);
        if (nearest.best == known->name)
            nearest.best = known->display;
    }
    suggestion_hint(&nearest, scope->cx->err);
    return NULL;
}

/*
 * ONLY, which clears "inh", is ignored because a source has no child tables. So is the name of a
 * database, as in shop.public.orders, because all sources are in one.
 */
static const PlanNode *bind_named(Scope *scope, const json_t *fields, Relation *relation)
{
    if (!bind_only_fields(scope, fields, "catalogname schemaname relname inh relpersistence alias"))
        return NULL;
    relation->name = field_text(fields, "relname");
    const Cte *cte =
        field_text(fields, "schemaname") ? NULL : find_cte(scope->ctes, NULL, relation->name);
    if (cte && !cte->plan)
        return bind_refuse(scope, field_position(fields),
                           "a reference of WITH RECURSIVE to itself or to a later query");
    if (cte) {
        relation->column_names = cte->column_names;
        relation->order = cte->order;
        return cte->plan;
    }
    relation->source = find_source(scope, fields);
    return relation->source ? bind_source_rows(scope->cx, relation->source) : NULL;
}

static const PlanNode *bind_subquery(Scope *scope, const json_t *fields, Relation *relation)
{
    if (!bind_only_fields(scope, fields, "subquery alias lateral"))
        return NULL;
    relation->is_lateral = field_flag(fields, "lateral");
    bool can_reference_left = relation->is_lateral && scope->lateral;
    const PlanNode *plan = bind_select_within(
        scope, can_reference_left ? scope->lateral : outer_for_error_hints(scope),
        json_object_get(fields, "subquery"));
    relation->order = scope->binder->order;
    return plan;
}

const PlanNode *bind_item(Scope *scope, const json_t *node)
{
    const json_t *fields = node_fields(node);
    if (node_as(node, "JoinExpr"))
        return bind_join(scope, fields);
    Relation relation = { 0 };
    const PlanNode *plan =
        node_as(node, "RangeVar")         ? bind_named(scope, fields, &relation)
        : node_as(node, "RangeFunction")  ? bind_function_item(scope, fields, &relation)
        : node_as(node, "RangeSubselect") ? bind_subquery(scope, fields, &relation)
                                          : bind_refuse_node(scope, node);
    if (!plan)
        return NULL;
    relation.column_count = plan->schema.count;
    if (!relation.column_names)
        relation.column_names = plan_names(scope->cx->arena, plan);

    const json_t *alias = json_object_get(fields, "alias");
    if (alias) {
        relation.hidden_name = relation.name;
        relation.name = field_text(alias, "aliasname");
        relation.column_names =
            bind_aliases(scope, relation.column_names, relation.column_count,
                         json_object_get(alias, "colnames"), "table", relation.name);
        if (!relation.column_names)
            return NULL;
    }
    plan = order_add_item(scope, &relation, plan);
    *ARENA_PUSH(scope->cx->arena, scope->relations, scope->relation_count) = relation;
    return plan;
}

bool bind_from(Scope *scope, const json_t *items)
{
    scope->input = items ? bind_item(scope, json_array_get(items, 0)) : plan_one_row(scope->cx);
    for (size_t i = 1; scope->input && i < json_array_size(items); i++) {
        if (!bind_next_item(scope, json_array_get(items, i)))
            return false;
    }
    order_finish_from(scope);
    return scope->input != NULL;
}
