/* freshet replay: runs definitions over event files, and prints the tables. */
#include "freshet/engine/replay.h"

#include <errno.h>
#include <stdlib.h>

#include "freshet/cli/command.h"
#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"
#include "print.h"

enum { DEFAULT_STEP_EVENTS = 100000 };

typedef struct InputFile {
    const SourceDef *source;
    const char *path;
} InputFile;

typedef struct Request {
    Config config;
    Project *project;
    InputFile *inputs;
    size_t input_count;
    ReplayOptions options;
    Printer printer;
    int64_t now_us;
} Request;

static bool read_inputs(const Args *args, Arena *arena, Request *request, Error *err)
{
    for (const char *input; (input = args_get_nth(args, "input", request->input_count));) {
        const char *equals = strchr(input, '=');
        if (!equals || equals == input || !equals[1])
            return error_set(err, SQLSTATE_INVALID_PARAMETER,
                             "--input takes SOURCE=FILE, not \"%s\"", input);
        const char *name = arena_string(arena, bytes_of(input, (size_t)(equals - input)));
        const SourceDef *source = project_source(request->project, name, err);
        if (!source)
            return false;
        *ARENA_PUSH(arena, request->inputs, request->input_count) =
            (InputFile){ source, equals + 1 };
    }
    if (request->input_count || request->project->source_count == 0)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "no events to replay");
    error_hint(err, "Name a file: --input %s=FILE.", request->project->sources[0].name.display);
    return false;
}

static bool read_output(const Args *args, Request *request, Error *err)
{
    ReplayOptions *options = &request->options;
    const char *name = args_get(args, "table");
    options->project = request->project;
    options->registry = request->config.kafka.registry;
    if (name && !(options->only = project_table(request->project, name, err)))
        return false;

    for (size_t i = 0; i < request->project->table_count; i++) {
        const ProjectTable *table = &request->project->tables[i];
        if (table->full && (!name || table == options->only)) {
            error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "table \"%s\" cannot be replayed",
                       table->def.name.display);
            error_detail(err, "%s", table->full->reason);
            error_hint(err, "Choose another with --table.");
            return false;
        }
    }

    const char *format = args_get(args, "format");
    if (!printer_init(&request->printer, format ? format : "table",
                      name ? 1 : request->project->table_count, err))
        return false;
    if (args_get(args, "changes")) {
        options->on_step = print_changes;
        options->context = &request->printer;
    }
    return true;
}

static bool read_limits(const Args *args, Request *request, Error *err)
{
    ReplayOptions *options = &request->options;
    options->memory_budget = request->config.state_memory;
    const char *memory = args_get(args, "memory");
    if (memory && !config_parse_size(memory, &options->memory_budget, err)) {
        error_context(err, "--memory");
        return false;
    }
    const char *batch = args_get(args, "batch");
    char *end = NULL;
    errno = 0;
    long long events = batch ? strtoll(batch, &end, 10) : DEFAULT_STEP_EVENTS;
    options->step_events = (size_t)events;
    return (events > 0 && errno == 0 && !(end && *end)) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "--batch takes a number of events from 1 up, not \"%s\"", batch);
}

static bool read_clock(const Args *args, Arena *arena, Request *request, Error *err)
{
    const char *text = args_get(args, "now");
    Value now;
    if (!text)
        return true;
    if (!value_parse(type_of(TYPE_TIMESTAMPTZ), bytes_str(text), request->config.zone, arena, &now,
                     err)) {
        error_context(err, "--now");
        return false;
    }
    request->now_us = now.i;
    request->options.now_us = &request->now_us;
    return timestamp_in_range(now.i) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "--now takes a finite time");
}

static bool read_request(const Args *args, Arena *arena, Request *request, Error *err)
{
    const char *zone = args_get(args, "timezone");
    if (!config_load(arena, args_get(args, "config"), &request->config, err) ||
        (zone && !zone_load(arena, zone, &request->config.zone, err)))
        return false;
    request->config.offline = true;
    request->project = args_project(args, &request->config, err);
    return request->project && read_inputs(args, arena, request, err) &&
           read_output(args, request, err) && read_limits(args, request, err) &&
           read_clock(args, arena, request, err);
}

static bool serve_request(Request *request, Error *err)
{
    Replay *replay = replay_new(&request->options, err);
    if (!replay)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < request->input_count; i++)
        ok = replay_file(replay, request->inputs[i].source, request->inputs[i].path, err);
    ok = ok && replay_finish(replay, err);
    if (ok && !request->options.on_step) {
        const ProjectTable *only = request->options.only;
        for (size_t i = 0; i < request->printer.table_count; i++)
            print_table(&request->printer,
                        replay_result(replay, only ? only : &request->project->tables[i]));
        ok = replay_check(replay, err);
    }
    replay_free(replay);
    return ok;
}

static ExitStatus run(const Args *args, Error *err)
{
    Arena arena = { 0 };
    Request request = { 0 };
    ExitStatus status = STATUS_USAGE;
    if (read_request(args, &arena, &request, err))
        status = serve_request(&request, err) ? STATUS_OK : STATUS_FAILED;
    if (request.project)
        project_free(request.project);
    arena_free(&arena);
    return status;
}

const Command command_replay = {
    .name = "replay",
    .operands = "[DEFS]",
    .summary = "Run definitions over files of events, with no server, and print the tables",
    .flags =
        (const Flag[]){
            { "config", 'c', "FILE", "The worker file, for its definitions and time zone" },
            { "input", 0, "SOURCE=FILE", "A source's events; repeatable; - is standard input" },
            { "table", 0, "NAME", "Only this table" },
            { "format", 0, "FORMAT", "table (the default), csv or json" },
            { "batch", 0, "N", "Events in a step (100000)" },
            { "changes", 0, NULL, "Print each step's changes instead of the final rows" },
            { "memory", 0, "SIZE",
              "The state budget, beyond which state goes to a temporary folder" },
            { "now", 0, "TIMESTAMP", "What now() is (the time of the newest event)" },
            { "timezone", 0, "ZONE", "For the tables that name none (UTC)" },
            { 0 },
        },
    .run = run,
};
