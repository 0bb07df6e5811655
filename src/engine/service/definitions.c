/* Assembling projects from their two origins, and handing them to the worker. */
#include "definitions.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/full_check.h"

enum {
    /* How long running jobs get to end by themselves before a change breaks them off. */
    RELOAD_PATIENCE_MS = 3000,
    STATEMENT_PATIENCE_MS = 10000,
    /* Meanwhile new jobs are held back for part of each cycle, so that a quiet moment comes. */
    CYCLE_MS = 1000,
    HOLD_MS = 250,
    LOCK_PATIENCE_MS = 30000,
};

typedef struct Part {
    StoredDefinition stored;
    const char *path;
    bool optional; /* if it does not fit, it is set aside */
} Part;

typedef struct Assembly {
    Arena arena;
    const DatabaseLocale *target_locale;
    Document *files;
    size_t file_count;
    Part *parts;
    size_t part_count;
    StoredDefinition
        *left_out; /* with a problem; or with no text, because a file has taken the name */
    size_t left_out_count;
} Assembly;

static void add_part(Assembly *assembly, StoredDefinition stored, bool optional)
{
    Arena *arena = &assembly->arena;
    const char *path = arena_printf(arena, "definition of \"%s\"", stored.name.display);
    *ARENA_PUSH(arena, assembly->parts, assembly->part_count) = (Part){ stored, path, optional };
}

static bool is_revised(const Revision *revision, Name name)
{
    for (size_t i = 0; revision && i < revision->catalog.definition_count; i++) {
        if (name_equal(revision->catalog.definitions[i].name, name))
            return true;
    }
    return false;
}

static void add_running_parts(Assembly *assembly, const Project *project, const Revision *revision)
{
    for (size_t i = 0; i < project->raw_def_count; i++) {
        const RawDef *raw_def = &project->raw_defs[i];
        const Document *document = raw_def->place.document;
        if (document->is_statement && !is_revised(revision, raw_def->name))
            add_part(assembly,
                     (StoredDefinition){ raw_def->name, document_span(document).text, NULL },
                     false);
    }
}

