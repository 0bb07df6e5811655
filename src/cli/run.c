/*
 * `freshet run` runs a worker. One thread handles the signals that stop it and another handles
 * SIGHUP, so that a slow reload does not delay a stop.
 */
#include <signal.h>
#include <unistd.h>

#include "freshet/api/server.h"
#include "freshet/base/background.h"
#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/engine/service.h"
#include "worker_args.h"

typedef struct SignalThread {
    Service *service;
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

static void handle_signals(void *context)
{
    SignalThread *signal_thread = context;
    for (int signal;
         sigwait(&signal_thread->signals, &signal) == 0 && !signal_thread->thread.stopping;)
        (signal == SIGHUP ? reload : service_stop)(signal_thread->service);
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
    if (ok)
        log_write(LOG_INFO, "worker \"%s\" stopped", name);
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
    Service *service = service_new(&options, err);
    if (service) {
        start_signal_thread(&stopper, service);
        start_signal_thread(&reloader, service);
        serve(service, err);
        service_stop(service);
        stop_signal_thread(&stopper, SIGINT);
        stop_signal_thread(&reloader, SIGHUP);
        service_free(service);
    }
    ExitStatus status = error_is_set(err) ? status_of(err) : STATUS_OK;
    if (status != STATUS_OK && config.logs_json) {
        log_error(LOG_ERROR, err, "%s", err->place ? err->place : "the worker has failed");
        error_clear(err);
    }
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
