/* What other threads share of a service: its project, its lock, and its connections. */
#include "freshet/engine/service_state.h"

#include "freshet/base/memory.h"
#include "service_internal.h"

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
    pthread_mutex_lock(&service->reading);
    Project *project = project_retain(service->project);
    pthread_mutex_unlock(&service->reading);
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
    pthread_mutex_lock(&service->changing);
    return true;
}

void service_unlock_locally(Service *service)
{
    pthread_mutex_unlock(&service->changing);
}

Project *service_informed_project(Service *service, Error *err)
{
    Project *project = service_project(service);
    if (project->target_locale)
        return project;
    project_free(project);
    return service_call(service, &(EngineCall){ .step = step_nothing }, err)
               ? service_project(service)
               : NULL;
}

Admin *service_lend_admin(Service *service, Error *err)
{
    Admin *admin = admin_new(service->options.config, err);
    if (!admin)
        return NULL;
    pthread_mutex_lock(&service->reading);
    *MEM_PUSH(service->lent, service->lent_count) = admin;
    if (service->stop)
        admin_interrupt(admin);
    pthread_mutex_unlock(&service->reading);
    return admin;
}

void service_take_back_admin(Service *service, Admin *admin)
{
    pthread_mutex_lock(&service->reading);
    for (size_t i = 0; i < service->lent_count; i++) {
        if (service->lent[i] == admin)
            service->lent[i] = service->lent[--service->lent_count];
    }
    pthread_mutex_unlock(&service->reading);
    admin_free(admin);
}

/* The catalog's states are written apart from the rows, and should not lag behind the answer. */
static bool step_tell(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    (void)call;
    return !engine->requests->wants_report && !engine->health->is_reporting;
}

void service_await_report(Service *service)
{
    Error ignored = { 0 };
    service_call(service, &(EngineCall){ .step = step_tell, .timeout_ms = 2000 }, &ignored);
    error_clear(&ignored);
}
