/*
 * `freshet source VERB SOURCE` sends POST /api/v1/sources/SOURCE/VERB, and prints the reply's
 * "message". If no worker answers, it runs one in this process until the request is done.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "client.h"
#include "freshet/api/local.h"
#include "freshet/base/background.h"
#include "freshet/base/suggest.h"
#include "freshet/sink/probe.h"
#include "freshet/upstream/conninfo.h"
#include "worker_args.h"

typedef struct SourceVerb {
    const char *name;
    const char *usage;
    size_t operand_count; /* after the source */
    /* Its flags, each of which becomes a member of the body, with "_" for "-". */
    const char *flags[9];
    /* If set, adds what else the body needs. */
    void (*complete)(const Args *args, json_t *body);
} SourceVerb;

static void complete_bootstrap(const Args *args, json_t *body)
{
    const char *from = args_get(args, "from");
    const char *password =
        from ? getenv(conninfo_is_mysql(from) ? "MYSQL_PWD" : "PGPASSWORD") : NULL;
    if (password)
        json_object_set_new(body, "password", json_text(password));
}

static void complete_skip(const Args *args, json_t *body)
{
    json_object_set_new(body, "place", json_text(args_operand(args, 2)));
}

static const SourceVerb verbs[] = {
    { "bootstrap", "SOURCE [--from CONNINFO]", 0, { "from", "table" }, complete_bootstrap },
    { "resync", "SOURCE",
      .flags = { "table", "signal-topic", "incremental", "notification-topic", "wait", "finished",
                 "empty", "cancel" } },
    { "skip", "SOURCE PARTITION:OFFSET|transaction", 1, .complete = complete_skip },
    { .name = "forget", .usage = "SOURCE" },
    { .name = "accept", .usage = "SOURCE" },
};

static const SourceVerb *find_verb(const Args *args, Error *err)
{
    const char *name = args_operand(args, 0);
    Suggestion nearest = { .typed = name ? name : "" };
    for (const SourceVerb *verb = verbs; name && verb < verbs + COUNT_OF(verbs); verb++) {
        suggestion_offer(&nearest, verb->name);
        if (strcmp(verb->name, name) != 0)
            continue;
        if (args_operand(args, verb->operand_count + 1) &&
            !args_operand(args, verb->operand_count + 2))
            return verb;
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "usage: freshet source %s %s", name,
                   verb->usage);
        return NULL;
    }
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "usage: freshet source %s",
               command_source.operands);
    suggestion_hint(&nearest, err);
    return NULL;
}

static bool takes_flag(const SourceVerb *verb, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(verb->flags) && verb->flags[i]; i++) {
        if (strcmp(verb->flags[i], name) == 0)
            return true;
    }
    return false;
}

static bool fill_body(const SourceVerb *verb, const Args *args, Arena *arena, json_t *body,
                      Error *err)
{
    for (const Flag *flag = command_source.flags; flag->name; flag++) {
        const char *value = args_get(args, flag->name);
        if (!value || strcmp(flag->name, "config") == 0 || strcmp(flag->name, "url") == 0)
            continue;
        if (!takes_flag(verb, flag->name))
            return error_set(err, SQLSTATE_INVALID_PARAMETER,
                             "freshet source %s has no option --%s", verb->name, flag->name);
        char *member = arena_strdup(arena, flag->name);
        for (char *dash; (dash = strchr(member, '-'));)
            *dash = '_';
        json_object_set_new(body, member, flag->value ? json_text(value) : json_true());
    }
    if (verb->complete)
        verb->complete(args, body);
    return true;
}

typedef struct LocalWorker {
    Service *service;
    Error error;
} LocalWorker;

static void run_local_worker(void *context)
{
    LocalWorker *worker = context;
    service_run(worker->service, &worker->error);
}

