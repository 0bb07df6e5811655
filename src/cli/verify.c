/*
 * `freshet verify` compares live tables with PostgreSQL's answer. This file reads its options, and
 * prints its report as text or JSON.
 */
#include <jansson.h>
#include <signal.h>
#include <stdio.h>

#include "cli/output/grid.h"
#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/engine/service.h"
#include "freshet/engine/verify.h"
#include "freshet/types/utf8.h"
#include "worker_args.h"

enum { DEFAULT_TIMEOUT_MS = 60000, DEFAULT_SETTLE_MS = 5000, SHOWN_CHARACTERS = 300 };

static const char *const verdicts[] = {
    [VERDICT_EQUAL] = "equal",
    [VERDICT_INCONCLUSIVE] = "inconclusive",
    [VERDICT_DIFFERENT] = "different",
    [VERDICT_UNVERIFIED] = "unverified",
};

static const struct {
    const char *name;
    const char *text;
} repairs[] = {
    [REPAIR_DONE] = { "done", "repaired: it was built again, and now passes" },
    [REPAIR_FAILED] = { "failed", "not repaired: it was built again, and still does not pass" },
    [REPAIR_UNDER_WAY] = { "under_way", "not repaired yet: the worker has not finished the build" },
    [REPAIR_DEFERRED] = { "deferred", "not repaired yet: no worker is running; it will be built "
                                      "again when one starts" },
};

/* Escapes and shortens the text, so that users' data can neither control nor flood a terminal. */
static void print_clipped(const char *lead, const char *text, size_t max_characters)
{
    Bytes shown = utf8_prefix(bytes_str(text), max_characters);
    Buf line = { 0 };
    log_escape(shown, &line);
    printf("%s%s%s\n", lead, buf_str(&line), text[shown.len] ? "..." : "");
    buf_free(&line);
}

static void print_sample(const char *lead, const RowSample *sample)
{
    for (size_t i = 0; i < sample->row_count; i++)
        print_clipped(lead, sample->rows[i], SHOWN_CHARACTERS);
    if (sample->count > (int64_t)sample->row_count)
        printf("%s... and %lld more\n", lead,
               (long long)sample->count - (long long)sample->row_count);
}

static void print_outcome(const char *kind, const VerifyOutcome *outcome)
{
    const VerifyFinding *finding = &outcome->finding;
    bool has_rows = finding->missing.count || finding->extra.count;
    Buf title = { 0 };
    buf_printf(&title, " %s: %s", outcome->name.display, verdicts[finding->verdict]);
    if (finding->verdict != VERDICT_UNVERIFIED)
        buf_printf(&title, ", %lld row%s", (long long)finding->row_count,
                   finding->row_count == 1 ? "" : "s");
    if (has_rows)
        buf_printf(&title, "; %lld missing, %lld extra", (long long)finding->missing.count,
                   (long long)finding->extra.count);
    print_clipped(kind, buf_str(&title), SIZE_MAX);
    buf_free(&title);
    if (finding->reason)
        print_clipped("  ", finding->reason, SIZE_MAX);
    if (has_rows)
        print_clipped("  columns  ", finding->columns, SHOWN_CHARACTERS);
    print_sample("  missing  ", &finding->missing);
    print_sample("  extra    ", &finding->extra);
    if (outcome->repair != REPAIR_NONE)
        printf("  %s\n", repairs[outcome->repair].text);
}

static json_t *sample_json(const RowSample *sample)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < sample->row_count; i++)
        json_array_append_new(rows, json_string(sample->rows[i]));
    return json_pack("{sI so}", "count", (json_int_t)sample->count, "rows", rows);
}

static json_t *outcomes_json(const VerifyOutcome *outcomes, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const VerifyFinding *finding = &outcomes[i].finding;
        json_t *reason = json_text(finding->reason);
        json_array_append_new(
            list, json_pack("{ss ss so? sI so so ss?}", "name", outcomes[i].name.display, "verdict",
                            verdicts[finding->verdict], "reason", reason, "row_count",
                            (json_int_t)finding->row_count, "missing",
                            sample_json(&finding->missing), "extra", sample_json(&finding->extra),
                            "repair", repairs[outcomes[i].repair].name));
    }
    return list;
}

