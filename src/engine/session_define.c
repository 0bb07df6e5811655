/*
 * Statements that give one definition a new text. Such a statement returns once the table has been
 * published under it, and is undone if the target refuses that.
 */
#include "execution.h"
#include "freshet/base/clock.h"
#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/furnishing.h"
#include "freshet/catalog/name.h"
#include "freshet/engine/control.h"
#include "freshet/engine/peers.h"
#include <assert.h>
#include <strings.h>

typedef struct Redefinition {
    Name name;
    const char *before; /* NULL if there was none */
    const char *after;  /* NULL if nothing was changed */
    bool builds;        /* it is a table whose rows may differ now */
} Redefinition;

static void revise(Execution *run, Revision *revision, Name name, const char *text)
{
    CatalogChange *change = &revision->catalog;
    *ARENA_PUSH(&run->arena, change->definitions, change->definition_count) =
        (Stored){ .name = name, .text = text };
}

static const ProjectTable *table_named(const Project *project, Name name)
{
    for (size_t i = 0; i < project->table_count; i++) {
        if (name_equal(project->tables[i].def.name, name))
            return &project->tables[i];
    }
    return NULL;
}

static const char *text_of(Execution *run, const Draft *draft)
{
    return arena_string(&run->arena, draft->place.document->text);
}

/* The table itself, and those that read it, whose columns may change with it. */
static bool check_in_target(Execution *run, const Project *project, Name name)
{
    bool *affected = ARENA_NEW(&run->arena, bool, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        affected[i] = name_equal(table->def.name, name);
        for (size_t n = 0; n < table->read_count; n++) {
            const ProjectTable *read = project_table_of(project, table->reads[n]);
            affected[i] |=
                read ? affected[read - project->tables] : name_equal(table->reads[n]->name, name);
        }
        if (affected[i] && !table->hidden &&
            !admin_check_table(run->service->admin, table, run->err))
            return false;
    }
    return true;
}

/* A refresh would do it too, but the table may be idle or paused. */
static void furnish(Execution *run, const ProjectTable *table)
{
    Error failure = { 0 };
    if (table && !admin_furnish(run->service->admin, &table->def, &failure))
        execution_notice(run, "comments, indexes and grants are left to the next refresh: %s",
                         failure.message);
    error_clear(&failure);
}

static bool apply(Execution *run, const Revision *revision, Project *project, Redefinition *change)
{
    const Stored *stored = &revision->catalog.definitions[0];
    const Draft *before = project_draft(run->service->project, stored->name);
    *change = (Redefinition){ .name = stored->name,
                              .before = before ? text_of(run, before) : NULL,
                              .after = stored->text,
                              .builds = table_named(project, stored->name) != NULL };
    bool ok = check_in_target(run, project, stored->name) &&
              definitions_apply(run->service, revision, project, run->err);
    for (size_t i = 0; ok && i < revision->catalog.definition_count; i++)
        furnish(run, table_named(project, revision->catalog.definitions[i].name));
    project_free(project);
    return ok;
}

/* Unless another statement has come between. */
static void undo(Execution *run, const Redefinition *change)
{
    Service *service = run->service;
    Error failure = { 0 };
    if (service_lock(service, &failure)) {
        const Draft *now = project_draft(service->project, change->name);
        Revision revision = { 0 };
        revise(run, &revision, change->name, change->before);
        if (!change->before) {
            revision.catalog.dropped = &revision.catalog.definitions[0].name;
            revision.catalog.dropped_count = 1;
        }
        Project *project = now && strcmp(text_of(run, now), change->after) == 0
                               ? definitions_draft(service, &revision, &failure)
                               : NULL;
        if (project)
            definitions_apply(service, &revision, project, &failure);
        project_free(project);
        service_unlock(service);
    }
    if (error_is_set(&failure))
        error_detail(run->err, "The new definition stays in force: %s", failure.message);
    error_clear(&failure);
}

/* Posts to a route of the table's, at the peer that runs it. */
static json_t *ask_peer(Execution *run, const char *url, Name table, const char *verb, json_t *body)
{
    Buf path = { 0 };
    buf_put_str(&path, "/api/v1/tables/");
    http_escape(&path, table.display);
    buf_printf(&path, "/%s", verb);
    json_t *reply = peers_call(run->service,
                               &(PeerCall){ url, "POST", buf_str(&path), .body = body }, run->err);
    json_decref(body);
    buf_free(&path);
    return reply;
}

