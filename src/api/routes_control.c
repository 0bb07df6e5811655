/* Pausing, resuming, refreshing and waiting. Each replies once it is done. */
#include "freshet/engine/control.h"
#include "route.h"

static bool set_paused(Request *request, bool paused, Error *err)
{
    return request_read(request, (const Member[]){ { 0 } }, err) &&
           control_pause(request->service, request->captures[0], paused, err) &&
           reply_json(request, json_object());
}

static bool post_pause(Request *request, Error *err)
{
    return set_paused(request, true, err);
}

static bool post_resume(Request *request, Error *err)
{
    return set_paused(request, false, err);
}

static bool post_refresh(Request *request, Error *err)
{
    RefreshRequest refresh = { .table = request->captures[0] };
    const Member members[] = {
        { "full", .flag = &refresh.full },
        { "no_data", .flag = &refresh.no_data },
        { "partition", .text = &refresh.partition },
        { "timeout", .duration_ms = &refresh.timeout_ms },
        { 0 },
    };
    return request_read(request, members, err) &&
           control_refresh(request->service, &refresh, err) && reply_json(request, json_object());
}

static bool post_wait(Request *request, Error *err)
{
    json_t *tables = NULL;
    int64_t timeout_ms = 0;
    const Member members[] = {
        { "tables", .strings = &tables },
        { "timeout", .duration_ms = &timeout_ms },
        { 0 },
    };
    if (!request_read(request, members, err))
        return false;
    size_t count = json_array_size(tables);
    const char **names = ARENA_NEW(&request->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = json_string_value(json_array_get(tables, i));
    return control_wait(request->service, names, count, timeout_ms, err) &&
           reply_json(request, json_object());
}

static bool post_reload(Request *request, Error *err)
{
    return request_read(request, (const Member[]){ { 0 } }, err) &&
           service_reload(request->service, err) && reply_json(request, json_object());
}

const Route routes_control[] = {
    { "POST", "/api/v1/tables/{name}/pause", .handle = post_pause },
    { "POST", "/api/v1/tables/{name}/resume", .handle = post_resume },
    { "POST", "/api/v1/tables/{name}/refresh", .handle = post_refresh },
    { "POST", "/api/v1/wait", .handle = post_wait },
    { "POST", "/api/v1/reload", .handle = post_reload },
    { 0 },
};
