/* freshet pause, resume, refresh and wait. */
#include <stdio.h>

#include "client.h"
#include "cli/output/grid.h"

/* Stops at the first table that fails. Takes over `body`. */
static ExitStatus act_on_each(Client *client, const Args *args, const char *action,
                              const char *outcome, json_t *body, Error *err)
{
    bool ok = args_operand(args, 0) ||
              error_set(err, SQLSTATE_INVALID_PARAMETER, "freshet %s needs a table's name", action);
    for (size_t i = 0; ok && args_operand(args, i); i++) {
        const char *path = client_path(client, "tables", args_operand(args, i), action);
        json_t *reply = client_call(client, "POST", path, json_incref(body), err);
        ok = reply != NULL;
        if (ok)
            print_line(stdout, outcome, args_operand(args, i));
        json_decref(reply);
    }
    json_decref(body);
    return ok ? STATUS_OK : client_status(err);
}

static ExitStatus pause_tables(Client *client, const Args *args, Error *err)
{
    return act_on_each(client, args, "pause", "paused ", json_object(), err);
}

static ExitStatus resume_tables(Client *client, const Args *args, Error *err)
{
    return act_on_each(client, args, "resume", "resumed ", json_object(), err);
}

static bool check_timeout(const Args *args, Error *err)
{
    int64_t timeout_ms;
    const char *timeout = args_get(args, "timeout");
    return !timeout || config_parse_duration(timeout, &timeout_ms, err);
}

static ExitStatus refresh_tables(Client *client, const Args *args, Error *err)
{
    if (!check_timeout(args, err))
        return STATUS_USAGE;
    json_t *body = json_pack("{sb sb so so}", "full", args_get(args, "full") != NULL, "no_data",
                             args_get(args, "no-data") != NULL, "partition",
                             json_text(args_get(args, "partition")), "timeout",
                             json_text(args_get(args, "timeout")));
    return act_on_each(client, args, "refresh", "refreshed ", body, err);
}

static ExitStatus await_tables(Client *client, const Args *args, Error *err)
{
    if (!check_timeout(args, err))
        return STATUS_USAGE;
    json_t *tables = json_array();
    for (size_t i = 0; args_operand(args, i); i++)
        json_array_append_new(tables, json_text(args_operand(args, i)));
    json_t *body =
        json_pack("{so so}", "tables", tables, "timeout", json_text(args_get(args, "timeout")));
    json_t *reply = client_call(client, "POST", "/api/v1/wait", body, err);
    ExitStatus status = reply ? STATUS_OK : client_status(err);
    json_decref(reply);
    return status;
}

static ExitStatus run_pause(const Args *args, Error *err)
{
    return client_run(args, pause_tables, err);
}

static ExitStatus run_resume(const Args *args, Error *err)
{
    return client_run(args, resume_tables, err);
}

static ExitStatus run_refresh(const Args *args, Error *err)
{
    return client_run(args, refresh_tables, err);
}

static ExitStatus run_wait(const Args *args, Error *err)
{
    return client_run(args, await_tables, err);
}

const Command command_pause = {
    .name = "pause",
    .operands = "TABLE...",
    .summary = "Stop refreshing tables, until they are resumed",
    .flags = (const Flag[]){ CLIENT_FLAGS, { 0 } },
    .run = run_pause,
};

const Command command_resume = {
    .name = "resume",
    .operands = "TABLE...",
    .summary = "Refresh paused tables again",
    .flags = (const Flag[]){ CLIENT_FLAGS, { 0 } },
    .run = run_resume,
};

const Command command_refresh = {
    .name = "refresh",
    .operands = "TABLE...",
    .summary = "Bring tables up to date now, even if they are paused",
    .flags =
        (const Flag[]){
            CLIENT_FLAGS,
            { "full", 0, NULL, "Build them again" },
            { "partition", 0, "VALUE", "Only the partition that holds this value" },
            { "no-data", 0, NULL, "Empty them, and make reading them an error" },
            { "timeout", 0, "DURATION", "Fail if a table takes longer, such as 30s" },
            { 0 },
        },
    .run = run_refresh,
};

const Command command_wait = {
    .name = "wait",
    .operands = "[TABLE...]",
    .summary = "Return once all that Kafka holds now is published",
    .flags =
        (const Flag[]){
            CLIENT_FLAGS,
            { "timeout", 0, "DURATION", "Fail if it takes longer, such as 30s" },
            { 0 },
        },
    .run = run_wait,
};
