/*
 * Queues engine calls, and wakes their senders when they finish. A call lives on its sender's
 * stack, so nothing may touch it once it is marked as finished.
 */
#include "engine_call.h"

#include <time.h>

#include "freshet/base/clock.h"
#include "freshet/base/fault.h"
#include "freshet/base/memory.h"

enum {
    CLAIM_WAIT_MS = 5000, /* for a worker that has not claimed its tables yet */
    STUCK_CHECK_MS = 100,
};

struct EngineCalls {
    Wakeup *wakeup;
    EngineWatch watch;
    atomic_bool served;

    pthread_mutex_t mutex; /* guards the rest, and each call's `finished` */
    pthread_cond_t finished;
    EngineCall **active; /* NULL in the place of one that has finished or was withdrawn */
    size_t active_count;
    const EngineCall *visited; /* the call that the engine's thread is working on, or NULL */
    bool closed;
};

EngineCalls *engine_calls_new(Wakeup *wakeup)
{
    EngineCalls *calls = MEM_NEW(EngineCalls, 1);
    calls->wakeup = wakeup;
    pthread_mutex_init(&calls->mutex, NULL);
    pthread_cond_init(&calls->finished, NULL);
    return calls;
}

void engine_calls_free(EngineCalls *calls)
{
    pthread_mutex_destroy(&calls->mutex);
    pthread_cond_destroy(&calls->finished);
    free(calls->active);
    free(calls);
}

EngineWatch *engine_calls_watch(EngineCalls *calls)
{
    return &calls->watch;
}

static void fail_as_stopping(Error *err)
{
    error_fill(err, SQLSTATE_SHUTTING_DOWN, "the worker is stopping");
}

static bool withdraw_if_stuck(EngineCalls *calls, EngineCall *call)
{
    if (calls->visited == call || !engine_watch_stuck_ms(&calls->watch, &call->error))
        return false;
    for (size_t i = 0; i < calls->active_count; i++) {
        if (calls->active[i] == call)
            calls->active[i] = NULL;
    }
    while (calls->active_count > 0 && !calls->active[calls->active_count - 1])
        calls->active_count--;
    return true;
}

static void await_finish(EngineCalls *calls, EngineCall *call)
{
    while (!call->finished && !(call->only_reads && withdraw_if_stuck(calls, call))) {
        int64_t until_ms = call->only_reads ? clock_steady_ms() + STUCK_CHECK_MS : NEVER_MS;
        struct timespec until = { until_ms / 1000, until_ms % 1000 * NS_PER_MS };
        pthread_cond_clockwait(&calls->finished, &calls->mutex, CLOCK_MONOTONIC, &until);
    }
}

bool engine_calls_send(EngineCalls *calls, EngineCall *call, Error *err)
{
    call->sent_ms = clock_steady_ms();
    call->deadline_ms = call->timeout_ms ? call->sent_ms + call->timeout_ms : NEVER_MS;
    call->started = call->finished = false;
    pthread_mutex_lock(&calls->mutex);
    if (calls->closed) {
        fail_as_stopping(&call->error);
    } else {
        *MEM_PUSH(calls->active, calls->active_count) = call;
        wakeup_signal(calls->wakeup);
        await_finish(calls, call);
    }
    pthread_mutex_unlock(&calls->mutex);

    bool failed = error_is_set(&call->error);
    if (failed)
        error_move(err, &call->error);
    return !failed;
}

static bool is_stopped(EngineCall *call)
{
    bool is_set = call->stop && *call->stop;
    if (is_set)
        error_fill(&call->error, SQLSTATE_CANCELED, "cancelled");
    return is_set;
}

static bool has_expired(EngineCall *call, int64_t now_ms)
{
    if (now_ms >= call->deadline_ms)
        error_fill(&call->error, SQLSTATE_CANCELED, "timed out");
    return now_ms >= call->deadline_ms;
}

/*
 * Finishes each call for which `is_over` returns true, and wakes its sender. Calls that are sent
 * meanwhile are left for the next time.
 */
static void finish_calls_if(EngineCalls *calls, bool (*is_over)(EngineCall *, void *),
                            void *context)
{
    pthread_mutex_lock(&calls->mutex);
    for (size_t i = 0, count = calls->active_count; i < MIN(count, calls->active_count); i++) {
        EngineCall *call = calls->active[i];
        if (!call)
            continue;
        calls->visited = call;
        pthread_mutex_unlock(&calls->mutex);
        bool has_finished = is_over(call, context);
        pthread_mutex_lock(&calls->mutex);
        calls->visited = NULL;
        if (has_finished) {
            calls->active[i] = NULL;
            call->finished = true;
            pthread_cond_broadcast(&calls->finished);
        }
    }
    ARRAY_REMOVE(calls->active, calls->active_count, NULL);
    pthread_mutex_unlock(&calls->mutex);
}

static bool detach(EngineCall *call, void *graph)
{
    if (call->started && call->detach)
        call->detach(call, graph);
    return false;
}

typedef struct Stepping {
    Engine *engine;
    bool is_awaited; /* a call is left that is not patient */
} Stepping;

/*
 * The deadline is checked after the step, so that the step can see that it has passed and clean up.
 */
static bool take_step(EngineCall *call, void *context)
{
    Stepping *stepping = context;
    Engine *engine = stepping->engine;
    bool is_given_up = is_stopped(call);
    /* If the graph is about to be replaced, whatever is done to it now would be lost. */
    if (!is_given_up && !engine->requests->next_project) {
        int64_t now_ms = clock_steady_ms();
        call->started = true;
        if (call->step(call, engine, &call->error))
            return true;
        is_given_up = has_expired(call, now_ms);
    }
    if (is_given_up)
        detach(call, engine->graph);
    else
        stepping->is_awaited |= !call->is_patient;
    return is_given_up;
}

bool engine_calls_step(EngineCalls *calls, Engine *engine)
{
    engine_watch_note(&calls->watch, "serving a request");
    fault_stall();
    calls->served = true;
    Stepping stepping = { .engine = engine };
    finish_calls_if(calls, take_step, &stepping);
    return stepping.is_awaited;
}

void engine_calls_detach(EngineCalls *calls, Graph *graph)
{
    finish_calls_if(calls, detach, graph);
}

static bool fail_if_waited_too_long(EngineCall *call, void *context)
{
    const Error *cause = context;
    int64_t now_ms = clock_steady_ms();
    if (call->started || now_ms < call->sent_ms + CLAIM_WAIT_MS)
        return is_stopped(call) || has_expired(call, now_ms);
    error_fill(&call->error, SQLSTATE_CONNECTION_FAILURE,
               "the worker has not claimed its tables in the target yet");
    if (cause)
        error_detail(&call->error, "%s", cause->message);
    return true;
}

void engine_calls_expire(EngineCalls *calls, const Error *cause)
{
    if (cause)
        calls->served = false;
    finish_calls_if(calls, fail_if_waited_too_long, (void *)cause);
}

static bool fail_call(EngineCall *call, void *context)
{
    (void)context;
    fail_as_stopping(&call->error);
    return true;
}

void engine_calls_close(EngineCalls *calls)
{
    pthread_mutex_lock(&calls->mutex);
    calls->closed = true;
    pthread_mutex_unlock(&calls->mutex);
    calls->served = false;
    finish_calls_if(calls, fail_call, NULL);
}

bool engine_calls_are_served(const EngineCalls *calls)
{
    return calls->served;
}
