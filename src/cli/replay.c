/* `freshet replay` runs definitions over files or a range of the topics, and shows the tables. */
#include "freshet/engine/replay.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/expect/expect.h"
#include "cli/output/print.h"
#include "freshet/base/log.h"
#include "freshet/engine/service.h"
#include "freshet/sink/probe.h"
#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"
#include "worker_args.h"

enum { DEFAULT_STEP_EVENTS = 100000, TARGET_TIMEOUT_S = 10 };

typedef struct InputFile {
    const SourceDef *source;
    const char *path;
} InputFile;

typedef struct Expectation {
    const ProjectTable *table;
    const char *path;
} Expectation;

typedef struct ReplayRequest {
    Arena arena;
    Config config;
    Project *project;
    InputFile *inputs;
    size_t input_count;
    bool is_live;
    RangeBound from, to;
    ReplayOptions options;
    const ProjectTable **shown;
    RowPrinter printer;
    Expectation *expectations;
    size_t expectation_count;
    const char *into;
    const char *conninfo; /* NULL unless PostgreSQL is needed */
    int64_t now_us;
    Error locale_failure; /* why the target did not give its default collation */
} ReplayRequest;

static bool read_files(const Args *args, const char *flag, ReplayRequest *request, Error *err)
{
    const char *input;
    for (size_t i = 0; (input = args_get_nth(args, flag, i)); i++) {
        const char *equals = strchr(input, '=');
        if (!equals || equals == input || !equals[1])
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "--%s takes SOURCE=FILE, not \"%s\"",
                             flag, input);
        const char *name = arena_string(&request->arena, bytes_of(input, (size_t)(equals - input)));
        const SourceDef *source = project_source(request->project, name, err);
        if (!source)
            return false;
        *ARENA_PUSH(&request->arena, request->inputs, request->input_count) =
            (InputFile){ source, equals + 1 };
    }
    return true;
}

static bool read_inputs(const Args *args, ReplayRequest *request, Error *err)
{
    request->options.partial = args_get(args, "partial") != NULL;
    request->options.accepts = args_get(args, "accept") != NULL;
    if (!read_files(args, "initial", request, err) || !read_files(args, "input", request, err))
        return false;
    if (request->is_live)
        return (!args_get(args, "input") ||
                error_set(
                    err, SQLSTATE_INVALID_PARAMETER,
                    "--input takes the place of --from and --to; --initial comes before them")) &&
               (request->config.kafka.brokers ||
                error_set(
                    err, SQLSTATE_INVALID_PARAMETER,
                    "a range of the topics needs a worker file with kafka.brokers: -c FILE")) &&
               worker_args_read_bounds(args, &request->config, request->project, &request->arena,
                                       &request->from, &request->to, err);
    if (request->input_count || request->project->source_count == 0)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "no events to replay");
    error_hint(err, "Name a file with --input %s=FILE, or read the topics with --from beginning.",
               request->project->sources[0].name.display);
    return false;
}

static void show(ReplayRequest *request, const ProjectTable *table)
{
    for (size_t i = 0; i < request->options.shown_count; i++) {
        if (request->shown[i] == table)
            return;
    }
    *ARENA_PUSH(&request->arena, request->shown, request->options.shown_count) = table;
    request->options.shown = request->shown;
}

static bool read_tables(const Args *args, ReplayRequest *request, Error *err)
{
    const Project *project = request->project;
    const char *name = args_get(args, "table");
    const ProjectTable *only = name ? project_table(project, name, err) : NULL;
    if (name && !only)
        return false;
    size_t count = 0;
    for (size_t i = 0; !name && i < project->table_count; i++) {
        if (!project->tables[i].hidden)
            only = count++ ? NULL : &project->tables[i];
    }
    for (const char *path; (path = args_get_nth(args, "expect", request->expectation_count));) {
        const char *equals = strchr(path, '=');
        const ProjectTable *table =
            equals
                ? project_table(
                      project,
                      arena_string(&request->arena, bytes_of(path, (size_t)(equals - path))), err)
                : only;
        if (!table)
            return equals ? false
                          : error_set(err, SQLSTATE_INVALID_PARAMETER,
                                      "with several tables, --expect takes TABLE=FILE");
        *ARENA_PUSH(&request->arena, request->expectations, request->expectation_count) =
            (Expectation){ table, equals ? equals + 1 : path };
        show(request, table);
    }
    for (size_t i = 0; (!request->expectation_count || request->into) && i < project->table_count;
         i++) {
        if (name ? &project->tables[i] == only : !project->tables[i].hidden)
            show(request, &project->tables[i]);
    }
    return true;
}

