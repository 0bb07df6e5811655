/* `freshet refresh` tells the worker to refresh some tables now, and waits until it has. */
#include "client.h"

static ExitStatus refresh_tables(Client *client, const Args *args, Error *err)
{
    if (!client_check_timeout(args, err))
        return STATUS_USAGE;
    json_t *body = json_pack("{sb sb so so}", "full", args_get(args, "full") != NULL, "no_data",
                             args_get(args, "no-data") != NULL, "partition",
                             json_text(args_get(args, "partition")), "timeout",
                             json_text(args_get(args, "timeout")));
    return client_post_to_tables(client, args, "refresh", "refreshed ", body, err);
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, refresh_tables, err);
}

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
    .run = run,
};
