/*
 * Gives any thread a service's configuration, definitions and readiness. service.h starts and stops
 * a service.
 */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/sql/project.h"

typedef struct Service Service;

typedef struct ServiceOptions {
    const Config *config; /* must outlive the service */
    /* Read to the ends that the topics have at the start, publish every table, and return. */
    bool until_caught_up;
} ServiceOptions;

/*
 * Whether the worker has claimed its tables in the target. Until it has, calls that need the engine
 * wait a few seconds, and then fail with the reason why the claim is failing.
 */
bool service_is_ready(Service *service);

/* The engine's thread has not finished its turn in time. */
#define SQLSTATE_ENGINE_STUCK "57FR1"

/* For how long the engine has been stuck, with the reason, which names no table. Otherwise 0. */
int64_t service_stuck_ms(Service *service, Error *reason);

/* Whether the worker has stopped, and only has to close its connections and free its memory. */
bool service_has_saved(Service *service);

const Config *service_config(const Service *service);

/* Returns the current definitions. They stay valid until the caller calls project_free. */
Project *service_project(Service *service);
