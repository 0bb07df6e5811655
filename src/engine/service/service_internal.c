/* Gives other threads safe access to a service's project, lock, engine and target connections. */
#include "service_internal.h"

#include "freshet/base/memory.h"

bool service_is_ready(Service *service)
{
    return engine_calls_are_served(service->calls);
}

const Config *service_config(const Service *service)
{
    return service->options.config;
}

Project *service_project(Service *service)
{
    pthread_mutex_lock(&service->state_mutex);
    Project *project = project_retain(service->project);
    pthread_mutex_unlock(&service->state_mutex);
    return project;
}

bool service_call(Service *service, EngineCall *call, Error *err)
{
    return engine_calls_send(service->calls, call, err);
}

static bool step_nothing(EngineCall *call, Engine *engine, Error *err)
{
    (void)call, (void)engine, (void)err;
    return true;
}

bool service_lock_locally(Service *service, Error *err)
{
    if (!service_call(service, &(EngineCall){ .step = step_nothing }, err))
        return false;
    pthread_mutex_lock(&service->change_mutex);
    return true;
}

void service_unlock_locally(Service *service)
{
    pthread_mutex_unlock(&service->change_mutex);
}

Project *service_project_with_locale(Service *service, Error *err)
{
    Project *project = service_project(service);
    if (project->target_locale)
        return project;
    project_free(project);
    return service_call(service, &(EngineCall){ .step = step_nothing }, err)
               ? service_project(service)
               : NULL;
}

Admin *service_open_admin(Service *service, Error *err)
{
    Admin *admin = admin_new(service->options.config, err);
    if (!admin)
        return NULL;
    pthread_mutex_lock(&service->state_mutex);
    *MEM_PUSH(service->open_admins, service->open_admin_count) = admin;
    if (service->stop)
        admin_interrupt(admin);
    pthread_mutex_unlock(&service->state_mutex);
    return admin;
}

void service_close_admin(Service *service, Admin *admin)
{
    pthread_mutex_lock(&service->state_mutex);
    for (size_t i = 0; i < service->open_admin_count; i++) {
        if (service->open_admins[i] == admin)
            service->open_admins[i] = service->open_admins[--service->open_admin_count];
    }
    pthread_mutex_unlock(&service->state_mutex);
    admin_free(admin);
}

/*
 * The status in the catalog is written separately from the tables' rows. A command waits for it, so
 * that the catalog does not lag behind the command's answer.
 */
static bool step_await_report(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    (void)call;
    return !engine->requests->wants_claim && !engine->requests->wants_report &&
           !engine->health->is_reporting;
}

void service_await_report(Service *service)
{
    Error ignored = { 0 };
    service_call(service, &(EngineCall){ .step = step_await_report, .timeout_ms = 2000 }, &ignored);
    error_clear(&ignored);
}
