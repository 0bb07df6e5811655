/* A worker: keeps a project's tables fresh in the target, from Kafka. */
#pragma once

#include <stdatomic.h>

#include "engine_call.h"

typedef struct WorkerOptions {
    const Config *config;
    const Project *project; /* to begin with; an errand may bring another */
    Store *store;
    EngineCalls *calls;
    struct Cluster *cluster; /* or NULL */
    Wakeup *wakeup;          /* the worker sleeps on it; the store's and the errands' too */
    /* Another thread sets this and rings the bell, to have the worker checkpoint and return. */
    const atomic_bool *stop;
    bool until_caught_up;
} WorkerOptions;

/* As service_run. */
bool worker_run(const WorkerOptions *options, Error *err);
