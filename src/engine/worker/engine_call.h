/*
 * An engine call is work that another thread has the engine's thread do, between two batches. Only
 * that thread may touch the graph.
 *
 * The graph can be replaced between two steps of a call. So a call keeps names rather than pointers
 * into the graph, unless it has a `detach` function.
 */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/requests.h"
#include "engine/monitor/worker_health.h"
#include "engine_watch.h"

/* What a call can reach during a step. */
typedef struct Engine {
    const Config *config;
    Graph *graph;
    WorkerRequests *requests;
    const WorkerHealth *health;
} Engine;

typedef struct EngineCall EngineCall;

/* The first member of a struct that holds the call's arguments and its result. */
struct EngineCall {
    /*
     * Called once a turn, which is at least once a second, until it returns true: then the call is
     * done, or has failed with `err` set. It must not block.
     */
    bool (*step)(EngineCall *call, Engine *engine, Error *err);
    /*
     * May be NULL. Called before the graph is closed, if the call is not finished by then; and
     * when a call that has started is stopped or times out. It may be called more than once.
     */
    void (*detach)(EngineCall *call, Graph *graph);
    int64_t timeout_ms; /* after this the call fails with SQLSTATE_CANCELED; 0 for no limit */
    bool is_patient;    /* it waits for something that only a turn can change, so adds no turns */
    /* May be NULL. Once it is true, the call fails with SQLSTATE_CANCELED in the next turn. */
    const atomic_bool *stop;
    /* It leaves nothing in the graph, so it can fail with SQLSTATE_ENGINE_STUCK and not wait. */
    bool only_reads;

    /* engine_call.c sets the rest. */
    int64_t sent_ms;
    int64_t deadline_ms;
    bool started;
    bool finished;
    Error error;
};

/* The calls that wait for one engine. */
typedef struct EngineCalls EngineCalls;

/* `wakeup` is signalled when a call is sent. */
EngineCalls *engine_calls_new(Wakeup *wakeup);
void engine_calls_free(EngineCalls *calls);

/*
 * For any thread but the engine's. Blocks until the call has finished, or the engine has stopped.
 */
bool engine_calls_send(EngineCalls *calls, EngineCall *call, Error *err);

/* For any thread. Whether the engine is taking calls. */
bool engine_calls_are_served(const EngineCalls *calls);

/* For any thread. It lasts as long as `calls`. */
EngineWatch *engine_calls_watch(EngineCalls *calls);

/* The rest is for the engine's thread. This steps each call, and returns whether any is left
 * that is not patient. */
bool engine_calls_step(EngineCalls *calls, Engine *engine);

/* Call it before the graph is closed, and before engine_calls_close if a graph is open. */
void engine_calls_detach(EngineCalls *calls, Graph *graph);

/*
 * For as long as the tables are not claimed, call this in place of engine_calls_step. It fails the
 * calls that have waited too long. `cause` is why the claim fails, or NULL if it has not.
 */
void engine_calls_expire(EngineCalls *calls, const Error *cause);

/* Fails all the calls, and all that are sent later. */
void engine_calls_close(EngineCalls *calls);