static void print_report(const Verification *report, bool as_json)
{
    if (as_json) {
        json_t *json =
            json_pack("{so so}", "tables", outcomes_json(report->tables, report->table_count),
                      "sources", outcomes_json(report->sources, report->source_count));
        print_json(json, true);
        json_decref(json);
        return;
    }
    for (size_t i = 0; i < report->table_count; i++)
        print_outcome("table", &report->tables[i]);
    for (size_t i = 0; i < report->source_count; i++)
        print_outcome("source", &report->sources[i]);
}

static bool all_pass(const VerifyOutcome *outcomes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (outcomes[i].finding.verdict != VERDICT_EQUAL && outcomes[i].repair != REPAIR_DONE)
            return false;
    }
    return true;
}

static bool read_duration(const Args *args, const char *flag, int64_t *duration_ms, Error *err)
{
    const char *text = args_get(args, flag);
    if (!text || config_parse_duration(text, duration_ms, err))
        return true;
    error_context(err, "--%s", flag);
    return false;
}

static const bool *choose_tables(const Args *args, const Project *project, Arena *arena, Error *err)
{
    bool *chosen = ARENA_NEW(arena, bool, project->table_count);
    for (size_t i = 0; i < project->table_count; i++)
        chosen[i] = !args_operand(args, 0) && !project->tables[i].hidden;
    const char *name;
    for (size_t i = 0; (name = args_operand(args, i)); i++) {
        const ProjectTable *table = project_table(project, name, err);
        if (!table)
            return NULL;
        chosen[table - project->tables] = true;
    }
    return chosen;
}

static ExitStatus verify_project(const Args *args, const Config *config, const Project *project,
                                 Arena *arena, Error *err)
{
    VerifyOptions options = { .config = config,
                              .project = project,
                              .chosen = choose_tables(args, project, arena, err),
                              .repair = args_get(args, "repair") != NULL,
                              .against = args_get(args, "against"),
                              .timeout_ms = DEFAULT_TIMEOUT_MS,
                              .settle_ms = DEFAULT_SETTLE_MS };
    if (!options.chosen || !read_duration(args, "timeout", &options.timeout_ms, err) ||
        !read_duration(args, "settle", &options.settle_ms, err))
        return STATUS_USAGE;
    Verification report;
    if (!verify_run(&options, arena, &report, err))
        return error_is(err, SQLSTATE_CONFIG_FILE_ERROR) ? STATUS_USAGE : STATUS_FAILED;
    print_report(&report, args_get(args, "json") != NULL);
    return all_pass(report.tables, report.table_count) &&
                   all_pass(report.sources, report.source_count)
               ? STATUS_OK
               : STATUS_FAILED;
}

static ExitStatus verify(const Args *args, Error *err)
{
    signal(SIGPIPE, SIG_IGN);
    Arena arena = { 0 };
    Config config;
    ExitStatus status = STATUS_USAGE;
    Project *project = worker_args_load_config(args, "verify", &arena, &config, err)
                           ? service_load_project(&config, err)
                           : NULL;
    if (project) {
        status = verify_project(args, &config, project, &arena, err);
        project_free(project);
    }
    arena_free(&arena);
    return status;
}

const Command command_verify = {
    .name = "verify",
    .operands = "[TABLE...]",
    .summary = "Have PostgreSQL recompute live tables, and list the rows that differ",
    .flags =
        (const Flag[]){
            { "config", 'c', "FILE", "The worker file" },
            { "repair", 0, NULL, "Have the worker build again each table that differs" },
            { "against", 0, "CONNINFO", "Also compare the mirrors with this source database" },
            { "settle", 0, "DURATION", "How long a change may take to reach Kafka; 5 seconds" },
            { "timeout", 0, "DURATION", "Of each wait for Kafka or for the worker; 1 minute" },
            { "json", 0, NULL, "Report as JSON" },
            { 0 },
        },
    .run = verify,
};