static bool check_full(const Args *args, ReplayRequest *request, const ProjectTable *table,
                       Error *err)
{
    const char *hint =
        !request->conninfo
            ? "Give a PostgreSQL server with --target, or choose another table with --table."
        : args_get(args, "changes") ? "PostgreSQL runs it once, at the end, so it has no --changes."
        : table->def.mappings.count ? "In PostgreSQL it would add to the live id mappings."
                                    : NULL;
    if (!hint)
        return true;
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "table \"%s\" cannot be replayed",
               table->def.name.display);
    error_detail(err, "%s", table->full->reason);
    error_hint(err, "%s", hint);
    return false;
}

static bool needs_locale(const ReplayRequest *request, const ProjectTable *table)
{
    return table->full || (table->uses_default_collation && !request->config.collation);
}

/*
 * A failure to reach the target is only recorded. check_locale reports it if a replayed table needs
 * the locale.
 */
static bool read_locale(const Args *args, ReplayRequest *request, Error *err)
{
    Config target = request->config;
    const Project *project = request->project;
    if (args_get(args, "target"))
        target.conninfo = args_get(args, "target");
    bool is_needed = false;
    for (size_t i = 0; i < project->table_count; i++)
        is_needed |= needs_locale(request, &project->tables[i]);
    const DatabaseLocale *locale;
    return !is_needed || !target.conninfo ||
           !probe_locale(&target, TARGET_TIMEOUT_S, &request->arena, &locale,
                         &request->locale_failure) ||
           project_use_locale(&request->project, &request->config, locale, err);
}

static bool check_locale(ReplayRequest *request, Error *err)
{
    const bool *needed = replay_needed(&request->arena, &request->options);
    for (size_t i = 0; i < request->project->table_count; i++) {
        const ProjectTable *table = &request->project->tables[i];
        if (!error_is_set(&request->locale_failure) || !needed[i] || !needs_locale(request, table))
            continue;
        error_move(err, &request->locale_failure);
        if (!table->full) {
            error_context(err, "table \"%s\" needs the target's default collation",
                          table->def.name.display);
            error_hint(err, "To replay without the target, name one with --collation.");
        }
        return false;
    }
    return true;
}

static bool read_target(const Args *args, ReplayRequest *request, Error *err)
{
    request->conninfo =
        args_get(args, "target") ? args_get(args, "target") : request->config.conninfo;
    request->options.keeps = request->into != NULL;
    if (request->into && !request->conninfo)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "--into needs a server: --target CONNINFO");
    bool is_needed = request->into != NULL;
    const bool *needed = replay_needed(&request->arena, &request->options);
    for (size_t i = 0; i < request->project->table_count; i++) {
        const ProjectTable *table = &request->project->tables[i];
        if (needed[i] && table->full && !check_full(args, request, table, err))
            return false;
        is_needed |= needed[i] && table->full;
    }
    request->conninfo = is_needed ? request->conninfo : NULL;
    return true;
}

/* The next step may be long in coming, if the input is a pipe. */
static void print_step(void *printer, uint64_t step, RowCursor changes)
{
    print_changes(printer, step, changes);
    fflush(stdout);
}

