/*
 * Answers a query from a table with a different query, by editing the query's text. The source is
 * replaced by the table, whose columns get names that no user would choose. Expressions that the
 * table has computed are replaced by those columns, and conditions that it has applied by "true".
 * If a reference to the source remains, the edited query fails to plan and is discarded.
 *
 *   table:   SELECT a, a + b FROM t WHERE c = 1
 *   query:   SELECT a + b FROM t WHERE c = 1 AND a > 0
 *   result:  SELECT "freshet 2" AS "?column?" FROM (...) WHERE true AND "freshet 1" > 0
 */
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/expr/aggregate.h"
#include "freshet/sql/query.h"
#include "view_matching_internal.h"

/* Each edit parses a little text, so a huge query is not worth trying. */
enum { MAX_EDITED_TOKENS = 4000 };

/* The one source of a SELECT that reads nothing else; or NULL. */
static const SourceDef *only_source(const Project *project, const json_t *select)
{
    const json_t *from = node_as(list_item(select, "fromClause", 0), "RangeVar");
    if (!from || list_length(select, "fromClause") != 1 || tree_has(from, "colnames") ||
        tree_has(select, "SubLink") || tree_has(select, "withClause") ||
        tree_has(select, "GroupingSet"))
        return NULL;
    const char *schema = field_text(from, "schemaname");
    for (const SourceDef *source = project->sources;
         source < project->sources + project->source_count; source++) {
        if (strcmp(source->name.name, field_text(from, "relname")) == 0 &&
            strcmp(source->name.schema, schema ? schema : "public") == 0)
            return source;
    }
    return NULL;
}

static bool is_aggregate(const json_t *node)
{
    const json_t *call = node_as(node, "FuncCall");
    return call && !json_object_get(call, "over") &&
           aggregate_exists(
               node_string(list_item(call, "funcname", list_length(call, "funcname") - 1)));
}

static bool has_aggregate(const json_t *tree)
{
    bool found = is_aggregate(tree);
    for (size_t i = 0; !found && i < json_array_size(tree); i++)
        found = has_aggregate(json_array_get(tree, i));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value) found = found || has_aggregate(value);
    return found;
}

static bool is_grouped(const json_t *select)
{
    return list_length(select, "groupClause") || has_aggregate(select);
}

/* Whether the SELECT has one row for each row or group of the source that passes its WHERE. */
static bool keeps_all_rows(const json_t *select, const PlanNode *plan, Arena *arena)
{
    PlanList nodes = plan_list(arena, plan);
    for (size_t i = 0; i < nodes.count; i++) {
        PlanKind kind = nodes.items[i]->kind;
        if (kind != PLAN_SCAN && kind != PLAN_FILTER && kind != PLAN_PROJECT &&
            kind != PLAN_AGGREGATE)
            return false;
    }
    return !view_match_order_matters(select) && !list_length(select, "distinctClause") &&
           !json_object_get(select, "havingClause") && !tree_has(select, "over");
}

static json_t *column_named(const char *name)
{
    return json_pack("{s{s[{s{ss}}]}}", "ColumnRef", "fields", "String", "sval", name);
}

/* The expression of each output column. */
static json_t *list_columns(const ViewMatch *match, const json_t *select)
{
    json_t *list = json_array();
    json_release_with_arena(match->arena, list);
    for (size_t i = 0; i < list_length(select, "targetList"); i++) {
        if (!is_star(target_value(select, i)))
            json_array_append(list, (json_t *)target_value(select, i));
        for (size_t n = 0; is_star(target_value(select, i)) && n < match->source->schema.count; n++)
            json_array_append_new(list, column_named(match->source->schema.columns[n].name));
    }
    return list;
}

static size_t find_match(const json_t *list, const json_t *node)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (trees_match(json_array_get(list, i), node, true))
            return i + 1;
    }
    return 0;
}

static bool has_all(const json_t *list, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        if (!find_match(list, json_array_get(wanted, i)))
            return false;
    }
    return true;
}

static void add_terms(json_t *terms, const json_t *condition)
{
    const json_t *logic = node_as(condition, "BoolExpr");
    if (condition && !field_is(logic, "boolop", "AND_EXPR"))
        json_array_append(terms, (json_t *)condition);
    for (size_t i = 0; field_is(logic, "boolop", "AND_EXPR") && i < list_length(logic, "args"); i++)
        add_terms(terms, list_item(logic, "args", i));
}

static json_t *list_terms(const ViewMatch *match, const json_t *select)
{
    json_t *terms = json_array();
    json_release_with_arena(match->arena, terms);
    add_terms(terms, json_object_get(select, "whereClause"));
    return terms;
}

/*
 * Returns the output expression that a GROUP BY key refers to, or NULL. A number refers to an
 * output, and so does a name that is not a column of the source.
 */
