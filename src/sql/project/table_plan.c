/* Plans one dynamic table, or puts it in full mode. */
#include "freshet/catalog/name.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/sql/query.h"
#include "loader.h"

/* The storage table's key, and the system columns that PostgreSQL gives every table. */
static const char *const reserved_columns[] = { "freshet_key", "tableoid", "xmin", "cmin",
                                                "xmax",        "cmax",     "ctid" };

static const char *name_at(TableQuery *query, size_t index)
{
    if (index >= query->tokens.count)
        return NULL;
    Error ignored = { 0 };
    const char *name = ddl_token_name(&query->scratch, &query->tokens.items[index], &ignored);
    error_clear(&ignored);
    return name;
}

/* Refuses a long name, which the grammar would truncate silently. */
static bool check_name_lengths(TableQuery *query, Error *err)
{
    for (size_t i = 0; i < query->tokens.count; i++) {
        const SqlToken *token = &query->tokens.items[i];
        if ((token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED) &&
            token->text.len > NAME_MAX_BYTES && !ddl_token_name(&query->scratch, token, err))
            return false;
    }
    return true;
}

/*
 * Locates a planning error in the definition. The list of column names before the query needs
 * special handling, because it is outside the text that the planner sees.
 */
static bool locate_planning_error(const ProjectLoader *loader, const RawDef *raw_def,
                                  TableQuery *query)
{
    Error *err = loader->err;
    span_explain_missing_space(&query->span, err);
    if (err->position || raw_def->column_name_count == 0 || !error_is(err, SQLSTATE_SYNTAX_ERROR))
        return span_locate_error(&query->span, err);
    error_hint(err, "List no more names than the query has columns.");
    return span_locate_error(&raw_def->column_names[raw_def->column_name_count - 1], err);
}

static bool is_reserved(const char *column)
{
    for (size_t i = 0; i < COUNT_OF(reserved_columns); i++) {
        if (strcmp(column, reserved_columns[i]) == 0)
            return true;
    }
    return false;
}

static bool check_reserved_column(const RawDef *raw_def, const Schema *schema, TableQuery *query,
                                  Error *err)
{
    size_t column = 0;
    while (column < schema->count && !is_reserved(schema->columns[column].name))
        column++;
    if (column == schema->count)
        return true;
    const char *reserved = schema->columns[column].name;
    error_fill(err, SQLSTATE_INVALID_DEFINITION, "column name \"%s\" is reserved", reserved);
    error_hint(err, "Give the column another name with AS.");
    if (column < raw_def->column_name_count)
        return span_locate_error(&raw_def->column_names[column], err);
    for (size_t i = 0; i < query->tokens.count && !err->position; i++) {
        const char *name = name_at(query, i);
        if (name && strcmp(name, reserved) == 0)
            err->position = query->tokens.items[i].offset + 1;
    }
    return span_locate_error(&query->span, err);
}

/* Turns the planner's error into the reason for full mode. */
static const char *explain_refusal(const ProjectLoader *loader, const TableQuery *query)
{
    Error *err = loader->err;
    span_locate_error(&query->span, err);
    bool suggests = err->hint && bytes_starts_with(bytes_str(err->hint), bytes_str("Did you mean"));
    const char *reason =
        arena_printf(loader->arena, "Only PostgreSQL can run it: %s (%s).%s%s", err->message,
                     err->place, suggests ? " " : "", suggests ? err->hint : "");
    error_clear(err);
    return reason;
}

static bool plan_table(ProjectLoader *loader, const RawDef *raw_def, TableQuery *query,
                       ProjectTable *table)
{
    Error *err = loader->err;
    const char **names = ARENA_NEW(loader->arena, const char *, raw_def->column_name_count);
    for (size_t i = 0; i < raw_def->column_name_count; i++)
        names[i] = raw_def->column_names[i].text;
    QueryInput input = { .text = table->def.query,
                         .sources = loader->project->sources,
                         .source_count = loader->project->source_count,
                         .tables = loader->project->parts->relations,
                         .table_count = loader->project->parts->relation_count,
                         .types = table->types,
                         .zone = table->def.zone,
                         .collation = loader->project->collation,
                         .uses_collation = &table->uses_default_collation,
                         .mappings = &table->def.mappings,
                         .column_names = names,
                         .column_name_count = raw_def->column_name_count };

    RefreshMode mode = table->def.refresh_mode;
    Error full_mode_reason = { 0 };
    if (!full_check_relations(loader, &table->def, &query->references, &full_mode_reason)) {
        error_clear(&full_mode_reason);
        return locate_planning_error(loader, raw_def, query);
    }
    if (error_is_set(&full_mode_reason))
        error_move(err, &full_mode_reason);
    else
        table->plan = query_plan(loader->arena, &input, err);
    if (!table->plan && !full_mode_is_fallback(err, &query->tokens, mode)) {
        if (mode == REFRESH_INCREMENTAL && error_is(err, SQLSTATE_FEATURE_NOT_SUPPORTED))
            error_hint(err, "With refresh_mode = auto or full, PostgreSQL runs such a query.");
        return locate_planning_error(loader, raw_def, query);
    }
    if (table->plan && !check_reserved_column(raw_def, &table->plan->schema, query, err))
        return false;
    if (table->plan && !partitioning_bind(loader->arena, &table->def, &table->plan->schema, err))
        return false;
    table->ddl = ddl_print_table(loader->arena, raw_def, &table->def);
    if (table->plan && (mode != REFRESH_FULL || loader->config->offline))
        return true;

    if (table->plan && !full_check_order(loader, table->plan))
        return span_locate_error(&query->span, err);
    FullQuery *full = ARENA_NEW(loader->arena, FullQuery, 1);
    *full = (FullQuery){ .column_names = names,
                         .column_name_count = raw_def->column_name_count,
                         .references = query->references,
                         .collation = loader->project->collation };
    if (!table->plan)
        full->reason = explain_refusal(loader, query);
    full_mode_enable(loader, table, full);
    return table->plan != NULL;
}

bool table_has_external(const TableDef *def, Name name)
{
    for (size_t i = 0; i < def->external_count; i++) {
        if (name_equal(def->externals[i], name))
            return true;
    }
    return false;
}

/* A relation of the target may have the name of one that is unreadable upstream. */
static bool check_readable(const ProjectLoader *loader, const TableDef *def, TableQuery *query)
{
    for (size_t i = 0; i < query->references.relation_count; i++) {
        const RelationUse *use = &query->references.relations[i];
        if (table_has_external(def, use->name) ||
            project_check_readable(loader->project, use->name, loader->err))
            continue;
        loader->err->position = use->position;
        return span_locate_error(&query->span, loader->err);
    }
    return true;
}

bool table_read_definition(ProjectLoader *loader, const RawDef *raw_def, TableDef *def,
                           TableQuery *query)
{
    Error *err = loader->err;
    if (!raw_def_to_table(loader->arena, raw_def, loader->config, def, &query->span, err))
        return false;
    if (!parse_tokens(&query->scratch, bytes_str(def->query), &query->tokens, err) ||
        !check_name_lengths(query, err))
        return span_locate_error(&query->span, err);
    return query_references(loader->arena, query->span.text, &query->references, err) ||
           locate_planning_error(loader, raw_def, query);
}

bool table_plan(ProjectLoader *loader, const RawDef *raw_def, TableQuery *query,
                ProjectTable *table)
{
    return check_readable(loader, &table->def, query) && plan_table(loader, raw_def, query, table);
}
