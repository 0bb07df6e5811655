/*
 * Work that another thread has the engine's thread do, since that alone may touch the graph.
 *
 * A new set of definitions replaces the graph, perhaps between two steps. So an errand keeps names,
 * never pointers into the graph.
 */
#pragma once

#include "engine/graph/graph.h"
#include "freshet/engine/service.h"

typedef struct EngineCall EngineCall;

/* The first member of a struct that holds the arguments and the result. */
struct EngineCall {
    QueueItem item;
    /*
     * Called once a turn, which is at least once a second, until it returns true: done, or failed
     * with `err` set. It must not block. If it changes state, it sets `graph->changed`.
     */
    bool (*step)(EngineCall *call, Graph *graph, Error *err);
    int64_t timeout_ms; /* then it fails with SQLSTATE_CANCELED; 0 for none */

    /* The service's own. */
    int64_t sent_ms;
    int64_t deadline_ms;
    bool started;
    bool finished;
    Error error;
};

/* Blocks until the errand has finished, or the service has stopped. */
bool service_call(Service *service, EngineCall *call, Error *err);

/* The errands of one service. engine_calls_send is for other threads, and the rest for the
 * engine's. */
typedef struct EngineCalls EngineCalls;

EngineCalls *engine_calls_new(Wakeup *wakeup);
void engine_calls_free(EngineCalls *calls);
bool engine_calls_send(EngineCalls *calls, EngineCall *call, Error *err);

/* Steps each one. Returns whether any is left. */
bool engine_calls_step(EngineCalls *calls, Graph *graph);

/* While there is no graph to step them on: fails those that have waited long. NULL is no cause. */
void engine_calls_expire(EngineCalls *calls, const Error *cause);

/* Fails them all, and all that come later. */
void engine_calls_close(EngineCalls *calls);

/* Whether they are being stepped. */
bool engine_calls_are_served(const EngineCalls *calls);
