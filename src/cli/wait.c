/* `freshet wait` returns once the worker has published everything that Kafka holds now. */
#include "client.h"

static ExitStatus await_tables(Client *client, const Args *args, Error *err)
{
    if (!client_check_timeout(args, err))
        return STATUS_USAGE;
    client_allow_for_start(client);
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

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, await_tables, err);
}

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
    .run = run,
};
