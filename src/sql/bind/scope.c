/* Resolves a name to the column or relation that it refers to. */
#include "binder.h"
#include "freshet/base/suggest.h"

/* Part `back` of a dotted name, counting from 0 at its end; NULL for `*` or past its start. */
static const char *name_part(const json_t *reference, size_t back)
{
    const json_t *parts = json_object_get(reference, "fields");
    return node_string(json_array_get(parts, json_array_size(parts) - 1 - back));
}

bool reference_is_star(const json_t *reference)
{
    return reference && !name_part(reference, 0);
}

static bool is_named(const Relation *relation, const char *schema, const char *name)
{
    if (!relation->name || relation->name_is_hidden || strcmp(relation->name, name) != 0)
        return false;
    return !schema || (relation->source && !relation->hidden_name &&
                       strcmp(relation->source->name.schema, schema) == 0);
}

static const Relation *find_relation(const Scope *scope, const char *schema, const char *name)
{
    for (size_t i = scope->first_visible; i < scope->relation_count; i++) {
        if (is_named(&scope->relations[i], schema, name))
            return &scope->relations[i];
    }
    return NULL;
}

static void *fail_missing_relation(const Scope *scope, const char *schema, const char *name,
                                   size_t position)
{
    Suggestion nearest = { .typed = name };
    for (const Scope *in = scope; in; in = in->outer ? in->outer->scope : NULL) {
        for (size_t i = 0; i < in->relation_count; i++) {
            const Relation *relation = &in->relations[i];
            if (!relation->name)
                continue;
            suggestion_offer(&nearest, relation->name);
            const char *own_schema = relation->source ? relation->source->name.schema : "public";
            bool hidden = relation->hidden_name && strcmp(relation->hidden_name, name) == 0 &&
                          strcmp(own_schema, schema ? schema : "public") == 0;
            if (hidden || strcmp(relation->name, name) == 0) {
                bind_fail(scope, position, SQLSTATE_UNDEFINED_TABLE,
                          "invalid reference to FROM-clause entry for table \"%s\"", name);
                if (strcmp(relation->name, name) != 0)
                    error_hint(scope->cx->err,
                               "Perhaps you meant to reference the table alias \"%s\".",
                               relation->name);
                return NULL;
            }
        }
    }
    bind_fail(scope, position, SQLSTATE_UNDEFINED_TABLE,
              "missing FROM-clause entry for table \"%s\"", name);
    suggestion_hint(&nearest, scope->cx->err);
    return NULL;
}

const Relation *scope_qualifier(const Scope *scope, const json_t *reference)
{
    size_t position = field_position(reference);
    if (name_part(reference, 4))
        return bind_fail(scope, position, SQLSTATE_SYNTAX_ERROR,
                         "improper qualified name (too many dotted names)");
    const char *schema = name_part(reference, 2);
    const char *name = name_part(reference, 1);
    const Relation *relation = find_relation(scope, schema, name);
    if (!relation)
        return fail_missing_relation(scope, schema, name, position);
    for (const Relation *later = relation + 1; later < scope->relations + scope->relation_count;
         later++) {
        if (is_named(later, schema, name))
            return bind_fail(scope, position, SQLSTATE_AMBIGUOUS_ALIAS,
                             "table reference \"%s\" is ambiguous", name);
    }
    return relation;
}

const Relation *scope_relation_of(const Scope *scope, size_t column)
{
    const Relation *relation = scope->relations;
    while (relation->exprs || column >= relation->first_column + relation->column_count)
        relation++;
    return relation;
}

const Expr *scope_column(Scope *scope, size_t column, size_t position)
{
    const Expr *expr = plan_column(scope->cx, scope->input, column);
    *ARENA_PUSH(scope->cx->arena, scope->mentions, scope->mention_count) =
        (ColumnMention){ .column = expr, .position = position };
    return expr;
}

typedef struct MentionContext {
    Scope *scope;
    size_t position;
} MentionContext;

static const Expr *mention_column(const Expr *expr, void *context)
{
    const MentionContext *at = context;
    return expr->kind == EXPR_COLUMN ? scope_column(at->scope, expr->column, at->position) : NULL;
}

const Expr *scope_relation_column(Scope *scope, const Relation *relation, size_t column,
                                  size_t position)
{
    if (!relation->exprs)
        return scope_column(scope, relation->first_column + column, position);
    return rewrite_expr(scope->cx, relation->exprs[column], mention_column,
                        &(MentionContext){ scope, position });
}

