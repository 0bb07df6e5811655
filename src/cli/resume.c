/* `freshet resume` tells the worker to refresh paused tables again. */
#include "client.h"

static ExitStatus resume_tables(Client *client, const Args *args, Error *err)
{
    return client_post_to_tables(client, args, "resume", "resumed ", json_object(), err);
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, resume_tables, err);
}

const Command command_resume = {
    .name = "resume",
    .operands = "TABLE...",
    .summary = "Refresh paused tables again",
    .flags = (const Flag[]){ CLIENT_FLAGS, { 0 } },
    .run = run,
};
