/* The routes that pause, resume, refresh, wait and reload. Each replies once the work is done. */
#include "forward.h"
#include "freshet/base/clock.h"
#include "freshet/base/json_text.h"
#include "freshet/engine/control.h"
#include "freshet/engine/peers.h"
#include "route.h"

static bool set_paused(ApiRequest *request, bool paused, Error *err)
{
    return request_read(request, (const BodyMember[]){ { 0 } }, err) &&
           control_set_hold(request->service, request->captures[0],
                            paused ? HOLD_PAUSED : HOLD_NONE, err) &&
           reply_json(request, json_object());
}

static bool post_pause(ApiRequest *request, Error *err)
{
    return set_paused(request, true, err);
}

static bool post_resume(ApiRequest *request, Error *err)
{
    return set_paused(request, false, err);
}

static bool post_refresh(ApiRequest *request, Error *err)
{
    RefreshRequest refresh = { .table = request->captures[0] };
    const BodyMember members[] = {
        { "full", .flag = &refresh.full },
        { "no_data", .flag = &refresh.no_data },
        { "partition", .text = &refresh.partition },
        { "timeout", .duration_ms = &refresh.timeout_ms },
        { 0 },
    };
    return request_read(request, members, err) &&
           control_refresh(request->service, &refresh, err) && reply_json(request, json_object());
}

/* Waits for a table's build. The peer that has just defined the table calls this route. */
static bool post_build(ApiRequest *request, Error *err)
{
    int64_t timeout_ms = 0;
    bool refused = false;
    if (!request_read(
            request, (const BodyMember[]){ { "timeout", .duration_ms = &timeout_ms }, { 0 } }, err))
        return false;
    bool ok =
        control_await_build(request->service, request->captures[0], timeout_ms, &refused, err);
    json_t *reply =
        json_pack("{sb so*}", "refused", refused, "error", ok ? NULL : error_to_json(err));
    error_clear(err);
    return reply_json(request, reply);
}

static bool post_follow(ApiRequest *request, Error *err)
{
    return peers_follow(request->service, err) && reply_json(request, json_object());
}

/*
 * Whether to wait for a table. If the request names none, that is every table but the dormant ones,
 * which are not meant to refresh.
 */
static bool is_wanted(const json_t *summary, const json_t *tables, const Project *project)
{
    Error ignored = { 0 };
    bool wanted =
        json_array_size(tables) == 0 && !json_is_true(json_object_get(summary, "dormant"));
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const ProjectTable *table =
            project_table(project, json_string_value(json_array_get(tables, i)), &ignored);
        wanted |= table && strcmp(table->def.name.display, json_text_at(summary, "name", "")) == 0;
    }
    error_clear(&ignored);
    return wanted;
}

/* Asks each worker, this one included, to wait for the tables that it runs. */
static bool wait_at_owners(ApiRequest *request, const json_t *tables, int64_t timeout_ms,
                           Error *err)
{
    const json_t *all = request_keep(request, forward_describe_all(request, err));
    const json_t *list = json_object_get(all, "tables");
    const Project *project = request_project(request);
    json_t *tables_by_worker = request_keep(request, json_object()), *names;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *summary = json_array_get(list, i);
        const char *url = json_text_at(summary, "worker", NULL);
        if (!is_wanted(summary, tables, project))
            continue;
        if (!url)
            return error_set(err, SQLSTATE_ON_OTHER_WORKER,
                             "no worker of the cluster runs \"%s\" yet",
                             json_text_at(summary, "name", ""));
        if (!json_object_get(tables_by_worker, url))
            json_object_set_new(tables_by_worker, url, json_array());
        json_array_append(json_object_get(tables_by_worker, url), json_object_get(summary, "name"));
    }
    const char *url;
    json_object_foreach(tables_by_worker, url, names)
    {
        json_t *body = request_keep(request, json_pack("{sO sO*}", "tables", names, "timeout",
                                                       json_object_get(request->body, "timeout")));
        PeerCall call = {
            url, "POST", "/api/v1/wait", body, 2 * timeout_ms, .is_repeatable = true
        };
        if (!request_keep(request, peers_call(request->service, &call, err)))
            return false;
    }
    return all != NULL;
}

static bool wait_in_cluster(ApiRequest *request, const json_t *tables, int64_t timeout_ms,
                            Error *err)
{

    for (size_t i = 0; i < json_array_size(tables); i++) {
        if (!project_table(request_project(request), json_string_value(json_array_get(tables, i)),
                           err))
            return false;
    }
    int64_t deadline_ms =
        clock_steady_ms() + (timeout_ms ? timeout_ms : 2 * (int64_t)PEERS_HANDOVER_MS);
    while (!wait_at_owners(request, tables, timeout_ms, err)) {
        if (!peers_await_handover(request->service, deadline_ms, err))
            return false;
    }
    return true;
}

static bool post_wait(ApiRequest *request, Error *err)
{
    json_t *tables = NULL;
    int64_t timeout_ms = 0;
    const BodyMember members[] = {
        { "tables", .strings = &tables },
        { "timeout", .duration_ms = &timeout_ms },
        { 0 },
    };
    if (!request_read(request, members, err))
        return false;
    if (service_config(request->service)->cluster && !request_is_local(request))
        return wait_in_cluster(request, tables, timeout_ms, err) &&
               reply_json(request, json_object());
    size_t count = json_array_size(tables);
    const char **names = ARENA_NEW(&request->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = json_string_value(json_array_get(tables, i));
    return control_wait(request->service, names, count, timeout_ms, err) &&
           reply_json(request, json_object());
}

/*
 * Each worker of a cluster reads its own files. This one goes first, so that a mistake in files
 * that they share changes nothing anywhere.
 */
static bool post_reload(ApiRequest *request, Error *err)
{
    if (!request_read(request, (const BodyMember[]){ { 0 } }, err) ||
        !service_reload(request->service, err))
        return false;
    if (!service_config(request->service)->cluster || request_is_local(request))
        return reply_json(request, json_object());
    json_t *peers = request_keep(request, peers_list(request->service));
    for (size_t i = 0; i < json_array_size(peers); i++) {
        PeerCall call = { json_string_value(json_array_get(peers, i)), "POST", "/api/v1/reload",
                          .is_repeatable = true };
        if (!request_keep(request, peers_call(request->service, &call, err))) {
            error_context(err, "this worker has reloaded, but not the one at %s", call.url);
            return false;
        }
    }
    return reply_json(request, json_pack("{sO}", "peers", peers));
}

const Route routes_control[] = {
    { "POST", "/api/v1/tables/{name}/pause", post_pause, .needs_owner = true },
    { "POST", "/api/v1/tables/{name}/resume", post_resume, .needs_owner = true },
    { "POST", "/api/v1/tables/{name}/refresh", post_refresh, .needs_owner = true },
    { "POST", "/api/v1/tables/{name}/build", post_build, .needs_owner = true },
    { "POST", "/api/v1/follow", .handle = post_follow },
    { "POST", "/api/v1/wait", .handle = post_wait },
    { "POST", "/api/v1/reload", .handle = post_reload },
    { 0 },
};
