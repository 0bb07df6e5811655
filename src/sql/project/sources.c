/* Builds a project's base: its collation, its types and its sources. */
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "loader.h"
#include "sql/script/alter_source.h"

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

/* It takes a copy of the relation, since other projects may have the script. */
static bool add_relation(ProjectLoader *loader, ScriptRelation relation)
{
    const RawDef *raw_def = &relation.raw_def;
    bool is_duplicate = project_raw_def(loader->project, raw_def->name) != NULL;
    if (!relation.obstacle && !is_duplicate && !add_source(loader, raw_def)) {
        if (!relation.is_dumped)
            return false;
        script_set_obstacle(loader->arena, &relation, loader->err);
    }
    if (relation.obstacle)
        add_unreadable(loader, &relation);
    return relation.obstacle || loader_add_raw_def(loader, raw_def);
}

bool loader_add_sources(ProjectLoader *loader)
{
    Project *base = loader->project;
    const Script *script = &base->parts->scripts->script;
    base->raw_types = script->types;
    base->raw_type_count = script->type_count;
    choose_collation(base, loader->config);
    bool ok = loader_add_types(loader);
    for (size_t i = 0; ok && i < script->relation_count; i++)
        ok = script->relations[i].raw_def.kind != DEF_SOURCE ||
             add_relation(loader, script->relations[i]);
    base->parts->declared = base->sources;
    return ok;
}

void project_set_sources(Project *project, SourceDef *sources, size_t count)
{
    Project *base = project->base;
    base->source_index = (StringIndex){ 0 };
    for (size_t i = 0; i < count; i++)
        string_index_add(&base->source_index, &base->arena, sources[i].name.display, i);
    project->sources = base->sources = sources;
    project->source_count = base->source_count = count;
    project->source_index = base->source_index;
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

static bool reads_new_sink_topic(const Project *project, const SourceDef *source)
{
    for (size_t i = 0; i < project->table_count; i++) {
        const char *topic = project->tables[i].def.sink_topic;
        if (topic && project->tables[i].is_new && source_has_topic(source, topic))
            return true;
    }
    return false;
}

bool loader_exclude_own_topics(ProjectLoader *loader)
{
    Project *project = loader->project;
    Arena *arena = &project->base->arena;
    for (size_t i = 0; i < project->source_count; i++) {
        SourceDef *source = &project->sources[i];
        if (!source->topics || !source->topics->pattern)
            continue;
        if (loader_shares_base(loader)) {
            if (reads_new_sink_topic(project, source))
                return false;
            continue;
        }
        for (size_t n = 0; n < project->table_count; n++)
            source_exclude_topic(arena, source, project->tables[n].def.sink_topic);
        for (size_t n = 0; n < project->source_count; n++)
            source_exclude_topic(arena, source, project->sources[n].dead_letter_topic);
    }
    return true;
}
