/* Starts, reloads and stops a service. */
#include "freshet/engine/service.h"

#include "definitions.h"
#include "definitions_lock.h"
#include "engine/reconcile/upstream_tasks.h"
#include "engine/worker/worker.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/engine/peers.h"
#include "schema_history.h"

enum { STOP_CHECK_MS = 50 };

/*
 * Loads the files without the target, so that a mistake in them is found even if the target is
 * down. The stored definitions are read too if they may define what a file names: a table, a type
 * or a label. An undefined type counts as a carried one, so any error but one of syntax may be
 * that.
 */
static bool load_files(Service *service, Error *err)
{
    if (definitions_load(service, true, err))
        return true;
    if (!err->place || error_is(err, SQLSTATE_SYNTAX_ERROR))
        return false;
    Error with_stored = { 0 };
    bool ok = definitions_load(service, false, &with_stored);
    if (ok || with_stored.place)
        error_move(err, &with_stored);
    error_clear(&with_stored);
    return ok;
}

static bool follow_peers(void *service, Error *err)
{
    return peers_follow(service, err);
}

static bool join_cluster(Service *service, Error *err)
{
    service->cluster = cluster_new(&(ClusterOptions){ .config = service->options.config,
                                                      .wakeup = &service->wakeup,
                                                      .follow_definitions = follow_peers,
                                                      .context = service },
                                   err);
    return service->cluster != NULL;
}

Service *service_new(const ServiceOptions *options, Error *err)
{
    const Config *config = options->config;
    if (config->cluster && options->until_caught_up) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR,
                   "a worker of a cluster cannot run --until-caught-up");
        error_hint(err, "Use freshet wait.");
        return NULL;
    }
    Service *service = MEM_NEW(Service, 1);
    service->options = *options;
    wakeup_init(&service->wakeup);
    pthread_mutex_init(&service->state_mutex, NULL);
    pthread_mutex_init(&service->change_mutex, NULL);
    service->calls = engine_calls_new(&service->wakeup);
    service->admin = admin_new(config, err);
    if (service->admin && load_files(service, err))
        service->store = store_open(&(StoreOptions){ .dir = config->state_dir,
                                                     .memory_budget = config->state_memory,
                                                     .wakeup = &service->wakeup },
                                    err);
    if (service->store && (!config->cluster || join_cluster(service, err)))
        return service;
    service_free(service);
    return NULL;
}

void service_free(Service *service)
{
    if (service->cluster) {
        engine_calls_close(service->calls);
        cluster_free(service->cluster);
    }
    if (service->store)
        store_close(service->store);
    if (service->admin)
        admin_free(service->admin);
    project_free(service->project);
    free(service->open_admins);
    engine_calls_free(service->calls);
    arena_free(&service->left_out_arena);
    json_decref(service->history);
    json_decref(service->next_history);
    pthread_mutex_destroy(&service->state_mutex);
    pthread_mutex_destroy(&service->change_mutex);
    wakeup_destroy(&service->wakeup);
    free(service);
}

/*
 * Loads the stored definitions, and retries while the target is unreachable. This needs no lock:
 * every change begins with an engine call, and the engine is not serving calls yet.
 */
static bool load_stored(Service *service, Error *err)
{
    for (Backoff backoff = { 0 }; !service->has_loaded_stored && !service->stop;) {
        if (definitions_load(service, false, err))
            break;
        if (!service->stop && !target_error_is_transient(err))
            return false;
        if (!service->stop)
            log_error(LOG_WARNING, err, "cannot claim the tables in the target; retrying");
        for (int64_t until_ms = clock_steady_ms() + backoff_next_ms(&backoff);
             !service->stop && clock_steady_ms() < until_ms;
             wakeup_wait(&service->wakeup, until_ms))
            engine_calls_expire(service->calls, err);
        error_clear(err);
    }
    return true;
}

