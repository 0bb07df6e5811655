/*
 * `freshet status` asks the worker for its status. If that fails, it reads what the worker last
 * wrote to the catalog in the target.
 */
#include "status.h"

#include <stdio.h>

#include "client.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/sink/inspect.h"

enum { REQUEST_TIMEOUT_MS = 15000 };

const GridField status_table_fields[] = {
    { "table", "name", FIELD_TEXT },
    { "state", "state", FIELD_TEXT },
    { "mode", "refresh_mode", FIELD_TEXT },
    { "freshness", "freshness_ms", FIELD_DURATION_MS },
    { "schedule", "schedule", FIELD_TEXT },
    { "lag", "lag_ms", FIELD_DURATION_MS },
    { "rows", "rows", FIELD_NUMBER },
    { "last refresh", "last_refresh", FIELD_TEXT },
    { "state size", "state_bytes", FIELD_BYTES },
    { "cpu", "cpu_share", FIELD_SHARE },
    { 0 },
};

const GridField status_source_fields[] = {
    { "source", "name", FIELD_TEXT },
    { "state", "state", FIELD_TEXT },
    { "topic", "topic", FIELD_TEXT },
    { "unread", "lag_events", FIELD_NUMBER },
    { "rows", "rows", FIELD_NUMBER },
    { "proven equal", "proven_equal_at", FIELD_TEXT },
    { 0 },
};

static const char *const kinds[] = { "sources", "tables" };

static json_t *describe_worker(const Client *client, const char *state, const Error *cause)
{
    return json_pack("{so ss sb so so so}", "name",
                     json_text(client->config.path ? client->config.name : client->url), "state",
                     state, "healthy", !error_is_set(cause), "reason", json_text(cause->message),
                     "detail", json_text(cause->detail), "hint", json_text(cause->hint));
}

/* `cause` says why the worker did not report. */
static json_t *read_catalog(const Client *client, Error *cause)
{
    Error err = { 0 };
    json_t *report = client->config.conninfo ? inspect_status(&client->config, &err) : NULL;
    if (report) {
        fputs("note: no report from the worker, so this is what it last wrote to the catalog\n",
              stderr);
    } else if (error_is_set(&err)) {
        print_line(stderr, "note: cannot read the catalog either: ", err.message);
        error_clear(&err);
    }

    const char *state = client->answered ? "starting" : "down";
    if (!client->url && json_is_true(json_object_get(report, "worker_alive"))) {
        state = "running";
        error_clear(cause);
        const char *reason = json_text_at(report, "worker_reason", NULL);
        if (reason)
            error_fill(cause, SQLSTATE_WRONG_STATE, "%s", reason);
    } else if (!client->url) {
        error_fill(cause, SQLSTATE_WRONG_STATE, "it is not connected to the target");
        error_hint(cause, "Start it with freshet run -c %s, or read its log.", client->config.path);
    }
    const char *seen = json_text_at(report, "worker_seen_at", NULL);
    if (seen && error_is_set(cause) && !cause->detail)
        error_detail(cause, "It last wrote to the catalog at %s.", seen);

    json_t *whole = json_pack("{so ss? s[] s[]}", "worker", describe_worker(client, state, cause),
                              "from", report ? "catalog" : NULL, "sources", "tables");
    json_object_update_existing(whole, report);
    json_decref(report);
    return whole;
}

static json_t *fetch(Client *client, Error *err)
{
    client->options.timeout_ms = REQUEST_TIMEOUT_MS;
    json_t *report = client_call(client, "GET", "/api/v1/status", NULL, err);
    if (report) {
        json_object_set_new(report, "from", json_string("worker"));
    } else if (!error_is(err, SQLSTATE_INVALID_AUTHORIZATION) &&
               !error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE)) {
        report = read_catalog(client, err);
        error_clear(err);
    }
    return report;
}

/* Adds the source or table of that name to `chosen`, which has the report's two lists. */
static bool choose(Arena *arena, const json_t *report, const char *typed, json_t *chosen,
                   Error *err)
{
    Name name;
    if (!name_parse(arena, typed, &name, err))
        return false;
    Suggestion nearest = { .typed = name.display };
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const json_t *list = json_object_get(report, kinds[kind]);
        for (size_t i = 0; i < json_array_size(list); i++) {
            json_t *item = json_array_get(list, i);
            const char *candidate = json_text_at(item, "name", "");
            if (strcmp(candidate, name.display) == 0 || strcmp(candidate, typed) == 0)
                return json_array_append(json_object_get(chosen, kinds[kind]), item) == 0;
            suggestion_offer(&nearest, candidate);
        }
    }
    error_fill(err, SQLSTATE_UNDEFINED_TABLE, "there is no source or dynamic table \"%s\"", typed);
    suggestion_hint(&nearest, err);
    return false;
}