static bool read_output(const Args *args, ReplayRequest *request, Error *err)
{
    ReplayOptions *options = &request->options;
    options->project = request->project;
    options->registry = request->config.kafka.registry;
    options->spool_dir = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    request->into = args_get(args, "into");
    if (args_get(args, "changes")) {
        options->on_step = print_step;
        options->context = &request->printer;
    }
    const char *format = args_get(args, "format");
    return read_tables(args, request, err) && read_target(args, request, err) &&
           printer_init(&request->printer, format ? format : "table", options->shown_count, err);
}

/* Leaves `count` as it is if the flag is not given. */
static bool read_event_count(const Args *args, const char *flag, long long min, uint64_t *count,
                             Error *err)
{
    const char *text = args_get(args, flag);
    if (!text)
        return true;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    *count = (uint64_t)number;
    return (number >= min && errno == 0 && end > text && !*end) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "--%s takes a number of events from %lld up, not \"%s\"", flag, min, text);
}

static bool read_limits(const Args *args, ReplayRequest *request, Error *err)
{
    ReplayOptions *options = &request->options;
    options->memory_budget = request->config.state_memory;
    const char *memory = args_get(args, "memory");
    if (memory && !config_parse_size(memory, &options->memory_budget, err)) {
        error_context(err, "--memory");
        return false;
    }

    options->threads = request->config.threads;
    const char *threads = args_get(args, "threads");
    if (threads && !config_parse_threads(threads, &options->threads, err)) {
        error_context(err, "--threads");
        return false;
    }

    options->step_events = DEFAULT_STEP_EVENTS;
    return read_event_count(args, "batch", 1, &options->step_events, err) &&
           read_event_count(args, "build-after", 0, &options->build_after, err);
}

static bool read_clock(const Args *args, ReplayRequest *request, Error *err)
{
    const char *text = args_get(args, "now");
    Value now;
    if (!text)
        return true;
    if (!value_parse(type_of(TYPE_TIMESTAMPTZ), bytes_str(text), request->config.zone,
                     &request->arena, &now, err)) {
        error_context(err, "--now");
        return false;
    }
    request->now_us = now.i;
    request->options.now_us = &request->now_us;
    return timestamp_in_range(now.i) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "--now takes a finite time");
}

/* A replay of the live topics that names no definitions also loads those stored in the target. */
static bool read_request(const Args *args, ReplayRequest *request, Error *err)
{
    Config *config = &request->config;
    const char *zone = args_get(args, "timezone");
    const char *collation = args_get(args, "collation");
    if (!config_load(&request->arena, args_get(args, "config"), config, err) ||
        (zone && !zone_load(&request->arena, zone, &config->zone, err)) ||
        (collation && !collation_open(&request->arena, collation, &config->collation, err)))
        return false;
    config->offline = true;
    request->is_live = args_get(args, "from") || args_get(args, "to");
    request->project = request->is_live && config->conninfo && !args_operand(args, 0)
                           ? service_load_project(config, err)
                           : args_project(args, config, err);
    return request->project && read_locale(args, request, err) && read_inputs(args, request, err) &&
           read_output(args, request, err) && read_limits(args, request, err) &&
           read_clock(args, request, err);
}

/* All ranges are fixed first, so that they end at about the same moment. */
static bool read_topics(ReplayRequest *request, Replay *replay, Error *err)
{
    const Project *project = request->project;
    BlockingReader *blocking_reader = blocking_reader_new(&request->config.kafka, NULL, err);
    TopicRange *ranges = NULL;
    size_t count = 0;
    bool ok = blocking_reader != NULL;
    for (size_t i = 0; ok && i < project->source_count; i++) {
        if (!replay_reads(replay, &project->sources[i]))
            continue;
        TopicRange *range = ARENA_PUSH(&request->arena, ranges, count);
        *range = (TopicRange){ .source = &project->sources[i] };
        ok = topic_range_find(&request->config, blocking_reader, &request->from, &request->to,
                              range, err);
    }
    for (size_t i = 0; i < count; i++) {
        ok = ok && replay_range(replay, blocking_reader, &ranges[i], err);
        topic_range_free(&ranges[i]);
    }
    blocking_reader_free(blocking_reader);
    return ok;
}

