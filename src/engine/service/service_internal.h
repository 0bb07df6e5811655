/* The Service struct, and the functions on it that only the engine's own files may use. */
#pragma once

#include <jansson.h>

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

    pthread_mutex_t state_mutex; /* guards the next three fields, and is held only briefly */
    Project *project;
    Admin **open_admins;
    size_t open_admin_count;

    pthread_mutex_t change_mutex; /* allows one change at a time, and guards the fields below */
    Admin *admin;
    bool has_changed;           /* the stored definitions have changed since service_lock */
    bool has_loaded_stored;     /* the stored definitions have been read from the target */
    StoredDefinition *left_out; /* stored definitions that an error keeps out of the project */
    size_t left_out_count;
    Arena left_out_arena;
    json_t *history;      /* the schema history, as the target has it */
    json_t *next_history; /* that of the project that was last built from a revision */
};

/* Waits until the engine is serving calls, and then locks `change_mutex`. */
bool service_lock_locally(Service *service, Error *err);
void service_unlock_locally(Service *service);

/*
 * Runs the call on the engine's thread. Blocks until it has finished, or the service has stopped.
 */
bool service_call(Service *service, EngineCall *call, Error *err);

/*
 * Like service_project, but if the project was planned before the target's locale was known, this
 * waits for the one that is planned with it.
 */
Project *service_project_with_locale(Service *service, Error *err);

/* Waits up to two seconds for the worker to write its latest status to the target's catalog. */
void service_await_report(Service *service);

/* Opens a connection to the target for the caller's own use. service_stop interrupts it. */
Admin *service_open_admin(Service *service, Error *err);
void service_close_admin(Service *service, Admin *admin);
