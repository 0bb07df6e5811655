/*
 * Loading goes in three passes, so that the order of definitions does not matter: files become
 * drafts, then the sources are built, then the tables are planned.
 */
#include <strings.h>
#include <sys/stat.h>

#include "freshet/base/files.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "loader.h"

enum { MAX_DEFINITIONS = 10000 };

const Draft *loader_find(const Loader *loader, Name name)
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
    const Draft *earlier = loader_find(loader, draft->name);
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
    return dot && strcasecmp(dot, ending) == 0;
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

Project *project_load(const Config *config, const char *const *paths, size_t count, Error *err)
{
    Project *project = MEM_NEW(Project, 1);
    Loader loader = { .project = project, .arena = &project->arena, .config = config, .err = err };
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_path(&loader, paths[i]);
    for (size_t i = 0; ok && i < loader.draft_count; i++)
        ok = loader.drafts[i].kind != DRAFT_SOURCE || add_source(&loader, &loader.drafts[i]);
    if (ok && loader_add_tables(&loader) && loader_separate_mappings(&loader) &&
        loader_add_copies(&loader))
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