static const json_t *grouped_by_output(const ViewMatch *match, const json_t *select,
                                       const json_t *key)
{
    int32_t number;
    if (node_integer(key, &number))
        return json_array_get(list_columns(match, select), (size_t)number - 1);
    const Schema *source = &match->source->schema;
    for (size_t i = 0; is_bare_name(key) && find_name(source, tree_column(key)) == source->count &&
                       i < list_length(select, "targetList");
         i++) {
        if (field_is(node_fields(list_item(select, "targetList", i)), "name", tree_column(key)))
            return target_value(select, i);
    }
    return NULL;
}

static json_t *list_groups(const ViewMatch *match, const json_t *select)
{
    json_t *groups = json_array();
    json_release_with_arena(match->arena, groups);
    for (size_t i = 0; i < list_length(select, "groupClause"); i++) {
        const json_t *key = list_item(select, "groupClause", i),
                     *output = grouped_by_output(match, select, key);
        json_array_append(groups, (json_t *)(output ? output : key));
    }
    return groups;
}

static void replace_range(ViewMatch *match, TokenRange range, const char *text)
{
    for (size_t i = range.first; i <= range.last; i++)
        match->replacements[i] = i == range.first ? text : "";
}

static bool replace(ViewMatch *match, const json_t *node, const char *text)
{
    TokenRange range;
    if (!tree_locate(&match->tokens, node, &range))
        return false;
    replace_range(match, range, text);
    return true;
}

static const char *column_alias(const ViewMatch *match, size_t number)
{
    return arena_printf(match->arena, "\"freshet %zu\"", number);
}

static bool has_all_columns(const ViewMatch *match, const json_t *tree)
{
    if (tree_column(tree))
        return find_match(match->columns, tree) != 0;
    bool found = true;
    for (size_t i = 0; found && i < json_array_size(tree); i++)
        found = has_all_columns(match, json_array_get(tree, i));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value) found = found && has_all_columns(match, value);
    return found;
}

/*
 * Replaces the parts of `tree` that the table has by the table's columns. Plain columns are
 * preferred, since an expression that GROUP BY lacks could not be selected.
 */
static bool substitute(ViewMatch *match, const json_t *tree)
{
    size_t number = json_is_object(tree) ? find_match(match->columns, tree) : 0;
    if (number && (tree_column(tree) || has_aggregate(tree) || !has_all_columns(match, tree)))
        return replace(match, tree, column_alias(match, number));
    if (tree_column(tree) || (match->is_grouped && is_aggregate(tree)))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(tree); i++)
        ok = substitute(match, json_array_get(tree, i));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value) ok = ok && substitute(match, value);
    return ok;
}

static bool edit_targets(ViewMatch *match)
{
    Arena *arena = match->arena;
    const Column *output = match->query->schema->columns;
    const json_t *expanded = list_columns(match, match->requested);
    for (size_t i = 0, place = 0; i < list_length(match->requested, "targetList"); i++) {
        const json_t *target = list_item(match->requested, "targetList", i),
                     *value = target_value(match->requested, i);
        TokenRange range;
        if (!tree_locate(&match->tokens, value, &range))
            return false;
        const char *list = "";
        for (size_t n = 0; is_star(value) && n < match->source->schema.count; n++, place++)
            list = arena_printf(
                arena, "%s%s%s AS %s", list, n ? ", " : "",
                column_alias(match, find_match(match->columns, json_array_get(expanded, place))),
                name_quoted_part(arena, output[place].name));
        if (is_star(value)) {
            replace_range(match, range, list);
            continue;
        }
        while (range.last + 1 < match->tokens.count &&
               token_is(&match->tokens.items[range.last + 1], ")"))
            range.last++;
        if (!field_text(node_fields(target), "name"))
            match->suffixes[range.last] =
                arena_printf(arena, " AS %s", name_quoted_part(arena, output[place].name));
        place++;
        if (!substitute(match, value))
            return false;
    }
    return true;
}

static void edit_from(ViewMatch *match, Name table, const Schema *schema)
{
    const json_t *from = node_fields(list_item(match->requested, "fromClause", 0));
    TokenRange range = { 0 };
    while (match->tokens.items[range.first].offset + 1 < field_position(from))
        range.first++;
    range.last = range.first + (field_text(from, "schemaname") ? 2 : 0);
    replace_range(match, range,
                  arena_printf(match->arena, "(%s)%s",
                               view_match_select_columns(match->arena, table, schema, NULL),
                               json_object_get(from, "alias") ? "" : " AS freshet"));
}

