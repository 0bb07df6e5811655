/*
 * Renames a source's column in a query. The planner finds the references: the query is planned
 * against the new name, and each one that it reports as unknown is replaced. A reference could also
 * come to mean another column without any error, so the two plans are compared in the end.
 */
#include "freshet/sql/plan_signature.h"
#include "freshet/sql/query.h"
#include "sql/planner.h"
#include "sql/script/alter_source.h"

#define AFTER_TARGET                                                                               \
    ",|)|;|FROM|WHERE|GROUP BY|HAVING|WINDOW|ORDER BY|LIMIT|OFFSET|FETCH|UNION|INTERSECT|EXCEPT"

/* The ColumnRef, if any, after which an output column without AS is named. */
static const json_t *naming_reference(const json_t *node)
{
    const json_t *fields = node_fields(node);
    if (node_as(node, "TypeCast") || node_as(node, "CollateClause") ||
        node_as(node, "A_Indirection"))
        return naming_reference(json_object_get(fields, "arg"));
    if (node_as(node, "CaseExpr"))
        return naming_reference(json_object_get(fields, "defresult"));
    return node_as(node, "ColumnRef");
}

/* Returns the position of the output column that is named after the reference at `position`, or 0.
 */
static size_t find_named_target(json_t *node, size_t position)
{
    const json_t *target = node_as(node, "ResTarget");
    if (target && !field_text(target, "name") &&
        field_position(naming_reference(json_object_get(target, "val"))) == position)
        return field_position(target);
    size_t found = 0;
    for (size_t i = 0; !found && i < json_array_size(node); i++)
        found = find_named_target(json_array_get(node, i), position);
    for (void *member = json_object_iter(node); !found && member;
         member = json_object_iter_next(node, member))
        found = find_named_target(json_object_iter_value(member), position);
    return found;
}

static DdlReader cursor_at(const SqlTokens *tokens, size_t position)
{
    DdlReader cursor = { .at = tokens->items, .end = tokens->items + tokens->count };
    while (cursor.at < cursor.end && cursor.at->offset + 1 < position)
        cursor.at++;
    return cursor;
}

static size_t end_of_target(DdlReader cursor)
{
    for (int depth = 0; cursor.at < cursor.end && (depth || !next_are(&cursor, AFTER_TARGET));
         cursor.at++)
        depth += next_are(&cursor, "(|[|CASE") - next_are(&cursor, ")|]|END");
    return token_end(cursor.at - 1);
}

static const char *splice(Arena *arena, const char *text, size_t from, size_t to,
                          const char *replacement)
{
    return arena_printf(arena, "%.*s%s%s", (int)from, text, replacement, text + to);
}

/* Returns NULL unless a reference to the old name is at `position`. */
static const char *replace_reference(Arena *arena, const ColumnRenaming *renaming, const char *text,
                                     size_t position)
{
    Error ignored = { 0 };
    SqlTokens tokens;
    if (!position || !parse_tokens(arena, bytes_str(text), &tokens, &ignored)) {
        error_clear(&ignored);
        return NULL;
    }
    DdlReader last = cursor_at(&tokens, position);
    while (next_is(&last, 1, ".") && last.end - last.at > 2)
        last.at += 2;
    const char *name = last.at < last.end ? ddl_token_name(arena, last.at, &ignored) : NULL;
    error_clear(&ignored);
    if (!name || strcmp(name, renaming->old_name) != 0)
        return NULL;

    json_t *tree = parse_sql(bytes_str(text), &ignored);
    size_t target = find_named_target(tree, position);
    json_decref(tree);
    error_clear(&ignored);
    if (target) {
        size_t end = end_of_target(cursor_at(&tokens, target));
        text = splice(arena, text, end, end,
                      arena_printf(arena, " AS %.*s", BYTES_ARGS(last.at->text)));
    }
    return splice(arena, text, last.at->offset, token_end(last.at),
                  ddl_quote_name(arena, renaming->new_name));
}

static bool have_same_signature(const PlanNode *a, const PlanNode *b)
{
    Buf first = { 0 }, second = { 0 };
    plan_signature(a, &first);
    plan_signature(b, &second);
    bool same = bytes_equal(buf_bytes(&first), buf_bytes(&second));
    buf_free(&first);
    buf_free(&second);
    return same;
}

/* A star brings the new name into the result, so the table lists its columns up to that one. */
static void keep_column_names(Arena *arena, const Schema *before, const QueryInput *input,
                              RawDef *table)
{
    Error ignored = { 0 };
    const PlanNode *after = query_plan(arena, input, &ignored);
    error_clear(&ignored);
    size_t count = before->count;
    while (after && count &&
           strcmp(before->columns[count - 1].name, after->schema.columns[count - 1].name) == 0)
        count--;
    if (count == 0)
        return;
    table->column_names = ARENA_NEW(arena, Span, count);
    table->column_name_count = count;
    for (size_t i = 0; i < count; i++)
        table->column_names[i].text = before->columns[i].name;
}

/* Replaces references until the query can be planned. The result has the names of `before`. */
static const PlanNode *plan_renamed(Arena *arena, const ColumnRenaming *renaming,
                                    const PlanNode *before, QueryInput *input, Error *err)
{
    QueryInput named = *input;
    named.column_names = plan_names(arena, before);
    named.column_name_count = before->schema.count;
    const PlanNode *plan;
    while (!(plan = query_plan(arena, &named, err)) && error_is(err, SQLSTATE_UNDEFINED_COLUMN) &&
           (named.text = replace_reference(arena, renaming, named.text, err->position)))
        error_clear(err);
    input->text = named.text;
    return plan;
}

bool table_rename_column(Arena *arena, const ColumnRenaming *renaming, const TableDef *def,
                         RawDef *table, Error *err)
{
    const Project *project = renaming->project;
    const char **names = ARENA_NEW(arena, const char *, table->column_name_count);
    for (size_t i = 0; i < table->column_name_count; i++)
        names[i] = table->column_names[i].text;
    QueryInput input = { .text = raw_def_option(table, "query")->value.text,
                         .sources = renaming->before,
                         .source_count = renaming->relation_count,
                         .types = &project->types,
                         .zone = def->zone,
                         .collation = project->collation,
                         .column_names = names,
                         .column_name_count = table->column_name_count,
                         .mappings = &(IdMappings){ 0 } };
    const char *written = input.text;
    const PlanNode *before = query_plan(arena, &input, err);
    input.sources = renaming->after;
    const PlanNode *after = before ? plan_renamed(arena, renaming, before, &input, err) : NULL;
    if (!after)
        return false;
    if (!have_same_signature(before, after))
        return error_set(err, SQLSTATE_AMBIGUOUS_COLUMN,
                         "a name in its query would then mean another column");
    if (input.text != written)
        raw_def_set_option(arena, table, "query", input.text);
    keep_column_names(arena, &before->schema, &input, table);
    return true;
}
