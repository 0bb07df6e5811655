/*
 * Builds a project from documents. This takes several passes, so that the order of definitions does
 * not matter: the documents are read, then the types and the sources are built, and then the tables
 * are planned. Each pass takes from the previous project what has not changed.
 *
 *   project ─┬▶ statements, scripts      what its documents say
 *            ├▶ planned tables ─┐        each also holds the relations of the tables that it reads
 *            └▶ base ◀──────────┘        the types and the sources, which plans point to
 */
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "loader.h"

/* What a base is built from, besides the scripts. */
typedef struct BaseInputs {
    const RawType *enums;
    size_t enum_count;
} BaseInputs;

static Project *new_project(void)
{
    Project *project = MEM_NEW(Project, 1);
    project->ref_count = 1;
    project->notices.arena = &project->arena;
    project->parts = ARENA_NEW(&project->arena, ProjectParts, 1);
    return project;
}

static bool build_base(ProjectLoader *loader, BaseInputs inputs)
{
    Project *project = loader->project, *base = project->base = new_project();
    base->parts->scripts = project->parts->scripts;
    shared_arena_hold(base->parts->scripts->memory, &base->arena);
    loader_replace_enums(base, inputs.enums, inputs.enum_count);
    if (!loader_add_sources(&(ProjectLoader){
            .project = base, .arena = &base->arena, .config = loader->config, .err = loader->err }))
        return false;
    project_set_sources(project, base->sources, base->source_count);
    return true;
}

static bool add_base(ProjectLoader *loader, BaseInputs inputs)
{
    Project *project = loader->project;
    const Script *script = &project->parts->scripts->script;
    const Project *previous = loader->previous;
    if (previous && scripts_have_same_sources(script, &previous->base->parts->scripts->script))
        project->base = project_retain(previous->base);
    else if (!build_base(loader, inputs))
        return false;

    const Project *base = project->base;
    project->sources = base->sources;
    project->source_count = base->source_count;
    project->source_index = base->source_index;
    project->types = base->types;
    project->domains = base->domains;
    project->domain_count = base->domain_count;
    project->unreadable = base->unreadable;
    project->unreadable_count = base->unreadable_count;
    project->collation = base->collation;
    project->collation_override = base->collation_override;
    project->target_locale = base->target_locale;
    project->replaced_enums = base->replaced_enums;
    project->replaced_enum_count = base->replaced_enum_count;
    project->raw_types = script->types;
    project->raw_type_count = script->type_count;
    return true;
}

static bool add_raw_defs(ProjectLoader *loader)
{
    const Project *project = loader->project;
    const Script *script = &project->parts->scripts->script;
    bool ok = true;
    for (size_t i = 0; ok && i < script->relation_count; i++) {
        const ScriptRelation *relation = &script->relations[i];
        const RawDef *raw_def = &relation->raw_def;
        if (!relation->obstacle &&
            (raw_def->kind == DEF_TABLE || project_raw_def(project->base, raw_def->name)))
            ok = loader_add_raw_def(loader, raw_def);
    }
    for (size_t i = 0; ok && i < project->document_count; i++) {
        const TableStatement *statement = project->parts->statements[i];
        ok = !statement || loader_add_raw_def(loader, &statement->raw_def);
    }
    return ok;
}

/* Fails without an error if the tables need another base than the previous project's. */
static Project *build(ProjectLoader loader, const Document *documents, size_t count,
                      BaseInputs inputs)
{
    loader.project = new_project();
    loader.arena = &loader.project->arena;
    bool ok = loader_read_documents(&loader, documents, count);
    if (ok) {
        loader_direct_notices(&loader, &loader.project->notices);
        ok = add_base(&loader, inputs) && add_raw_defs(&loader) && loader_add_tables(&loader) &&
             loader_separate_mappings(&loader) && loader_exclude_own_topics(&loader);
        loader_direct_notices(&loader, NULL);
    }
    if (!ok) {
        project_free(loader.project);
        return NULL;
    }
    project_list_readers(loader.project);
    return loader.project;
}

Project *project_build(const Config *config, const Document *documents, size_t count, Error *err)
{
    return project_build_with_enums(config, documents, count, NULL, 0, err);
}

Project *project_build_with_enums(const Config *config, const Document *documents, size_t count,
                                  const RawType *enums, size_t enum_count, Error *err)
{
    return build((ProjectLoader){ .config = config, .err = err }, documents, count,
                 (BaseInputs){ enums, enum_count });
}

Project *project_build_from(const Project *previous, const Config *config,
                            const Document *documents, size_t count, bool doubts_functions,
                            Error *err)
{
    Config with_locale = *config;
    with_locale.target_locale = previous->target_locale;
    BaseInputs inputs = { previous->replaced_enums, previous->replaced_enum_count };
    ProjectLoader loader = { .config = &with_locale,
                             .previous = previous,
                             .doubts_functions = doubts_functions,
                             .err = err };
    Project *project = build(loader, documents, count, inputs);
    /* A query may read as a source what has been an id mapping so far. */
    bool had_mappings = previous->source_count < previous->base->raw_def_count;
    if (project || (error_is_set(err) && !had_mappings))
        return project;
    error_clear(err);
    loader.previous = NULL;
    return build(loader, documents, count, inputs);
}

bool project_use_locale(Project **project, const Config *config, const DatabaseLocale *locale,
                        Error *err)
{
    Config with_locale = *config;
    with_locale.target_locale = locale;
    const Project *old = *project;
    Project *next = project_build_with_enums(&with_locale, old->documents, old->document_count,
                                             old->replaced_enums, old->replaced_enum_count, err);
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
    project_free(project->base);
    free(project);
}
