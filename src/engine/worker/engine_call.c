/* An errand lives on its sender's stack, so nothing touches it once it is marked finished. */
#include "engine_call.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

/* How long an errand waits for a worker that is not at work. */
enum { PATIENCE_MS = 5000 };

struct Errands {
    Queue inbox;
    Errand **active;
    size_t active_count;
    pthread_mutex_t mutex; /* guards `closed`, and each errand's `finished` */
    pthread_cond_t finished;
    bool closed;
    atomic_bool served;
};

Errands *errands_new(Wakeup *wakeup)
{
    Errands *errands = MEM_NEW(Errands, 1);
    queue_init(&errands->inbox, wakeup);
    pthread_mutex_init(&errands->mutex, NULL);
    pthread_cond_init(&errands->finished, NULL);
    return errands;
}

void errands_free(Errands *errands)
{
    queue_destroy(&errands->inbox);
    pthread_mutex_destroy(&errands->mutex);
    pthread_cond_destroy(&errands->finished);
    free(errands->active);
    free(errands);
}

static void fail_as_stopping(Error *err)
{
    error_fill(err, SQLSTATE_SHUTTING_DOWN, "the worker is stopping");
}

bool errands_send(Errands *errands, Errand *errand, Error *err)
{
    errand->sent_ms = clock_steady_ms();
    errand->deadline_ms = errand->timeout_ms ? errand->sent_ms + errand->timeout_ms : NEVER_MS;
    errand->started = errand->finished = false;
    pthread_mutex_lock(&errands->mutex);
    if (errands->closed)
        fail_as_stopping(&errand->error);
    else
        queue_push(&errands->inbox, &errand->item);
    for (bool sent = !errands->closed; sent && !errand->finished;)
        pthread_cond_wait(&errands->finished, &errands->mutex);
    pthread_mutex_unlock(&errands->mutex);

    bool failed = error_is_set(&errand->error);
    if (failed)
        error_move(err, &errand->error);
    return !failed;
}

static bool has_expired(Errand *errand, int64_t now_ms)
{
    if (now_ms >= errand->deadline_ms)
        error_fill(&errand->error, SQLSTATE_CANCELED, "timed out");
    return now_ms >= errand->deadline_ms;
}

/* Lets go of the errands for which `is_over` returns true. */
static void sift(Errands *errands, bool (*is_over)(Errand *, void *), void *context)
{
    for (Errand *errand; (errand = queue_pop(&errands->inbox));)
        *MEM_PUSH(errands->active, errands->active_count) = errand;
    size_t kept = 0;
    for (size_t i = 0; i < errands->active_count; i++) {
        Errand *errand = errands->active[i];
        if (!is_over(errand, context)) {
            errands->active[kept++] = errand;
            continue;
        }
        pthread_mutex_lock(&errands->mutex);
        errand->finished = true;
        pthread_cond_broadcast(&errands->finished);
        pthread_mutex_unlock(&errands->mutex);
    }
    errands->active_count = kept;
}

/* The step comes before the test, so that it can see its deadline pass and clean up. */
static bool take_step(Errand *errand, void *graph)
{
    /* Its place is about to be taken, and what is done to it now would be lost. */
    if (((Graph *)graph)->next)
        return false;
    int64_t now_ms = clock_steady_ms();
    errand->started = true;
    return errand->step(errand, graph, &errand->error) || has_expired(errand, now_ms);
}

bool errands_step(Errands *errands, Graph *graph)
{
    errands->served = true;
    sift(errands, take_step, graph);
    return errands->active_count > 0;
}

static bool has_waited_enough(Errand *errand, void *context)
{
    const Error *cause = context;
    int64_t now_ms = clock_steady_ms();
    if (errand->started || now_ms < errand->sent_ms + PATIENCE_MS)
        return has_expired(errand, now_ms);
    error_fill(&errand->error, SQLSTATE_CONNECTION_FAILURE,
               "the worker has not claimed its tables in the target yet");
    if (cause)
        error_detail(&errand->error, "%s", cause->message);
    return true;
}

void errands_put_off(Errands *errands, const Error *cause)
{
    if (cause)
        errands->served = false;
    sift(errands, has_waited_enough, (void *)cause);
}

static bool give_up(Errand *errand, void *context)
{
    (void)context;
    fail_as_stopping(&errand->error);
    return true;
}

void errands_close(Errands *errands)
{
    pthread_mutex_lock(&errands->mutex);
    errands->closed = true;
    pthread_mutex_unlock(&errands->mutex);
    errands->served = false;
    sift(errands, give_up, NULL);
}

bool errands_are_served(const Errands *errands)
{
    return errands->served;
}
