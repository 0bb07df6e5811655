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
enum { MOST_TOKENS = 4000 };

/* The one source of a SELECT that reads nothing else; or NULL. */
static const SourceDef *only_source(const Project *project, const json_t *select)
{
    const json_t *from = node_as(item(select, "fromClause", 0), "RangeVar");
    if (!from || count_of(select, "fromClause") != 1 || tree_has(from, "colnames") ||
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
           aggregate_exists(node_string(item(call, "funcname", count_of(call, "funcname") - 1)));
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
    return count_of(select, "groupClause") || has_aggregate(select);
}

/* Whether the SELECT has one row for each row or group of the source that passes its WHERE. */
static bool keeps_all(const json_t *select, const PlanNode *plan, Arena *arena)
{
    PlanList nodes = plan_list(arena, plan);
    for (size_t i = 0; i < nodes.count; i++) {
        PlanKind kind = nodes.items[i]->kind;
        if (kind != PLAN_SCAN && kind != PLAN_FILTER && kind != PLAN_PROJECT &&
            kind != PLAN_AGGREGATE)
            return false;
    }
    return !cover_order_matters(select) && !count_of(select, "distinctClause") &&
           !json_object_get(select, "havingClause") && !tree_has(select, "over");
}

static json_t *column_named(const char *name)
{
    return json_pack("{s{s[{s{ss}}]}}", "ColumnRef", "fields", "String", "sval", name);
}

/* The expression of each output column. */
static json_t *list_columns(const Cover *cover, const json_t *select)
{
    json_t *list = json_array();
    json_keep(cover->arena, list);
    for (size_t i = 0; i < count_of(select, "targetList"); i++) {
        if (!is_star(target_value(select, i)))
            json_array_append(list, (json_t *)target_value(select, i));
        for (size_t n = 0; is_star(target_value(select, i)) && n < cover->source->schema.count; n++)
            json_array_append_new(list, column_named(cover->source->schema.columns[n].name));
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
    for (size_t i = 0; field_is(logic, "boolop", "AND_EXPR") && i < count_of(logic, "args"); i++)
        add_terms(terms, item(logic, "args", i));
}

static json_t *list_terms(const Cover *cover, const json_t *select)
{
    json_t *terms = json_array();
    json_keep(cover->arena, terms);
    add_terms(terms, json_object_get(select, "whereClause"));
    return terms;
}

/*
 * Returns the output expression that a GROUP BY key refers to, or NULL. A number refers to an
 * output, and so does a name that is not a column of the source.
 */
static const json_t *grouped_by_output(const Cover *cover, const json_t *select, const json_t *key)
{
    int32_t number;
    if (node_integer(key, &number))
        return json_array_get(list_columns(cover, select), (size_t)number - 1);
    const Schema *source = &cover->source->schema;
    for (size_t i = 0; is_bare_name(key) && find_name(source, tree_column(key)) == source->count &&
                       i < count_of(select, "targetList");
         i++) {
        if (field_is(node_fields(item(select, "targetList", i)), "name", tree_column(key)))
            return target_value(select, i);
    }
    return NULL;
}

static json_t *list_groups(const Cover *cover, const json_t *select)
{
    json_t *groups = json_array();
    json_keep(cover->arena, groups);
    for (size_t i = 0; i < count_of(select, "groupClause"); i++) {
        const json_t *key = item(select, "groupClause", i),
                     *output = grouped_by_output(cover, select, key);
        json_array_append(groups, (json_t *)(output ? output : key));
    }
    return groups;
}

static void replace_range(Cover *cover, TokenRange range, const char *text)
{
    for (size_t i = range.first; i <= range.last; i++)
        cover->instead[i] = i == range.first ? text : "";
}

static bool replace(Cover *cover, const json_t *node, const char *text)
{
    TokenRange range;
    if (!tree_locate(&cover->tokens, node, &range))
        return false;
    replace_range(cover, range, text);
    return true;
}

static const char *stand_in(const Cover *cover, size_t number)
{
    return arena_printf(cover->arena, "\"freshet %zu\"", number);
}

static bool has_all_columns(const Cover *cover, const json_t *tree)
{
    if (tree_column(tree))
        return find_match(cover->columns, tree) != 0;
    bool found = true;
    for (size_t i = 0; found && i < json_array_size(tree); i++)
        found = has_all_columns(cover, json_array_get(tree, i));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value) found = found && has_all_columns(cover, value);
    return found;
}

/*
 * Replaces the parts of `tree` that the table has by the table's columns. Plain columns are
 * preferred, since an expression that GROUP BY lacks could not be selected.
 */
static bool substitute(Cover *cover, const json_t *tree)
{
    size_t number = json_is_object(tree) ? find_match(cover->columns, tree) : 0;
    if (number && (tree_column(tree) || has_aggregate(tree) || !has_all_columns(cover, tree)))
        return replace(cover, tree, stand_in(cover, number));
    if (tree_column(tree) || (cover->is_grouped && is_aggregate(tree)))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(tree); i++)
        ok = substitute(cover, json_array_get(tree, i));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value) ok = ok && substitute(cover, value);
    return ok;
}

