/*
 * Makes a query behave as if the database had another default collation. PostgreSQL has no setting
 * for that, so this adds COLLATE clauses.
 *
 * A clause overrides a column's own collation, which a default does not. So no clause is added to
 * text that is combined with such a column. That column gets a clause for its own collation
 * instead:
 *
 *   doc ->> 'name' < 'm'     doc ->> (('name') COLLATE "en_US") < (('m') COLLATE "en_US")
 *   author < title           ((author) COLLATE "sv_SE") < title
 *
 * The query may be one that Freshet cannot bind, so columns are identified by their names alone.
 */
#include <stdlib.h>

#include "freshet/catalog/name.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/parse.h"
#include "freshet/types/collation.h"

/* Stands for a COLLATE clause that the user wrote, and for a mix of collations. */
#define MIXED (&collation_undetermined)

typedef struct NamedColumn {
    const char *name;
    const Collation *collation; /* its own; or NULL */
    const char *function;       /* the alias of the function in FROM that yields it; or NULL */
} NamedColumn;

typedef struct Insertion {
    size_t offset;
    const char *text;
} Insertion;

typedef struct CollateRewriter {
    Arena *arena;
    const Collation *override;
    SqlTokens tokens;
    NamedColumn *columns;
    size_t column_count;
    Insertion *insertions;
    size_t insertion_count;
} CollateRewriter;

/* In `words`, each word has a space before and after it. */
static bool is_among(const char *word, const char *words)
{
    size_t len = word ? strlen(word) : 0;
    for (const char *at = words; len && (at = strstr(at + 1, word));) {
        if (at[-1] == ' ' && at[len] == ' ')
            return true;
    }
    return false;
}

static const char *last_name(const json_t *fields, const char *list)
{
    const json_t *names = json_object_get(fields, list);
    return node_string(json_array_get(names, json_array_size(names) - 1));
}

static NamedColumn *find_column(const CollateRewriter *r, const char *name)
{
    for (size_t i = 0; name && i < r->column_count; i++) {
        if (!r->columns[i].function && strcmp(r->columns[i].name, name) == 0)
            return &r->columns[i];
    }
    return NULL;
}

/* Records a column's collation. Returns whether that changed anything. */
static bool note_column(CollateRewriter *r, const char *name, const Collation *collation)
{
    NamedColumn *known = find_column(r, name);
    if (known && (known->collation == MIXED || collation_equal(known->collation, collation)))
        return false;
    if (known)
        known->collation = MIXED;
    else
        *ARENA_PUSH(r->arena, r->columns, r->column_count) = (NamedColumn){ name, collation, NULL };
    return true;
}

static const Collation *combine_collations(const Collation *a, const Collation *b)
{
    return !a ? b : !b || collation_equal(a, b) ? a : MIXED;
}

/* The collation other than the default that the tree mentions; NULL if there is none. */
static const Collation *own_collation(const CollateRewriter *r, json_t *tree)
{
    const NamedColumn *column = find_column(r, last_name(node_as(tree, "ColumnRef"), "fields"));
    if (column || node_as(tree, "CollateClause"))
        return column ? column->collation : MIXED;
    const Collation *own = NULL;
    for (size_t i = 0; i < json_array_size(tree); i++)
        own = combine_collations(own, own_collation(r, json_array_get(tree, i)));
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at)) {
        if (!is_among(json_object_iter_key(at),
                      " whereClause fromClause agg_order agg_filter over "))
            own = combine_collations(own, own_collation(r, json_object_iter_value(at)));
    }
    return own;
}

/* Records the output aliases of text that has its own collation. Returns whether any was new. */
static bool note_aliases(CollateRewriter *r, json_t *tree)
{
    const json_t *target = node_as(tree, "ResTarget");
    const char *alias = field_text(target, "name");
    bool changed =
        alias && own_collation(r, json_object_get(target, "val")) && note_column(r, alias, MIXED);
    for (size_t i = 0; i < json_array_size(tree); i++)
        changed |= note_aliases(r, json_array_get(tree, i));
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at))
        changed |= note_aliases(r, json_object_iter_value(at));
    return changed;
}

#define TEXT_ROWS " json_array_elements_text jsonb_array_elements_text "
#define KEY_ROWS " json_object_keys jsonb_object_keys "