static bool read_files(Assembly *assembly, const Config *config, Error *err)
{
    return project_read_files(&assembly->arena, config->definitions, config->definition_count,
                              &assembly->files, &assembly->file_count, err);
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

static Project *build(Assembly *assembly, const Config *config, Error *err)
{
    size_t count = assembly->file_count + assembly->part_count;
    Document *documents = ARENA_NEW(&assembly->arena, Document, count);
    for (size_t i = 0; i < assembly->file_count; i++)
        documents[i] = assembly->files[i];
    for (size_t i = 0; i < assembly->part_count; i++)
        documents[assembly->file_count + i] =
            (Document){ .path = assembly->parts[i].path,
                        .text = bytes_str(assembly->parts[i].stored.text),
                        .is_statement = true };
    Config informed = *config;
    informed.target_locale = assembly->target_locale;
    return check_topics(project_build(&informed, documents, count, err), err);
}

static Part *part_to_blame(const Assembly *assembly, const Error *err)
{
    for (size_t i = 0; err->place && i < assembly->part_count; i++) {
        Bytes path = bytes_str(assembly->parts[i].path);
        if (bytes_starts_with(bytes_str(err->place), path) && err->place[path.len] == ':')
            return &assembly->parts[i];
    }
    return NULL;
}

/* Leaves out the parts that files have taken over, and the optional ones that do not fit. */
static Project *assemble(Assembly *assembly, const Config *config, Error *err)
{
    Project *project;
    for (Part *part; !(project = build(assembly, config, err));) {
        bool taken_over = error_is(err, SQLSTATE_DUPLICATE_TABLE);
        if (!(part = part_to_blame(assembly, err)) || !(taken_over || part->optional))
            return NULL;
        StoredDefinition *left_out =
            ARENA_PUSH(&assembly->arena, assembly->left_out, assembly->left_out_count);
        *left_out = (StoredDefinition){ .name = part->stored.name };
        if (!taken_over) {
            left_out->text = part->stored.text;
            left_out->problem = arena_printf(
                &assembly->arena, "its definition no longer fits the others: %s", err->message);
        }
        *part = assembly->parts[--assembly->part_count];
        error_clear(err);
    }
    return project;
}

static void set_project(Service *service, const Project *project)
{
    pthread_mutex_lock(&service->reading);
    project_free(service->project);
    service->project = project_retain(project);
    pthread_mutex_unlock(&service->reading);
}

/* The catalog's copy of this only informs, and the next load comes to the same result. */
static void note_left_out(Service *service, const Assembly *assembly)
{
    Arena arena = { 0 };
    CatalogChange change = { .definitions = assembly->left_out,
                             .definition_count = assembly->left_out_count };
    Error ignored = { 0 };
    if (change.definition_count)
        admin_commit(service->admin, &change, &ignored);
    error_clear(&ignored);

    service->set_aside = NULL;
    service->set_aside_count = 0;
    for (size_t i = 0; i < assembly->left_out_count; i++) {
        const StoredDefinition *stored = &assembly->left_out[i];
        if (!stored->text) {
            log_write(LOG_INFO, "\"%s\" is now defined by a file", stored->name.display);
            continue;
        }
        log_write(LOG_ERROR, "\"%s\" is left out: %s. Replace or drop it with freshet sql.",
                  stored->name.display, stored->problem);
        *ARENA_PUSH(&arena, service->set_aside, service->set_aside_count) =
            (StoredDefinition){ name_of(&arena, arena_strdup(&arena, stored->name.schema),
                                        arena_strdup(&arena, stored->name.name)),
                                arena_strdup(&arena, stored->text),
                                arena_strdup(&arena, stored->problem) };
    }
    arena_free(&service->set_aside_arena);
    service->set_aside_arena = arena;
}

static bool read_stored(Assembly *assembly, Admin *admin, Error *err)
{
    StoredDefinition *stored;
    size_t count;
    if (!admin_read_definitions(admin, &assembly->arena, &stored, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        add_part(assembly, stored[i], true);
    return true;
}

static bool read_target(Assembly *assembly, Admin *admin, Error *err)
{
    return read_stored(assembly, admin, err) &&
           admin_read_locale(admin, &assembly->arena, &assembly->target_locale, err);
}

/*
 * A stored definition was prepared when it was made. If it is not running now, and the target has
 * since lost something that it needs, then it fails alone and holds up no other.
 */
static bool prepare_changed(Service *service, const Project *project, const Project *running,
                            Error *err)
{
    Arena arena = { 0 };
    bool *chosen = full_tables_changed(&arena, project, running);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        const Document *document = chosen[i] ? table->full->span.document : NULL;
        if (document && document->is_statement && strcmp(document->path, TYPED_PATH) != 0)
            chosen[i] = running && project_raw_def(running, table->def.name);
    }
    bool ok = admin_prepare_queries(service->admin,
                                    &(QueryPreparation){ project, chosen, !running }, err);
    arena_free(&arena);
    return ok;
}

bool definitions_check(Service *service, Project **project, Error *err)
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
    Assembly assembly = { 0 };
    bool ok = (files_only || read_target(&assembly, service->admin, err)) &&
              read_files(&assembly, config, err);
    Project *project = ok ? assemble(&assembly, config, err) : NULL;
    ok = project && (files_only || prepare_changed(service, project, NULL, err));
    if (ok) {
        set_project(service, project);
        note_left_out(service, &assembly);
        service->has_stored = !files_only;
    }
    project_free(project);
    arena_free(&assembly.arena);
    return ok;
}

Project *definitions_load_alone(const Config *config, Error *err)
{
    Assembly assembly = { 0 };
    Admin *admin = read_files(&assembly, config, err) ? admin_new(config, err) : NULL;
    Project *project =
        admin && read_target(&assembly, admin, err) ? assemble(&assembly, config, err) : NULL;
    if (admin)
        admin_free(admin);
    arena_free(&assembly.arena);
    return project;
}

/* Stops the worker's jobs, though not its reading, until a Handover. */
typedef struct Halt {
    EngineCall call;
    int64_t patience_ms;
    bool insists; /* that none is running, even if that takes a restart */
} Halt;

static bool step_hold(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    const Halt *hold = (Halt *)call;
    int64_t waited_ms = clock_steady_ms() - call->sent_ms;
    bool tired = waited_ms >= hold->patience_ms;
    bool is_idle = !engine->has_running_jobs;
    requests_hold_jobs(engine->requests, is_idle || tired || waited_ms % CYCLE_MS < HOLD_MS);
    if (is_idle || !tired || !hold->insists)
        return is_idle || tired;
    requests_reopen(engine->requests);
    return false;
}

typedef struct Handover {
    EngineCall call;
    const Project *project;   /* NULL to go on as before */
    const Revision *revision; /* if set, the errand lasts until the worker runs the project */
} Handover;

static bool step_handover(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    const Handover *handover = (Handover *)call;
    const Revision *revision = handover->revision;
    if (handover->project && engine->graph->project != handover->project) {
        requests_switch_project(engine->requests, handover->project, false);
        return !revision;
    }
    requests_hold_jobs(engine->requests, false);
    for (size_t i = 0; revision && i < revision->dropped_source_count; i++)
        state_drop_source(engine->graph->store, revision->dropped_sources[i]);
    return true;
}

static bool hold_jobs(Service *service, int64_t patience_ms, bool insists, Error *err)
{
    Halt hold = { { .step = step_hold }, patience_ms, insists };
    return service_call(service, &hold.call, err);
}

static bool hand_over(Service *service, const Project *project, const Revision *revision,
                      Error *err)
{
    if (project)
        set_project(service, project);
    Handover handover = { { .step = step_handover }, project, revision };
    return service_call(service, &handover.call, err);
}

bool definitions_reload(Service *service, Error *err)
{
    const Config *config = service->options.config;
    Assembly assembly = { .target_locale = service->project->target_locale };
    add_running_parts(&assembly, service->project, NULL);
    for (size_t i = 0; i < service->set_aside_count; i++)
        add_part(&assembly, service->set_aside[i], true);
    Project *project = read_files(&assembly, config, err) ? assemble(&assembly, config, err) : NULL;
    bool ok = definitions_check(service, &project, err) &&
              hold_jobs(service, RELOAD_PATIENCE_MS, false, err) &&
              hand_over(service, project, NULL, err);
    if (ok) {
        project_log_notices(project);
        note_left_out(service, &assembly);
    }
    project_free(project);
    arena_free(&assembly.arena);
    return ok;
}

static size_t count_files(const Project *project)
{
    size_t count = 0;
    while (count < project->document_count && !project->documents[count].is_statement)
        count++;
    return count;
}

/* With the files and the locale that the running project has. */
static Assembly assembly_from(const Project *running)
{
    return (Assembly){ .target_locale = running->target_locale,
                       .files = running->documents,
                       .file_count = count_files(running) };
}

static bool knows_all(const Service *service, const Assembly *assembly)
{
    const Project *project = service->project;
    size_t count = project->document_count - assembly->file_count + service->set_aside_count;
    for (size_t i = 0; i < assembly->part_count; i++) {
        const StoredDefinition *stored = &assembly->parts[i].stored,
                               *aside = definitions_set_aside(service, stored->name);
        const RawDef *raw_def = project_raw_def(project, stored->name);
        const char *known = aside     ? aside->text
                            : raw_def ? document_span(raw_def->place.document).text
                                      : "";
        if (strcmp(known, stored->text) != 0)
            return false;
    }
    return count == assembly->part_count;
}

bool definitions_follow(Service *service, Error *err)
{
    Project *running = project_retain(service->project), *project = NULL;
    Assembly assembly = assembly_from(running);
    bool ok = read_stored(&assembly, service->admin, err);
    if (ok && !knows_all(service, &assembly))
        ok = (project = assemble(&assembly, service->options.config, err)) != NULL;
    Revision revision = { 0 };
    for (size_t i = 0; project && i < running->source_count; i++) {
        if (!project_raw_def(project, running->sources[i].name))
            *ARENA_PUSH(&assembly.arena, revision.dropped_sources, revision.dropped_source_count) =
                running->sources[i].name;
    }
    if (project && (ok = hold_jobs(service, RELOAD_PATIENCE_MS, false, err) &&
                         hand_over(service, project, &revision, err)))
        note_left_out(service, &assembly);
    project_free(project);
    project_free(running);
    arena_free(&assembly.arena);
    return ok;
}

Project *definitions_draft(Service *service, const Revision *revision, Error *err)
{
    const Project *running = service->project;
    Assembly assembly = assembly_from(running);
    add_running_parts(&assembly, running, revision);
    for (size_t i = 0; i < revision->catalog.definition_count; i++) {
        const StoredDefinition *stored = &revision->catalog.definitions[i];
        if (stored->text)
            add_part(&assembly, *stored, false);
        if (stored->text && i == 0)
            assembly.parts[assembly.part_count - 1].path = TYPED_PATH;
    }
    Project *project = build(&assembly, service->options.config, err);
    arena_free(&assembly.arena);
    return project;
}

/* No job runs during the commit, so none can publish under a name that has just gone. */
static bool commit(Service *service, const CatalogChange *change, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + LOCK_PATIENCE_MS;
    bool insists = change->dropped_count > 0 || change->renamed.name;
    for (Backoff backoff = { 0 };; clock_sleep_ms(backoff_next_ms(&backoff))) {
        if (!hold_jobs(service, STATEMENT_PATIENCE_MS, insists, err))
            return false;
        if (admin_commit(service->admin, change, err))
            return true;
        Error ignored = { 0 };
        hand_over(service, NULL, NULL, &ignored);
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
    for (size_t i = 0; i < service->set_aside_count; i++) {
        if (!is_revised(revision, service->set_aside[i].name))
            service->set_aside[kept++] = service->set_aside[i];
    }
    service->set_aside_count = kept;
    return hand_over(service, project, revision, err);
}

const StoredDefinition *definitions_set_aside(const Service *service, Name name)
{
    for (size_t i = 0; i < service->set_aside_count; i++) {
        if (name_equal(service->set_aside[i].name, name))
            return &service->set_aside[i];
    }
    return NULL;
}

bool definitions_check_unfiled(const RawDef *raw_def, Error *err)
{
    const Document *document = raw_def->place.document;
    if (document->is_statement)
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE, "\"%s\" is defined by the file %s", raw_def->name.display,
               document->path);
    error_hint(err, "Change that file, and send the worker SIGHUP.");
    return false;
}