static ExitStatus report(ReplayRequest *request, Replay *replay, Error *err)
{
    bool all_equal = true;
    for (size_t i = 0; i < request->expectation_count; i++) {
        bool equal;
        if (!expect_compare(replay_result(replay, request->expectations[i].table),
                            request->expectations[i].path, &equal, err))
            return STATUS_USAGE;
        all_equal &= equal;
    }
    if (request->into)
        log_write(LOG_INFO, "the tables are in schema \"%s\"", request->into);
    bool prints = !request->into && !request->expectation_count && !request->options.on_step;
    for (size_t i = 0; prints && i < request->options.shown_count; i++)
        print_table(&request->printer, replay_result(replay, request->shown[i]));
    return replay_check(replay, err) && all_equal ? STATUS_OK : STATUS_FAILED;
}

static ExitStatus serve_request(ReplayRequest *request, Error *err)
{
    ReplayOptions *options = &request->options;
    if (!check_locale(request, err))
        return STATUS_FAILED;
    if (request->conninfo &&
        !(options->replay_tables = replay_tables_open(request->conninfo, request->into, err)))
        return STATUS_FAILED;
    Replay *replay = replay_new(options, err);
    bool ok = replay != NULL;
    for (size_t i = 0; ok && i < request->input_count; i++)
        ok = replay_file(replay, request->inputs[i].source, request->inputs[i].path, err);
    ok = ok && (!request->is_live || read_topics(request, replay, err)) &&
         replay_finish(replay, err);
    ExitStatus status = ok ? report(request, replay, err) : STATUS_FAILED;
    if (replay)
        replay_free(replay);
    replay_tables_close(options->replay_tables);
    return status;
}

static ExitStatus run(const Args *args, Error *err)
{
    ReplayRequest request = { 0 };
    ExitStatus status =
        read_request(args, &request, err) ? serve_request(&request, err) : STATUS_USAGE;
    project_free(request.project);
    error_clear(&request.locale_failure);
    arena_free(&request.arena);
    return status;
}

const Command command_replay = {
    .name = "replay",
    .operands = "[DEFS]",
    .summary = "Run definitions over files or a range of the topics, touching nothing live",
    .flags =
        (const Flag[]){
            { "config", 'c', "FILE",
              "The worker file, for its definitions, servers and time zone" },
            { "input", 0, "SOURCE=FILE", "A source's events; repeatable; - is standard input" },
            RANGE_FLAGS,
            { "initial", 0, "SOURCE=FILE", "The rows that a source starts with; repeatable" },
            { "partial", 0, NULL, "Start in mid-topic without them" },
            { "accept", 0, NULL, "Give the tables although the events put a source in doubt" },
            { "table", 0, "NAME", "Only this table" },
            { "format", 0, "FORMAT", "table (the default), csv or json" },
            { "expect", 0, "[TABLE=]FILE", "Compare with a CSV file instead; repeatable" },
            { "into", 0, "SCHEMA", "Write the tables into this scratch schema instead" },
            { "target", 0, "CONNINFO",
              "The server for that, for full mode, and for the collation" },
            { "batch", 0, "N", "Events in a step (100000)" },
            { "build-after", 0, "N",
              "Start the tables after N events, by a build from the mirrors" },
            { "changes", 0, NULL, "Print each step's changes instead of the final rows" },
            { "memory", 0, "SIZE",
              "The state budget, beyond which state goes to a temporary folder" },
            { "threads", 0, "N", "How many cores to use (the worker's, or all that it may use)" },
            { "now", 0, "TIMESTAMP", "What now() is (the time of the newest event)" },
            { "timezone", 0, "ZONE", "For the tables that name none (the worker's, or UTC)" },
            { "collation", 0, "NAME",
              "Of text that has none (the worker's, the target's, or bytes)" },
            { 0 },
        },
    .run = run,
};
