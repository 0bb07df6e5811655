/* Kafka Connect's routes that create, change, show and remove connectors. */
#include <ctype.h>
#include <microhttpd.h>
#include <strings.h>

#include "api/forward.h"
#include "api/route.h"
#include "connector.h"
#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/engine/peers.h"
#include "freshet/engine/session.h"

typedef struct ExpandOptions {
    bool status, info;
} ExpandOptions;

static enum MHD_Result read_expand_parameter(void *context, enum MHD_ValueKind kind,
                                             const char *name, const char *value)
{
    (void)kind;
    ExpandOptions *options = context;
    if (value && strcmp(name, "expand") == 0) {
        options->status |= strcmp(value, "status") == 0;
        options->info |= strcmp(value, "info") == 0;
    }
    return MHD_YES;
}

static const json_t *find_summary(const json_t *all, const RawDef *raw_def)
{
    const json_t *list = json_object_get(all, raw_def->kind == DEF_TABLE ? "tables" : "sources");
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (strcmp(json_text_at(json_array_get(list, i), "name", ""), raw_def->name.display) == 0)
            return json_array_get(list, i);
    }
    return NULL;
}

static bool list_connectors(ApiRequest *request, Error *err)
{
    bool expands = request_query(request, "expand") != NULL;
    ExpandOptions options = { 0 };
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, read_expand_parameter,
                              &options);
    const json_t *all = request_keep(request, forward_describe_all(request, err));
    if (!all)
        return false;
    const Project *project = request_project(request);
    json_t *list = expands ? json_object() : json_array();
    for (size_t i = 0; i < project->raw_def_count; i++) {
        const RawDef *raw_def = &project->raw_defs[i];
        const json_t *summary = find_summary(all, raw_def);
        if (summary && expands)
            json_object_set_new(
                list, connector_name(raw_def),
                json_pack("{so* so*}", "status",
                          options.status ? connector_status(raw_def, summary) : NULL, "info",
                          options.info ? connector_info(raw_def, summary) : NULL));
        else if (summary)
            json_array_append_new(list, json_text(connector_name(raw_def)));
    }
    return reply_json(request, list);
}

/* Kafka Connect answers before a connector has started, so this does not wait for a build. */
static bool execute(ApiRequest *request, const char *sql, Error *err)
{
    json_t *settings = request_keep(request, json_pack("{ss}", "wait_for_refresh", "off"));
    SessionRequest statement = { .sql = sql, .settings = settings };
    if (sql && request_keep(request, session_execute(request->service, &statement, err)))
        return true;
    /*
     * A query that names an unknown table is a bad config (400), and not a missing connector (404).
     */
    if (error_is(err, SQLSTATE_UNDEFINED_TABLE))
        request->status = MHD_HTTP_BAD_REQUEST;
    return false;
}

static bool define(ApiRequest *request, const char *name, const json_t *given, unsigned status,
                   Error *err)
{
    json_t *config = request_keep(request, connector_normalise(given, err));
    if (!config)
        return false;
    if (strcmp(json_text_at(config, "name", name), name) != 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "the config's name is not the connector's");
    json_object_set_new(config, "name", json_text(name));
    bool replaces = strcmp(request->route->method, "POST") != 0;
    if (!execute(request, connector_statement(&request->arena, config, replaces, err), err))
        return false;
    const RawDef *raw_def = connector_find(request_project(request), name);
    if (!raw_def)
        return error_set(err, SQLSTATE_OBJECT_IN_USE, "connector \"%s\" was dropped meanwhile",
                         name);
    Buf location = { 0 };
    buf_put_str(&location, "/connectors/");
    http_escape(&location, name);
    request->location =
        status == MHD_HTTP_CREATED ? arena_string(&request->arena, buf_bytes(&location)) : NULL;
    buf_free(&location);
    request->status = status;
    return reply_json(request, connector_info(raw_def, NULL));
}

static const char *trimmed(Arena *arena, const char *text)
{
    Bytes rest = bytes_str(text + strspn(text, " \t\r\n"));
    while (rest.len && isspace(rest.data[rest.len - 1]))
        rest.len--;
    return arena_string(arena, rest);
}

typedef struct InitialHold {
    ApiRequest *request;
    const RawDef *raw_def;
    Hold hold;
} InitialHold;

