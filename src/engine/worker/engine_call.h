/*
 * Work that another thread has the engine's thread do, since that alone may touch the graph.
 *
 * A new set of definitions replaces the graph, perhaps between two steps. So an errand keeps names,
 * never pointers into the graph.
 */
#pragma once

#include "engine/graph/graph.h"
#include "freshet/engine/service.h"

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
    int64_t sent_ms;
    int64_t deadline_ms;
    bool started;
    bool finished;
    Error error;
};

/* Blocks until the errand has finished, or the service has stopped. */
bool errand_run(Service *service, Errand *errand, Error *err);

/* The errands of one service. errands_send is for other threads, and the rest for the engine's. */
typedef struct Errands Errands;

Errands *errands_new(Wakeup *wakeup);
void errands_free(Errands *errands);
bool errands_send(Errands *errands, Errand *errand, Error *err);

/* Steps each one. Returns whether any is left. */
bool errands_step(Errands *errands, Graph *graph);

/* While there is no graph to step them on: fails those that have waited long. NULL is no cause. */
void errands_put_off(Errands *errands, const Error *cause);

/* Fails them all, and all that come later. */
void errands_close(Errands *errands);

/* Whether they are being stepped. */
bool errands_are_served(const Errands *errands);
