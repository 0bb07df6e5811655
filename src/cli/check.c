/* freshet check: compiles the definitions, which needs no server, and reports what each table will
 * be. */
#include <jansson.h>
#include <stdio.h>

#include "freshet/base/log.h"
#include "freshet/cli/command.h"
#include "freshet/types/utf8.h"
#include "warnings.h"

/* The plan that gives the table's columns; in full mode, one that has none if they are unknown. */
static const PlanNode *shown_plan(const ProjectTable *table)
{
    return table->full && table->full->plan ? table->full->plan : table->plan;
}

static bool can_be_incremental(const ProjectTable *table)
{
    return !table->full || table->full->plan;
}

static const char *reason_for_mode(const ProjectTable *table)
{
    if (!can_be_incremental(table))
        return table->full->reason;
    return table->full ? "Its refresh_mode is full, though it could be maintained incrementally."
                       : "Every operator of its plan can apply a change without starting over.";
}

static void explain_table(const ProjectTable *table, Buf *out)
{
    if (table->full)
        buf_printf(out, "PostgreSQL runs this, over copies that are published with it:\n%s\n",
                   table->full->sql);
    else
        plan_explain(table->plan, out);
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
    const PlanNode *plan = shown_plan(table);
    json_t *object = describe_relation(table->def.name, &plan->schema, best_key(plan));
    json_object_set_new(object, "modes",
                        can_be_incremental(table) ? json_pack("[ss]", "incremental", "full")
                                                  : json_pack("[s]", "full"));
    json_object_set_new(object, "refresh_mode", json_string(table->full ? "full" : "incremental"));
    json_object_set_new(object, "reason", json_string(reason_for_mode(table)));
    json_object_set_new(object, "ddl", json_string(table->ddl));
    if (explain) {
        Buf text = { 0 };
        explain_table(table, &text);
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
    for (size_t i = 0; i < project->table_count; i++) {
        if (!project->tables[i].hidden)
            json_array_append_new(tables, describe_table(&project->tables[i], explain));
    }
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
    const PlanNode *plan = shown_plan(table);
    put_heading(out, "dynamic table", table->def.name);
    if (can_be_incremental(table)) {
        put_columns(out, &plan->schema);
        put_key(out, &plan->schema, best_key(plan),
                plan->key_count ? "none: there is at most one row" : "none: rows can repeat");
    } else {
        put_field(out, "columns", "unchecked: PostgreSQL works them out at the first refresh");
    }
    put_field(out, "modes", can_be_incremental(table) ? "incremental, full" : "full");
    put_field(out, "reason", reason_for_mode(table));
    put_field(out, "ddl", table->ddl);
    if (explain) {
        Buf text = { 0 };
        explain_table(table, &text);
        put_field(out, "plan", buf_str(&text));
        buf_free(&text);
    }
    buf_put_byte(out, '\n');
}

static void report_text(const Project *project, const Warnings *warnings, bool explain, Buf *out)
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
    buf_printf(out, "%zu source%s and %zu dynamic table%s: no errors\n", project->source_count,
               project->source_count == 1 ? "" : "s", table_count, table_count == 1 ? "" : "s");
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