static bool hold_at(void *context, const char *url, Error *err)
{
    const InitialHold *initial = context;
    ApiRequest *request = initial->request;
    if (!url)
        return connector_hold(request, initial->raw_def, initial->hold, err);
    const char *path = arena_printf(&request->arena, "%s/%s", request->location,
                                    initial->hold == HOLD_STOPPED ? "stop" : "pause");
    PeerCall call = { url, "PUT", path, .is_repeatable = true };
    return request_keep(request, peers_call(request->service, &call, err));
}

static bool hold_new(ApiRequest *request, const char *name, Hold hold, Error *err)
{
    InitialHold initial = { request, connector_find(request_project(request), name), hold };
    return !initial.raw_def ||
           peers_run_at_owner(request->service, initial.raw_def->name, hold_at, &initial, err);
}

static bool post_connector(ApiRequest *request, Error *err)
{
    const char *name = "", *state = "RUNNING";
    json_t *config = NULL;
    const BodyMember members[] = {
        { "name", .required = true, .text = &name },
        { "config", .required = true, .object = &config },
        { "initial_state", .text = &state },
        { 0 },
    };
    if (!request_read(request, members, err))
        return false;
    Hold hold = strcasecmp(state, "STOPPED") == 0  ? HOLD_STOPPED
                : strcasecmp(state, "PAUSED") == 0 ? HOLD_PAUSED
                                                   : HOLD_NONE;
    if (!hold && strcasecmp(state, "RUNNING") != 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "initial_state must be RUNNING, PAUSED or STOPPED");
    name = trimmed(&request->arena, name);
    if (connector_find(request_project(request), name))
        return error_set(err, SQLSTATE_DUPLICATE_TABLE, "connector \"%s\" already exists", name);
    return define(request, name, config, MHD_HTTP_CREATED, err) &&
           (!hold || hold_new(request, name, hold, err));
}

static bool put_config(ApiRequest *request, Error *err)
{
    const char *name = request->captures[0];
    return define(request, name, request->body,
                  connector_find(request_project(request), name) ? MHD_HTTP_OK : MHD_HTTP_CREATED,
                  err);
}

static bool patch_config(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    if (!raw_def)
        return false;
    json_t *config = request_keep(request, connector_config(raw_def));
    json_object_update(config, request->body);
    return define(request, request->captures[0], config, MHD_HTTP_OK, err);
}

static bool get_config(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    return raw_def && reply_json(request, connector_config(raw_def));
}

static bool get_connector(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    const json_t *summary = raw_def ? connector_describe(request, raw_def, err) : NULL;
    return summary && reply_json(request, connector_info(raw_def, summary));
}

static bool delete_connector(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    if (!raw_def)
        return false;
    Buf sql = { 0 };
    buf_put_str(&sql, raw_def->kind == DEF_TABLE ? "DROP DYNAMIC TABLE " : "DROP SOURCE ");
    name_quote(raw_def->name, &sql);
    bool ok = execute(request, buf_str(&sql), err);
    buf_free(&sql);
    return ok && reply_empty(request, MHD_HTTP_NO_CONTENT);
}

static bool get_tasks(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    const json_t *summary = raw_def ? connector_describe(request, raw_def, err) : NULL;
    if (!summary)
        return false;
    return reply_json(request, connector_is_stopped(summary)
                                   ? json_array()
                                   : json_pack("[{s{so si} so}]", "id", "connector",
                                               json_text(connector_name(raw_def)), "task", 0,
                                               "config", connector_config(raw_def)));
}

static bool get_tasks_config(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    return raw_def && reply_json(request, json_pack("{so}",
                                                    arena_printf(&request->arena, "%s-0",
                                                                 connector_name(raw_def)),
                                                    connector_config(raw_def)));
}

const Route routes_connectors[] = {
    { "GET", "/connectors", .handle = list_connectors },
    { "POST", "/connectors", .handle = post_connector },
    { "GET", "/connectors/{name}", get_connector, .needs_owner = true },
    { "DELETE", "/connectors/{name}", .handle = delete_connector },
    { "GET", "/connectors/{name}/config", .handle = get_config },
    { "PUT", "/connectors/{name}/config", .handle = put_config },
    { "PATCH", "/connectors/{name}/config", .handle = patch_config },
    { "GET", "/connectors/{name}/tasks", get_tasks, .needs_owner = true },
    { "GET", "/connectors/{name}/tasks-config", .handle = get_tasks_config },
    { 0 },
};
