/*
 * Builds projects from the definition files and the stored statements, and switches the worker over
 * to them.
 */
#include "definitions.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/full_check.h"

enum {
    /* How long a change waits for the running jobs to end, before it interrupts them. */
    RELOAD_WAIT_MS = 3000,
    STATEMENT_WAIT_MS = 10000,
    /*
     * During that wait, jobs are suspended for the first SUSPEND_MS of each cycle, so that a moment
     * comes when no job is running.
     */
    SUSPEND_CYCLE_MS = 1000,
    SUSPEND_MS = 250,
    LOCK_TIMEOUT_MS = 30000,
};

/* A definition that was made by a statement, and not by a file. */
typedef struct StatementInput {
    StoredDefinition stored;
    const char *path;
    bool may_be_left_out; /* if it has an error, build the project without it */
} StatementInput;

/* Everything that a project is built from. */
typedef struct ProjectInputs {
    Arena arena;
    const DatabaseLocale *target_locale;
    Document *files;
    size_t file_count;
    StatementInput *statements;
    size_t statement_count;
    /* Each has a `problem`; or else no text, because a file now defines the same name. */
    StoredDefinition *left_out;
    size_t left_out_count;
} ProjectInputs;

static void add_statement(ProjectInputs *inputs, StoredDefinition stored, bool may_be_left_out)
{
    Arena *arena = &inputs->arena;
    const char *path = arena_printf(arena, "definition of \"%s\"", stored.name.display);
    *ARENA_PUSH(arena, inputs->statements, inputs->statement_count) =
        (StatementInput){ stored, path, may_be_left_out };
}

static bool is_revised(const Revision *revision, Name name)
{
    for (size_t i = 0; revision && i < revision->catalog.definition_count; i++) {
        if (name_equal(revision->catalog.definitions[i].name, name))
            return true;
    }
    return false;
}

static void add_running_statements(ProjectInputs *inputs, const Project *project,
                                   const Revision *revision)
{
    for (size_t i = 0; i < project->raw_def_count; i++) {
        const RawDef *raw_def = &project->raw_defs[i];
        const Document *document = raw_def->place.document;
        if (document->is_statement && !is_revised(revision, raw_def->name))
            add_statement(inputs,
                          (StoredDefinition){ raw_def->name, document_span(document).text, NULL },
                          false);
    }
}

static bool read_files(ProjectInputs *inputs, const Config *config, Error *err)
{
    return project_read_files(&inputs->arena, config->definitions, config->definition_count,
                              &inputs->files, &inputs->file_count, err);
}

static Project *check_topics(Project *project, Error *err)
{
    for (size_t i = 0; project && i < project->source_count; i++) {
        const SourceDef *source = &project->sources[i];
        if (source->topic)
            continue;
        span_error(&project_raw_def(project, source->name)->place, err, SQLSTATE_INVALID_DEFINITION,
                   "source \"%s\" has no topic", source->name.display);
        error_hint(err, "Set its topic option, or kafka.topic_prefix in the worker file.");
        project_free(project);
        return NULL;
    }
    return project;
}

static Project *build_project(ProjectInputs *inputs, const Config *config, Error *err)
{
    size_t count = inputs->file_count + inputs->statement_count;
    Document *documents = ARENA_NEW(&inputs->arena, Document, count);
    for (size_t i = 0; i < inputs->file_count; i++)
        documents[i] = inputs->files[i];
    for (size_t i = 0; i < inputs->statement_count; i++)
        documents[inputs->file_count + i] =
            (Document){ .path = inputs->statements[i].path,
                        .text = bytes_str(inputs->statements[i].stored.text),
                        .is_statement = true };
    Config with_locale = *config;
    with_locale.target_locale = inputs->target_locale;
    return check_topics(project_build(&with_locale, documents, count, err), err);
}

/* Returns the statement in which the error is located; or NULL. */
static StatementInput *statement_with_error(const ProjectInputs *inputs, const Error *err)
{
    for (size_t i = 0; err->place && i < inputs->statement_count; i++) {
        Bytes path = bytes_str(inputs->statements[i].path);
        if (bytes_starts_with(bytes_str(err->place), path) && err->place[path.len] == ':')
            return &inputs->statements[i];
    }
    return NULL;
}

/*
 * Builds the project. A statement that causes an error is left out if a file now defines the same
 * name, or if it has `may_be_left_out` set.
 */
