/* Parses a statement, runs it, and collects its result. */
#include "freshet/engine/session.h"

#include "execution.h"
#include "freshet/engine/peers.h"
#include "freshet/types/utf8.h"

#define SQLSTATE_TOO_MANY_CONNECTIONS "53300"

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
        statement->kind == STATEMENT_REFRESH || statement->analyzes)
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

/* Whether the statement only reads, so that it can be given up at any point. */
static bool can_be_cancelled(const Statement *statement)
{
    return statement->kind == STATEMENT_QUERY || statement->kind == STATEMENT_SHOW_TABLES ||
           statement->kind == STATEMENT_SHOW_SOURCES ||
           (statement->kind == STATEMENT_EXPLAIN && statement->query.text);
}

/* A cancelled query closes its connection to the peer, which then cancels it too. */
static bool execute_at_peer(Execution *run, const char *url, Error *err)
{
    ExecutionRows rows = execution_rows(run, run->statement.kind == STATEMENT_QUERY);
    ResultReader reader = { .sink = &rows.sink };
    json_t *body = json_pack("{ss sO}", "sql", document_span(&run->document).text, "settings",
                             run->client_settings);
    PeerCall call = { url,
                      "POST",
                      "/api/v1/sql",
                      body,
                      .receiver = &(HttpReceiver){ .take = result_reader_feed, .context = &reader },
                      .stop = can_be_cancelled(&run->statement) ? &run->cancellation.stop : NULL };
    json_t *answer = peers_call(run->service, &call, err);
    json_t *result = answer ? result_reader_finish(&reader, err) : NULL;
    json_decref(answer);
    json_decref(body);
    result_reader_free(&reader);
    json_object_del(result, "settings");
    return result && json_object_update_new(run->result, result) == 0;
}

static bool execute_at_owner(void *context, const char *url, Error *err)
{
    Execution *run = context;
    return url ? execute_at_peer(run, url, err) : executors[run->statement.kind](run);
}

static bool execute_in_cluster(Execution *run)
{
    Project *project = service_project(run->service);
    Name routing_name = find_routing_name(run, project);
    project_free(project);
    return routing_name.name
               ? peers_run_at_owner_until(run->service, routing_name, execute_at_owner, run,
                                          &run->cancellation.stop, run->err)
               : execute_at_owner(run, NULL, run->err);
}

static bool execute_anywhere(Execution *run)
{
    return run->is_local || !service_config(run->service)->cluster
               ? executors[run->statement.kind](run)
               : execute_in_cluster(run);
}

/* The rows are flushed only after the query has let go of its state and its connection. */
static bool execute_until_cancelled(Execution *run)
{
    SessionClient *client = run->client;
    cancellation_start(&run->cancellation, run->settings.timeout_ms);
    if (execute_anywhere(run) && (!client || client->flush(client, run->err)))
        return true;
    cancellation_explain(&run->cancellation, run->err);
    return false;
}

static bool execute_within_query_limit(Execution *run)
{
    bool ok = ++*run->client->query_count <= SESSION_MAX_QUERIES;
    if (ok) {
        ok = execute_until_cancelled(run);
    } else {
        error_fill(run->err, SQLSTATE_TOO_MANY_CONNECTIONS,
                   "a worker runs at most %d queries at once", SESSION_MAX_QUERIES);
        error_hint(run->err, "Try again when another query has ended.");
    }
    --*run->client->query_count;
    return ok;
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
    if (!can_be_cancelled(&run->statement))
        return execute_anywhere(run);
    return run->client && run->statement.query.text ? execute_within_query_limit(run)
                                                    : execute_until_cancelled(run);
}

json_t *session_execute(Service *service, const SessionRequest *request, Error *err)
{
    Execution run = { .service = service,
                      .document = { .path = CURRENT_STATEMENT_PATH,
                                    .text = bytes_str(request->sql),
                                    .is_statement = true },
                      .client_settings = request->settings,
                      .is_local = request->is_local,
                      .client = request->client,
                      .result = json_pack("{s[]}", "notices"),
                      .err = err };
    /*
     * The parser's notices are discarded, because building the project gives the same ones again.
     */
    run.document.notices = &(Notices){ .arena = &run.arena };
    cancellation_init(&run.cancellation, service, run.client);
    if (run.client)
        run.client->stop = &run.cancellation.stop;
    if (!execute(&run)) {
        if (!err->place ||
            !bytes_starts_with(bytes_str(err->place), bytes_str(CURRENT_STATEMENT_PATH ":")))
            err->position = 0;
        json_decref(run.result);
        run.result = NULL;
    }
    cancellation_destroy(&run.cancellation);
    arena_free(&run.arena);
    return run.result;
}
