/* Builds the JSON members that the descriptions of sources and of tables have in common. */
#include "describe_common.h"

#include <time.h>

#include "freshet/catalog/name.h"
#include "freshet/sql/readers.h"
#include "freshet/sql/statement.h"

json_t *json_wall_time(int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm utc;
    char stamp[32];
    if (wall_ms <= 0 || !gmtime_r(&seconds, &utc) || !strftime(stamp, sizeof stamp, "%FT%T", &utc))
        return json_null();
    return json_sprintf("%s.%03dZ", stamp, (int)(wall_ms % 1000));
}

static void add_once(json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return;
    }
    json_array_append_new(names, json_text(name));
}

json_t *describe_input_names(const ProjectTable *table)
{
    json_t *names = json_array();
    for (size_t i = 0; table_nth_input_name(table, i); i++) {
        if (table_nth_input_name(table, i) != &clock_source.name)
            add_once(names, table_nth_input_name(table, i)->display);
    }
    return names;
}

static json_t *names_of_readers(const Project *project, Name name)
{
    json_t *names = json_array();
    Readers readers = project_readers(project, name);
    for (size_t i = 0; i < readers.count; i++)
        json_array_append_new(names, json_text(readers.tables[i]->def.name.display));
    return names;
}

json_t *describe_add_health(json_t *object, Error *reason)
{
    const JsonMember members[] = {
        { "healthy", json_boolean(!error_is_set(reason)) },
        { "reason", json_text(reason->message) },
        { "detail", json_text(reason->detail) },
        { "hint", json_text(reason->hint) },
        { 0 },
    };
    error_clear(reason);
    return json_add(object, members);
}

json_t *describe_common_summary(const Graph *graph, Name name, Condition *condition)
{
    const Document *document = project_raw_def(graph->project, name)->place.document;
    json_t *object =
        json_pack("{so ss so so}", "name", json_text(name.display), "state", condition->state,
                  "file", json_text(document->is_statement ? NULL : document->path), "readers",
                  names_of_readers(graph->project, name));
    describe_add_health(object, &condition->reason);
    Buf sql_name = { 0 };
    ddl_put_name(&sql_name, name);
    json_object_set_new(object, "sql_name", json_text(buf_str(&sql_name)));
    buf_free(&sql_name);
    return object;
}

void describe_add_definition(const Graph *graph, Name name, json_t *object)
{
    const RawDef *raw_def = project_raw_def(graph->project, name);
    json_t *options = json_object();
    for (const RawOption *option = raw_def->options;
         option < raw_def->options + raw_def->option_count; option++) {
        if (option != raw_def_option(raw_def, raw_def->kind == DEF_TABLE ? "query" : "columns"))
            json_object_set_new(options, option->name.text, json_text(option->value.text));
    }
    json_object_set_new(object, "options", options);
    json_t *column_names = json_array();
    for (size_t i = 0; i < raw_def->column_name_count; i++)
        json_array_append_new(column_names, json_text(raw_def->column_names[i].text));
    json_object_set_new(object, "column_names", column_names);
    Arena arena = { 0 };
    if (!json_object_get(object, "ddl"))
        json_object_set_new(object, "ddl", json_text(ddl_print(&arena, raw_def)));
    arena_free(&arena);
}
