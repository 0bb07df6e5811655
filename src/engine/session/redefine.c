/*
 * The steps that CREATE and ALTER share, to give a definition a new text. Such a statement returns
 * once the table has been published under the new definition, and is undone if the target rejects
 * the table.
 */
#include "execution.h"
#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/engine/control.h"
#include "freshet/engine/peers.h"

static const char *definition_text(Execution *run, const RawDef *raw_def)
{
    return arena_string(&run->arena, raw_def->place.document->text);
}

/*
 * Checks that the target would accept the named table, and the tables that read it, whose columns
 * may change with it.
 */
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
        if (affected[i] && table->is_new && !table->hidden &&
            !admin_check_table(run->service->admin, table, run->err))
            return false;
    }
    return true;
}

/*
 * Applies the table's comments, indexes and grants now. The next refresh
 * would do it too, but the table may be idle or paused. This can wait for a running refresh, so it
 * is done without the service's lock.
 */
static void apply_table_extras(Execution *run, Name name)
{
    Error failure = { 0 };
    Project *project = service_project(run->service);
    const ProjectTable *table = project_table_named(project, name);
    Admin *admin = table ? service_open_admin(run->service, &failure) : NULL;
    if (admin && !admin_apply_indexes_grants(admin, &table->def, &failure))
        execution_notice(run, "comments, indexes and grants are left to the next refresh: %s",
                         failure.message);
    if (admin)
        service_close_admin(run->service, admin);
    error_clear(&failure);
    project_free(project);
}

bool execution_apply(Execution *run, const Revision *revision, Project *project,
                     Redefinition *change)
{
    const StoredDefinition *stored = &revision->catalog.definitions[0];
    const RawDef *before = project_raw_def(run->service->project, stored->name);
    *change = (Redefinition){ .name = stored->name,
                              .before = before ? definition_text(run, before) : NULL,
                              .after = stored->text,
                              .builds = project_table_named(project, stored->name) != NULL };
    bool ok = check_in_target(run, project, stored->name) &&
              definitions_apply(run->service, revision, project, run->err);
    project_free(project);
    return ok;
}

/* Restores the previous definition, unless another statement has changed it in the meantime. */
static void undo(Execution *run, const Redefinition *change)
{
    Service *service = run->service;
    Error failure = { 0 };
    if (service_lock(service, &failure)) {
        const RawDef *now = project_raw_def(service->project, change->name);
        Revision revision = { 0 };
        execution_add_to_revision(run, &revision, change->name, change->before);
        if (!change->before) {
            revision.catalog.dropped = &revision.catalog.definitions[0].name;
            revision.catalog.dropped_count = 1;
        }
        Project *project = now && strcmp(definition_text(run, now), change->after) == 0
                               ? definitions_build_revised(service, &revision, &failure)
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

/* Posts `body` to /api/v1/tables/TABLE/VERB at the peer that runs the table, and frees `body`. */
static json_t *post_to_peer(Execution *run, const char *url, Name table, const char *verb,
                            json_t *body)
{
    Buf path = { 0 };
    buf_put_str(&path, "/api/v1/tables/");
    http_escape(&path, table.display);
    buf_printf(&path, "/%s", verb);
    json_t *reply = peers_call(
        run->service, &(PeerCall){ url, "POST", buf_str(&path), body, .is_repeatable = true },
        run->err);
    json_decref(body);
    buf_free(&path);
    return reply;
}

typedef struct PublicationWait {
    Execution *run;
    Name table;
    bool is_no_data;
    bool refused; /* the target has rejected the table */
} PublicationWait;

static bool await_at_owner(void *context, const char *url, Error *err)
{
    PublicationWait *wait = context;
    Execution *run = wait->run;
    Name table = wait->table;
    int64_t timeout_ms = run->settings.timeout_ms;
    if (!url && wait->is_no_data)
        return control_refresh(run->service,
                               &(RefreshRequest){ .table = table.display, .no_data = true }, err);
    if (!url)
        return control_await_build(run->service, table.display, timeout_ms, &wait->refused, err);
    json_t *reply =
        wait->is_no_data
            ? post_to_peer(run, url, table, "refresh", json_pack("{sb}", "no_data", true))
            : post_to_peer(
                  run, url, table, "build",
                  json_pack("{so*}", "timeout",
                            timeout_ms ? json_sprintf("%lld ms", (long long)timeout_ms) : NULL));
    wait->refused = json_is_true(json_object_get(reply, "refused"));
    bool ok = reply && !error_from_json(json_object_get(reply, "error"), err);
    json_decref(reply);
    return ok;
}

/*
 * Waits for the table to be published. A problem that may go away by itself, such as a missing
 * topic or a failing row, gives only a notice.
 */
static bool await_publication(Execution *run, const Redefinition *change)
{
    PublicationWait wait = { run, change->name,
                             .is_no_data = change->before && run->statement.raw_def.no_data };
    if (wait.is_no_data)
        return peers_run_at_owner(run->service, change->name, await_at_owner, &wait, run->err);
    if (!change->builds || !run->settings.wait_for_refresh ||
        peers_run_at_owner(run->service, change->name, await_at_owner, &wait, run->err))
        return true;
    if (wait.refused) {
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

bool execution_redefine(Execution *run, bool (*make_change)(Execution *, Redefinition *))
{
    Redefinition change = { 0 };
    if (!service_lock(run->service, run->err))
        return false;
    bool ok = make_change(run, &change);
    service_unlock(run->service);
    if (ok && change.before)
        apply_table_extras(run, change.name);
    for (size_t i = 1; ok && change.before && i < run->statement.object_count; i++)
        apply_table_extras(run, run->statement.objects[i].name);
    ok = ok && await_publication(run, &change);
    service_await_report(run->service);
    return ok;
}