static bool follow_enum(void *service, const char *schema, const char *name,
                        const char *const *labels, size_t count, Error *err)
{
    return service_follow_enum(service, schema, name, labels, count, err);
}

bool service_run(Service *service, Error *err)
{
    UpstreamTasks *upstream = NULL;
    bool ok = load_stored(service, err);
    if (ok && !service->stop) {
        Project *project = service_project(service);
        project_log_notices(project);
        upstream = upstream_tasks_start(
            &(UpstreamTaskOptions){ .configs = &service->options.config->upstreams,
                                    .calls = service->calls,
                                    .follow_enum = follow_enum,
                                    .follow_context = service });
        ok = worker_run(&(WorkerOptions){ .config = service->options.config,
                                          .project = project,
                                          .store = service->store,
                                          .calls = service->calls,
                                          .cluster = service->cluster,
                                          .wakeup = &service->wakeup,
                                          .stop = &service->stop,
                                          .until_caught_up = service->options.until_caught_up },
                        err);
        project_free(project);
    }
    engine_calls_close(service->calls);
    upstream_tasks_stop(upstream);
    if (ok && service->stop && service->options.until_caught_up)
        return error_set(err, SQLSTATE_WRONG_STATE, "stopped by a signal before it had caught up");
    return ok;
}

void service_stop(Service *service)
{
    service->stop = true;
    admin_interrupt(service->admin);
    pthread_mutex_lock(&service->state_mutex);
    for (size_t i = 0; i < service->open_admin_count; i++)
        admin_interrupt(service->open_admins[i]);
    pthread_mutex_unlock(&service->state_mutex);
    wakeup_signal(&service->wakeup);
}

/*
 * A reload comes from SIGHUP, whose sender cannot be told to try again. So this retries for as long
 * as the target is unreachable.
 */
bool service_reload(Service *service, Error *err)
{
    for (Backoff backoff = { 0 };; error_clear(err)) {
        if (service_lock_locally(service, err)) {
            bool ok = definitions_reload_files(service, err);
            service_unlock_locally(service);
            if (ok || err->place || !target_error_is_transient(err))
                return ok;
            if (!service->stop)
                log_error(LOG_WARNING, err, "cannot check the new definitions; retrying");
            for (int64_t until_ms = clock_steady_ms() + backoff_next_ms(&backoff);
                 !service->stop && clock_steady_ms() < until_ms;)
                clock_sleep_ms(STOP_CHECK_MS);
        } else if (error_is(err, SQLSTATE_SHUTTING_DOWN)) {
            return false;
        }
    }
}

static bool replace_labels(Service *service, Name name, const char *const *labels, size_t count,
                           Error *err)
{
    const RawType *declared = project_raw_type(service->project, name);
    if (!declared || declared->kind != RAW_ENUM)
        return error_set(err, SQLSTATE_UNDEFINED_OBJECT, "no enum \"%s\" is declared",
                         name.display);
    Arena arena = { 0 };
    Revision revision = { .history = definitions_copy_history(service, &arena) };
    schema_history_replace_labels(revision.history, declared, labels, count);
    bool ok = schema_history_equal(service->history, revision.history);
    Project *project = ok ? NULL : definitions_build_revised(service, &revision, err);
    if (project && (ok = definitions_apply(service, &revision, project, err)))
        log_write(LOG_INFO, "enum \"%s\" now has the upstream database's labels", name.display);
    project_free(project);
    arena_free(&arena);
    return ok;
}

bool service_follow_enum(Service *service, const char *schema, const char *name,
                         const char *const *labels, size_t count, Error *err)
{
    if (!service_lock(service, err))
        return false;
    Arena arena = { 0 };
    bool ok = replace_labels(service, name_of(&arena, schema, name), labels, count, err);
    arena_free(&arena);
    service_unlock(service);
    return ok;
}

Project *service_load_project(const Config *config, Error *err)
{
    return definitions_load_without_service(config, err);
}