static bool await_at(Execution *run, const char *url, Name table, bool empties, bool *refused)
{
    int64_t timeout_ms = run->settings.timeout_ms;
    if (!url && empties)
        return control_refresh(
            run->service, &(RefreshRequest){ .table = table.display, .no_data = true }, run->err);
    if (!url)
        return control_await_build(run->service, table.display, timeout_ms, refused, run->err);
    json_t *reply =
        empties ? ask_peer(run, url, table, "refresh", json_pack("{sb}", "no_data", true))
                : ask_peer(run, url, table, "build",
                           json_pack("{so*}", "timeout",
                                     timeout_ms ? json_sprintf("%lld ms", (long long)timeout_ms)
                                                : NULL));
    *refused = json_is_true(json_object_get(reply, "refused"));
    bool ok = reply && !error_from_json(json_object_get(reply, "error"), run->err);
    json_decref(reply);
    return ok;
}

/* In a cluster, the change may have the table move. */
static bool await_owner(Execution *run, Name table, bool empties, bool *refused)
{
    enum { ATTEMPTS = 100, RETRY_MS = 250 };
    *refused = false;
    for (int attempt = 1;; attempt++) {
        const char *url;
        if (peers_find_owner(run->service, table, &run->arena, &url, run->err) &&
            await_at(run, url, table, empties, refused))
            return true;
        if (!error_is(run->err, SQLSTATE_ELSEWHERE) || attempt == ATTEMPTS)
            return false;
        error_clear(run->err);
        clock_sleep_ms(RETRY_MS);
    }
}

/* What may mend by itself, such as a missing topic or a failing row, is only a notice. */
static bool await_publication(Execution *run, const Redefinition *change)
{
    if (!change->builds || !run->settings.wait_for_refresh)
        return true;
    bool refused;
    if (await_owner(run, change->name, false, &refused))
        return true;
    if (refused) {
        undo(run, change);
        return false;
    }
    Buf text = { 0 };
    error_format(run->err, &text);
    execution_notice(run, "the definition is in force, but not published yet: %s", buf_str(&text));
    buf_free(&text);
    error_clear(run->err);
    return true;
}

Project *execution_try_create(Execution *run, Revision *revision)
{
    const Statement *statement = &run->statement;
    const Draft *draft = &statement->draft;
    const Draft *before = project_draft(run->service->project, draft->name);
    if (before && statement->on_conflict != CONFLICT_REPLACE) {
        span_error(&draft->place, run->err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" already exists",
                   draft->name.display);
        if (!before->place.document->is_statement)
            error_detail(run->err, "It is defined by the file %s.", before->place.document->path);
        else
            error_hint(run->err, "Use CREATE OR REPLACE to change it.");
        return NULL;
    }
    if (before &&
        (!execution_find(run, run->service->project, &(Object){ draft->name, draft->place }) ||
         (statement->kind == STATEMENT_CREATE && !definitions_check_unfiled(before, run->err))))
        return NULL;

    /* Blanks in place of an EXPLAIN keep the positions of errors. */
    char *text = arena_string(&run->arena, run->document.text);
    for (size_t i = 0; i < statement->create_offset; i++)
        text[i] = text[i] == '\n' ? '\n' : ' ';
    revise(run, revision, draft->name, text);
    return definitions_draft(run->service, revision, run->err);
}

static void pass_on_notices(Execution *run, const Project *project)
{
    for (size_t i = 0; i < project->notices.count; i++) {
        const char *notice = project->notices.list[i];
        if (bytes_starts_with(bytes_str(notice), bytes_str(TYPED_PATH ":")))
            execution_notice(run, "%s", strstr(notice, "notice: ") + strlen("notice: "));
    }
}

static bool create(Execution *run, Redefinition *change)
{
    const Statement *statement = &run->statement;
    if (statement->on_conflict == CONFLICT_SKIP &&
        project_draft(run->service->project, statement->draft.name)) {
        execution_notice(run, "\"%s\" already exists, skipping", statement->draft.name.display);
        return true;
    }
    Revision revision = { 0 };
    Project *project = execution_try_create(run, &revision);
    if (project)
        pass_on_notices(run, project);
    return project && apply(run, &revision, project, change);
}

/* A freshness takes the place of a schedule, and the other way round. */
static bool set_option(Execution *run, Draft *draft, const DraftOption *option, bool reset)
{
    const char *name = option->name.text;
    if (!draft_check_option(draft->kind, &option->name, run->err))
        return false;
    if (reset && (strcmp(name, "query") == 0 || strcmp(name, "columns") == 0))
        return span_error(&option->name, run->err, SQLSTATE_INVALID_PARAMETER,
                          "\"%s\" cannot be reset", name);
    const DraftOption *schedule = draft_option(&run->statement.draft, "schedule");
    const DraftOption *freshness = draft_option(&run->statement.draft, "freshness");
    if (!reset && option == schedule && !freshness)
        draft_set_option(&run->arena, draft, "freshness", NULL);
    if (!reset && option == freshness && !schedule)
        draft_set_option(&run->arena, draft, "schedule", NULL);
    draft_set_option(&run->arena, draft, name, reset ? NULL : option->value.text);
    return true;
}

