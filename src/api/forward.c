/* Forwards a request to a peer, and merges the peers' status reports. */
#include "forward.h"

#include <microhttpd.h>

#include "api/connect/connector.h"

#include "freshet/base/json_text.h"
#include "freshet/engine/describe.h"
#include "freshet/engine/peers.h"
#include "route.h"

enum { READ_TIMEOUT_MS = PEERS_HANDOVER_MS / 3, STATUS_TIMEOUT_MS = 3000 };

bool request_is_local(ApiRequest *request)
{
    return !request->connection || request_query(request, "local");
}

static enum MHD_Result add_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    Buf *path = context;
    buf_printf(path, "%c%s=%s", memchr(path->data, '?', path->len) ? '&' : '?', name,
               value ? value : "");
    return MHD_YES;
}

static bool send_to_peer(ApiRequest *request, const char *url, Error *err)
{
    Buf path = { 0 };
    buf_put_str(&path, request->path);
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_argument, &path);
    const char *method = request->route->method;
    PeerCall call = { url, method, buf_str(&path), request->body,
                      .timeout_ms = strcmp(method, "GET") == 0 ? READ_TIMEOUT_MS : 0 };
    int status = 0;
    bool ok = peers_send(request->service, &call, &status, &request->reply, err);
    buf_free(&path);
    json_t *refusal = status == MHD_HTTP_CONFLICT
                          ? json_loadb(buf_str(&request->reply), request->reply.len, 0, NULL)
                          : NULL;
    if (strcmp(json_text_at(refusal, "sqlstate", ""), SQLSTATE_ON_OTHER_WORKER) == 0)
        ok = !error_from_json(refusal, err);
    json_decref(refusal);
    request->status = ok ? (unsigned)status : 0;
    request->content_type = request->reply.len ? "application/json" : NULL;
    return ok;
}

static bool answer(void *context, const char *url, Error *err)
{
    ApiRequest *request = context;
    return url ? send_to_peer(request, url, err) : request->route->handle(request, err);
}

/* The source or table that the path names; zeroed if there is none. */
static Name find_named_relation(ApiRequest *request)
{
    const Project *project = request_project(request);
    const char *typed = request->captures[0];
    Error ignored = { 0 };
    const RawDef *raw_def = connector_find(project, typed);
    const SourceDef *source = project_source(project, typed, &ignored);
    const ProjectTable *table = project_table(project, typed, &ignored);
    error_clear(&ignored);
    return source ? source->name : table ? table->def.name : raw_def ? raw_def->name : (Name){ 0 };
}

bool forward_or_handle(ApiRequest *request, Error *err)
{
    bool may_forward = request->route->needs_owner && service_config(request->service)->cluster &&
                       !request_is_local(request);
    Name relation = may_forward ? find_named_relation(request) : (Name){ 0 };
    return relation.name ? peers_run_at_owner(request->service, relation, answer, request, err)
                         : request->route->handle(request, err);
}

static void merge_summaries(json_t *ours, const json_t *theirs)
{
    for (size_t i = 0; i < json_array_size(theirs); i++) {
        json_t *summary = json_array_get(theirs, i);
        for (size_t n = 0; json_text_at(summary, "worker", NULL) && n < json_array_size(ours);
             n++) {
            if (json_equal(json_object_get(json_array_get(ours, n), "name"),
                           json_object_get(summary, "name")))
                json_array_set(ours, n, summary);
        }
    }
}

/* The merged report calls the worker healthy only if all the cluster's workers are. */
static void merge_worker_health(json_t *ours, const json_t *theirs, const char *url)
{
    const char *reason = json_text_at(theirs, "reason", NULL);
    if (!reason || !json_is_true(json_object_get(ours, "healthy")))
        return;
    json_object_update_existing(ours, (json_t *)theirs);
    json_object_set_new(ours, "reason", json_sprintf("at %s: %s", url, reason));
}

json_t *forward_describe_all(ApiRequest *request, Error *err)
{
    json_t *all = describe_all(request->service, err);
    json_t *peers = all && !request_is_local(request) ? peers_list(request->service) : NULL;
    for (size_t i = 0; i < json_array_size(peers); i++) {
        Error ignored = { 0 };
        PeerCall call = { json_string_value(json_array_get(peers, i)), "GET", "/api/v1/status",
                          .timeout_ms = STATUS_TIMEOUT_MS };
        json_t *theirs = peers_call(request->service, &call, &ignored);
        merge_summaries(json_object_get(all, "sources"), json_object_get(theirs, "sources"));
        merge_summaries(json_object_get(all, "tables"), json_object_get(theirs, "tables"));
        merge_worker_health(json_object_get(all, "worker"), json_object_get(theirs, "worker"),
                            call.url);
        json_decref(theirs);
        error_clear(&ignored);
    }
    json_decref(peers);
    return all;
}