static bool edit_targets(Cover *cover)
{
    Arena *arena = cover->arena;
    const Column *output = cover->question->schema->columns;
    const json_t *expanded = list_columns(cover, cover->asked);
    for (size_t i = 0, place = 0; i < count_of(cover->asked, "targetList"); i++) {
        const json_t *target = item(cover->asked, "targetList", i),
                     *value = target_value(cover->asked, i);
        TokenRange range;
        if (!tree_locate(&cover->tokens, value, &range))
            return false;
        const char *list = "";
        for (size_t n = 0; is_star(value) && n < cover->source->schema.count; n++, place++)
            list = arena_printf(
                arena, "%s%s%s AS %s", list, n ? ", " : "",
                stand_in(cover, find_match(cover->columns, json_array_get(expanded, place))),
                name_quoted_part(arena, output[place].name));
        if (is_star(value)) {
            replace_range(cover, range, list);
            continue;
        }
        while (range.last + 1 < cover->tokens.count &&
               token_is(&cover->tokens.items[range.last + 1], ")"))
            range.last++;
        if (!field_text(node_fields(target), "name"))
            cover->after[range.last] =
                arena_printf(arena, " AS %s", name_quoted_part(arena, output[place].name));
        place++;
        if (!substitute(cover, value))
            return false;
    }
    return true;
}

static void edit_from(Cover *cover, Name table, const Schema *schema)
{
    const json_t *from = node_fields(item(cover->asked, "fromClause", 0));
    TokenRange range = { 0 };
    while (cover->tokens.items[range.first].offset + 1 < field_position(from))
        range.first++;
    range.last = range.first + (field_text(from, "schemaname") ? 2 : 0);
    replace_range(cover, range,
                  arena_printf(cover->arena, "(%s)%s",
                               cover_select_columns(cover->arena, table, schema, NULL),
                               json_object_get(from, "alias") ? "" : " AS freshet"));
}

static bool edit_where(Cover *cover)
{
    const json_t *asked = list_terms(cover, cover->asked),
                 *stored = list_terms(cover, cover->stored);
    bool ok = has_all(asked, stored);
    /* Without GROUP BY, a further condition would remove the single row instead of changing it. */
    bool may_narrow = !cover->is_grouped || count_of(cover->stored, "groupClause");
    for (size_t i = 0; ok && i < json_array_size(asked); i++) {
        const json_t *term = json_array_get(asked, i);
        ok = find_match(stored, term) ? replace(cover, term, "true")
                                      : may_narrow && substitute(cover, term);
    }
    return ok;
}

