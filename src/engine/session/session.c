/* Parses a statement, runs it, and collects its result. */
#include "freshet/engine/session.h"

#include "execution.h"
#include "freshet/engine/peers.h"
#include "freshet/types/utf8.h"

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
    [STATEMENT_ALTER_COLUMNS] = execute_alter_columns,
    [STATEMENT_CREATE_TYPE] = execute_create_type,
    [STATEMENT_ADD_LABEL] = execute_alter_type,
    [STATEMENT_RENAME_LABEL] = execute_alter_type,
    [STATEMENT_DROP_TYPE] = execute_drop_type,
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

/*
 * Returns the source or table whose worker must run the statement. The name is zeroed if any worker
 * can run it.
 */
static Name find_routing_name(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    if (statement->kind == STATEMENT_SUSPEND || statement->kind == STATEMENT_RESUME ||
        statement->kind == STATEMENT_REFRESH)
        return statement->raw_def.name;
    References references = { 0 };
    Error ignored = { 0 };
    if (statement->query.text)
        query_references(&run->arena, statement->query.text, &references, &ignored);
    error_clear(&ignored);
    for (size_t i = 0; i < references.relation_count; i++) {
        const RawDef *raw_def = project_raw_def(project, references.relations[i].name);
        if (raw_def && raw_def->kind == DEF_SOURCE)
            return references.relations[i].name;
    }
    return (Name){ 0 };
}

static bool execute_at_owner(void *context, const char *url, Error *err)
{
    Execution *run = context;
    if (!url)
        return executors[run->statement.kind](run);
    json_t *body = json_pack("{ss sO}", "sql", document_span(&run->document).text, "settings",
                             run->client_settings);
    json_t *result =
        peers_call(run->service, &(PeerCall){ url, "POST", "/api/v1/sql", .body = body }, err);
    json_decref(body);
    json_object_del(result, "settings");
    return result && json_object_update_new(run->result, result) == 0;
}

static bool execute_in_cluster(Execution *run)
{
    Project *project = service_project(run->service);
    Name routing_name = find_routing_name(run, project);
    project_free(project);
    return routing_name.name
               ? peers_run_at_owner(run->service, routing_name, execute_at_owner, run, run->err)
               : execute_at_owner(run, NULL, run->err);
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
    Execution run = { .service = service,
                      .document = { .path = CURRENT_STATEMENT_PATH,
                                    .text = bytes_str(sql),
                                    .is_statement = true },
                      .client_settings = settings,
                      .is_local = is_local,
                      .result = json_pack("{s[]}", "notices"),
                      .err = err };
    /*
     * The parser's notices are discarded, because building the project gives the same ones again.
     */
    run.document.notices = &(Notices){ .arena = &run.arena };
    if (!execute(&run)) {
        if (!err->place ||
            !bytes_starts_with(bytes_str(err->place), bytes_str(CURRENT_STATEMENT_PATH ":")))
            err->position = 0;
        json_decref(run.result);
        run.result = NULL;
    }
    arena_free(&run.arena);
    return run.result;
}
