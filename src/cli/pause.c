/* `freshet pause` tells the worker to stop refreshing some tables. */
#include "client.h"

static ExitStatus pause_tables(Client *client, const Args *args, Error *err)
{
    return client_post_to_tables(client, args, "pause", "paused ", json_object(), err);
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, pause_tables, err);
}

const Command command_pause = {
    .name = "pause",
    .operands = "TABLE...",
    .summary = "Stop refreshing tables, until they are resumed",
    .flags = (const Flag[]){ CLIENT_FLAGS, { 0 } },
    .run = run,
};
