/*
 * Work that another thread has the engine's thread do, since that alone may touch the graph.
 *
 * A new set of definitions replaces the graph, perhaps between two steps. So an errand keeps names,
 * never pointers into the graph.
 */
#pragma once

#include "freshet/engine/service.h"
#include "graph.h"

typedef struct Errand Errand;

/* The first member of a struct that holds the arguments and the result. */
struct Errand {
    QueueItem item;
    /*
     * Called once a turn, which is at least once a second, until it returns true: done, or failed
     * with `err` set. It must not block. If it changes state, it sets `graph->changed`.
     */
    bool (*step)(Errand *errand, Graph *graph, Error *err);
    int64_t timeout_ms; /* then it fails with SQLSTATE_CANCELED; 0 for none */

    /* The service's own. */
    int64_t deadline_ms;
    bool finished;
    Error error;
};

/* Blocks until the errand has finished, or the service has stopped. */
bool errand_run(Service *service, Errand *errand, Error *err);
