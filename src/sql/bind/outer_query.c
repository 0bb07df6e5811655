/*
 * Binds what a subquery takes from its enclosing queries: references to their columns, and
 * aggregates that belong to them.
 */
#include "binder.h"

const PlanNode *bind_select_within(Scope *scope, OuterQuery *outer, const json_t *node)
{
    Binder *binder = scope->binder;
    OuterQuery *before = binder->outer;
    binder->outer = outer;
    const PlanNode *plan = bind_select(binder, scope->ctes, node);
    binder->outer = before;
    return plan;
}

const Expr *outer_reference(OuterQuery *outer, const Relation *relation, size_t column,
                            size_t position)
{
    Scope *scope = outer->scope;
    size_t first = scope->mention_count;
    const Expr *value = scope_relation_column(scope, relation, column, position);
    for (size_t i = first; i < scope->mention_count; i++)
        scope->mentions[i].in_subquery = true;
    if (outer->reference_count++ == 0) {
        outer->first_position = position;
        outer->first_relation = relation->name ? relation->name : "unnamed_join";
    }
    return subquery_parameter(scope->cx, outer->subquery, value);
}

/*
 * The scope is copied to keep its input and relations as they are now, since binding changes them.
 */
OuterQuery *outer_for_lateral(Scope *scope, size_t position)
{
    Arena *arena = scope->cx->arena;
    OuterQuery *outer = ARENA_NEW(arena, OuterQuery, 1);
    outer->next = scope->lateral ? scope->lateral : scope->outer;
    outer->continues = scope->lateral != NULL;
    outer->subquery = subquery_new(arena, SUBQUERY_LATERAL, 0, position);
    outer->scope = ARENA_NEW(arena, Scope, 1);
    *outer->scope = (Scope){ .binder = scope->binder,
                             .cx = scope->cx,
                             .outer = outer->next,
                             .input = scope->input,
                             .relations = scope->relations,
                             .relation_count = scope->relation_count,
                             .first_visible = scope->first_visible,
                             .no_aggregates_in = "FROM clause of their own query level" };
    return outer;
}

OuterQuery *outer_for_error_hints(Scope *scope)
{
    OuterQuery *outer = outer_for_lateral(scope, 0);
    outer->next = outer->scope->outer = scope->outer;
    outer->continues = false;
    outer->scope->first_visible = scope->relation_count;
    return outer;
}

OuterMark outer_mark(const Scope *scope)
{
    OuterMark mark = { .mention_count = scope->mention_count,
                       .select_count = scope->binder->select_count };
    for (const OuterQuery *outer = scope->outer; outer; outer = outer->next)
        *ARENA_PUSH(scope->cx->arena, mark.levels, mark.level_count) =
            (OuterCounts){ outer->reference_count, outer->subquery->arguments.count };
    return mark;
}

OuterQuery *outer_owning_call(const Scope *scope, const OuterMark *mark)
{
    if (scope->mention_count > mark->mention_count)
        return NULL;
    OuterQuery *outer = scope->outer;
    for (size_t i = 0; outer && outer->reference_count == mark->levels[i].references; i++)
        outer = outer->next;
    return outer;
}

const Expr *outer_aggregate(Scope *scope, const OuterMark *mark, const json_t *fields,
                            const char *name)
{
    if (scope->binder->select_count > mark->select_count)
        return bind_refuse(scope, field_position(fields),
                           "a subquery in an aggregate of an outer query");
    OuterQuery *owner = outer_owning_call(scope, mark);
    const OuterCounts *counts = mark->levels;
    for (const OuterQuery *outer = scope->outer; outer != owner; outer = outer->next)
        counts++;
    /*
     * The subquery needs only the result, so drop the parameters that binding the arguments added.
     */
    owner->subquery->arguments.count = counts->arguments;
    const Expr *result = bind_aggregate(owner->scope, fields, name);
    return result ? subquery_parameter(scope->cx, owner->subquery, result) : NULL;
}