/* A function in FROM cannot take a clause, so the references to its columns do. */
static void note_function(CollateRewriter *r, const json_t *fields)
{
    const json_t *pair = node_fields(json_array_get(json_object_get(fields, "functions"), 0));
    const json_t *call = node_fields(json_array_get(json_object_get(pair, "items"), 0));
    const json_t *alias = json_object_get(fields, "alias");
    const char *function = last_name(call, "funcname");
    const char *relation = alias ? field_text(alias, "aliasname") : function;
    const char *names[2] = { NULL };
    if (is_among(function, TEXT_ROWS KEY_ROWS))
        names[0] = is_among(function, TEXT_ROWS) ? "value" : relation;
    else if (is_among(function, " json_each jsonb_each json_each_text jsonb_each_text "))
        names[0] = "key";
    if (is_among(function, " json_each_text jsonb_each_text "))
        names[1] = "value";
    for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
        const char *given = node_string(json_array_get(json_object_get(alias, "colnames"), i));
        *ARENA_PUSH(r->arena, r->columns, r->column_count) =
            (NamedColumn){ given ? given : names[i], NULL, relation };
    }
    if (is_among(function, TEXT_ROWS) && !json_object_get(fields, "ordinality"))
        *ARENA_PUSH(r->arena, r->columns, r->column_count) =
            (NamedColumn){ relation, NULL, relation };
}

static void note_functions(CollateRewriter *r, json_t *tree)
{
    if (node_as(tree, "RangeFunction"))
        note_function(r, node_fields(tree));
    for (size_t i = 0; i < json_array_size(tree); i++)
        note_functions(r, json_array_get(tree, i));
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at))
        note_functions(r, json_object_iter_value(at));
}

static bool is_of_function(const CollateRewriter *r, const json_t *fields)
{
    const json_t *parts = json_object_get(fields, "fields");
    const char *name = last_name(fields, "fields");
    const char *qualifier =
        json_array_size(parts) > 1 ? node_string(json_array_get(parts, 0)) : NULL;
    for (const NamedColumn *column = r->columns; name && column < r->columns + r->column_count;
         column++) {
        if (column->function && strcmp(column->name, name) == 0 &&
            (qualifier ? strcmp(qualifier, column->function) == 0 : !find_column(r, name)))
            return true;
    }
    return false;
}

static bool is_at(const CollateRewriter *r, size_t at, const char *text)
{
    return at < r->tokens.count && token_is(&r->tokens.items[at], text);
}

static int compare_to_token(const void *offset, const void *token)
{
    size_t a = *(const size_t *)offset, b = ((const SqlToken *)token)->offset;
    return (a > b) - (a < b);
}

/* The number of the token at a position; the count of tokens if none is there. */
static size_t token_at(const CollateRewriter *r, size_t position)
{
    const SqlToken *token = bsearch(&(size_t){ position - 1 }, r->tokens.items, r->tokens.count,
                                    sizeof(SqlToken), compare_to_token);
    return token ? (size_t)(token - r->tokens.items) : r->tokens.count;
}

/* The bracket that closes the one at `at`. */
static size_t closing(const CollateRewriter *r, size_t at)
{
    for (int depth = 0; at < r->tokens.count; at++) {
        depth += is_at(r, at, "(") + is_at(r, at, "[") - is_at(r, at, ")") - is_at(r, at, "]");
        if (depth == 0)
            break;
    }
    return at;
}

/*
 * Adds COLLATE to a node that ends at token `last`. The tree does not say where the node's opening
 * parentheses are, so they are inferred from the closing ones.
 */
static void add_clause(CollateRewriter *r, const json_t *node, size_t last,
                       const Collation *collation)
{
    size_t first = token_at(r, node_start(node));
    if (last >= r->tokens.count || first > last)
        return;
    int depth = 0, lowest = 0;
    for (size_t at = first; at <= last; at++) {
        depth += is_at(r, at, "(") - is_at(r, at, ")");
        lowest = MIN(lowest, depth);
    }
    const SqlToken *from = &r->tokens.items[first] + lowest, *to = &r->tokens.items[last];
    if (depth > lowest)
        return;
    *ARENA_PUSH(r->arena, r->insertions, r->insertion_count) = (Insertion){ from->offset, "((" };
    *ARENA_PUSH(r->arena, r->insertions, r->insertion_count) = (Insertion){
        to->offset + to->text.len,
        arena_printf(r->arena, ") COLLATE %s)",
                     name_quoted_part(r->arena, collation_canonical_name(collation))),
    };
}

/* These return the last token of a node that produces text, or else the count of tokens. */

static size_t end_of_literal(const CollateRewriter *r, const json_t *fields)
{
    size_t at = token_at(r, field_position(fields));
    bool is_text = json_object_get(fields, "sval") && at < r->tokens.count &&
                   r->tokens.items[at].kind == TOKEN_STRING && !is_at(r, at - 2, "extract") &&
                   !is_at(r, at + 1, "uescape");
    return is_text ? at : r->tokens.count;
}

