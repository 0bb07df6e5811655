/* What the files that make up a Service share. */
#pragma once

#include "engine/worker/cluster.h"
#include "engine/worker/engine_call.h"
#include "freshet/engine/service_state.h"
#include "freshet/sink/admin.h"

struct Service {
    ServiceOptions options;
    Wakeup wakeup;
    atomic_bool stop;
    Store *store;
    EngineCalls *calls;
    Cluster *cluster; /* or NULL */

    pthread_mutex_t reading; /* guards the next three, for a moment at a time */
    Project *project;
    Admin **lent;
    size_t lent_count;

    pthread_mutex_t changing; /* one change at a time; it guards the rest */
    Admin *admin;
    bool has_changed;            /* the stored definitions, since service_lock */
    bool has_stored;             /* the stored definitions have been read */
    StoredDefinition *set_aside; /* those that do not fit the project */
    size_t set_aside_count;
    Arena set_aside_arena;
};

/* Takes `changing`, once the worker is at work. */
bool service_lock_locally(Service *service, Error *err);
void service_unlock_locally(Service *service);

/* Has the engine's thread run the call. Blocks until it has finished, or the service has stopped.
 */
bool service_call(Service *service, EngineCall *call, Error *err);

/* As service_project, but never the one that was planned before the target had answered. */
Project *service_informed_project(Service *service, Error *err);

/* Waits a moment for the catalog to show what has just happened. */
void service_await_report(Service *service);

/* A connection of one's own, which service_stop interrupts. */
Admin *service_lend_admin(Service *service, Error *err);
void service_take_back_admin(Service *service, Admin *admin);
