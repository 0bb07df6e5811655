/*
 * Loading goes in three passes, so that the order of definitions does not matter: files become
 * drafts, then the sources are built, then the tables are planned.
 */
#include "freshet/sql/project.h"

#include <sys/stat.h>

#include "ddl.h"
#include "freshet/base/files.h"
#include "freshet/base/memory.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/query.h"

#define RESERVED_COLUMN "freshet_key"

enum { MAX_DEFINITIONS = 10000 };

typedef struct Loader {
    Project *project;
    Arena *arena; /* the project's */
    const Config *config;
    Draft *drafts;
    size_t draft_count;
    Error *err;
} Loader;

static const Draft *find_draft(const Loader *loader, Name name)
{
    for (size_t i = 0; i < loader->draft_count; i++) {
        if (name_equal(loader->drafts[i].name, name))
            return &loader->drafts[i];
    }
    return NULL;
}

static bool add_draft(Loader *loader, const Draft *draft)
{
    Error *err = loader->err;
    const Draft *earlier = find_draft(loader, draft->name);
    if (earlier) {
        span_error(&draft->place, err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" is defined twice",
                   draft->name.display);
        error_detail(err, "It is first defined at %s.", span_place(loader->arena, &earlier->place));
        error_hint(err, "Rename or remove one. Sources and tables share one set of names.");
        return false;
    }
    if (loader->draft_count == MAX_DEFINITIONS)
        return span_error(&draft->place, err, SQLSTATE_LIMIT_EXCEEDED,
                          "there can be at most %d definitions", MAX_DEFINITIONS);
    *ARENA_PUSH(loader->arena, loader->drafts, loader->draft_count) = *draft;
    return true;
}

static bool ends_with(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, ending) == 0;
}

static bool is_definition_file(const char *path)
{
    return ends_with(path, ".conf") || ends_with(path, ".sql");
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool read_file(Loader *loader, const char *path)
{
    const Document *document = document_read(loader->arena, path, false, loader->err);
    if (!document)
        return false;
    if (ends_with(path, ".conf")) {
        Draft draft;
        return draft_from_conf(loader->arena, document, &draft, loader->err) &&
               add_draft(loader, &draft);
    }
    Draft *drafts;
    size_t count;
    bool ok = ddl_parse(loader->arena, document, &drafts, &count, loader->err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_draft(loader, &drafts[i]);
    return ok;
}

static bool read_folder(Loader *loader, const char *folder)
{
    char **names;
    size_t count;
    bool ok = dir_list(loader->arena, folder, &names, &count, loader->err);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; ok && i < count; i++) {
        const char *path = arena_printf(loader->arena, "%s%s%s", folder, slash, names[i]);
        if (is_definition_file(path) && !is_folder(path))
            ok = read_file(loader, path);
    }
    return ok;
}

static bool read_path(Loader *loader, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return error_system(loader->err, "cannot open \"%s\"", path);
    if (S_ISDIR(info.st_mode))
        return read_folder(loader, path);
    if (is_definition_file(path))
        return read_file(loader, path);
    error_fill(loader->err, SQLSTATE_CONFIG_FILE_ERROR, "\"%s\" is not a file of definitions",
               path);
    error_hint(loader->err, "Name a .conf file, a .sql file or a folder of them.");
    return false;
}

static bool add_source(Loader *loader, const Draft *draft)
{
    Project *project = loader->project;
    SourceDef *source = ARENA_PUSH(loader->arena, project->sources, project->source_count);
    Span columns;
    return draft_to_source(loader->arena, draft, loader->config, source, &columns, loader->err) &&
           ddl_parse_columns(loader->arena, &columns, source, loader->err);
}

/* A table's query while it is planned. Errors have a `position` in it. */
typedef struct Query {
    Span span;
    Tokens tokens;
    Arena scratch;
} Query;

static const char *name_at(Query *query, size_t index)
{
    if (index >= query->tokens.count)
        return NULL;
    Error ignored = { 0 };
    const char *name = ddl_token_name(&query->scratch, &query->tokens.items[index], &ignored);
    error_clear(&ignored);
    return name;
}

/* The grammar would cut a long name short without a word. */
static bool check_name_lengths(Query *query, Error *err)
{
    for (size_t i = 0; i < query->tokens.count; i++) {
        const Token *token = &query->tokens.items[i];
        if ((token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED) &&
            token->text.len > NAME_MAX_BYTES && !ddl_token_name(&query->scratch, token, err))
            return false;
    }
    return true;
}

/* The planner knows only sources, so to it another dynamic table does not exist. */
static void explain_unknown_relation(const Loader *loader, Query *query)
{
    Error *err = loader->err;
    size_t position = err->position;
    size_t i = 0;
    while (i < query->tokens.count && query->tokens.items[i].offset + 1 != position)
        i++;
    bool qualified = i + 1 < query->tokens.count && token_is(&query->tokens.items[i + 1], ".");
    const char *name = name_at(query, qualified ? i + 2 : i);
    if (!name)
        return;
    const Draft *other =
        find_draft(loader, name_of(&query->scratch, qualified ? name_at(query, i) : NULL, name));
    if (!other || other->kind != DRAFT_TABLE)
        return;
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "reading dynamic table \"%s\" is not supported in this version",
               other->name.display);
    error_hint(err, "Read its source, with its query as a subquery in FROM.");
    err->position = position;
}

