/*
 * Plans the dynamic tables, each after those that it reads. To the planner, a table that is read is
 * one more source, with the columns and the key of its result.
 */
#include "freshet/catalog/name.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/sql/query.h"
#include "loader.h"

/* The storage table's key, and the system columns that PostgreSQL gives every table. */
static const char *const reserved_columns[] = { "freshet_key", "tableoid", "xmin", "cmin",
                                                "xmax",        "cmax",     "ctid" };

enum { MAX_CHAIN = 100 };

/* A table's query while it is planned. Errors have a `position` in it. */
typedef struct TableQuery {
    Span span;
    SqlTokens tokens;
    References references;
    Arena scratch;
} TableQuery;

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
                         .source_count =
                             loader->project->source_count + loader->project->table_count,
                         .types = &loader->project->types,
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
                         .span = query->span,
                         .collation = loader->project->collation };
    if (!table->plan)
        full->reason = explain_refusal(loader, query);
    full_mode_enable(loader, table, full);
    return table->plan != NULL;
}

/* A table being planned, linked to the tables that read it and are waiting for its plan. */
typedef struct ReaderChain {
    const RawDef *raw_def;
    const struct ReaderChain *reader;
    size_t length;
} ReaderChain;

static bool add_table(ProjectLoader *loader, const ReaderChain *chain);

static bool check_chain(ProjectLoader *loader, const ReaderChain *chain, const RawDef *read)
{
    const char *path = read->name.display;
    for (const ReaderChain *link = chain; link; link = link->reader) {
        path = arena_printf(loader->arena, "%s -> %s", link->raw_def->name.display, path);
        if (link->raw_def == read) {
            error_fill(loader->err, SQLSTATE_INVALID_DEFINITION,
                       "dynamic tables read each other in a cycle: %s", path);
            error_hint(loader->err, "For a recursive query, use WITH RECURSIVE in one table.");
            return false;
        }
    }
    return chain->length < MAX_CHAIN ||
           error_set(loader->err, SQLSTATE_LIMIT_EXCEEDED,
                     "a chain of dynamic tables can be at most %d long", MAX_CHAIN);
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

static bool add_tables_read(ProjectLoader *loader, const ReaderChain *chain, TableQuery *query)
{
    Error *err = loader->err;
    if (!query_references(loader->arena, query->span.text, &query->references, err))
        return locate_planning_error(loader, chain->raw_def, query);
    const RelationUse *references = query->references.relations;
    for (size_t i = 0; i < query->references.relation_count; i++) {
        const RawDef *read = loader_find(loader, references[i].name);
        if (!read || read->kind != DEF_TABLE || project_table_named(loader->project, read->name))
            continue;
        if (!check_chain(loader, chain, read)) {
            err->position = references[i].position;
            return span_locate_error(&query->span, err);
        }
        if (!add_table(loader, &(ReaderChain){ read, chain, chain->length + 1 }))
            return false;
    }
    return true;
}

static void register_table(ProjectLoader *loader, ProjectTable *table)
{
    Project *project = loader->project;
    const PlanNode *plan = table->plan;
    UniqueKey key = plan->key_count ? plan->keys[0] : (UniqueKey){ 0 };
    SourceDef *relation = &project->sources[project->source_count + project->table_count];
    *relation = (SourceDef){
        .name = table->def.name, .schema = plan->schema, .key = key.columns, .key_count = key.count
    };
    table->relation = relation;
    table->read_count = plan_reads(loader->arena, plan, &table->reads);
    project->tables[project->table_count++] = *table;
}

static bool add_table(ProjectLoader *loader, const ReaderChain *chain)
{
    const RawDef *raw_def = chain->raw_def;
    Error *err = loader->err;
    ProjectTable table = { 0 };
    TableQuery query = { 0 };
    bool ok =
        raw_def_to_table(loader->arena, raw_def, loader->config, &table.def, &query.span, err);
    if (ok && !(parse_tokens(&query.scratch, bytes_str(table.def.query), &query.tokens, err) &&
                check_name_lengths(&query, err)))
        ok = span_locate_error(&query.span, err);
    ok = ok && add_tables_read(loader, chain, &query) &&
         check_readable(loader, &table.def, &query) && plan_table(loader, raw_def, &query, &table);
    if (ok)
        register_table(loader, &table);
    arena_free(&query.scratch);
    return ok;
}

bool loader_add_tables(ProjectLoader *loader)
{
    /* Plans point into these arrays, so they are allocated at their full size and never move. */
    Project *project = loader->project;
    SourceDef *relations = ARENA_NEW(loader->arena, SourceDef, loader->raw_def_count);
    for (size_t i = 0; i < project->source_count; i++)
        relations[i] = project->sources[i];
    project->sources = relations;
    project->tables = ARENA_NEW(loader->arena, ProjectTable, loader->raw_def_count);
    project->table_count = 0;

    bool ok = true;
    for (size_t i = 0; ok && i < loader->raw_def_count; i++) {
        const RawDef *raw_def = &loader->raw_defs[i];
        if (raw_def->kind == DEF_TABLE && !project_table_named(project, raw_def->name))
            ok = add_table(loader, &(ReaderChain){ .raw_def = raw_def, .length = 1 });
    }
    return ok;
}

void project_note_immutable(const ProjectTable *table)
{
    ((FullQuery *)table->full)->varies = false;
}
