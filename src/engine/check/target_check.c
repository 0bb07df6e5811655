/* The part of `freshet check`, and of the API's checking routes, that needs the target database. */
#include "freshet/engine/target_check.h"

#include "freshet/sink/probe.h"
#include "freshet/sql/full_check.h"

enum { TARGET_TIMEOUT_S = 2 };

static bool lacks_collation(const Project *project, const ProjectTable *table)
{
    return table->uses_default_collation && !project->collation;
}

static const bool *choose_queries(Arena *arena, const Project *project, const Project *running)
{
    bool *chosen = full_tables_changed(arena, project, running);
    const Document *last = running ? &project->documents[project->document_count - 1] : NULL;
    for (size_t i = 0; last && i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        chosen[i] |=
            table->full && !table->hidden && table->query_span.document->path == last->path;
    }
    return chosen;
}

/*
 * Checks what it can without the target, and adds warnings for the rest. `cause` says why the
 * target was not asked, or gave no answer.
 */
static bool check_without_target(Arena *arena, const Project *project, const bool *chosen,
                                 const char *cause, CheckWarnings *warnings, Error *err)
{
    bool orders_text = false;
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        bool is_unchecked = chosen[i] && !table->full->plan;
        if (is_unchecked && !full_check_function_names(table, err))
            return false;
        if (!is_unchecked && !lacks_collation(project, table))
            continue;
        warnings->unchecked_count += is_unchecked;
        orders_text |= !is_unchecked;
        *ARENA_PUSH(arena, warnings->items, warnings->count) = (CheckWarning){
            table->def.name.display,
            arena_printf(arena, "%s: %s",
                         is_unchecked
                             ? "only PostgreSQL can run its query, which could not be checked"
                             : "it depends on the default collation, which is unknown",
                         cause),
            is_unchecked,
        };
    }
    if (orders_text)
        warnings->note = arena_printf(arena,
                                      "note: text without COLLATE was taken to be in byte order, "
                                      "but a worker follows its target's default collation: %s",
                                      cause);
    return true;
}

/* A running worker checks the types of a table when it is given that table. */
static bool needs_types(const Project *project, const Project *running)
{
    for (size_t i = 0; !running && i < project->table_count; i++) {
        if (!schema_is_standard(&project->tables[i].plan->schema))
            return true;
    }
    return false;
}

static bool check_in_target(Arena *arena, const Config *config, Project **project,
                            const Project *running, Error *err)
{
    const DatabaseLocale *locale;
    if (!probe_locale(config, TARGET_TIMEOUT_S, arena, &locale, err) ||
        !project_use_locale(project, config, locale, err))
        return false;
    QueryPreparation preparation = { *project, choose_queries(arena, *project, running), false };
    return probe_queries(config, &preparation, err) &&
           (!needs_types(*project, running) || probe_types(config, *project, err));
}

bool check_with_target(Arena *arena, const Config *config, Project **project,
                       const Project *running, CheckWarnings *warnings, Error *err)
{
    *warnings = (CheckWarnings){ 0 };
    const bool *chosen = choose_queries(arena, *project, running);
    bool needs_target = needs_types(*project, running);
    for (size_t i = 0; i < (*project)->table_count; i++)
        needs_target |= chosen[i] || lacks_collation(*project, &(*project)->tables[i]);
    if (!needs_target ||
        (config->conninfo && check_in_target(arena, config, project, running, err)))
        return true;
    if (err->place)
        return false;
    const char *cause = config->conninfo
                            ? arena_printf(arena, "the target did not answer (%s)", err->message)
                            : "there is no target to ask";
    error_clear(err);
    return check_without_target(arena, *project, choose_queries(arena, *project, running), cause,
                                warnings, err);
}