static bool edit_where(ViewMatch *match)
{
    const json_t *requested = list_terms(match, match->requested),
                 *stored = list_terms(match, match->stored);
    bool ok = has_all(requested, stored);
    /* Without GROUP BY, a further condition would remove the single row instead of changing it. */
    bool may_add_conditions = !match->is_grouped || list_length(match->stored, "groupClause");
    for (size_t i = 0; ok && i < json_array_size(requested); i++) {
        const json_t *term = json_array_get(requested, i);
        ok = find_match(stored, term) ? replace(match, term, "true")
                                      : may_add_conditions && substitute(match, term);
    }
    return ok;
}

static bool edit_groups(ViewMatch *match)
{
    const json_t *requested = list_groups(match, match->requested),
                 *stored = list_groups(match, match->stored);
    if (match->is_grouped &&
        !(is_grouped(match->requested) && has_all(requested, stored) && has_all(stored, requested)))
        return false;
    size_t count = list_length(match->requested, "groupClause");
    for (size_t i = 0; i < count; i++) {
        const json_t *key = list_item(match->requested, "groupClause", i);
        if (!grouped_by_output(match, match->requested, key) && !substitute(match, key))
            return false;
    }
    if (!match->is_grouped || count == 0)
        return true;

    /* Each group is one row of the table, so grouping by all its columns changes nothing. */
    TokenRange last;
    if (!tree_locate(&match->tokens, list_item(match->requested, "groupClause", count - 1), &last))
        return false;
    const char *more = "";
    for (size_t i = 0; i < json_array_size(match->columns); i++)
        more = arena_printf(match->arena, "%s, %s", more, column_alias(match, i + 1));
    match->suffixes[last.last] = more;
    return true;
}

/* In ORDER BY and DISTINCT ON, a bare name means an output column if there is one of that name. */
static bool edit_keys(ViewMatch *match, const char *clause)
{
    const Schema *output = match->query->schema;
    for (size_t i = 0; i < list_length(match->requested, clause); i++) {
        const json_t *key = list_item(match->requested, clause, i);
        key = node_as(key, "SortBy") ? json_object_get(node_fields(key), "node") : key;
        if (!(is_bare_name(key) && find_name(output, tree_column(key)) < output->count) &&
            !substitute(match, key))
            return false;
    }
    return true;
}

static const char *edited_text(const ViewMatch *match)
{
    const char *text = match->query->text;
    Buf out = { 0 };
    size_t copied = 0;
    for (size_t i = 0; i < match->tokens.count; i++) {
        const SqlToken *token = &match->tokens.items[i];
        buf_put(&out, text + copied, token->offset - copied);
        if (match->replacements[i])
            buf_printf(&out, " %s ", match->replacements[i]);
        else
            buf_put_bytes(&out, token->text);
        buf_put_str(&out, match->suffixes[i] ? match->suffixes[i] : "");
        copied = token->offset + token->text.len;
    }
    const char *edited = arena_string(match->arena, buf_bytes(&out));
    buf_free(&out);
    return edited;
}

static bool has_expected_columns(const ViewMatch *match, const char *sql, const SourceDef *table)
{
    Error ignored = { 0 };
    const Schema *wanted = match->query->schema;
    const PlanNode *plan = query_plan(
        match->arena,
        &(QueryInput){
            .text = sql, .sources = table, .source_count = 1, .zone = match->query->zone },
        &ignored);
    error_clear(&ignored);
    bool same = plan && plan->schema.count == wanted->count;
    for (size_t i = 0; same && i < wanted->count; i++)
        same = plan->schema.columns[i].type.id == wanted->columns[i].type.id;
    return same;
}

const char *view_match_by_editing(ViewMatch *match, const Project *project, Name table,
                                  const PlanNode *plan)
{
    Arena *arena = match->arena;
    match->source = only_source(project, match->stored);
    if (!match->source || match->source != only_source(project, match->requested) ||
        !keeps_all_rows(match->stored, plan, arena))
        return NULL;
    Error ignored = { 0 };
    bool ok = parse_tokens(arena, bytes_str(match->query->text), &match->tokens, &ignored);
    error_clear(&ignored);
    if (!ok || match->tokens.count > MAX_EDITED_TOKENS)
        return NULL;
    match->replacements = ARENA_NEW(arena, const char *, match->tokens.count);
    match->suffixes = ARENA_NEW(arena, const char *, match->tokens.count);
    match->columns = list_columns(match, match->stored);
    match->is_grouped = is_grouped(match->stored);
    edit_from(match, table, &plan->schema);
    ok = edit_where(match) && edit_groups(match) && edit_targets(match) &&
         edit_keys(match, "sortClause") && edit_keys(match, "distinctClause") &&
         substitute(match, json_object_get(match->requested, "havingClause")) &&
         substitute(match, json_object_get(match->requested, "windowClause"));
    const char *sql = ok ? edited_text(match) : NULL;
    return sql && has_expected_columns(match, sql,
                                       &(SourceDef){ .name = table, .schema = plan->schema })
               ? sql
               : NULL;
}
