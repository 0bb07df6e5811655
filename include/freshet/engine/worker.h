/* A worker: keeps a project's tables fresh in the target, from Kafka. */
#pragma once

#include <stdatomic.h>

#include "freshet/sql/project.h"
#include "freshet/state/store.h"

typedef struct WorkerOptions {
    const Config *config;
    const Project *project;
    Store *store;
    Bell *bell; /* the worker sleeps on it; the store's too */
    /* Another thread sets this and rings the bell, to have the worker checkpoint and return. */
    const atomic_bool *stop;
    /* Read to the ends that the topics have at the start, publish every table, and return. */
    bool until_caught_up;
} WorkerOptions;

/*
 * Outlasts outages of Kafka and of the target. Fails when it is fenced off, when the store breaks,
 * or, with `until_caught_up`, when a source or table cannot get there. After a success, the store
 * may be given to another run with another project.
 */
bool worker_run(const WorkerOptions *options, Error *err);
