/*
 * Builds projects from the definition files and the stored statements, and switches the worker over
 * to them.
 */
#include "definitions.h"

#include "change_calls.h"
#include "freshet/base/clock.h"
#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/full_check.h"
#include "project_inputs.h"

enum { LOCK_TIMEOUT_MS = 30000 };

static bool is_revised(const Revision *revision, Name name)
{
    for (size_t i = 0; revision && i < revision->catalog.definition_count; i++) {
        if (name_equal(revision->catalog.definitions[i].name, name))
            return true;
    }
    return false;
}

static void add_if_statement(ProjectInputs *inputs, Name name, const Span *place,
                             const Revision *revision)
{
    if (place->document->is_statement && !is_revised(revision, name))
        inputs_add_statement(
            inputs, (StoredDefinition){ name, document_span(place->document).text, NULL }, false);
}

/* Starts from the running project's locale, and the statements that the revision leaves alone. */
static ProjectInputs running_inputs(const Service *service, const Revision *revision)
{
    const Project *project = service->project;
    ProjectInputs inputs =
        inputs_new(revision && revision->history ? revision->history : service->history);
    inputs.running = inputs.previous = project;
    inputs.previous_history = service->history;
    inputs.target_locale = project->target_locale;
    for (size_t i = 0; i < project->raw_type_count; i++)
        add_if_statement(&inputs, project->raw_types[i].name, &project->raw_types[i].place,
                         revision);
    for (size_t i = 0; i < project->raw_def_count; i++)
        add_if_statement(&inputs, project->raw_defs[i].name, &project->raw_defs[i].place, revision);
    return inputs;
}

json_t *definitions_copy_history(const Service *service, Arena *arena)
{
    return json_release_with_arena(arena, json_deep_copy(service->history));
}

static void set_history(Service *service, json_t *history)
{
    json_decref(service->history);
    service->history = json_deep_copy(history);
}

/* The history is in the target before any mirror is converted by it. */
static bool store_history(Service *service, ProjectInputs *inputs, Error *err)
{
    CatalogChange change = { 0 };
    schema_history_add_rows(&inputs->arena, service->history, inputs->history, &change);
    if (change.definition_count && !admin_commit(service->admin, &change, err))
        return false;
    set_history(service, inputs->history);
    return true;
}

static void set_project(Service *service, const Project *project)
{
    pthread_mutex_lock(&service->state_mutex);
    project_free(service->project);
    service->project = project_retain(project);
    pthread_mutex_unlock(&service->state_mutex);
}

/*
 * Logs and remembers the statements that were left out, and records them in the target's catalog. A
 * failure to write the catalog is ignored: that record is only informative, and the next load comes
 * to the same result.
 */
static void record_left_out(Service *service, const ProjectInputs *inputs)
{
    Arena arena = { 0 };
    CatalogChange change = { .definitions = inputs->left_out,
                             .definition_count = inputs->left_out_count };
    Error ignored = { 0 };
    if (change.definition_count)
        admin_commit(service->admin, &change, &ignored);
    error_clear(&ignored);

    service->left_out = NULL;
    service->left_out_count = 0;
    for (size_t i = 0; i < inputs->left_out_count; i++) {
        const StoredDefinition *stored = &inputs->left_out[i];
        if (!stored->text) {
            log_write(LOG_INFO, "\"%s\" is now defined by a file", stored->name.display);
            continue;
        }
        log_write(LOG_ERROR, "\"%s\" is left out: %s. Replace or drop it with freshet sql.",
                  stored->name.display, stored->problem);
        *ARENA_PUSH(&arena, service->left_out, service->left_out_count) =
            (StoredDefinition){ name_of(&arena, arena_strdup(&arena, stored->name.schema),
                                        arena_strdup(&arena, stored->name.name)),
                                arena_strdup(&arena, stored->text),
                                arena_strdup(&arena, stored->problem) };
    }
    arena_free(&service->left_out_arena);
    service->left_out_arena = arena;
}

/*
 * Has the target prepare the full-mode queries that have changed. It skips a stored definition that
 * is not running now, which was prepared when it was created. If the target has since lost
 * something that such a query needs, only that table fails, and the others can start.
 */
static bool prepare_changed(Service *service, const Project *project, const Project *running,
                            Error *err)
{
    Arena arena = { 0 };
    bool *chosen = full_tables_changed(&arena, project, running);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        const Document *document = chosen[i] ? table->query_span.document : NULL;
        if (document && document->is_statement &&
            strcmp(document->path, CURRENT_STATEMENT_PATH) != 0)
            chosen[i] = running && project_raw_def(running, table->def.name);
    }
    bool ok = admin_prepare_queries(service->admin,
                                    &(QueryPreparation){ project, chosen, !running }, err);
    arena_free(&arena);
    return ok;
}

