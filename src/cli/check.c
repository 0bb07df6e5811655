/* freshet check: compiles the definitions, which needs no server, and reports what each table will
 * be. */
#include <jansson.h>
#include <stdio.h>

#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/types/utf8.h"
#include "warnings.h"

/* The only refresh mode of this version. A query that it cannot serve fails to load. */
#define MODE "incremental"

static bool plan_groups(const PlanNode *plan)
{
    bool groups = plan->kind == PLAN_AGGREGATE;
    for (size_t i = 0; i < plan->input_count; i++)
        groups = groups || plan_groups(plan->inputs[i]);
    return groups;
}

static bool plan_scans(const PlanNode *plan)
{
    bool scans = plan->kind == PLAN_SCAN;
    for (size_t i = 0; i < plan->input_count; i++)
        scans = scans || plan_scans(plan->inputs[i]);
    return scans;
}

static const char *reason_for_mode(const PlanNode *plan)
{
    if (!plan_scans(plan))
        return "The query reads no source, so its result never changes.";
    if (plan_groups(plan))
        return "A changed row affects only its own group, whose stored state can take it back.";
    return "Each result row depends on one source row alone.";
}

static UniqueKey best_key(const PlanNode *plan)
{
    return plan->key_count ? plan->keys[0] : (UniqueKey){ 0 };
}

static UniqueKey source_key(const SourceDef *source)
{
    return (UniqueKey){ source->key, source->key_count };
}

static json_t *describe_relation(Name name, const Schema *schema, UniqueKey key)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < schema->count; i++) {
        const Column *column = &schema->columns[i];
        Buf type = { 0 };
        type_format(column->type, &type);
        json_array_append_new(columns, json_pack("{ss ss sb}", "name", column->name, "type",
                                                 buf_str(&type), "nullable", column->nullable));
        buf_free(&type);
    }
    json_t *key_names = json_array();
    for (size_t i = 0; i < key.count; i++)
        json_array_append_new(key_names, json_string(schema->columns[key.columns[i]].name));
    return json_pack("{ss so so}", "name", name.display, "columns", columns, "key", key_names);
}

static json_t *describe_table(const ProjectTable *table, bool explain)
{
    const PlanNode *plan = table->plan;
    json_t *object = describe_relation(table->def.name, &plan->schema, best_key(plan));
    json_object_set_new(object, "modes", json_pack("[s]", MODE));
    json_object_set_new(object, "reason", json_string(reason_for_mode(plan)));
    json_object_set_new(object, "ddl", json_string(table->ddl));
    if (explain) {
        Buf text = { 0 };
        plan_explain(plan, &text);
        json_object_set_new(object, "plan", json_string(buf_str(&text)));
        buf_free(&text);
    }
    return object;
}

static json_t *describe_source(const SourceDef *source)
{
    json_t *object = describe_relation(source->name, &source->schema, source_key(source));
    json_object_set_new(object, "topic", source->topic ? json_string(source->topic) : json_null());
    return object;
}

static json_t *describe_warnings(const Warnings *warnings)
{
    json_t *list = json_array();
    for (size_t i = 0; i < warnings->count; i++)
        json_array_append_new(list, json_pack("{ss ss}", "table", warnings->items[i].table,
                                              "message", warnings->items[i].message));
    return list;
}

static void report_json(const Project *project, const Warnings *warnings, bool explain, Buf *out)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < project->table_count; i++)
        json_array_append_new(tables, describe_table(&project->tables[i], explain));
    json_t *sources = json_array();
    for (size_t i = 0; i < project->source_count; i++)
        json_array_append_new(sources, describe_source(&project->sources[i]));

    json_t *report = json_pack("{so so so}", "tables", tables, "sources", sources, "warnings",
                               describe_warnings(warnings));
    size_t len = json_dumpb(report, NULL, 0, JSON_INDENT(2));
    out->len += json_dumpb(report, (char *)buf_reserve(out, len), len, JSON_INDENT(2));
    buf_put_byte(out, '\n');
    json_decref(report);
}

/* A labelled field, with any further lines of its text under the first. */
static void put_field(Buf *out, const char *label, const char *text)
{
    while (*text) {
        size_t len = strcspn(text, "\n");
        buf_printf(out, "  %-9s", label);
        for (size_t i = 0; i < len; i++) {
            if (text[i] == '\t')
                buf_put_byte(out, '\t');
            else if (text[i] != '\r')
                log_escape(bytes_of(text + i, 1), out);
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
    put_key(out, &source->schema, source_key(source),
            "none: updates and deletes must carry the whole old row");
    put_field(out, "topic",
              source->topic ? source->topic
                            : "none: to read from Kafka, set topic or kafka.topic_prefix");
    buf_put_byte(out, '\n');
}

static void put_table(Buf *out, const ProjectTable *table, bool explain)
{
    const PlanNode *plan = table->plan;
    put_heading(out, "dynamic table", table->def.name);
    put_columns(out, &plan->schema);
    put_key(out, &plan->schema, best_key(plan),
            plan->key_count ? "none: there is at most one row" : "none: rows can repeat");
    put_field(out, "modes", MODE);
    put_field(out, "reason", reason_for_mode(plan));
    put_field(out, "ddl", table->ddl);
    if (explain) {
        Buf text = { 0 };
        plan_explain(plan, &text);
        put_field(out, "plan", buf_str(&text));
        buf_free(&text);
    }
    buf_put_byte(out, '\n');
}

static void report_text(const Project *project, const Warnings *warnings, bool explain, Buf *out)
{
    for (size_t i = 0; i < project->source_count; i++)
        put_source(out, &project->sources[i]);
    for (size_t i = 0; i < project->table_count; i++)
        put_table(out, &project->tables[i], explain);
    if (warnings->note)
        buf_printf(out, "%s\n", warnings->note);
    buf_printf(out, "%zu source%s and %zu dynamic table%s: no errors\n", project->source_count,
               project->source_count == 1 ? "" : "s", project->table_count,
               project->table_count == 1 ? "" : "s");
}

static bool print_report(const Project *project, Warnings warnings, const Args *args, Error *err)
{
    for (size_t i = 0; i < warnings.count; i++)
        log_write(LOG_WARNING, "table \"%s\": %s", warnings.items[i].table,
                  warnings.items[i].message);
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
    Project *project = config_load(&arena, args_get(args, "config"), &config, err)
                           ? args_project(args, &config, err)
                           : NULL;
    ExitStatus status = STATUS_USAGE;
    if (project)
        status = print_report(project, warnings_find(&arena, project, &config), args, err)
                     ? STATUS_OK
                     : STATUS_FAILED;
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
    .summary = "Compile definitions with no server, and show each table's columns and key",
    .flags = flags,
    .run = run_check,
};
