/* The caller and the thread share a record of the call, and the last to leave frees it. */
#include "freshet/base/background_call.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum { STOP_CHECK_MS = 20 };

typedef struct SharedCall {
    BackgroundCall call;
    Wakeup returned;
    atomic_bool is_over; /* set by the first of two events: the return, and giving up */
    atomic_int users;
} SharedCall;

static void leave(SharedCall *shared)
{
    if (--shared->users > 0)
        return;
    wakeup_destroy(&shared->returned);
    free(shared);
}

static void run(void *context)
{
    SharedCall *shared = context;
    shared->call.function(shared->call.context);
    if (atomic_exchange(&shared->is_over, true))
        shared->call.discard(shared->call.context);
    wakeup_signal(&shared->returned);
    leave(shared);
}

bool background_call(const BackgroundCall *call)
{
    SharedCall *shared = MEM_NEW(SharedCall, 1);
    shared->call = *call;
    shared->users = 2;
    wakeup_init(&shared->returned);
    pthread_t thread = background_start_plain(call->name, run, shared);
    for (int64_t now_ms; !shared->is_over && !(call->stop && *call->stop) &&
                         (now_ms = clock_steady_ms()) < call->deadline_ms;)
        wakeup_wait(&shared->returned, MIN(call->deadline_ms, now_ms + STOP_CHECK_MS));
    bool has_returned = atomic_exchange(&shared->is_over, true);
    leave(shared);
    /* A thread that is still ending when the program exits races with OpenSSL's clean-up. */
    if (has_returned)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return has_returned;
}
