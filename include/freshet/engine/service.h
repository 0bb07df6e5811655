/*
 * A service is a running Freshet: the state folder, the current definitions, and a worker that runs
 * them.
 *
 * Order of calls: service_new; service_run, on the thread that is to be the engine's; service_free,
 * once no other thread uses the service. The other functions are for other threads, and may block.
 */
#pragma once

#include "freshet/engine/service_state.h"

/*
 * Reads the definition files and opens the state folder. Fails with SQLSTATE_OBJECT_IN_USE if
 * another process has the folder open.
 */
Service *service_new(const ServiceOptions *options, Error *err);
void service_free(Service *service);

/*
 * Runs the worker until service_stop, and keeps going through outages of Kafka and of the target.
 * Fails if another worker fences this one off, or if the store fails. With `until_caught_up`, it
 * also fails if a source or table cannot catch up.
 */
bool service_run(Service *service, Error *err);

/*
 * Makes service_run take a checkpoint and return. Calls that are waiting for the engine fail with
 * SQLSTATE_SHUTTING_DOWN.
 */
void service_stop(Service *service);

/* Reads the definition files again. If they have a mistake, the running tables are left alone. */
bool service_reload(Service *service, Error *err);

/*
 * Gives a declared enum the labels that it has upstream, in their order, and returns once the
 * worker uses them. A label that has gone is taken to be renamed to the new one in its place. The
 * labels are stored in the target, and no file is changed.
 */
bool service_follow_enum(Service *service, const char *schema, const char *name,
                         const char *const *labels, size_t count, Error *err);

/* Loads the definitions in the files and those stored in the target, without starting a service. */
Project *service_load_project(const Config *config, Error *err);
