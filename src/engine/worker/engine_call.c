/*
 * Queues engine calls, and wakes their senders when they finish. A call lives on its sender's
 * stack, so nothing may touch it once it is marked as finished.
 */
#include "engine_call.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

/* How long a call waits for a worker that has not claimed its tables yet. */
enum { CLAIM_WAIT_MS = 5000 };

struct EngineCalls {
    Queue inbox;
    EngineCall **active;
    size_t active_count;
    pthread_mutex_t mutex; /* guards `closed`, and each call's `finished` */
    pthread_cond_t finished;
    bool closed;
    atomic_bool served;
};

EngineCalls *engine_calls_new(Wakeup *wakeup)
{
    EngineCalls *calls = MEM_NEW(EngineCalls, 1);
    queue_init(&calls->inbox, wakeup);
    pthread_mutex_init(&calls->mutex, NULL);
    pthread_cond_init(&calls->finished, NULL);
    return calls;
}

void engine_calls_free(EngineCalls *calls)
{
    queue_destroy(&calls->inbox);
    pthread_mutex_destroy(&calls->mutex);
    pthread_cond_destroy(&calls->finished);
    free(calls->active);
    free(calls);
}

static void fail_as_stopping(Error *err)
{
    error_fill(err, SQLSTATE_SHUTTING_DOWN, "the worker is stopping");
}

bool engine_calls_send(EngineCalls *calls, EngineCall *call, Error *err)
{
    call->sent_ms = clock_steady_ms();
    call->deadline_ms = call->timeout_ms ? call->sent_ms + call->timeout_ms : NEVER_MS;
    call->started = call->finished = false;
    pthread_mutex_lock(&calls->mutex);
    if (calls->closed)
        fail_as_stopping(&call->error);
    else
        queue_push(&calls->inbox, &call->item);
    for (bool sent = !calls->closed; sent && !call->finished;)
        pthread_cond_wait(&calls->finished, &calls->mutex);
    pthread_mutex_unlock(&calls->mutex);

    bool failed = error_is_set(&call->error);
    if (failed)
        error_move(err, &call->error);
    return !failed;
}

static bool has_expired(EngineCall *call, int64_t now_ms)
{
    if (now_ms >= call->deadline_ms)
        error_fill(&call->error, SQLSTATE_CANCELED, "timed out");
    return now_ms >= call->deadline_ms;
}

/*
 * Takes in the new calls. Then finishes each call for which `is_over` returns true, and wakes its
 * sender.
 */
static void finish_calls_if(EngineCalls *calls, bool (*is_over)(EngineCall *, void *),
                            void *context)
{
    for (EngineCall *call; (call = queue_pop(&calls->inbox));)
        *MEM_PUSH(calls->active, calls->active_count) = call;
    size_t kept = 0;
    for (size_t i = 0; i < calls->active_count; i++) {
        EngineCall *call = calls->active[i];
        if (!is_over(call, context)) {
            calls->active[kept++] = call;
            continue;
        }
        pthread_mutex_lock(&calls->mutex);
        call->finished = true;
        pthread_cond_broadcast(&calls->finished);
        pthread_mutex_unlock(&calls->mutex);
    }
    calls->active_count = kept;
}

/*
 * The deadline is checked after the step, so that the step can see that it has passed and clean up.
 */
static bool take_step(EngineCall *call, void *context)
{
    Engine *engine = context;
    /* The graph is about to be replaced, so whatever is done to it now would be lost. */
    if (engine->requests->next_project)
        return false;
    int64_t now_ms = clock_steady_ms();
    call->started = true;
    return call->step(call, engine, &call->error) || has_expired(call, now_ms);
}

bool engine_calls_step(EngineCalls *calls, Engine *engine)
{
    calls->served = true;
    finish_calls_if(calls, take_step, engine);
    for (size_t i = 0; i < calls->active_count; i++) {
        if (!calls->active[i]->is_patient)
            return true;
    }
    return false;
}

void engine_calls_detach(EngineCalls *calls, Graph *graph)
{
    for (size_t i = 0; i < calls->active_count; i++) {
        EngineCall *call = calls->active[i];
        if (call->detach)
            call->detach(call, graph);
    }
}

static bool fail_if_waited_too_long(EngineCall *call, void *context)
{
    const Error *cause = context;
    int64_t now_ms = clock_steady_ms();
    if (call->started || now_ms < call->sent_ms + CLAIM_WAIT_MS)
        return has_expired(call, now_ms);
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
