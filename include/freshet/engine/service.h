/*
 * A running Freshet: the state folder, the definitions in force, and a worker on them.
 *
 * Order of calls: service_new; service_run, on the thread that is to be the engine's; service_free,
 * once no other thread uses it. Everything else is for other threads, and may block.
 */
#pragma once

#include "freshet/engine/service_state.h"

/* Reads the definition files and opens the state folder; SQLSTATE_OBJECT_IN_USE if it is taken. */
Service *service_new(const ServiceOptions *options, Error *err);
void service_free(Service *service);

/*
 * Outlasts outages of Kafka and of the target. Fails when it is fenced off, when the store breaks,
 * or, with `until_caught_up`, when a source or table cannot get there.
 */
bool service_run(Service *service, Error *err);

/* Has service_run checkpoint and return. Calls that wait on it fail with SQLSTATE_SHUTTING_DOWN. */
void service_stop(Service *service);

/* Reads the definition files again. If they are bad, the running tables are left alone. */
bool service_reload(Service *service, Error *err);

/* The definitions, without a service: those of the files, and those stored in the target. */
Project *service_load_project(const Config *config, Error *err);