static bool edit_groups(Cover *cover)
{
    const json_t *asked = list_groups(cover, cover->asked),
                 *stored = list_groups(cover, cover->stored);
    if (cover->is_grouped &&
        !(is_grouped(cover->asked) && has_all(asked, stored) && has_all(stored, asked)))
        return false;
    size_t count = count_of(cover->asked, "groupClause");
    for (size_t i = 0; i < count; i++) {
        const json_t *key = item(cover->asked, "groupClause", i);
        if (!grouped_by_output(cover, cover->asked, key) && !substitute(cover, key))
            return false;
    }
    if (!cover->is_grouped || count == 0)
        return true;

    /* Each group is one row of the table, so grouping by all its columns changes nothing. */
    TokenRange last;
    if (!tree_locate(&cover->tokens, item(cover->asked, "groupClause", count - 1), &last))
        return false;
    const char *more = "";
    for (size_t i = 0; i < json_array_size(cover->columns); i++)
        more = arena_printf(cover->arena, "%s, %s", more, stand_in(cover, i + 1));
    cover->after[last.last] = more;
    return true;
}

/* In ORDER BY and DISTINCT ON, a bare name means an output column if there is one of that name. */
static bool edit_keys(Cover *cover, const char *clause)
{
    const Schema *output = cover->question->schema;
    for (size_t i = 0; i < count_of(cover->asked, clause); i++) {
        const json_t *key = item(cover->asked, clause, i);
        key = node_as(key, "SortBy") ? json_object_get(node_fields(key), "node") : key;
        if (!(is_bare_name(key) && find_name(output, tree_column(key)) < output->count) &&
            !substitute(cover, key))
            return false;
    }
    return true;
}

static const char *edited_text(const Cover *cover)
{
    const char *text = cover->question->text;
    Buf out = { 0 };
    size_t copied = 0;
    for (size_t i = 0; i < cover->tokens.count; i++) {
        const Token *token = &cover->tokens.items[i];
        buf_put(&out, text + copied, token->offset - copied);
        if (cover->instead[i])
            buf_printf(&out, " %s ", cover->instead[i]);
        else
            buf_put_bytes(&out, token->text);
        buf_put_str(&out, cover->after[i] ? cover->after[i] : "");
        copied = token->offset + token->text.len;
    }
    const char *edited = arena_string(cover->arena, buf_bytes(&out));
    buf_free(&out);
    return edited;
}

static bool gives_the_columns(const Cover *cover, const char *sql, const SourceDef *table)
{
    Error ignored = { 0 };
    const Schema *wanted = cover->question->schema;
    const PlanNode *plan = query_plan(
        cover->arena,
        &(QueryInput){
            .text = sql, .sources = table, .source_count = 1, .zone = cover->question->zone },
        &ignored);
    error_clear(&ignored);
    bool same = plan && plan->schema.count == wanted->count;
    for (size_t i = 0; same && i < wanted->count; i++)
        same = plan->schema.columns[i].type.id == wanted->columns[i].type.id;
    return same;
}

const char *cover_by_editing(Cover *cover, const Project *project, Name table, const PlanNode *plan)
{
    Arena *arena = cover->arena;
    cover->source = only_source(project, cover->stored);
    if (!cover->source || cover->source != only_source(project, cover->asked) ||
        !keeps_all(cover->stored, plan, arena))
        return NULL;
    Error ignored = { 0 };
    bool ok = parse_tokens(arena, bytes_str(cover->question->text), &cover->tokens, &ignored);
    error_clear(&ignored);
    if (!ok || cover->tokens.count > MOST_TOKENS)
        return NULL;
    cover->instead = ARENA_NEW(arena, const char *, cover->tokens.count);
    cover->after = ARENA_NEW(arena, const char *, cover->tokens.count);
    cover->columns = list_columns(cover, cover->stored);
    cover->is_grouped = is_grouped(cover->stored);
    edit_from(cover, table, &plan->schema);
    ok = edit_where(cover) && edit_groups(cover) && edit_targets(cover) &&
         edit_keys(cover, "sortClause") && edit_keys(cover, "distinctClause") &&
         substitute(cover, json_object_get(cover->asked, "havingClause")) &&
         substitute(cover, json_object_get(cover->asked, "windowClause"));
    const char *sql = ok ? edited_text(cover) : NULL;
    return sql && gives_the_columns(cover, sql,
                                    &(SourceDef){ .name = table, .schema = plan->schema })
               ? sql
               : NULL;
}
