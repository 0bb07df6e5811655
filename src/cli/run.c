/*
 * freshet run. A thread of its own takes the signals. On SIGHUP it loads the definitions again, and
 * only if they are good does it stop the worker, which then starts anew on the same open store.
 */
#include <signal.h>

#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/engine/worker.h"
#include "live.h"

typedef struct Session {
    const Args *args;
    Config config;
    sigset_t signals;
    Bell bell;
    atomic_bool stop;    /* the present worker */
    atomic_bool exiting; /* and start no other */
    Project *_Atomic reloaded;
} Session;

static bool reload(Session *session)
{
    Error err = { 0 };
    Project *project = live_load_project(&session->config, &err);
    if (!project) {
        log_error(LOG_ERROR, &err, "keeping the running definitions");
        error_clear(&err);
        return false;
    }
    Project *unused = atomic_exchange(&session->reloaded, project);
    if (unused)
        project_free(unused);
    return true;
}

static void *take_signals(void *context)
{
    Session *session = context;
    for (int signal; !session->exiting && sigwait(&session->signals, &signal) == 0;) {
        if (signal != SIGHUP)
            session->exiting = true;
        else if (!reload(session))
            continue;
        session->stop = true;
        bell_ring(&session->bell);
    }
    return NULL;
}

/* Runs a worker on `*project`, and then on each one that replaces it. */
static bool serve(Session *session, Store *store, Project **project, Error *err)
{
    bool until_caught_up = args_get(session->args, "until-caught-up") != NULL;
    for (;;) {
        session->stop = false;
        Project *reloaded = atomic_exchange(&session->reloaded, NULL);
        if (reloaded) {
            log_write(LOG_INFO, "reloaded the definitions");
            project_free(*project);
            *project = reloaded;
        }
        if (session->exiting)
            return !until_caught_up || error_set(err, SQLSTATE_WRONG_STATE,
                                                 "stopped by a signal before it had caught up");
        WorkerOptions options = { .config = &session->config,
                                  .project = *project,
                                  .store = store,
                                  .bell = &session->bell,
                                  .stop = &session->stop,
                                  .until_caught_up = until_caught_up };
        if (!worker_run(&options, err))
            return false;
        if (!session->stop)
            return true;
    }
}

static ExitStatus run_session(Session *session, Project **project, Error *err)
{
    const Config *config = &session->config;
    bell_init(&session->bell);
    Store *store = store_open(&(StoreOptions){ .dir = config->state_dir,
                                               .memory_budget = config->state_memory,
                                               .bell = &session->bell },
                              err);
    if (!store)
        return STATUS_FAILED;
    log_write(LOG_INFO, "worker \"%s\" started", config->name);
    pthread_t signal_thread = thread_start("signals", take_signals, session);
    bool ok = serve(session, store, project, err);
    store_close(store);

    session->exiting = true;
    pthread_kill(signal_thread, SIGINT);
    pthread_join(signal_thread, NULL);
    if (session->reloaded)
        project_free(session->reloaded);
    bell_destroy(&session->bell);
    if (ok)
        log_write(LOG_INFO, "worker \"%s\" stopped", config->name);
    return ok                                          ? STATUS_OK
           : error_is(err, SQLSTATE_CONFIG_FILE_ERROR) ? STATUS_USAGE
                                                       : STATUS_FAILED;
}

static ExitStatus run(const Args *args, Error *err)
{
    /* Blocked before any thread starts, so that every one inherits the mask. */
    Session session = { .args = args };
    sigemptyset(&session.signals);
    sigaddset(&session.signals, SIGTERM);
    sigaddset(&session.signals, SIGINT);
    sigaddset(&session.signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &session.signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    Arena arena = { 0 };
    ExitStatus status = STATUS_USAGE;
    Project *project = live_load_config(args, "run", &arena, &session.config, err)
                           ? live_load_project(&session.config, err)
                           : NULL;
    if (project) {
        status = run_session(&session, &project, err);
        project_free(project);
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