static bool hint_worker_is_running(const Client *client, Error *err)
{
    if (client->url)
        error_hint(err, "It does not answer at %s. Give its address with --url, or stop it.",
                   client->url);
    else
        error_hint(err, "Stop it first, or give its file an http group so that it takes commands.");
    return false;
}

/*
 * Fails if the worker is running with another state folder, because starting here would fence it
 * off.
 */
static bool check_no_worker_runs(const Client *client, const Config *config, Error *err)
{
    bool live;
    if (!probe_worker(config, &live, err)) {
        error_context(err, "cannot reach the target");
        return false;
    }
    if (!live)
        return true;
    error_fill(err, SQLSTATE_OBJECT_IN_USE, "worker \"%s\" is running", config->name);
    return hint_worker_is_running(client, err);
}

static json_t *post_to_local_worker(Client *client, const Args *args, const char *path,
                                    json_t *body, Error *err)
{
    Config config;
    if (!worker_args_load_config(args, "source", &client->arena, &config, err) ||
        !check_no_worker_runs(client, &config, err))
        return NULL;
    LocalWorker worker = { .service = service_new(&(ServiceOptions){ .config = &config }, err) };
    if (!worker.service) {
        if (error_is(err, SQLSTATE_OBJECT_IN_USE))
            hint_worker_is_running(client, err);
        return NULL;
    }
    signal(SIGPIPE, SIG_IGN);
    Background thread;
    background_init(&thread);
    background_start(&thread, "engine", run_local_worker, &worker);
    json_t *reply = api_post_locally(worker.service, path, body, err);
    service_stop(worker.service);
    background_destroy(&thread);
    service_free(worker.service);
    if (!error_is_set(&worker.error))
        return reply;
    error_move(err, &worker.error);
    json_decref(reply);
    return NULL;
}

static json_t *post(Client *client, const Args *args, const char *path, json_t *body, Error *err)
{
    if (client->url) {
        json_t *reply = client_call(client, "POST", path, json_incref(body), err);
        if (client->answered || args_get(args, "url") || !client->config.path)
            return reply;
        error_clear(err);
    }
    return post_to_local_worker(client, args, path, body, err);
}

static ExitStatus run_with_client(Client *client, const Args *args, Error *err)
{
    const SourceVerb *verb = find_verb(args, err);
    json_t *body = json_object();
    ExitStatus status = STATUS_USAGE;
    if (verb && fill_body(verb, args, &client->arena, body, err)) {
        const char *path = client_path(client, "sources", args_operand(args, 1), verb->name);
        json_t *reply = post(client, args, path, body, err);
        status = reply ? STATUS_OK : client_status(err);
        if (reply)
            puts(json_text_at(reply, "message", "done"));
        json_decref(reply);
    }
    json_decref(body);
    return status;
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, run_with_client, err);
}

const Command command_source = {
    .name = "source",
    .operands = "bootstrap|resync|skip|forget|accept SOURCE [PARTITION:OFFSET]",
    .summary =
        "Mend a source from its database or a snapshot, pass over a bad event, or accept a doubt",
    .flags =
        (const Flag[]){
            CLIENT_FLAGS,
            { "from", 0, "CONNINFO",
              "bootstrap: the source database, if not the upstream setting's" },
            { "table", 0, "NAME", "The table upstream, if the topic's name does not give it" },
            { "signal-topic", 0, "TOPIC", "resync: ask the connector for the snapshot, there" },
            { "incremental", 0, NULL, "resync: ask for an incremental one, not a blocking one" },
            { "notification-topic", 0, "TOPIC", "resync: learn there when that snapshot ends" },
            { "wait", 0, NULL, "resync: return only when the source is whole" },
            { "finished", 0, NULL, "resync: the snapshot has ended, and had no filter" },
            { "empty", 0, NULL, "resync: the snapshot has ended, and the table had no rows" },
            { "cancel", 0, NULL, "resync: expect no snapshot after all" },
            { 0 },
        },
    .run = run,
};