/* Prepares no query, but has the target say which of their functions are immutable. */
static void settle_functions(Service *service, const Project *project)
{
    Arena arena = { 0 };
    Error ignored = { 0 };
    bool *chosen = ARENA_NEW(&arena, bool, project->table_count + 1);
    admin_prepare_queries(service->admin, &(QueryPreparation){ project, chosen, false }, &ignored);
    error_clear(&ignored);
    arena_free(&arena);
}

bool definitions_check_queries(Service *service, Project **project, Error *err)
{
    if (*project && !prepare_changed(service, *project, service->project, err)) {
        project_free(*project);
        *project = NULL;
    }
    return *project != NULL;
}

bool definitions_load(Service *service, bool files_only, Error *err)
{
    const Config *config = service->options.config;
    ProjectInputs inputs = inputs_new(NULL);
    inputs.store = service->store;
    bool is_final = !files_only && service->store;
    bool ok = (files_only || inputs_read_target(&inputs, service->admin, err)) &&
              inputs_read_files(&inputs, config, err);
    set_history(service, inputs.history);
    Project *project = ok ? inputs_build_leaving_out(&inputs, config, err) : NULL;
    ok = project && (!is_final || (prepare_changed(service, project, NULL, err) &&
                                   store_history(service, &inputs, err)));
    if (ok)
        set_project(service, project);
    if (ok && is_final) {
        record_left_out(service, &inputs);
        service->has_loaded_stored = true;
    }
    project_free(project);
    arena_free(&inputs.arena);
    return ok;
}

Project *definitions_load_without_service(const Config *config, Error *err)
{
    ProjectInputs inputs = inputs_new(NULL);
    Admin *admin = inputs_read_files(&inputs, config, err) ? admin_new(config, err) : NULL;
    Project *project = admin && inputs_read_target(&inputs, admin, err)
                           ? inputs_build_leaving_out(&inputs, config, err)
                           : NULL;
    if (admin)
        admin_free(admin);
    arena_free(&inputs.arena);
    return project;
}

/* With a revision, it returns once the worker runs the project. */
static bool switch_to(Service *service, const Project *project, const Revision *revision,
                      Error *err)
{
    set_project(service, project);
    ProjectRequest request = { .project = project, .waits = revision != NULL };
    if (revision) {
        request.dropped_sources = revision->dropped_sources;
        request.dropped_source_count = revision->dropped_source_count;
    }
    return change_calls_switch(service, &request, err);
}

bool definitions_reload_files(Service *service, Error *err)
{
    const Config *config = service->options.config;
    ProjectInputs inputs = running_inputs(service, NULL);
    inputs.doubts_functions = true;
    for (size_t i = 0; i < service->left_out_count; i++)
        inputs_add_statement(&inputs, service->left_out[i], true);
    Project *project = inputs_read_files(&inputs, config, err)
                           ? inputs_build_leaving_out(&inputs, config, err)
                           : NULL;
    bool ok =
        definitions_check_queries(service, &project, err) && store_history(service, &inputs, err);
    if (ok) {
        project_log_notices(project);
        record_left_out(service, &inputs);
        ok = switch_to(service, project, NULL, err);
    }
    project_free(project);
    arena_free(&inputs.arena);
    return ok;
}

/* Whether the statements in `inputs` are exactly those that the service has already. */
static bool stored_are_unchanged(const Service *service, const ProjectInputs *inputs)
{
    const Project *project = service->project;
    size_t count = project->document_count - inputs->file_count + service->left_out_count;
    for (size_t i = 0; i < inputs->statement_count; i++) {
        const StoredDefinition *stored = &inputs->statements[i].stored,
                               *left_out = definitions_find_left_out(service, stored->name);
        const RawDef *raw_def = project_raw_def(project, stored->name);
        const RawType *type = project_raw_type(project, stored->name);
        const Span *place = type && type->place.document->is_statement ? &type->place
                            : raw_def                                  ? &raw_def->place
                                                                       : NULL;
        const char *known = left_out ? left_out->text
                            : place  ? document_span(place->document).text
                                     : "";
        if (strcmp(known, stored->text) != 0)
            return false;
    }
    return count == inputs->statement_count &&
           schema_history_equal(service->history, inputs->history);
}

