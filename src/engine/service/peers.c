/*
 * Finds which worker of a cluster runs a source or table, and sends HTTP requests to it. The
 * workers share one bearer token, and trust each other's certificates.
 */
#include "freshet/engine/peers.h"

#include "definitions.h"
#include "engine/worker/cluster.h"
#include "freshet/base/clock.h"
#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/http.h"
#include "freshet/catalog/name.h"
#include "service_internal.h"

enum { RETRY_MS = 200 };

static bool is_defined(Service *service, Name name)
{
    Project *project = service_project(service);
    bool found = project_table_named(project, name) || project_source_named(project, name);
    project_free(project);
    return found;
}

static bool view_is_mine(const json_t *view, Name name)
{
    const json_t *mine = json_object_get(view, "mine");
    for (size_t i = 0; i < json_array_size(mine); i++) {
        if (strcmp(json_string_value(json_array_get(mine, i)), name.display) == 0)
            return true;
    }
    return false;
}

static bool find_owner(Service *service, Name name, Arena *arena, const char **url)
{
    json_t *view = cluster_view(service->cluster);
    bool is_mine = view_is_mine(view, name);
    const char *owner = json_text_at(json_object_get(view, "owners"), name.display, NULL);
    *url = owner && !is_mine ? arena_strdup(arena, owner) : NULL;
    json_decref(view);
    return is_mine || *url;
}

static bool try_at_owner(Service *service, Name name, OwnerTask *task, void *context, Error *err)
{
    Arena arena = { 0 };
    const char *url = NULL;
    bool has_owner =
        !service->cluster || !is_defined(service, name) || find_owner(service, name, &arena, &url);
    bool ok = has_owner ? task(context, url, err)
                        : error_set(err, SQLSTATE_ON_OTHER_WORKER,
                                    "no worker of the cluster runs \"%s\" yet", name.display);
    arena_free(&arena);
    return ok;
}

bool peers_run_at_owner(Service *service, Name name, OwnerTask *task, void *context, Error *err)
{
    return peers_run_at_owner_until(service, name, task, context, &service->stop, err);
}

bool peers_run_at_owner_until(Service *service, Name name, OwnerTask *task, void *context,
                              const atomic_bool *stop, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + PEERS_HANDOVER_MS;
    while (!try_at_owner(service, name, task, context, err)) {
        if (*stop || !peers_await_handover(service, deadline_ms, err))
            return false;
    }
    return true;
}

bool peers_await_handover(Service *service, int64_t deadline_ms, Error *err)
{
    if (!error_is(err, SQLSTATE_ON_OTHER_WORKER) || service->stop ||
        clock_steady_ms() >= deadline_ms)
        return false;
    error_clear(err);
    clock_sleep_ms(RETRY_MS);
    return true;
}

json_t *peers_list(Service *service)
{
    json_t *view = service->cluster ? cluster_view(service->cluster) : NULL;
    json_t *peers = json_incref(json_object_get(view, "peers"));
    json_decref(view);
    return peers ? peers : json_array();
}

static bool view_is_unassigned(const json_t *view, Name name)
{
    return !json_object_get(json_object_get(view, "owners"), name.display) &&
           !view_is_mine(view, name);
}

size_t peers_count_unassigned(Service *service)
{
    if (!service->cluster)
        return 0;
    Project *project = service_project(service);
    json_t *view = cluster_view(service->cluster);
    size_t count = 0;
    for (size_t i = 0; i < project->source_count; i++)
        count += view_is_unassigned(view, project->sources[i].name);
    for (size_t i = 0; i < project->table_count; i++)
        count +=
            !project->tables[i].hidden && view_is_unassigned(view, project->tables[i].def.name);
    json_decref(view);
    project_free(project);
    return count;
}

bool peers_send(Service *service, const PeerCall *call, int *status, Buf *reply, Error *err)
{
    const HttpConfig *http = service_config(service)->http;
    HttpClient *client = http_client_new(
        &(HttpOptions){ .bearer_token = http->token,
                        .ca_file = http->ca_file ? http->ca_file : http->certificate_file,
                        .direct = true,
                        .timeout_ms = call->timeout_ms,
                        .stop = call->stop ? call->stop : &service->stop });
    Buf url = { 0 }, body = { 0 };
    buf_printf(&url, "%s%s%clocal", call->url, call->path, strchr(call->path, '?') ? '&' : '?');
    if (call->body)
        json_put(&body, call->body, JSON_COMPACT);
    bool is_get = strcmp(call->method, "GET") == 0;
    bool ok = http_stream(client, call->method, buf_str(&url), is_get ? NULL : buf_str(&body),
                          call->receiver, status, reply, err);
    if (!ok && !(call->receiver && call->receiver->has_failed)) {
        bool may_repeat = is_get || call->is_repeatable || !http_was_sent(client);
        error_fill(err, may_repeat ? SQLSTATE_ON_OTHER_WORKER : SQLSTATE_CONNECTION_FAILURE,
                   "no answer from the worker at %s: %s", call->url, err->message);
    }
    buf_free(&url);
    buf_free(&body);
    http_client_free(client);
    return ok;
}

json_t *peers_call(Service *service, const PeerCall *call, Error *err)
{
    Buf reply = { 0 };
    int status = 0;
    json_t *answer = !peers_send(service, call, &status, &reply, err) ? NULL
                     : reply.len ? json_loadb(buf_str(&reply), reply.len, 0, NULL)
                                 : json_object();
    buf_free(&reply);
    if (answer && status / 100 == 2)
        return answer;
    if (!error_is_set(err) && !error_from_json(answer, err))
        error_fill(err, SQLSTATE_CONNECTION_FAILURE, "the worker at %s answers with status %d",
                   call->url, status);
    json_decref(answer);
    return NULL;
}

bool peers_follow(Service *service, Error *err)
{
    if (!service_lock_locally(service, err))
        return false;
    bool ok = definitions_reload_stored(service, err);
    service_unlock_locally(service);
    return ok;
}
