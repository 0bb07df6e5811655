/*
 * `freshet run` runs a worker. One thread handles the signals that stop it and another handles
 * SIGHUP, so that a slow reload does not delay a stop.
 */
#include <signal.h>
#include <unistd.h>

#include "freshet/api/server.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/load.h"
#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/engine/service.h"
#include "worker_args.h"

enum {
    EXIT_AFTER_SIGNAL_MS = 1500,
    EXIT_AFTER_SAVING_MS = 200,
    EXIT_CHECK_MS = 20,
};

/*
 * Closing a client can wait for seconds for a server that does not answer, and so can freeing a
 * large state. Once the worker has saved everything, this timer ends the process without that.
 */
typedef struct ExitTimer {
    const char *worker;
    int64_t signalled_ms;
    Background thread;
} ExitTimer;

typedef struct SignalThread {
    Service *service;
    ExitTimer *exit_timer; /* or NULL */
    sigset_t signals;
    Background thread;
} SignalThread;

static void reload(Service *service)
{
    Error err = { 0 };
    if (service_reload(service, &err))
        log_write(LOG_INFO, "reloaded the definitions");
    else if (!error_is(&err, SQLSTATE_SHUTTING_DOWN))
        log_error(LOG_ERROR, &err, "keeping the running definitions");
    error_clear(&err);
}

static void log_stopped(const char *worker)
{
    log_write(LOG_INFO, "worker \"%s\" stopped", worker);
}

static void exit_when_late(void *context)
{
    ExitTimer *timer = context;
    int64_t saved_ms = clock_steady_ms(), deadline_ms = timer->signalled_ms + EXIT_AFTER_SIGNAL_MS;
    do {
        deadline_ms = MAX(deadline_ms, saved_ms + load_stretch_ms(EXIT_AFTER_SAVING_MS));
        if (!background_wait(&timer->thread, clock_steady_ms() + EXIT_CHECK_MS))
            return;
    } while (clock_steady_ms() < deadline_ms);
    log_stopped(timer->worker);
    log_flush();
    _exit(STATUS_OK);
}

static void stop(SignalThread *signal_thread)
{
    ExitTimer *timer = signal_thread->exit_timer;
    int64_t now_ms = clock_steady_ms();
    service_stop(signal_thread->service);
    if (!timer || timer->thread.started)
        return;
    timer->signalled_ms = now_ms;
    while (!service_has_saved(signal_thread->service) && !signal_thread->thread.stopping)
        clock_sleep_ms(EXIT_CHECK_MS);
    if (service_has_saved(signal_thread->service))
        background_start(&timer->thread, "exit-timer", exit_when_late, timer);
}

static void handle_signals(void *context)
{
    SignalThread *signal_thread = context;
    for (int signal;
         sigwait(&signal_thread->signals, &signal) == 0 && !signal_thread->thread.stopping;) {
        if (signal == SIGHUP)
            reload(signal_thread->service);
        else
            stop(signal_thread);
    }
}

/* Call this before any thread starts, so that every thread inherits the mask. */
static void block_signals(SignalThread *signal_thread, int first, int second)
{
    sigemptyset(&signal_thread->signals);
    sigaddset(&signal_thread->signals, first);
    sigaddset(&signal_thread->signals, second);
    pthread_sigmask(SIG_BLOCK, &signal_thread->signals, NULL);
}

static void start_signal_thread(SignalThread *signal_thread, Service *service)
{
    signal_thread->service = service;
    background_init(&signal_thread->thread);
    background_start(&signal_thread->thread, "signals", handle_signals, signal_thread);
}

static void stop_signal_thread(SignalThread *signal_thread, int signal)
{
    signal_thread->thread.stopping = true;
    kill(getpid(), signal); /* ends the sigwait; every other thread blocks this signal */
    background_destroy(&signal_thread->thread);
}

static bool serve(Service *service, Error *err)
{
    const char *name = service_config(service)->name;
    Server *server = NULL;
    if (service_config(service)->http && !(server = server_start(service, err)))
        return false;
    log_write(LOG_INFO, "worker \"%s\" started", name);
    bool ok = service_run(service, err);
    service_stop(service);
    server_stop(server);
    return ok;
}

static ExitStatus status_of(const Error *err)
{
    return err->place || error_is(err, SQLSTATE_CONFIG_FILE_ERROR) ? STATUS_USAGE : STATUS_FAILED;
}

static ExitStatus run(const Args *args, Error *err)
{
    SignalThread stopper = { 0 }, reloader = { 0 };
    block_signals(&stopper, SIGTERM, SIGINT);
    block_signals(&reloader, SIGHUP, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error, as a full disk is */

    Arena arena = { 0 };
    Config config;
    if (!worker_args_load_config(args, "run", &arena, &config, err)) {
        arena_free(&arena);
        return STATUS_USAGE;
    }
    if (config.logs_json)
        log_use_json();
    if (config.log_level)
        log_set_level(config.log_level);
    ServiceOptions options = { .config = &config,
                               .until_caught_up = args_get(args, "until-caught-up") != NULL };
    ExitTimer exit_timer = { .worker = config.name };
    background_init(&exit_timer.thread);
    stopper.exit_timer = options.until_caught_up ? NULL : &exit_timer;
    log_never_block();
    bool ok = false;
    Service *service = service_new(&options, err);
    if (service) {
        start_signal_thread(&stopper, service);
        start_signal_thread(&reloader, service);
        ok = serve(service, err);
        service_stop(service);
        stop_signal_thread(&stopper, SIGINT);
        stop_signal_thread(&reloader, SIGHUP);
        service_free(service);
    }
    background_destroy(&exit_timer.thread);
    if (ok)
        log_stopped(config.name);
    ExitStatus status = error_is_set(err) ? status_of(err) : STATUS_OK;
    if (status != STATUS_OK && config.logs_json) {
        log_error(LOG_ERROR, err, "%s", err->place ? err->place : "the worker has failed");
        error_clear(err);
    }
    log_flush();
    arena_free(&arena);
    return status;
}

const Command command_run = {
    .name = "run",
    .summary = "Keep the dynamic tables fresh, until SIGTERM; SIGHUP reloads the definitions",
    .flags =
        (const Flag[]){
            { "config", 'c', "FILE", "The worker file" },
            { "until-caught-up", 0, NULL,
              "Read what the topics hold now, publish, checkpoint and exit" },
            { 0 },
        },
    .run = run,
};
