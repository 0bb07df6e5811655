/* Starts, wakes and joins the program's threads. */
#include "freshet/base/background.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "freshet/base/memory.h"

void background_init(Background *background)
{
    *background = (Background){ 0 };
    wakeup_init(&background->wakeup);
}

void background_destroy(Background *background)
{
    background_stop(background);
    wakeup_destroy(&background->wakeup);
}

static void *run(void *context)
{
    Background *background = context;
    background->function(background->context);
    background->finished = true;
    if (background->when_done)
        wakeup_signal(background->when_done);
    return NULL;
}

static pthread_t create_thread(void *(*function)(void *), void *context)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, function, context);
    if (failure) {
        fprintf(stderr, "freshet: cannot start a thread: %s\n", strerror(failure));
        abort();
    }
    return thread;
}

void background_start(Background *background, const char *name, BackgroundFunction *function,
                      void *context)
{
    background_start_job(background, name, function, context, NULL);
}

void background_start_job(Background *background, const char *name, BackgroundFunction *function,
                          void *context, Wakeup *when_done)
{
    background->when_done = when_done;
    background->function = function;
    background->context = context;
    background->stopping = false;
    background->finished = false;
    background->started = true;
    background->thread = create_thread(run, background);
    pthread_setname_np(background->thread, name);
}

typedef struct PlainThread {
    const char *name;
    BackgroundFunction *function;
    void *context;
} PlainThread;

static void *run_plain(void *context)
{
    PlainThread thread = *(PlainThread *)context;
    free(context);
    pthread_setname_np(pthread_self(), thread.name);
    thread.function(thread.context);
    return NULL;
}

pthread_t background_start_plain(const char *name, BackgroundFunction *function, void *context)
{
    PlainThread *thread = MEM_NEW(PlainThread, 1);
    *thread = (PlainThread){ name, function, context };
    return create_thread(run_plain, thread);
}

bool background_collect(Background *background)
{
    if (!background->started || !background->finished)
        return false;
    background_join(background);
    return true;
}

void background_join(Background *background)
{
    if (background->started)
        pthread_join(background->thread, NULL);
    background->started = false;
}

void background_request_stop(Background *background)
{
    background->stopping = true;
    wakeup_signal(&background->wakeup);
}

void background_stop(Background *background)
{
    background_request_stop(background);
    background_join(background);
}

bool background_wait(Background *background, int64_t deadline_ms)
{
    if (!background->stopping)
        wakeup_wait(&background->wakeup, deadline_ms);
    return !background->stopping;
}
