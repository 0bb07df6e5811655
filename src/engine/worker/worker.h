/* A worker: drives the dataflow from Kafka, and keeps a project's tables fresh in the target. */
#pragma once

#include "cluster.h"
#include "engine_call.h"

typedef struct WorkerOptions {
    const Config *config;
    const Project *project; /* to begin with; an engine call may bring another */
    Store *store;
    EngineCalls *calls;
    Cluster *cluster; /* or NULL */
    Wakeup *wakeup;   /* the worker sleeps on this; the store and the calls must signal it too */
    /* Another thread sets this and signals the wakeup, to have the worker checkpoint and return. */
    const atomic_bool *stop;
    bool until_caught_up;
} WorkerOptions;

/* Runs on the calling thread, which becomes the engine's. It returns as service_run describes. */
bool worker_run(const WorkerOptions *options, Error *err);