bool definitions_reload_stored(Service *service, Error *err)
{
    Project *running = project_retain(service->project), *project = NULL;
    ProjectInputs inputs = inputs_new(NULL);
    inputs.target_locale = running->target_locale;
    inputs.previous = running;
    inputs.previous_history = service->history;
    inputs_keep_files(&inputs, running);
    bool ok = inputs_read_stored(&inputs, service->admin, err);
    json_t *stored_history = json_release_with_arena(&inputs.arena, json_deep_copy(inputs.history));
    if (ok && !stored_are_unchanged(service, &inputs))
        ok = (project = inputs_build_leaving_out(&inputs, service->options.config, err)) != NULL;
    Revision revision = { 0 };
    for (size_t i = 0; project && i < running->source_count; i++) {
        if (!project_raw_def(project, running->sources[i].name))
            *ARENA_PUSH(&inputs.arena, revision.dropped_sources, revision.dropped_source_count) =
                running->sources[i].name;
    }
    if (project) {
        settle_functions(service, project);
        set_history(service, stored_history);
        record_left_out(service, &inputs);
        ok = switch_to(service, project, &revision, err);
    }
    project_free(project);
    project_free(running);
    arena_free(&inputs.arena);
    return ok;
}

Project *definitions_build_revised(Service *service, const Revision *revision, Error *err)
{
    ProjectInputs inputs = running_inputs(service, revision);
    inputs_keep_files(&inputs, service->project);
    for (size_t i = 0; i < revision->catalog.definition_count; i++) {
        const StoredDefinition *stored = &revision->catalog.definitions[i];
        if (stored->text)
            inputs_add_statement(&inputs, *stored, false);
        else
            schema_history_forget(inputs.history, stored->name);
        if (stored->text && i == 0)
            inputs.statements[inputs.statement_count - 1].path = CURRENT_STATEMENT_PATH;
    }
    Project *project = inputs_build(&inputs, service->options.config, err);
    json_decref(service->next_history);
    service->next_history = json_incref(inputs.history);
    arena_free(&inputs.arena);
    return project;
}

/*
 * Commits the change to the target, and retries while another transaction holds a lock that it
 * needs. The tables that it drops or renames are stopped first, so that they hold no lock, and
 * cannot publish under the old name afterwards.
 */
static bool commit(Service *service, const CatalogChange *change, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + LOCK_TIMEOUT_MS;
    for (Backoff backoff = { 0 };; clock_sleep_ms(backoff_next_ms(&backoff))) {
        if (!change_calls_stop_tables(service, change, err))
            return false;
        if (admin_commit(service->admin, change, err))
            return true;
        change_calls_resume_tables(service);
        if (!error_is(err, "55P03"))
            return false;
        if (clock_steady_ms() >= deadline_ms) {
            error_hint(err, "A long transaction is using the table. Try again when it has ended.");
            return false;
        }
        error_clear(err);
    }
}

bool definitions_apply(Service *service, const Revision *revision, const Project *project,
                       Error *err)
{
    settle_functions(service, project);
    Arena arena = { 0 };
    CatalogChange change = revision->catalog;
    change.definitions = NULL;
    change.definition_count = 0;
    for (size_t i = 0; i < revision->catalog.definition_count; i++)
        *ARENA_PUSH(&arena, change.definitions, change.definition_count) =
            revision->catalog.definitions[i];
    schema_history_add_rows(&arena, service->history, service->next_history, &change);
    bool is_committed = commit(service, &change, err);
    arena_free(&arena);
    if (!is_committed)
        return false;
    set_history(service, service->next_history);
    service->has_changed = true;
    size_t kept = 0;
    for (size_t i = 0; i < service->left_out_count; i++) {
        if (!is_revised(revision, service->left_out[i].name))
            service->left_out[kept++] = service->left_out[i];
    }
    service->left_out_count = kept;
    return switch_to(service, project, revision, err);
}

const StoredDefinition *definitions_find_left_out(const Service *service, Name name)
{
    for (size_t i = 0; i < service->left_out_count; i++) {
        if (name_equal(service->left_out[i].name, name))
            return &service->left_out[i];
    }
    return NULL;
}

bool definitions_check_not_from_file(const RawDef *raw_def, Error *err)
{
    const Document *document = raw_def->place.document;
    if (document->is_statement)
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE, "\"%s\" is defined by the file %s", raw_def->name.display,
               document->path);
    error_hint(err, "Change that file, and run freshet reload or send the worker SIGHUP.");
    return false;
}
