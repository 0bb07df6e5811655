/*
 * `freshet history` lists the latest refreshes. It asks the worker or, if that does not answer,
 * reads the catalog in the target.
 */
#include <stdlib.h>

#include "cli/output/grid.h"
#include "client.h"
#include "freshet/catalog/name.h"
#include "freshet/sink/inspect.h"

enum { DEFAULT_LIMIT = 20, REQUEST_TIMEOUT_MS = 15000 };

static const GridField fields[] = {
    { "table", "table_name", FIELD_TEXT },
    { "id", "refresh_id", FIELD_NUMBER },
    { "start", "refresh_start", FIELD_TEXT },
    { "duration", "duration_ms", FIELD_DURATION_MS },
    { "latency", "refresh_latency_ms", FIELD_DURATION_MS },
    { "mode", "refresh_mode", FIELD_TEXT },
    { "trigger", "trigger", FIELD_TEXT },
    { "status", "status", FIELD_TEXT },
    { "inserted", "rows_inserted", FIELD_NUMBER },
    { "updated", "rows_updated", FIELD_NUMBER },
    { "deleted", "rows_deleted", FIELD_NUMBER },
    { "error", "error", FIELD_TEXT },
    { 0 },
};

static bool parse_limit(const char *text, size_t *limit, Error *err)
{
    *limit = text ? strtoull(text, NULL, 10) : DEFAULT_LIMIT;
    return (*limit >= 1 && *limit <= INSPECT_MAX_ROWS &&
            !(text && text[strspn(text, "0123456789")])) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "--limit takes a number from 1 to %d",
                     INSPECT_MAX_ROWS);
}

/* Fetches the history of one table, or of all tables if `table` is NULL. */
static json_t *fetch(Client *client, const char *table, size_t limit, Error *err)
{
    const char *path = table ? client_path(client, "tables", table, "history") : "/api/v1/history";
    json_t *reply = client_call(
        client, "GET", arena_printf(&client->arena, "%s?limit=%zu", path, limit), NULL, err);
    if (reply || client->answered || !client->config.conninfo)
        return reply;
    error_clear(err);
    Name name;
    if (table && !name_parse(&client->arena, table, &name, err))
        return NULL;
    return inspect_history(&client->config, table ? &name : NULL, limit, err);
}

static ExitStatus run_with_client(Client *client, const Args *args, Error *err)
{
    size_t limit;
    if (!parse_limit(args_get(args, "limit"), &limit, err))
        return STATUS_USAGE;
    client->options.timeout_ms = REQUEST_TIMEOUT_MS;
    json_t *rows = json_array();
    json_t *report = json_pack("{so}", "history", rows);
    bool ok = true;
    for (size_t i = 0; ok && (i == 0 || args_operand(args, i)); i++) {
        json_t *reply = fetch(client, args_operand(args, i), limit, err);
        ok = reply != NULL;
        json_array_extend(rows, json_object_get(reply, "history"));
        json_decref(reply);
    }
    if (ok && args_get(args, "json"))
        print_json(report, true);
    else if (ok)
        grid_print_count(grid_print_objects(rows, fields));
    json_decref(report);
    return ok ? STATUS_OK : client_status(err);
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, run_with_client, err);
}

const Command command_history = {
    .name = "history",
    .operands = "[TABLE...]",
    .summary = "List the latest refreshes, newest first",
    .flags =
        (const Flag[]){
            CLIENT_FLAGS,
            { "limit", 'n', "N", "How many, for each table named (default 20)" },
            { "json", 0, NULL, "Report in JSON" },
            { 0 },
        },
    .run = run,
};
