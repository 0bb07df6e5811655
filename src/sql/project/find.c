/* Finds a project's sources, tables and id mappings by name. */
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/project.h"

/*
 * How well typed text matches a name. If the two best matches are equally good, the text is
 * ambiguous.
 */
typedef enum NameMatch {
    NAME_MATCH_NONE,
    NAME_MATCH_WITHOUT_SCHEMA,
    NAME_MATCH_AS_SQL,
    NAME_MATCH_AS_SHOWN
} NameMatch;

typedef struct NameSearch {
    Arena arena;
    Suggestion suggestion;
    Name parsed; /* zeroed if the text is not a valid SQL name */
    NameMatch match;
    const void *found;
    const char *found_name;
    const char *ambiguous_name;
} NameSearch;

static void search_begin(NameSearch *search, const char *typed)
{
    *search = (NameSearch){ .suggestion.typed = typed };
    Error ignored = { 0 };
    name_parse(&search->arena, typed, &search->parsed, &ignored);
    error_clear(&ignored);
}

static NameMatch match_of(const NameSearch *search, Name name)
{
    const char *typed = search->suggestion.typed;
    if (strcmp(typed, name.display) == 0)
        return NAME_MATCH_AS_SHOWN;
    if (search->parsed.name && name_equal(search->parsed, name))
        return NAME_MATCH_AS_SQL;
    return strcmp(typed, name.name) == 0 ? NAME_MATCH_WITHOUT_SCHEMA : NAME_MATCH_NONE;
}

static void search_offer(NameSearch *search, Name name, const void *definition)
{
    suggestion_offer(&search->suggestion, name.display);
    NameMatch match = match_of(search, name);
    if (match > search->match) {
        search->match = match;
        search->found = definition;
        search->found_name = name.display;
        search->ambiguous_name = NULL;
    } else if (match == search->match) {
        search->ambiguous_name = name.display;
    }
}

static const void *search_end(NameSearch *search, const char *kind, Error *err)
{
    const char *typed = search->suggestion.typed;
    arena_free(&search->arena);
    if (!search->found) {
        error_fill(err, SQLSTATE_UNDEFINED_TABLE, "%s \"%s\" does not exist", kind, typed);
        suggestion_hint(&search->suggestion, err);
    } else if (search->ambiguous_name) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "%s name \"%s\" is ambiguous", kind, typed);
        error_hint(err, "Write \"%s\" or \"%s\".", search->found_name, search->ambiguous_name);
        return NULL;
    }
    return search->found;
}

const SourceDef *project_source(const Project *project, const char *name, Error *err)
{
    size_t index = string_index_find(&project->source_index, name);
    if (index != NOT_INDEXED)
        return &project->sources[index];
    NameSearch search;
    search_begin(&search, name);
    for (size_t i = 0; i < project->source_count; i++)
        search_offer(&search, project->sources[i].name, &project->sources[i]);
    return search_end(&search, "source", err);
}

const ProjectTable *project_table(const Project *project, const char *name, Error *err)
{
    size_t index = string_index_find(&project->table_index, name);
    if (index != NOT_INDEXED && !project->tables[index].hidden)
        return &project->tables[index];
    NameSearch search;
    search_begin(&search, name);
    for (size_t i = 0; i < project->table_count; i++) {
        if (!project->tables[i].hidden)
            search_offer(&search, project->tables[i].def.name, &project->tables[i]);
    }
    return search_end(&search, "dynamic table", err);
}

const ProjectTable *project_table_shown_as(const Project *project, const char *display)
{
    size_t index = string_index_find(&project->table_index, display);
    return index == NOT_INDEXED ? NULL : &project->tables[index];
}

const ProjectTable *project_table_named(const Project *project, Name name)
{
    return project_table_shown_as(project, name.display);
}

const ProjectTable *project_table_of(const Project *project, const SourceDef *relation)
{
    const ProjectTable *table = project_table_named(project, relation->name);
    return table && table->relation == relation ? table : NULL;
}

const SourceDef *project_source_named(const Project *project, Name name)
{
    size_t index = string_index_find(&project->source_index, name.display);
    return index == NOT_INDEXED ? NULL : &project->sources[index];
}

const IdMapping *project_mapping_named(const Project *project, Name name)
{
    for (size_t i = 0; i < project->table_count; i++) {
        const IdMappings *mappings = &project->tables[i].def.mappings;
        for (size_t n = 0; n < mappings->count; n++) {
            if (name_equal(mappings->items[n].name, name))
                return &mappings->items[n];
        }
    }
    return NULL;
}

const Schema *project_columns(const Project *project, Name name)
{
    const SourceDef *source = project_source_named(project, name);
    const ProjectTable *table = project_table_named(project, name);
    const PlanNode *plan = !table ? NULL : table->full ? table->full->plan : table->plan;
    return source ? &source->schema : plan ? &plan->schema : NULL;
}