static size_t end_of_cast(const CollateRewriter *r, const json_t *fields)
{
    size_t at = token_at(r, field_position(fields));
    if (!is_among(last_name(json_object_get(fields, "typeName"), "names"), " text varchar bpchar "))
        return r->tokens.count;
    if (is_at(r, at, "cast"))
        return closing(r, at + 1);
    if (!is_at(r, at, "::"))
        return token_at(r, node_start(json_object_get(fields, "arg")));
    at += 1 + is_at(r, at + 1, "national");
    at += is_at(r, at + 1, ".") ? 2 : is_at(r, at + 1, "varying");
    while (is_at(r, at + 1, "(") || is_at(r, at + 1, "[") || is_at(r, at + 1, "array"))
        at = closing(r, at + 1);
    return at;
}

/* Any other function that returns text also takes a text argument, and inherits its collation. */
static size_t end_of_call(const CollateRewriter *r, const json_t *fields)
{
    size_t at = token_at(r, field_position(fields));
    at += is_at(r, at + 1, ".") ? 3 : 1;
    return is_at(r, at, "(") &&
                   is_among(last_name(fields, "funcname"),
                            " chr concat json_typeof jsonb_pretty jsonb_typeof md5 quote_literal"
                            " quote_nullable text to_hex " TEXT_ROWS KEY_ROWS)
               ? closing(r, at)
               : r->tokens.count;
}

static size_t end_of_column(const CollateRewriter *r, const json_t *fields)
{
    return token_at(r, field_position(fields)) +
           2 * (json_array_size(json_object_get(fields, "fields")) - 1);
}

/* Handles `doc ->> 0`, which produces text without a text operand. */
static size_t end_of_element(const CollateRewriter *r, const json_t *fields)
{
    const json_t *right = json_object_get(fields, "rexpr");
    size_t at = token_at(r, node_start(right));
    if (!is_among(last_name(fields, "name"), " ->> "))
        return r->tokens.count;
    if (node_as(right, "ColumnRef"))
        return end_of_column(r, node_fields(right));
    return node_integer(right, &(int32_t){ 0 }) ? at + is_at(r, at, "-") : r->tokens.count;
}

static const struct {
    const char *kind;
    size_t (*end)(const CollateRewriter *r, const json_t *fields);
} text_producers[] = {
    { "A_Const", end_of_literal },
    { "TypeCast", end_of_cast },
    { "FuncCall", end_of_call },
    { "A_Expr", end_of_element },
};

static void visit(CollateRewriter *r, json_t *tree, const Collation *combined_with);

/* A clause would turn the name of an output column into an expression over the input. */
static bool names_output(const json_t *select, const json_t *key)
{
    const json_t *parts = json_object_get(node_as(key, "ColumnRef"), "fields");
    const json_t *targets = json_object_get(select, "targetList");
    const char *name = json_array_size(parts) == 1 ? node_string(json_array_get(parts, 0)) : NULL;
    for (size_t i = 0; name && i < json_array_size(targets); i++) {
        const json_t *target = node_fields(json_array_get(targets, i));
        const char *given = field_text(target, "name");
        if (!given)
            given = last_name(node_as(json_object_get(target, "val"), "ColumnRef"), "fields");
        if (given && strcmp(given, name) == 0)
            return true;
    }
    return name && !targets;
}

static void visit_keys(CollateRewriter *r, const json_t *select, const json_t *keys,
                       bool is_grouping)
{
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *key = json_array_get(keys, i);
        if (node_as(key, "SortBy"))
            key = json_object_get(node_fields(key), "node");
        if (is_grouping && (node_as(key, "GroupingSet") || node_as(key, "RowExpr")))
            visit_keys(
                r, select,
                json_object_get(node_fields(key), node_as(key, "RowExpr") ? "args" : "content"),
                true);
        else if (is_grouping ? !node_as(key, "ColumnRef") : !names_output(select, key))
            visit(r, key, NULL);
    }
}

/*
 * The collation that text among a node's arguments is combined with, given the one that the node's
 * result is combined with.
 */
static const Collation *collation_within(const CollateRewriter *r, json_t *node,
                                         const Collation *combined_with)
{
    const char *kind = node_kind(node);
    const json_t *fields = node_fields(node);
    if (is_among(kind, " BoolExpr SelectStmt SortBy "))
        return NULL;
    if (is_among(kind, " A_Expr ") && !field_is(fields, "kind", "AEXPR_NULLIF") &&
        !is_among(last_name(fields, "name"), " || ->> #>> "))
        return own_collation(r, node);
    return is_among(kind, " A_ArrayExpr A_Expr CaseExpr CoalesceExpr CollateClause ColumnRef"
                          " FuncCall MinMaxExpr SubLink TypeCast ")
               ? combine_collations(combined_with, own_collation(r, node))
               : combined_with;
}

