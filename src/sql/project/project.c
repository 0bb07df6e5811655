/*
 * Builds a project from documents. This takes several passes, so that the order of definitions does
 * not matter: the documents are read, then the types and the sources are built, and then the tables
 * are planned.
 */
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "loader.h"
#include "sql/script/alter_source.h"

enum { MAX_DEFINITIONS = 10000 };

const RawDef *loader_find(const ProjectLoader *loader, Name name)
{
    for (size_t i = 0; i < loader->raw_def_count; i++) {
        if (name_equal(loader->raw_defs[i].name, name))
            return &loader->raw_defs[i];
    }
    return NULL;
}

bool loader_fail_duplicate(const ProjectLoader *loader, Name name, const Span *place,
                           const Span *first)
{
    span_error(place, loader->err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" is defined twice",
               name.display);
    error_detail(loader->err, "It is first defined at %s.", span_place(loader->arena, first));
    error_hint(loader->err, "Rename or remove one.");
    return false;
}

static bool check_new_name(const ProjectLoader *loader, const RawDef *raw_def)
{
    const RawDef *earlier = loader_find(loader, raw_def->name);
    if (earlier) {
        loader_fail_duplicate(loader, raw_def->name, &raw_def->place, &earlier->place);
        error_hint(loader->err, "Rename or remove one. Sources and tables share one set of names.");
        return false;
    }
    return loader->raw_def_count < MAX_DEFINITIONS ||
           span_error(&raw_def->place, loader->err, SQLSTATE_LIMIT_EXCEEDED,
                      "there can be at most %d definitions", MAX_DEFINITIONS);
}

static bool read_documents(ProjectLoader *loader, Script *script)
{
    Project *project = loader->project;
    bool ok = true;
    for (size_t i = 0; ok && i < project->document_count; i++) {
        const Document *document = &project->documents[i];
        ok = !document->is_statement && is_conf_file(document->path)
                 ? raw_def_from_conf(loader->arena, document, &script_add_relation(script)->raw_def,
                                     loader->err)
                 : script_read(script, document, loader->err);
    }
    ok = ok && script_resolve(script, loader->config->kafka.topic_prefix, loader->err);
    project->raw_types = script->types;
    project->raw_type_count = script->type_count;
    return ok;
}

static bool add_source(ProjectLoader *loader, const RawDef *raw_def)
{
    Project *project = loader->project;
    SourceDef source;
    Span columns;
    if (!raw_def_to_source(loader->arena, raw_def, loader->config, &source, &columns,
                           loader->err) ||
        !ddl_parse_columns(loader->arena, &columns, project, &source, loader->err))
        return false;
    loader_choose_generated(loader, raw_def, &source);
    if (!raw_def_apply_column_options(loader->arena, raw_def, &source, loader->err) ||
        !source_read_history(loader->arena, project, raw_def, &source, loader->err))
        return false;
    *ARENA_PUSH(loader->arena, project->sources, project->source_count) = source;
    return true;
}

/* Nobody expects a view or a partition to be a source, so only other tables get a notice. */
static void add_unreadable(ProjectLoader *loader, const ScriptRelation *relation)
{
    Project *project = loader->project;
    const RawDef *raw_def = &relation->raw_def;
    *ARENA_PUSH(loader->arena, project->unreadable, project->unreadable_count) =
        (UnreadableRelation){ raw_def->name, relation->obstacle, relation->remedy };
    if (relation->is_table && !relation->parent)
        span_notice(&raw_def->place, "table \"%s\" is passed over, as it %s", raw_def->name.display,
                    relation->obstacle);
}

static bool add_relation(ProjectLoader *loader, ScriptRelation *relation)
{
    const RawDef *raw_def = &relation->raw_def;
    if (!relation->obstacle && !check_new_name(loader, raw_def))
        return false;
    if (!relation->obstacle && raw_def->kind == DEF_SOURCE && !add_source(loader, raw_def)) {
        if (!relation->is_dumped)
            return false;
        script_set_obstacle(loader->arena, relation, loader->err);
    }
    if (relation->obstacle)
        add_unreadable(loader, relation);
    else
        *ARENA_PUSH(loader->arena, loader->raw_defs, loader->raw_def_count) = *raw_def;
    return true;
}

bool project_check_readable(const Project *project, Name name, Error *err)
{
    for (size_t i = 0; i < project->unreadable_count; i++) {
        const UnreadableRelation *relation = &project->unreadable[i];
        if (!name_equal(relation->name, name) || project_raw_def(project, name))
            continue;
        error_fill(err, SQLSTATE_WRONG_OBJECT_TYPE, "\"%s\" %s", name.display, relation->obstacle);
        if (relation->remedy)
            error_hint(err, "%s", relation->remedy);
        return false;
    }
    return true;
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
    return project_build_with_enums(config, documents, count, NULL, 0, err);
}

Project *project_build_with_enums(const Config *config, const Document *documents, size_t count,
                                  const RawType *enums, size_t enum_count, Error *err)
{
    Project *project = MEM_NEW(Project, 1);
    project->ref_count = 1;
    copy_documents(project, documents, count);
    choose_collation(project, config);
    ProjectLoader loader = {
        .project = project, .arena = &project->arena, .config = config, .err = err
    };
    loader_replace_enums(project, enums, enum_count);
    Script script = { .arena = &project->arena };
    bool ok = read_documents(&loader, &script) && loader_add_types(&loader);
    for (size_t i = 0; ok && i < script.relation_count; i++)
        ok = add_relation(&loader, &script.relations[i]);
    project->raw_defs = loader.raw_defs;
    project->raw_def_count = loader.raw_def_count;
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
    free(project);
}

const RawDef *project_raw_def(const Project *project, Name name)
{
    return loader_find(
        &(ProjectLoader){ .raw_defs = project->raw_defs, .raw_def_count = project->raw_def_count },
        name);
}
