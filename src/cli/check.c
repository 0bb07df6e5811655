/*
 * `freshet check` compiles the definitions, and reports each table's columns, key and refresh
 * modes.
 */
#include <stdio.h>

#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/engine/precompile.h"
#include "freshet/types/utf8.h"
#include "worker_args.h"

static void report_json(const Project *project, const CheckWarnings *warnings, bool explain,
                        Buf *out)
{
    json_t *report = precompile_report(project, NULL, warnings, explain);
    json_put(out, report, JSON_INDENT(2));
    buf_put_byte(out, '\n');
    json_decref(report);
}

/* Appends a label and its text. Further lines of the text are aligned under the first. */
static void put_field(Buf *out, const char *label, const char *text)
{
    while (*text) {
        size_t len = strcspn(text, "\n");
        buf_printf(out, "  %-9s", label);
        for (const char *at = text; at < text + len; at++) {
            size_t run = strcspn(at, "\t\r\n");
            log_escape(bytes_of(at, run), out);
            at += run;
            if (*at == '\t')
                buf_put_byte(out, '\t');
        }
        buf_put_byte(out, '\n');
        text += len + (text[len] == '\n');
        label = "";
    }
}

static void put_padded(Buf *out, const char *text, size_t width)
{
    buf_printf(out, "%s%*s", text, (int)(width - utf8_length(bytes_str(text))), "");
}

static void put_columns(Buf *out, const Schema *schema)
{
    Buf type = { 0 };
    size_t name_width = 0;
    size_t type_width = 0;
    for (size_t i = 0; i < schema->count; i++) {
        type.len = 0;
        type_format(schema->columns[i].type, &type);
        size_t name_length = utf8_length(bytes_str(schema->columns[i].name));
        name_width = MAX(name_width, name_length);
        type_width = MAX(type_width, type.len);
    }
    Buf lines = { 0 };
    for (size_t i = 0; i < schema->count; i++) {
        const Column *column = &schema->columns[i];
        type.len = 0;
        type_format(column->type, &type);
        put_padded(&lines, column->name, name_width + 2);
        put_padded(&lines, buf_str(&type), type_width + 2);
        buf_put_str(&lines, column->nullable ? "nullable\n" : "not null\n");
    }
    put_field(out, "columns", buf_str(&lines));
    buf_free(&lines);
    buf_free(&type);
}

static void put_key(Buf *out, const Schema *schema, UniqueKey key, const char *without)
{
    Buf names = { 0 };
    for (size_t i = 0; i < key.count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", schema->columns[key.columns[i]].name);
    put_field(out, "key", key.count ? buf_str(&names) : without);
    buf_free(&names);
}

static void put_heading(Buf *out, const char *kind, Name name)
{
    buf_printf(out, "%s ", kind);
    log_escape(bytes_str(name.display), out);
    buf_put_byte(out, '\n');
}

static void put_source(Buf *out, const SourceDef *source)
{
    put_heading(out, "source", source->name);
    put_columns(out, &source->schema);
    put_key(out, &source->schema, (UniqueKey){ source->key, source->key_count },
            "none: updates and deletes must carry the whole old row");
    put_field(out, "topic",
              source->topic ? source->topic
                            : "none: to read from Kafka, set topic or kafka.topic_prefix");
    buf_put_byte(out, '\n');
}

static void put_table(Buf *out, const ProjectTable *table, bool explain)
{
    const PlanNode *plan = precompile_plan(table);
    put_heading(out, "dynamic table", table->def.name);
    if (precompile_can_be_incremental(table)) {
        put_columns(out, &plan->schema);
        put_key(out, &plan->schema, precompile_key(plan),
                plan->key_count ? "none: there is at most one row" : "none: rows can repeat");
    } else {
        put_field(out, "columns", "unchecked: PostgreSQL works them out at the first refresh");
    }
    put_field(out, "modes", precompile_can_be_incremental(table) ? "incremental, full" : "full");
    put_field(out, "reason", precompile_reason(table));
    put_field(out, "ddl", table->ddl);
    if (explain) {
        Buf text = { 0 };
        precompile_explain(table, &text);
        put_field(out, "plan", buf_str(&text));
        buf_free(&text);
    }
    buf_put_byte(out, '\n');
}

static void report_text(const Project *project, const CheckWarnings *warnings, bool explain,
                        Buf *out)
{
    for (size_t i = 0; i < project->source_count; i++)
        put_source(out, &project->sources[i]);
    size_t table_count = 0;
    for (size_t i = 0; i < project->table_count; i++) {
        if (!project->tables[i].hidden) {
            put_table(out, &project->tables[i], explain);
            table_count++;
        }
    }
    if (warnings->note)
        buf_printf(out, "%s\n", warnings->note);
    buf_printf(out, "%zu source%s and %zu dynamic table%s: ", project->source_count,
               project->source_count == 1 ? "" : "s", table_count, table_count == 1 ? "" : "s");
    if (warnings->unchecked_count)
        buf_printf(out, "%zu could not be checked without the target\n", warnings->unchecked_count);
    else
        buf_put_str(out, "no errors\n");
}

static bool print_report(const Project *project, CheckWarnings warnings, const Args *args,
                         Error *err)
{
    for (size_t i = 0; i < warnings.count; i++) {
        if (warnings.items[i].is_unchecked)
            log_write(LOG_WARNING, "table \"%s\": %s", warnings.items[i].table,
                      warnings.items[i].message);
    }
    Buf out = { 0 };
    bool explain = args_get(args, "explain") != NULL;
    if (args_get(args, "json"))
        report_json(project, &warnings, explain, &out);
    else
        report_text(project, &warnings, explain, &out);
    bool ok = (fputs(buf_str(&out), stdout) != EOF && fflush(stdout) == 0) ||
              error_system(err, "cannot write the report");
    buf_free(&out);
    return ok;
}

static ExitStatus run_check(const Args *args, Error *err)
{
    Arena arena = { 0 };
    Config config;
    const char *path = args_operand(args, 0) ? args_get(args, "config") : worker_args_path(args);
    Project *project =
        config_load(&arena, path, &config, err) ? args_project(args, &config, err) : NULL;
    ExitStatus status = STATUS_USAGE;
    CheckWarnings warnings;
    if (project && check_with_target(&arena, &config, &project, NULL, &warnings, err))
        status = print_report(project, warnings, args, err) ? STATUS_OK : STATUS_FAILED;
    project_free(project);
    arena_free(&arena);
    return status;
}

static const Flag flags[] = {
    { "config", 'c', "FILE", "the worker file" },
    { "explain", 0, NULL, "show each table's plan" },
    { "json", 0, NULL, "report in JSON" },
    { 0 },
};

const Command command_check = {
    .name = "check",
    .operands = "[DEFS]",
    .summary = "Compile definitions, and show each table's columns and key",
    .flags = flags,
    .run = run_check,
};
