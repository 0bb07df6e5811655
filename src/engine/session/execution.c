/*
 * Helpers that all statements use, to build their result and to find the definitions that they
 * name.
 */
#include "execution.h"

#include "freshet/base/suggest.h"
#include "freshet/types/zone.h"

void execution_notice(Execution *run, const char *format, ...)
{
    Buf text = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    json_array_append_new(json_object_get(run->result, "notices"), json_string(buf_str(&text)));
    buf_free(&text);
}

void execution_add_column(Execution *run, const char *name)
{
    if (!json_object_get(run->result, "columns"))
        json_object_update_new(run->result, json_pack("{s[]s[]}", "columns", "rows"));
    json_array_append_new(json_object_get(run->result, "columns"),
                          json_pack("{ssss}", "name", name, "type", "text"));
}

void execution_add_row(Execution *run, const char *const *values)
{
    json_t *row = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(run->result, "columns")); i++)
        json_array_append_new(row, values[i] ? json_string(values[i]) : json_null());
    json_array_append_new(json_object_get(run->result, "rows"), row);
}

void execution_add_lines(Execution *run, const char *text)
{
    while (*text) {
        size_t len = strcspn(text, "\n");
        execution_add_row(run, &(const char *){ arena_string(&run->arena, bytes_of(text, len)) });
        text += len + (text[len] == '\n');
    }
}

static bool begin_rows(RowSink *sink, json_t *head, Error *err)
{
    const ExecutionRows *rows = (ExecutionRows *)sink;
    json_t *result = rows->run->result;
    json_object_update(result, head);
    json_object_del(result, "settings");
    if (rows->client) {
        json_object_del(result, "rows");
        return rows->client->begin(rows->client, result, err);
    }
    json_object_set_new(result, "rows", json_array());
    return true;
}

static bool put_row(RowSink *sink, Bytes row, Error *err)
{
    const ExecutionRows *rows = (ExecutionRows *)sink;
    if (rows->client)
        return rows->client->put(rows->client, row, err);
    json_array_append_new(json_object_get(rows->run->result, "rows"),
                          json_loadb((const char *)row.data, row.len, 0, NULL));
    return true;
}

ExecutionRows execution_rows(Execution *run, bool streamed)
{
    RowSink *client = streamed && run->client ? &run->client->rows : NULL;
    return (ExecutionRows){ { begin_rows, put_row }, run, client };
}

static bool run_in_target(Execution *run, UserQuery *user_query, bool streamed)
{
    user_query->timezone = zone_name(run->settings.zone);
    user_query->timeout_ms = run->settings.timeout_ms;
    Admin *admin = service_open_admin(run->service, run->err);
    if (!admin)
        return false;
    ExecutionRows rows = execution_rows(run, streamed);
    cancellation_set_admin(&run->cancellation, admin);
    bool ok = admin_run_query(admin, user_query, &rows.sink, run->err);
    cancellation_set_admin(&run->cancellation, NULL);
    service_close_admin(run->service, admin);
    return ok;
}

bool execution_run_in_target(Execution *run, UserQuery *user_query)
{
    return run_in_target(run, user_query, false);
}

bool execution_stream_from_target(Execution *run, UserQuery *user_query)
{
    return run_in_target(run, user_query, true);
}

static const char *kind_name(DefKind kind)
{
    return kind == DEF_TABLE ? "dynamic table" : "source";
}

const RawDef *execution_find(Execution *run, const Project *project, const StatementObject *object)
{
    const Statement *statement = &run->statement;
    const RawDef *raw_def = project_raw_def(project, object->name);
    if (raw_def && (statement->any_kind || raw_def->kind == statement->raw_def.kind))
        return raw_def;
    if (raw_def) {
        span_error(&object->place, run->err, SQLSTATE_WRONG_OBJECT_TYPE, "\"%s\" is a %s, not a %s",
                   object->name.display, kind_name(raw_def->kind),
                   kind_name(statement->raw_def.kind));
        return NULL;
    }
    span_error(&object->place, run->err, SQLSTATE_UNDEFINED_TABLE, "%s \"%s\" does not exist",
               statement->any_kind ? "relation" : kind_name(statement->raw_def.kind),
               object->name.display);
    Suggestion nearest = { .typed = object->name.display };
    for (size_t i = 0; i < project->raw_def_count; i++)
        suggestion_offer(&nearest, project->raw_defs[i].name.display);
    suggestion_hint(&nearest, run->err);
    return NULL;
}

bool execution_skip_if_missing(Execution *run, const Project *project,
                               const StatementObject *object)
{
    if (!run->statement.if_exists || project_raw_def(project, object->name))
        return false;
    execution_notice(run, "\"%s\" does not exist, skipping", object->name.display);
    return true;
}

const RawDef *execution_find_changeable(Execution *run, const Project *project,
                                        const StatementObject *object)
{
    const RawDef *raw_def = execution_find(run, project, object);
    return raw_def && definitions_check_not_from_file(raw_def, run->err) ? raw_def : NULL;
}

void execution_add_to_revision(Execution *run, Revision *revision, Name name, const char *text)
{
    CatalogChange *change = &revision->catalog;
    *ARENA_PUSH(&run->arena, change->definitions, change->definition_count) =
        (StoredDefinition){ .name = name, .text = text };
}
