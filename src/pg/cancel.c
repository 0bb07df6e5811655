/*
 * Interrupts a connection's work, in the server as well as here.
 *
 * Closing the socket is not enough: the server notices only when the statement has ended, and keeps
 * its locks until then. So a cancel request goes first. It must arrive while the connection is
 * open, or a pooler no longer knows which session it is for. The server ignores a request that
 * overtakes its statement, so it is repeated.
 */
#include "cancel.h"

#include "freshet/base/background_call.h"
#include "freshet/base/clock.h"
#include "freshet/base/load.h"
#include "freshet/base/memory.h"

enum { REQUEST_INTERVAL_MS = 100, CLOSE_AFTER_MS = 400 };

struct Canceller {
    atomic_bool is_interrupted;
    atomic_bool is_working;
    _Atomic(PGcancel *) key; /* of the present connection, or NULL */
    Background thread;
};

Canceller *canceller_new(void)
{
    Canceller *canceller = MEM_NEW(Canceller, 1);
    background_init(&canceller->thread);
    return canceller;
}

void canceller_free(Canceller *canceller)
{
    background_destroy(&canceller->thread);
    PQfreeCancel(canceller->key);
    free(canceller);
}

void canceller_watch(Pg *pg)
{
    PQfreeCancel(atomic_exchange(&pg->canceller->key, PQgetCancel(pg->conn)));
    interrupt_watch(&pg->interrupt, PQsocket(pg->conn));
}

void canceller_begin_work(Pg *pg)
{
    pg->canceller->is_working = true;
    if (pg->canceller->is_interrupted)
        interrupt_raise(&pg->interrupt);
}

void canceller_end_work(Pg *pg)
{
    pg->canceller->is_working = false;
}

const atomic_bool *canceller_flag(const Pg *pg)
{
    return &pg->canceller->is_interrupted;
}

static void send_request(void *key)
{
    char ignored[256];
    PQcancel(key, ignored, sizeof ignored);
}

static void free_key(void *key)
{
    PQfreeCancel(key);
}

static void cancel_and_close(void *context)
{
    Pg *pg = context;
    Canceller *canceller = pg->canceller;
    BackgroundCall request = { .name = "pg-cancel",
                               .function = send_request,
                               .context = atomic_exchange(&canceller->key, NULL),
                               .discard = free_key,
                               .deadline_ms = clock_steady_ms() + load_stretch_ms(CLOSE_AFTER_MS) };
    while (request.context && canceller->is_working && clock_steady_ms() < request.deadline_ms) {
        if (!background_call(&request))
            request.context = NULL;
        else if (!background_wait(&canceller->thread, clock_steady_ms() + REQUEST_INTERVAL_MS))
            break;
    }
    free_key(request.context);
    interrupt_raise(&pg->interrupt);
}

void pg_interrupt(Pg *pg)
{
    Canceller *canceller = pg->canceller;
    if (atomic_exchange(&canceller->is_interrupted, true))
        return;
    if (canceller->is_working)
        background_start(&canceller->thread, "pg-interrupt", cancel_and_close, pg);
    else
        interrupt_raise(&pg->interrupt);
}
