/*
 * Builds a project from documents. This takes three passes, so that the order of definitions does
 * not matter: documents become RawDefs, then the sources are built, then the tables are planned.
 */
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "loader.h"

enum { MAX_DEFINITIONS = 10000 };

const RawDef *loader_find(const ProjectLoader *loader, Name name)
{
    for (size_t i = 0; i < loader->raw_def_count; i++) {
        if (name_equal(loader->raw_defs[i].name, name))
            return &loader->raw_defs[i];
    }
    return NULL;
}

static bool add_raw_def(ProjectLoader *loader, const RawDef *raw_def)
{
    Error *err = loader->err;
    const RawDef *earlier = loader_find(loader, raw_def->name);
    if (earlier) {
        span_error(&raw_def->place, err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" is defined twice",
                   raw_def->name.display);
        error_detail(err, "It is first defined at %s.", span_place(loader->arena, &earlier->place));
        error_hint(err, "Rename or remove one. Sources and tables share one set of names.");
        return false;
    }
    if (loader->raw_def_count == MAX_DEFINITIONS)
        return span_error(&raw_def->place, err, SQLSTATE_LIMIT_EXCEEDED,
                          "there can be at most %d definitions", MAX_DEFINITIONS);
    *ARENA_PUSH(loader->arena, loader->raw_defs, loader->raw_def_count) = *raw_def;
    return true;
}

static bool read_document(ProjectLoader *loader, const Document *document)
{
    if (!document->is_statement && is_conf_file(document->path)) {
        RawDef raw_def;
        return raw_def_from_conf(loader->arena, document, &raw_def, loader->err) &&
               add_raw_def(loader, &raw_def);
    }
    RawDef *raw_defs;
    size_t count;
    bool ok = ddl_parse(loader->arena, document, &raw_defs, &count, loader->err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_raw_def(loader, &raw_defs[i]);
    return ok;
}

static bool add_source(ProjectLoader *loader, const RawDef *raw_def)
{
    Project *project = loader->project;
    SourceDef *source = ARENA_PUSH(loader->arena, project->sources, project->source_count);
    Span columns;
    return raw_def_to_source(loader->arena, raw_def, loader->config, source, &columns,
                             loader->err) &&
           ddl_parse_columns(loader->arena, &columns, source, loader->err) &&
           raw_def_apply_column_options(loader->arena, raw_def, source, loader->err);
}

/* A source's pattern must not read what Freshet itself writes. */
static void exclude_own_topics(Project *project)
{
    for (size_t i = 0; i < project->source_count; i++) {
        SourceDef *source = &project->sources[i];
        for (size_t n = 0; source->topics && n < project->table_count; n++)
            source_exclude_topic(&project->arena, source, project->tables[n].def.sink_topic);
        for (size_t n = 0; source->topics && n < project->source_count; n++)
            source_exclude_topic(&project->arena, source, project->sources[n].dead_letter_topic);
    }
}

static void copy_documents(Project *project, const Document *documents, size_t count)
{
    Arena *arena = &project->arena;
    project->notices.arena = arena;
    project->documents = ARENA_NEW(arena, Document, count);
    project->document_count = count;
    for (size_t i = 0; i < count; i++) {
        Document *copy = &project->documents[i];
        *copy = documents[i];
        copy->path = arena_strdup(arena, copy->path);
        copy->text = bytes_of(arena_string(arena, copy->text), copy->text.len);
        copy->notices = &project->notices;
    }
}

/*
 * The project's collation is the worker file's setting, or else the target's default if it is
 * known.
 */
static void choose_collation(Project *project, const Config *config)
{
    const Collation *target = NULL;
    if (config->target_locale) {
        project->target_locale = database_locale_copy(&project->arena, config->target_locale);
        target = collation_of_database(&project->arena, project->target_locale);
    }
    project->collation = config->collation ? config->collation : target;
    if (target && !collation_same_rules(project->collation, target))
        project->collation_override = project->collation;
}

Project *project_build(const Config *config, const Document *documents, size_t count, Error *err)
{
    Project *project = MEM_NEW(Project, 1);
    project->ref_count = 1;
    copy_documents(project, documents, count);
    choose_collation(project, config);
    ProjectLoader loader = {
        .project = project, .arena = &project->arena, .config = config, .err = err
    };
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_document(&loader, &project->documents[i]);
    project->raw_defs = loader.raw_defs;
    project->raw_def_count = loader.raw_def_count;
    for (size_t i = 0; ok && i < loader.raw_def_count; i++)
        ok = loader.raw_defs[i].kind != DEF_SOURCE || add_source(&loader, &loader.raw_defs[i]);
    if (ok && loader_add_tables(&loader) && loader_separate_mappings(&loader) &&
        loader_add_copies(&loader)) {
        exclude_own_topics(project);
        return project;
    }
    project_free(project);
    return NULL;
}

bool project_use_locale(Project **project, const Config *config, const DatabaseLocale *locale,
                        Error *err)
{
    Config with_locale = *config;
    with_locale.target_locale = locale;
    Project *next =
        project_build(&with_locale, (*project)->documents, (*project)->document_count, err);
    if (!next)
        return false;
    project_free(*project);
    *project = next;
    return true;
}

const char *project_override_name(const Project *project)
{
    return project->collation_override ? collation_canonical_name(project->collation_override)
                                       : NULL;
}

Project *project_load(const Config *config, const char *const *paths, size_t count, Error *err)
{
    Arena arena = { 0 };
    Document *documents = NULL;
    size_t document_count = 0;
    Project *project = project_read_files(&arena, paths, count, &documents, &document_count, err)
                           ? project_build(config, documents, document_count, err)
                           : NULL;
    arena_free(&arena);
    if (project)
        project_log_notices(project);
    return project;
}

void project_log_notices(const Project *project)
{
    for (size_t i = 0; i < project->notices.count; i++)
        log_write(LOG_INFO, "%s", project->notices.list[i]);
}

Project *project_retain(const Project *project)
{
    Project *retained = (Project *)project;
    retained->ref_count++;
    return retained;
}

void project_free(Project *project)
{
    if (!project || --project->ref_count > 0)
        return;
    arena_free(&project->arena);
    free(project);
}

const RawDef *project_raw_def(const Project *project, Name name)
{
    return loader_find(
        &(ProjectLoader){ .raw_defs = project->raw_defs, .raw_def_count = project->raw_def_count },
        name);
}