static Project *build_leaving_out(ProjectInputs *inputs, const Config *config, Error *err)
{
    Project *project;
    for (StatementInput *statement; !(project = build_project(inputs, config, err));) {
        bool taken_over = error_is(err, SQLSTATE_DUPLICATE_TABLE);
        if (!(statement = statement_with_error(inputs, err)) ||
            !(taken_over || statement->may_be_left_out))
            return NULL;
        StoredDefinition *left_out =
            ARENA_PUSH(&inputs->arena, inputs->left_out, inputs->left_out_count);
        *left_out = (StoredDefinition){ .name = statement->stored.name };
        if (!taken_over) {
            left_out->text = statement->stored.text;
            left_out->problem = arena_printf(
                &inputs->arena, "its definition no longer fits the others: %s", err->message);
        }
        *statement = inputs->statements[--inputs->statement_count];
        error_clear(err);
    }
    return project;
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

static bool read_stored(ProjectInputs *inputs, Admin *admin, Error *err)
{
    StoredDefinition *stored;
    size_t count;
    if (!admin_read_definitions(admin, &inputs->arena, &stored, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        add_statement(inputs, stored[i], true);
    return true;
}

static bool read_target(ProjectInputs *inputs, Admin *admin, Error *err)
{
    return read_stored(inputs, admin, err) &&
           admin_read_locale(admin, &inputs->arena, &inputs->target_locale, err);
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
        const Document *document = chosen[i] ? table->full->span.document : NULL;
        if (document && document->is_statement &&
            strcmp(document->path, CURRENT_STATEMENT_PATH) != 0)
            chosen[i] = running && project_raw_def(running, table->def.name);
    }
    bool ok = admin_prepare_queries(service->admin,
                                    &(QueryPreparation){ project, chosen, !running }, err);
    arena_free(&arena);
    return ok;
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
    ProjectInputs inputs = { 0 };
    bool ok = (files_only || read_target(&inputs, service->admin, err)) &&
              read_files(&inputs, config, err);
    Project *project = ok ? build_leaving_out(&inputs, config, err) : NULL;
    ok = project && (files_only || prepare_changed(service, project, NULL, err));
    if (ok) {
        set_project(service, project);
        record_left_out(service, &inputs);
        service->has_loaded_stored = !files_only;
    }
    project_free(project);
    arena_free(&inputs.arena);
    return ok;
}

Project *definitions_load_without_service(const Config *config, Error *err)
{
    ProjectInputs inputs = { 0 };
    Admin *admin = read_files(&inputs, config, err) ? admin_new(config, err) : NULL;
    Project *project =
        admin && read_target(&inputs, admin, err) ? build_leaving_out(&inputs, config, err) : NULL;
    if (admin)
        admin_free(admin);
    arena_free(&inputs.arena);
    return project;
}

/*
 * Stops the worker from starting jobs for the target, until a ResumeJobsCall. The worker goes on
 * reading from Kafka.
 */
typedef struct SuspendJobsCall {
    EngineCall call;
    int64_t max_wait_ms;
    bool must_be_idle; /* if jobs still run after the wait, reopen the graph to end them */
} SuspendJobsCall;

static bool step_suspend_jobs(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    const SuspendJobsCall *suspend = (SuspendJobsCall *)call;
    int64_t waited_ms = clock_steady_ms() - call->sent_ms;
    bool timed_out = waited_ms >= suspend->max_wait_ms;
    bool is_idle = !engine->has_running_jobs;
    requests_set_jobs_suspended(engine->requests,
                                is_idle || timed_out || waited_ms % SUSPEND_CYCLE_MS < SUSPEND_MS);
    if (is_idle || !timed_out || !suspend->must_be_idle)
        return is_idle || timed_out;
    requests_reopen(engine->requests);
    return false;
}

/* Lets the worker start jobs again, after switching it to a new project if there is one. */
typedef struct ResumeJobsCall {
    EngineCall call;
    const Project *project;   /* the project to switch to; NULL to keep the current one */
    const Revision *revision; /* if set, the call lasts until the worker runs the project */
} ResumeJobsCall;

static bool step_resume_jobs(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    const ResumeJobsCall *resume = (ResumeJobsCall *)call;
    const Revision *revision = resume->revision;
    if (resume->project && engine->graph->project != resume->project) {
        requests_switch_project(engine->requests, resume->project, false);
        return !revision;
    }
    requests_set_jobs_suspended(engine->requests, false);
    for (size_t i = 0; revision && i < revision->dropped_source_count; i++)
        state_drop_source(engine->graph->store, revision->dropped_sources[i]);
    return true;
}

static bool suspend_jobs(Service *service, int64_t max_wait_ms, bool must_be_idle, Error *err)
{
    SuspendJobsCall suspend = { { .step = step_suspend_jobs }, max_wait_ms, must_be_idle };
    return service_call(service, &suspend.call, err);
}

static bool resume_jobs(Service *service, const Project *project, const Revision *revision,
                        Error *err)
{
    if (project)
        set_project(service, project);
    ResumeJobsCall resume = { { .step = step_resume_jobs }, project, revision };
    return service_call(service, &resume.call, err);
}

bool definitions_reload_files(Service *service, Error *err)
{
    const Config *config = service->options.config;
    ProjectInputs inputs = { .target_locale = service->project->target_locale };
    add_running_statements(&inputs, service->project, NULL);
    for (size_t i = 0; i < service->left_out_count; i++)
        add_statement(&inputs, service->left_out[i], true);
    Project *project =
        read_files(&inputs, config, err) ? build_leaving_out(&inputs, config, err) : NULL;
    bool ok = definitions_check_queries(service, &project, err) &&
              suspend_jobs(service, RELOAD_WAIT_MS, false, err) &&
              resume_jobs(service, project, NULL, err);
    if (ok) {
        project_log_notices(project);
        record_left_out(service, &inputs);
    }
    project_free(project);
    arena_free(&inputs.arena);
    return ok;
}

static size_t count_files(const Project *project)
{
    size_t count = 0;
    while (count < project->document_count && !project->documents[count].is_statement)
        count++;
    return count;
}

/* Starts from the running project's files and locale. */
static ProjectInputs inputs_without_statements(const Project *running)
{
    return (ProjectInputs){ .target_locale = running->target_locale,
                            .files = running->documents,
                            .file_count = count_files(running) };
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
        const char *known = left_out  ? left_out->text
                            : raw_def ? document_span(raw_def->place.document).text
                                      : "";
        if (strcmp(known, stored->text) != 0)
            return false;
    }
    return count == inputs->statement_count;
}

bool definitions_reload_stored(Service *service, Error *err)
{
    Project *running = project_retain(service->project), *project = NULL;
    ProjectInputs inputs = inputs_without_statements(running);
    bool ok = read_stored(&inputs, service->admin, err);
    if (ok && !stored_are_unchanged(service, &inputs))
        ok = (project = build_leaving_out(&inputs, service->options.config, err)) != NULL;
    Revision revision = { 0 };
    for (size_t i = 0; project && i < running->source_count; i++) {
        if (!project_raw_def(project, running->sources[i].name))
            *ARENA_PUSH(&inputs.arena, revision.dropped_sources, revision.dropped_source_count) =
                running->sources[i].name;
    }
    if (project && (ok = suspend_jobs(service, RELOAD_WAIT_MS, false, err) &&
                         resume_jobs(service, project, &revision, err)))
        record_left_out(service, &inputs);
    project_free(project);
    project_free(running);
    arena_free(&inputs.arena);
    return ok;
}

Project *definitions_build_revised(Service *service, const Revision *revision, Error *err)
{
    const Project *running = service->project;
    ProjectInputs inputs = inputs_without_statements(running);
    add_running_statements(&inputs, running, revision);
    for (size_t i = 0; i < revision->catalog.definition_count; i++) {
        const StoredDefinition *stored = &revision->catalog.definitions[i];
        if (stored->text)
            add_statement(&inputs, *stored, false);
        if (stored->text && i == 0)
            inputs.statements[inputs.statement_count - 1].path = CURRENT_STATEMENT_PATH;
    }
    Project *project = build_project(&inputs, service->options.config, err);
    arena_free(&inputs.arena);
    return project;
}

/*
 * Commits the change to the target, and retries while another transaction holds a lock that it
 * needs. Jobs are suspended during the commit, so that none can publish under a name that has just
 * been dropped or renamed.
 */
static bool commit(Service *service, const CatalogChange *change, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + LOCK_TIMEOUT_MS;
    bool must_be_idle = change->dropped_count > 0 || change->renamed.name;
    for (Backoff backoff = { 0 };; clock_sleep_ms(backoff_next_ms(&backoff))) {
        if (!suspend_jobs(service, STATEMENT_WAIT_MS, must_be_idle, err))
            return false;
        if (admin_commit(service->admin, change, err))
            return true;
        Error ignored = { 0 };
        resume_jobs(service, NULL, NULL, &ignored);
        error_clear(&ignored);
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
    if (!commit(service, &revision->catalog, err))
        return false;
    service->has_changed = true;
    size_t kept = 0;
    for (size_t i = 0; i < service->left_out_count; i++) {
        if (!is_revised(revision, service->left_out[i].name))
            service->left_out[kept++] = service->left_out[i];
    }
    service->left_out_count = kept;
    return resume_jobs(service, project, revision, err);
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
    error_hint(err, "Change that file, and send the worker SIGHUP.");
    return false;
}
