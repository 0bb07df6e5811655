/* Parses a statement, runs it, and collects its result. */
#include "freshet/engine/session.h"

#include "execution.h"
#include "freshet/base/suggest.h"
#include "freshet/engine/peers.h"
#include "freshet/types/utf8.h"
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

bool execution_select(Execution *run, Selection *selection)
{
    selection->timezone = zone_name(run->settings.zone);
    selection->timeout_ms = run->settings.timeout_ms;
    Admin *admin = service_lend_admin(run->service, run->err);
    if (!admin)
        return false;
    json_t *rows = admin_select(admin, selection, run->err);
    service_take_back_admin(run->service, admin);
    return rows && json_object_update_new(run->result, rows) == 0;
}

static const char *kind_name(DraftKind kind)
{
    return kind == DRAFT_TABLE ? "dynamic table" : "source";
}

const Draft *execution_find(Execution *run, const Project *project, const Object *object)
{
    const Statement *statement = &run->statement;
    const Draft *draft = project_draft(project, object->name);
    if (draft && (statement->any_kind || draft->kind == statement->draft.kind))
        return draft;
    if (draft) {
        span_error(&object->place, run->err, SQLSTATE_WRONG_OBJECT_TYPE, "\"%s\" is a %s, not a %s",
                   object->name.display, kind_name(draft->kind), kind_name(statement->draft.kind));
        return NULL;
    }
    span_error(&object->place, run->err, SQLSTATE_UNDEFINED_TABLE, "%s \"%s\" does not exist",
               statement->any_kind ? "relation" : kind_name(statement->draft.kind),
               object->name.display);
    Suggestion nearest = { .typed = object->name.display };
    for (size_t i = 0; i < project->draft_count; i++)
        suggestion_offer(&nearest, project->drafts[i].name.display);
    suggestion_hint(&nearest, run->err);
    return NULL;
}

bool execution_skips(Execution *run, const Project *project, const Object *object)
{
    if (!run->statement.if_exists || project_draft(project, object->name))
        return false;
    execution_notice(run, "\"%s\" does not exist, skipping", object->name.display);
    return true;
}

const Draft *execution_find_changeable(Execution *run, const Project *project, const Object *object)
{
    const Draft *draft = execution_find(run, project, object);
    return draft && definitions_check_unfiled(draft, run->err) ? draft : NULL;
}

void execution_revise(Execution *run, Revision *revision, Name name, const char *text)
{
    CatalogChange *change = &revision->catalog;
    *ARENA_PUSH(&run->arena, change->definitions, change->definition_count) =
        (Stored){ .name = name, .text = text };
}

static bool execute_nothing(Execution *run)
{
    (void)run;
    return true;
}

static bool (*const executors[])(Execution *run) = {
    [STATEMENT_EMPTY] = execute_nothing,
    [STATEMENT_CREATE] = execute_create,
    [STATEMENT_ALTER] = execute_alter,
    [STATEMENT_RESET] = execute_alter,
    [STATEMENT_RENAME] = execute_rename,
    [STATEMENT_SUSPEND] = execute_pause,
    [STATEMENT_RESUME] = execute_pause,
    [STATEMENT_REFRESH] = execute_refresh,
    [STATEMENT_DROP] = execute_drop,
    [STATEMENT_COMMENT] = execute_alter,
    [STATEMENT_GRANT] = execute_alter,
    [STATEMENT_REVOKE] = execute_alter,
    [STATEMENT_ANALYZE] = execute_analyze,
    [STATEMENT_SHOW_TABLES] = execute_show_list,
    [STATEMENT_SHOW_SOURCES] = execute_show_list,
    [STATEMENT_SHOW_CREATE] = execute_show_create,
    [STATEMENT_SHOW] = execute_show,
    [STATEMENT_SET] = execute_set,
    [STATEMENT_EXPLAIN] = execute_explain,
    [STATEMENT_QUERY] = execute_query,
};

/* What a statement needs the engine for; zeroed if nothing, or if any worker can see to that. */
static Name find_subject(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    if (statement->kind == STATEMENT_SUSPEND || statement->kind == STATEMENT_RESUME ||
        statement->kind == STATEMENT_REFRESH)
        return statement->draft.name;
    References references = { 0 };
    Error ignored = { 0 };
    if (statement->query.text)
        query_references(&run->arena, statement->query.text, &references, &ignored);
    error_clear(&ignored);
    for (size_t i = 0; i < references.relation_count; i++) {
        const Draft *draft = project_draft(project, references.relations[i].name);
        if (draft && draft->kind == DRAFT_SOURCE)
            return references.relations[i].name;
    }
    return (Name){ 0 };
}

static bool execute_at(void *context, const char *url, Error *err)
{
    Execution *run = context;
    if (!url)
        return executors[run->statement.kind](run);
    json_t *body =
        json_pack("{ss sO}", "sql", document_span(&run->document).text, "settings", run->given);
    json_t *result =
        peers_call(run->service, &(PeerCall){ url, "POST", "/api/v1/sql", .body = body }, err);
    json_decref(body);
    json_object_del(result, "settings");
    return result && json_object_update_new(run->result, result) == 0;
}

static bool execute_in_cluster(Execution *run)
{
    Project *project = service_project(run->service);
    Name subject = find_subject(run, project);
    project_free(project);
    return subject.name ? peers_at_owner(run->service, subject, execute_at, run, run->err)
                        : execute_at(run, NULL, run->err);
}

static bool execute(Execution *run)
{
    Bytes text = run->document.text;
    if (text.len > DOCUMENT_MAX_SIZE)
        return error_set(run->err, SQLSTATE_LIMIT_EXCEEDED, "a statement can be at most %d MiB",
                         DOCUMENT_MAX_SIZE >> 20);
    if (!utf8_check(text, run->err) || !settings_read(run) ||
        !statement_parse(&run->arena, &run->document, &run->statement, run->err))
        return false;
    json_object_set_new(run->result, "command", json_string(run->statement.command));
    return run->is_local || !service_config(run->service)->cluster
               ? executors[run->statement.kind](run)
               : execute_in_cluster(run);
}

json_t *session_execute(Service *service, json_t *settings, const char *sql, bool is_local,
                        Error *err)
{
    Execution run = {
        .service = service,
        .document = { .path = TYPED_PATH, .text = bytes_str(sql), .is_statement = true },
        .given = settings,
        .is_local = is_local,
        .result = json_pack("{s[]}", "notices"),
        .err = err
    };
    /* The project that a definition joins makes the same remarks again. */
    run.document.notices = &(Notices){ .arena = &run.arena };
    if (!execute(&run)) {
        if (!err->place || !bytes_starts_with(bytes_str(err->place), bytes_str(TYPED_PATH ":")))
            err->position = 0;
        json_decref(run.result);
        run.result = NULL;
    }
    arena_free(&run.arena);
    return run.result;
}