typedef struct ColumnMatch {
    size_t count;
    const Relation *relation; /* with `column`, one of the matches */
    size_t column;
} ColumnMatch;

/* The columns that have the name, in `only` or in any relation. */
static ColumnMatch match_columns(const Scope *scope, const Relation *only, const char *name)
{
    ColumnMatch match = { 0 };
    for (size_t r = scope->first_visible; r < scope->relation_count; r++) {
        const Relation *relation = &scope->relations[r];
        bool searched = only ? only == relation : !relation->columns_are_hidden;
        for (size_t i = 0; searched && i < relation->column_count; i++) {
            if (strcmp(relation->column_names[i], name) == 0)
                match = (ColumnMatch){ match.count + 1, relation, i };
        }
    }
    for (size_t r = scope->first_visible; !only && !match.count && r < scope->relation_count; r++) {
        const Relation *relation = &scope->relations[r];
        if (relation->is_scalar && !relation->name_is_hidden && strcmp(relation->name, name) == 0)
            match = (ColumnMatch){ 1, relation, 0 };
    }
    return match;
}

bool scope_has_column(const Scope *scope, const char *name)
{
    return match_columns(scope, NULL, name).count > 0;
}

static void suggest_column(const Scope *scope, const char *name)
{
    Suggestion nearest = { .typed = name };
    const char *owner = NULL;
    for (size_t r = scope->first_visible; r < scope->relation_count; r++) {
        const Relation *relation = &scope->relations[r];
        const char *before = nearest.best;
        for (size_t i = 0; i < relation->column_count; i++)
            suggestion_offer(&nearest, relation->column_names[i]);
        if (nearest.best != before)
            owner = relation->name;
    }
    if (nearest.best)
        error_hint(scope->cx->err, "Perhaps you meant to reference the column \"%s%s%s\".",
                   owner ? owner : "", owner ? "." : "", nearest.best);
}

static bool can_resolve(const Scope *scope, const json_t *reference)
{
    const char *qualifier = name_part(reference, 1);
    if (qualifier)
        return find_relation(scope, name_part(reference, 2), qualifier);
    return name_part(reference, 0) && scope_has_column(scope, name_part(reference, 0));
}

OuterQuery *scope_outer_of(const Scope *scope, const json_t *reference)
{
    OuterQuery *outer = can_resolve(scope, reference) ? NULL : scope->outer;
    while (outer && !can_resolve(outer->scope, reference))
        outer = outer->next;
    return outer;
}

/* Whether items further left in the same FROM have a column of that name too. */
static bool is_repeated(const OuterQuery *outer, const char *name)
{
    for (; outer && outer->continues; outer = outer->next) {
        if (scope_has_column(outer->next->scope, name))
            return true;
    }
    return false;
}

static bool names_a_relation(const Scope *scope, const char *name)
{
    while (!find_relation(scope, NULL, name) && scope->outer)
        scope = scope->outer->scope;
    return find_relation(scope, NULL, name);
}

const Expr *scope_resolve(Scope *scope, const json_t *reference)
{
    size_t position = field_position(reference);
    const char *name = name_part(reference, 0);
    const char *qualifier = name_part(reference, 1);
    OuterQuery *outer = scope_outer_of(scope, reference);
    if (outer)
        scope = outer->scope;
    const Relation *only = qualifier ? scope_qualifier(scope, reference) : NULL;
    if (qualifier && !only)
        return NULL;

    ColumnMatch match = name ? match_columns(scope, only, name) : (ColumnMatch){ 0 };
    match.count += !qualifier && is_repeated(outer, name);
    if (match.count == 1 && match.relation)
        return outer ? outer_reference(outer, match.relation, match.column, position)
                     : scope_relation_column(scope, match.relation, match.column, position);
    if (match.count > 1)
        return bind_fail(scope, position, SQLSTATE_AMBIGUOUS_COLUMN,
                         "column reference \"%s\" is ambiguous", name);
    if (!name || (!qualifier && names_a_relation(scope, name)))
        return bind_refuse(scope, position, "a whole-row reference");
    if (qualifier)
        bind_fail(scope, position, SQLSTATE_UNDEFINED_COLUMN, "column %s.%s does not exist",
                  qualifier, name);
    else
        bind_fail(scope, position, SQLSTATE_UNDEFINED_COLUMN, "column \"%s\" does not exist", name);
    suggest_column(scope, name);
    return NULL;
}