static bool edit_comment(Execution *run, Draft *draft)
{
    const Statement *statement = &run->statement;
    if (!statement->key.text) {
        draft_set_option(&run->arena, draft, "description", statement->value.text);
        return true;
    }
    const DraftOption *option = draft_option(draft, "column_comments");
    Furnishing list = { 0 };
    if (option && !furnishing_read_comments(&run->arena, option->value.text, &list, run->err))
        return false;
    furnishing_set_comment(&run->arena, &list, statement->key.text, statement->value.text);
    draft_set_option(&run->arena, draft, "column_comments",
                     furnishing_print_comments(&run->arena, &list));
    return true;
}

static bool edit_grants(Execution *run, Draft *draft)
{
    const Statement *statement = &run->statement;
    const char *privileges = statement->key.text;
    if (strcasecmp(privileges, "select") != 0 && strcasecmp(privileges, "all") != 0 &&
        strcasecmp(privileges, "all privileges") != 0)
        return span_error(&statement->key, run->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                          "a dynamic table can only be read, so its one privilege is SELECT");
    const DraftOption *option = draft_option(draft, "grants");
    Furnishing list = { 0 }, named = { 0 };
    if ((option && !furnishing_read_grants(&run->arena, option->value.text, &list, run->err)) ||
        !furnishing_read_grants(&run->arena, statement->value.text, &named, run->err))
        return span_blame(&statement->value, run->err);
    for (size_t i = 0; i < named.reader_count; i++)
        furnishing_set_reader(&run->arena, &list, named.readers[i],
                              statement->kind == STATEMENT_GRANT);
    draft_set_option(&run->arena, draft, "grants", furnishing_print_grants(&run->arena, &list));
    return true;
}

static bool edit(Execution *run, Draft *draft)
{
    Statement *statement = &run->statement;
    if (statement->kind == STATEMENT_ALTER || statement->kind == STATEMENT_RESET) {
        statement->draft.kind = draft->kind;
        bool ok = true;
        for (size_t i = 0; ok && i < statement->draft.option_count; i++)
            ok = set_option(run, draft, &statement->draft.options[i],
                            statement->kind == STATEMENT_RESET);
        return ok;
    }
    if (draft->kind != DRAFT_TABLE)
        return error_set(run->err, SQLSTATE_WRONG_OBJECT_TYPE,
                         "\"%s\" is a source, which has no relation in the target",
                         draft->name.display);
    return (statement->kind == STATEMENT_COMMENT ? edit_comment : edit_grants)(run, draft);
}

/* The text that failed is not the user's, but a query stands in both unchanged. */
static void move_blame(Execution *run, const char *text)
{
    Error *err = run->err;
    if (!err->place || !bytes_starts_with(bytes_str(err->place), bytes_str(TYPED_PATH ":")))
        return;
    const Draft *typed = &run->statement.draft;
    size_t offset = typed->place.offset, failed = err->position - 1;
    for (size_t i = 0; i < typed->option_count; i++) {
        const Span *value = &typed->options[i].value;
        const char *copy = NULL;
        for (const char *at = text; *value->text && (at = strstr(at, value->text)); at++)
            copy = (size_t)(at - text) <= failed + 1 ? at : copy;
        size_t from = copy ? (size_t)(copy - text) : 0;
        if (copy && failed <= from + strlen(value->text))
            offset = failed < from ? value->offset : span_offset(value, failed - from);
    }
    document_blame(&run->document, offset, err);
}

static bool alter(Execution *run, Redefinition *change)
{
    const Statement *statement = &run->statement;
    Revision revision = { 0 };
    for (size_t i = 0; i < statement->object_count; i++) {
        const Object *object = &statement->objects[i];
        if (statement->if_exists && !project_draft(run->service->project, object->name)) {
            execution_notice(run, "\"%s\" does not exist, skipping", object->name.display);
            return true;
        }
        const Draft *before = execution_find(run, run->service->project, object);
        if (!before || !definitions_check_unfiled(before, run->err))
            return false;
        Draft draft = *before;
        if (!edit(run, &draft))
            return false;
        revise(run, &revision, object->name, ddl_print(&run->arena, &draft));
    }
    assert(revision.catalog.definitions);
    Project *project = definitions_draft(run->service, &revision, run->err);
    if (!project)
        move_blame(run, revision.catalog.definitions[0].text);
    return project && apply(run, &revision, project, change);
}

static bool redefine(Execution *run, bool (*change_it)(Execution *, Redefinition *))
{
    Redefinition change = { 0 };
    if (!service_lock(run->service, run->err))
        return false;
    bool ok = change_it(run, &change);
    service_unlock(run->service);
    if (ok && change.before && run->statement.draft.no_data)
        return await_owner(run, change.name, true, &(bool){ false });
    ok = ok && await_publication(run, &change);
    service_await_report(run->service);
    return ok;
}

bool execute_create(Execution *run)
{
    return redefine(run, create);
}

bool execute_alter(Execution *run)
{
    return redefine(run, alter);
}
