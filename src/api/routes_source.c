/* The routes that repair a source. Each reply has a "message" for the user. */
#include "freshet/base/json_text.h"
#include "freshet/engine/repair.h"
#include "route.h"

static bool reply_message(ApiRequest *request, const char *outcome)
{
    const char *text =
        arena_printf(&request->arena, "source \"%s\" %s", request->captures[0], outcome);
    return reply_json(request, json_pack("{so}", "message", json_text(text)));
}

static bool post_bootstrap(ApiRequest *request, Error *err)
{
    BootstrapRequest bootstrap = { .source = request->captures[0],
                                   .untrusted = request->connection != NULL };
    const BodyMember members[] = {
        { "from", .text = &bootstrap.conninfo },
        { "password", .text = &bootstrap.password },
        { "table", .text = &bootstrap.table },
        { 0 },
    };
    uint64_t count;
    return request_read(request, members, err) &&
           repair_bootstrap(request->service, &bootstrap, &count, err) &&
           reply_message(request, arena_printf(&request->arena, "is filled with %llu rows",
                                               (unsigned long long)count));
}

static bool post_resync(ApiRequest *request, Error *err)
{
    ResyncRequest resync = { .source = request->captures[0] };
    const BodyMember members[] = {
        { "table", .text = &resync.table },
        { "signal_topic", .text = &resync.signal_topic },
        { "notification_topic", .text = &resync.notification_topic },
        { "incremental", .flag = &resync.incremental },
        { "wait", .flag = &resync.wait },
        { "finished", .flag = &resync.finished },
        { "empty", .flag = &resync.empty },
        { "cancel", .flag = &resync.cancel },
        { 0 },
    };
    bool whole;
    return request_read(request, members, err) &&
           repair_resync(request->service, &resync, &whole, err) &&
           reply_message(request, whole           ? "is whole"
                                  : resync.cancel ? "no longer waits for a snapshot"
                                                  : "is waiting for a snapshot");
}

static bool post_skip(ApiRequest *request, Error *err)
{
    const char *place = NULL;
    const BodyMember members[] = { { "place", .required = true, .text = &place }, { 0 } };
    return request_read(request, members, err) &&
           repair_skip(request->service, request->captures[0], place, err) &&
           reply_message(request, "has passed over it");
}

static bool post_forget(ApiRequest *request, Error *err)
{
    uint64_t count;
    return request_read(request, (const BodyMember[]){ { 0 } }, err) &&
           repair_forget_skipped(request->service, request->captures[0], &count, err) &&
           reply_message(request, arena_printf(&request->arena, "has forgotten %llu skipped events",
                                               (unsigned long long)count));
}

static bool post_accept(ApiRequest *request, Error *err)
{
    bool was_held;
    return request_read(request, (const BodyMember[]){ { 0 } }, err) &&
           repair_accept(request->service, request->captures[0], &was_held, err) &&
           reply_message(request, was_held ? "goes on as it is" : "was not in doubt");
}

const Route routes_source[] = {
    { "POST", "/api/v1/sources/{name}/bootstrap", post_bootstrap, .needs_owner = true },
    { "POST", "/api/v1/sources/{name}/resync", post_resync, .needs_owner = true },
    { "POST", "/api/v1/sources/{name}/skip", post_skip, .needs_owner = true },
    { "POST", "/api/v1/sources/{name}/forget", post_forget, .needs_owner = true },
    { "POST", "/api/v1/sources/{name}/accept", post_accept, .needs_owner = true },
    { 0 },
};