/* The planner cannot point into the list of names before a query, which is outside its text. */
static bool blame_planning(const Loader *loader, const Draft *draft, Query *query)
{
    Error *err = loader->err;
    if (error_is(err, SQLSTATE_UNDEFINED_TABLE))
        explain_unknown_relation(loader, query);
    span_explain_joint(&query->span, err);
    if (err->position || draft->column_name_count == 0 || !error_is(err, SQLSTATE_SYNTAX_ERROR))
        return span_blame(&query->span, err);
    error_hint(err, "List no more names than the query has columns.");
    return span_blame(&draft->column_names[draft->column_name_count - 1], err);
}

static bool check_reserved_column(const Draft *draft, const Schema *schema, Query *query,
                                  Error *err)
{
    size_t column = 0;
    while (column < schema->count && strcmp(schema->columns[column].name, RESERVED_COLUMN) != 0)
        column++;
    if (column == schema->count)
        return true;
    error_fill(err, SQLSTATE_INVALID_DEFINITION, "column name \"" RESERVED_COLUMN "\" is reserved");
    error_hint(err, "Give the column another name with AS.");
    if (column < draft->column_name_count)
        return span_blame(&draft->column_names[column], err);
    for (size_t i = 0; i < query->tokens.count && !err->position; i++) {
        const char *name = name_at(query, i);
        if (name && strcmp(name, RESERVED_COLUMN) == 0)
            err->position = query->tokens.items[i].offset + 1;
    }
    return span_blame(&query->span, err);
}

/* From its first token to its last, without a final semicolon. */
static Bytes trimmed_text(const Query *query)
{
    const Token *first = query->tokens.items;
    const Token *last = first + query->tokens.count - 1;
    while (last > first && token_is(last, ";"))
        last--;
    return bytes_of(first->text.data, last->offset + last->text.len - first->offset);
}

static bool plan_table(Loader *loader, const Draft *draft, Query *query, ProjectTable *table)
{
    Error *err = loader->err;
    const char **names = ARENA_NEW(loader->arena, const char *, draft->column_name_count);
    for (size_t i = 0; i < draft->column_name_count; i++)
        names[i] = draft->column_names[i].text;
    QueryInput input = { .text = table->def.query,
                         .sources = loader->project->sources,
                         .source_count = loader->project->source_count,
                         .zone = table->def.zone,
                         .mappings = &table->def.mappings,
                         .column_names = names,
                         .column_name_count = draft->column_name_count };

    if (!parse_tokens(&query->scratch, bytes_str(input.text), &query->tokens, err) ||
        !check_name_lengths(query, err))
        return span_blame(&query->span, err);
    table->plan = query_plan(loader->arena, &input, err);
    if (!table->plan)
        return blame_planning(loader, draft, query);
    table->ddl = ddl_print_table(loader->arena, draft, &table->def, trimmed_text(query));
    return check_reserved_column(draft, &table->plan->schema, query, err);
}

static bool add_table(Loader *loader, const Draft *draft)
{
    Project *project = loader->project;
    ProjectTable *table = ARENA_PUSH(loader->arena, project->tables, project->table_count);
    Query query = { 0 };
    bool ok = draft_to_table(loader->arena, draft, loader->config, &table->def, &query.span,
                             loader->err) &&
              plan_table(loader, draft, &query, table);
    arena_free(&query.scratch);
    return ok;
}

static bool add_tables(Loader *loader)
{
    bool ok = true;
    loader->project->table_count = 0;
    for (size_t i = 0; ok && i < loader->draft_count; i++)
        ok = loader->drafts[i].kind != DRAFT_TABLE || add_table(loader, &loader->drafts[i]);
    return ok;
}

static bool is_mapping(const Project *project, Name name)
{
    for (size_t i = 0; i < project->table_count; i++) {
        const IdMappings *mappings = &project->tables[i].def.mappings;
        for (size_t m = 0; m < mappings->count; m++) {
            if (name_equal(mappings->items[m].name, name))
                return true;
        }
    }
    return false;
}

static bool declare_mapping(Loader *loader, const Draft *draft, const SourceDef *declared)
{
    const Column *columns = declared ? declared->schema.columns : NULL;
    bool paired = declared && declared->schema.count == 2 && declared->key_count == 1;
    const Column *value = paired ? &columns[declared->key[0]] : NULL;
    const Column *id = paired ? &columns[1 - declared->key[0]] : NULL;
    if (!paired || value->type.id != TYPE_TEXT || id->type.id < TYPE_INT2 ||
        id->type.id > TYPE_INT8) {
        span_error(&draft->place, loader->err, SQLSTATE_INVALID_DEFINITION,
                   "a query names \"%s\" as an id mapping, which it cannot be",
                   draft->name.display);
        error_hint(loader->err, "A mapping is a table of two columns: a primary key of type text, "
                                "and a serial or identity column.");
        return false;
    }
    for (size_t i = 0; i < loader->project->table_count; i++) {
        IdMappings *mappings = &loader->project->tables[i].def.mappings;
        for (IdMapping *mapping = mappings->items;
             mapping && mapping < mappings->items + mappings->count; mapping++) {
            if (name_equal(mapping->name, draft->name))
                *mapping = (IdMapping){ draft->name, value->name, id->name, id->type.id };
        }
    }
    return true;
}

