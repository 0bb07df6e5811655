/* Workers of one cluster share their token and trust each other's certificates. */
#include "freshet/engine/peers.h"

#include "cluster.h"
#include "definitions.h"
#include "freshet/base/clock.h"
#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/http.h"
#include "freshet/catalog/name.h"
#include "serving.h"

enum { HANDOVER_MS = 30000, LOOK_INTERVAL_MS = 100 };

static bool is_defined(Service *service, Name name)
{
    Project *project = service_project(service);
    bool found = false;
    for (size_t i = 0; i < project->source_count; i++)
        found |= name_equal(project->sources[i].name, name);
    for (size_t i = 0; i < project->table_count; i++)
        found |= name_equal(project->tables[i].def.name, name);
    project_free(project);
    return found;
}

static bool look_for_owner(Service *service, Name name, Arena *arena, const char **url)
{
    json_t *view = cluster_view(service->cluster);
    const json_t *mine = json_object_get(view, "mine");
    bool is_mine = false;
    for (size_t i = 0; i < json_array_size(mine); i++)
        is_mine |= strcmp(json_string_value(json_array_get(mine, i)), name.display) == 0;
    const char *owner = json_text_at(json_object_get(view, "owners"), name.display, NULL);
    *url = owner && !is_mine ? arena_strdup(arena, owner) : NULL;
    json_decref(view);
    return is_mine || *url;
}

bool peers_find_owner(Service *service, Name name, Arena *arena, const char **url, Error *err)
{
    *url = NULL;
    int64_t deadline_ms = clock_steady_ms() + HANDOVER_MS;
    while (service->cluster && is_defined(service, name) &&
           !look_for_owner(service, name, arena, url)) {
        if (service->stop || clock_steady_ms() >= deadline_ms)
            return error_set(err, SQLSTATE_OBJECT_IN_USE,
                             "no worker of the cluster runs \"%s\" yet", name.display);
        clock_sleep_ms(LOOK_INTERVAL_MS);
    }
    return true;
}

json_t *peers_list(Service *service)
{
    json_t *view = service->cluster ? cluster_view(service->cluster) : NULL;
    json_t *peers = json_incref(json_object_get(view, "peers"));
    json_decref(view);
    return peers ? peers : json_array();
}

bool peers_send(Service *service, const PeerCall *call, int *status, Buf *reply, Error *err)
{
    const HttpConfig *http = service_config(service)->http;
    HttpClient *client = http_client_new(
        &(HttpOptions){ .bearer_token = http->token,
                        .ca_file = http->ca_file ? http->ca_file : http->certificate_file,
                        .direct = true,
                        .timeout_ms = call->timeout_ms,
                        .stop = &service->stop });
    Buf url = { 0 }, body = { 0 };
    buf_printf(&url, "%s%s%clocal", call->url, call->path, strchr(call->path, '?') ? '&' : '?');
    if (call->body)
        json_put(&body, call->body, JSON_COMPACT);
    bool ok =
        http_request(client, call->method, buf_str(&url),
                     strcmp(call->method, "GET") == 0 ? NULL : buf_str(&body), status, reply, err);
    if (!ok)
        error_context(err, "cannot reach the worker at %s", call->url);
    buf_free(&url);
    buf_free(&body);
    http_client_free(client);
    return ok;
}

json_t *peers_call(Service *service, const PeerCall *call, Error *err)
{
    Buf reply = { 0 };
    int status = 0;
    json_t *answer = peers_send(service, call, &status, &reply, err)
                         ? json_loadb(buf_str(&reply), reply.len, 0, NULL)
                         : NULL;
    buf_free(&reply);
    if (answer && status == 200)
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
    bool ok = definitions_follow(service, err);
    service_unlock_locally(service);
    return ok;
}