static json_t *literal_in(const json_t *select, size_t column)
{
    const json_t *target = json_array_get(json_object_get(select, "targetList"), column);
    json_t *constant = json_object_get(json_object_get(node_fields(target), "val"), "A_Const");
    return json_object_get(constant, "sval") ? constant : NULL;
}

/* In a set operation a literal takes the type of the other side, which need not be text. */
static void forget_untyped_literals(const json_t *side, const json_t *other)
{
    for (size_t i = 0; i < json_array_size(json_object_get(side, "targetList")); i++) {
        if (!literal_in(other, i))
            json_object_del(literal_in(side, i), "sval");
    }
}

static void visit_fields(CollateRewriter *r, json_t *fields, const Collation *combined_with)
{
    const json_t *left = json_object_get(fields, "larg"), *right = json_object_get(fields, "rarg");
    forget_untyped_literals(left, right);
    forget_untyped_literals(right, left);
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        const char *key = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        bool is_typed_literal = is_among(key, " arg ") && json_object_get(fields, "typeName") &&
                                node_as(value, "A_Const");
        if (is_among(key, " sortClause distinctClause groupClause "))
            visit_keys(r, fields, value, is_among(key, " groupClause "));
        else if (!is_typed_literal &&
                 !is_among(key, " typeName cycle_clause RangeTableFunc GroupingFunc "))
            visit(r, value, combined_with);
    }
}

/* `combined_with` is the non-default collation that the tree's text is combined with, or NULL. */
static void visit(CollateRewriter *r, json_t *tree, const Collation *combined_with)
{
    combined_with = collation_within(r, tree, combined_with);
    const json_t *column = node_as(tree, "ColumnRef");
    if (column && (combined_with ? combined_with != MIXED && own_collation(r, tree)
                                 : is_of_function(r, column)))
        add_clause(r, tree, end_of_column(r, column), combined_with ? combined_with : r->override);
    const json_t *clause = node_as(tree, "CollateClause");
    if (is_among(last_name(clause, "collname"), " default ")) {
        size_t name = token_at(r, field_position(clause)) + 1;
        add_clause(r, tree, name + (is_at(r, name + 1, ".") ? 2 : 0), r->override);
    }
    for (size_t i = 0; !combined_with && i < COUNT_OF(text_producers); i++) {
        if (node_as(tree, text_producers[i].kind))
            add_clause(r, tree, text_producers[i].end(r, node_fields(tree)), r->override);
    }
    const json_t *calls = json_object_get(node_as(tree, "RangeFunction"), "functions");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call =
            json_array_get(json_object_get(node_fields(json_array_get(calls, i)), "items"), 0);
        visit_fields(r, call, collation_within(r, call, NULL));
    }
    for (size_t i = 0; i < json_array_size(tree); i++)
        visit(r, json_array_get(tree, i), combined_with);
    if (!calls)
        visit_fields(r, tree, combined_with);
}

static void note_relations(CollateRewriter *r, const Project *project, const References *references)
{
    for (size_t i = 0; i < references->relation_count; i++) {
        const Schema *schema = project_columns(project, references->relations[i].name);
        for (size_t n = 0; schema && n < schema->count; n++)
            note_column(r, schema->columns[n].name, schema->columns[n].type.collation);
    }
}

/* Where one expression ends and the next begins, the end comes first. */
static int compare_insertions(const void *first, const void *second)
{
    const Insertion *a = first, *b = second;
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                  : strcmp(b->text, a->text);
}

static const char *insert_all(CollateRewriter *r, const char *text)
{
    if (r->insertion_count)
        qsort(r->insertions, r->insertion_count, sizeof(Insertion), compare_insertions);
    Buf out = { 0 };
    size_t copied = 0;
    for (size_t i = 0; i < r->insertion_count; copied = r->insertions[i++].offset) {
        buf_put(&out, text + copied, r->insertions[i].offset - copied);
        buf_put_str(&out, r->insertions[i].text);
    }
    buf_put_str(&out, text + copied);
    const char *result = arena_string(r->arena, buf_bytes(&out));
    buf_free(&out);
    return result;
}

const char *query_collate(Arena *arena, const Project *project, const char *text, Error *err)
{
    CollateRewriter r = { .arena = arena, .override = project->collation_override };
    References references;
    if (!r.override)
        return text;
    if (!parse_tokens(arena, bytes_str(text), &r.tokens, err) ||
        !query_references(arena, text, &references, err))
        return NULL;
    json_t *statements = parse_sql(bytes_str(text), err);
    note_relations(&r, project, &references);
    while (note_aliases(&r, statements))
        continue;
    note_functions(&r, statements);
    visit(&r, statements, NULL);
    json_decref(statements);
    return insert_all(&r, text);
}