static bool keep_named(Arena *arena, json_t *report, const Args *args, Error *err)
{
    if (!args_operand(args, 0) || !json_text_at(report, "from", NULL))
        return true;
    json_t *chosen = json_pack("{s[] s[]}", "sources", "tables");
    bool ok = true;
    for (size_t i = 0; ok && args_operand(args, i); i++)
        ok = choose(arena, report, args_operand(args, i), chosen, err);
    json_object_update_new(report, chosen);
    return ok;
}

static bool is_healthy(const json_t *item)
{
    return json_is_true(json_object_get(item, "healthy"));
}

static bool all_are_healthy(const json_t *report)
{
    bool healthy = is_healthy(json_object_get(report, "worker"));
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const json_t *list = json_object_get(report, kinds[kind]);
        for (size_t i = 0; i < json_array_size(list); i++)
            healthy &= is_healthy(json_array_get(list, i));
    }
    return healthy;
}

static void print_problem(Arena *arena, const char *kind, const json_t *item)
{
    const char *backup_error = json_text_at(item, "backup_error", NULL);
    if (backup_error)
        print_line(stdout, "",
                   arena_printf(arena, "the backup of source \"%s\" fails: %s",
                                json_text_at(item, "name", ""), backup_error));
    if (is_healthy(item))
        return;
    const char *state = json_text_at(item, "state", "");
    print_line(stdout, "",
               arena_printf(arena, "%s \"%s\" is %s", kind, json_text_at(item, "name", ""),
                            strcmp(state, "running") == 0 ? "unwell" : state));
    print_line(stdout, "  why:    ", json_text_at(item, "reason", NULL));
    print_line(stdout, "  detail: ", json_text_at(item, "detail", NULL));
    print_line(stdout, "  remedy: ", json_text_at(item, "hint", NULL));
}

static void print_repair(Arena *arena, const char *name, const json_t *repair)
{
    json_int_t inserted, updated, deleted;
    if (json_unpack((json_t *)repair, "{sI sI sI}", "inserted", &inserted, "updated", &updated,
                    "deleted", &deleted) != 0)
        return;
    print_line(
        stdout, "",
        arena_printf(arena,
                     "source \"%s\" was repaired at %s: %lld rows inserted, %lld updated and "
                     "%lld deleted, because %s",
                     name, json_text_at(repair, "time", ""), inserted, updated, deleted,
                     json_text_at(repair, "cause", "")));
}

static void print_upstream(Arena *arena, const json_t *source)
{
    const char *name = json_text_at(source, "name", "");
    const char *error = json_text_at(source, "upstream_error", NULL);
    const char *unreported = json_text_at(source, "unreported_writes", NULL);
    print_repair(arena, name, json_object_get(source, "last_repair"));
    if (error)
        print_line(stdout, "",
                   arena_printf(arena, "source \"%s\" cannot be compared with its table: %s", name,
                                error));
    else if (unreported)
        print_line(stdout, "",
                   arena_printf(arena, "source \"%s\" is reconciled continually, because %s", name,
                                unreported));
}

static void print_report(Arena *arena, const json_t *report)
{
    const json_t *sources = json_object_get(report, "sources");
    const json_t *tables = json_object_get(report, "tables");
    if (json_array_size(sources) && grid_print_objects(sources, status_source_fields))
        putchar('\n');
    if (json_array_size(tables) && grid_print_objects(tables, status_table_fields))
        putchar('\n');
    for (size_t i = 0; i < json_array_size(sources); i++)
        print_upstream(arena, json_array_get(sources, i));
    print_problem(arena, "worker", json_object_get(report, "worker"));
    for (size_t i = 0; i < json_array_size(sources); i++)
        print_problem(arena, "source", json_array_get(sources, i));
    for (size_t i = 0; i < json_array_size(tables); i++)
        print_problem(arena, "table", json_array_get(tables, i));
    if (all_are_healthy(report))
        puts("All is well.");
}

static ExitStatus run_with_client(Client *client, const Args *args, Error *err)
{
    json_t *report = fetch(client, err);
    if (!report)
        return STATUS_FAILED;
    ExitStatus status = STATUS_USAGE;
    if (keep_named(&client->arena, report, args, err)) {
        bool healthy = all_are_healthy(report);
        json_object_set_new(report, "healthy", json_boolean(healthy));
        if (args_get(args, "json"))
            print_json(report, true);
        else
            print_report(&client->arena, report);
        status = healthy ? STATUS_OK : STATUS_FAILED;
    }
    json_decref(report);
    return status;
}

static ExitStatus run(const Args *args, Error *err)
{
    return client_run(args, run_with_client, err);
}

const Command command_status = {
    .name = "status",
    .operands = "[NAME...]",
    .summary = "Show states and lag, and explain what is unwell; exits 1 if anything is",
    .flags = (const Flag[]){ CLIENT_FLAGS, { "json", 0, NULL, "Report in JSON" }, { 0 } },
    .run = run,
};