/*
 * A CREATE TABLE that a query names as an id mapping is no source. That is known only once the
 * queries are planned, and plans point into the list of sources, so they are planned again.
 */
static bool separate_mappings(Loader *loader)
{
    Project *project = loader->project;
    const SourceDef *all = project->sources;
    size_t all_count = project->source_count;
    SourceDef *sources = NULL;
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++) {
        if (!is_mapping(project, all[i].name))
            *ARENA_PUSH(loader->arena, sources, count) = all[i];
    }
    if (count < all_count) {
        project->sources = sources;
        project->source_count = count;
        if (!add_tables(loader))
            return false;
    }
    bool ok = true;
    for (const Draft *draft = loader->drafts; ok && draft < loader->drafts + loader->draft_count;
         draft++) {
        const SourceDef *declared = draft->kind == DRAFT_SOURCE ? all++ : NULL;
        ok = !is_mapping(project, draft->name) || declare_mapping(loader, draft, declared);
    }
    return ok;
}

Project *project_load(const Config *config, const char *const *paths, size_t count, Error *err)
{
    Project *project = MEM_NEW(Project, 1);
    Loader loader = { .project = project, .arena = &project->arena, .config = config, .err = err };
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_path(&loader, paths[i]);
    for (size_t i = 0; ok && i < loader.draft_count; i++)
        ok = loader.drafts[i].kind != DRAFT_SOURCE || add_source(&loader, &loader.drafts[i]);
    if (ok && add_tables(&loader) && separate_mappings(&loader))
        return project;
    project_free(project);
    return NULL;
}

void project_free(Project *project)
{
    if (!project)
        return;
    arena_free(&project->arena);
    free(project);
}

/* How well typed text fits a name. Of two that fit equally well, neither is taken. */
typedef enum Fit { FIT_NONE, FIT_WITHOUT_SCHEMA, FIT_AS_SQL, FIT_AS_SHOWN } Fit;

typedef struct Search {
    Arena arena;
    Suggestion suggestion;
    Name parsed; /* zeroed if the text is no SQL name */
    Fit fit;
    const void *found;
    const char *found_name;
    const char *rival_name;
} Search;

static void search_begin(Search *search, const char *typed)
{
    *search = (Search){ .suggestion.typed = typed };
    Error ignored = { 0 };
    name_parse(&search->arena, typed, &search->parsed, &ignored);
    error_clear(&ignored);
}

static Fit fit_of(const Search *search, Name name)
{
    const char *typed = search->suggestion.typed;
    if (strcmp(typed, name.display) == 0)
        return FIT_AS_SHOWN;
    if (search->parsed.name && name_equal(search->parsed, name))
        return FIT_AS_SQL;
    return strcmp(typed, name.name) == 0 ? FIT_WITHOUT_SCHEMA : FIT_NONE;
}

static void search_offer(Search *search, Name name, const void *definition)
{
    suggestion_offer(&search->suggestion, name.display);
    Fit fit = fit_of(search, name);
    if (fit > search->fit) {
        search->fit = fit;
        search->found = definition;
        search->found_name = name.display;
        search->rival_name = NULL;
    } else if (fit == search->fit) {
        search->rival_name = name.display;
    }
}

static const void *search_end(Search *search, const char *kind, Error *err)
{
    const char *typed = search->suggestion.typed;
    arena_free(&search->arena);
    if (!search->found) {
        error_fill(err, SQLSTATE_UNDEFINED_TABLE, "%s \"%s\" does not exist", kind, typed);
        suggestion_hint(&search->suggestion, err);
    } else if (search->rival_name) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "%s name \"%s\" is ambiguous", kind, typed);
        error_hint(err, "Write \"%s\" or \"%s\".", search->found_name, search->rival_name);
        return NULL;
    }
    return search->found;
}

const SourceDef *project_source(const Project *project, const char *name, Error *err)
{
    Search search;
    search_begin(&search, name);
    for (size_t i = 0; i < project->source_count; i++)
        search_offer(&search, project->sources[i].name, &project->sources[i]);
    return search_end(&search, "source", err);
}

const ProjectTable *project_table(const Project *project, const char *name, Error *err)
{
    Search search;
    search_begin(&search, name);
    for (size_t i = 0; i < project->table_count; i++)
        search_offer(&search, project->tables[i].def.name, &project->tables[i]);
    return search_end(&search, "dynamic table", err);
}
