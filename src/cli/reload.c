/* `freshet reload` has the worker read its definition files again, and reports a mistake in them.
 */
#include "cli/output/grid.h"
#include "client.h"

/* Only an error in a file has a place. */
static ExitStatus reload(Client *client, const Args *args, Error *err)
{
    (void)args;
    json_t *reply = client_call(client, "POST", "/api/v1/reload", json_object(), err);
    if (!reply)
        return err->place ? STATUS_USAGE : client_status(err);
    const json_t *workers = json_object_get(reply, "peers");
    print_line(stdout, "reloaded ", client->url);
    for (size_t i = 0; i < json_array_size(workers); i++)
        print_line(stdout, "reloaded ", json_string_value(json_array_get(workers, i)));
    json_decref(reply);
    return STATUS_OK;
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, reload, err);
}

const Command command_reload = {
    .name = "reload",
    .summary = "Have the worker read its definition files again, and report any mistake",
    .flags = (const Flag[]){ CLIENT_FLAGS, { 0 } },
    .run = run,
};
