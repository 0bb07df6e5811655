/* Kafka Connect's routes for the worker itself. There is one logger, "root". */
#include <microhttpd.h>

#include "api/forward.h"
#include "api/route.h"
#include "config.h"
#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/engine/peers.h"
#include "freshet/kafka/blocking_reader.h"
#include <strings.h>

/* Tools choose which features to offer by this version. All the routes of that release are here. */
#define CONNECT_VERSION "3.8.0"

enum { PEER_TIMEOUT_MS = 3000 };

static bool get_root(ApiRequest *request, Error *err)
{
    BlockingReader *reader =
        blocking_reader_new(&service_config(request->service)->kafka, NULL, err);
    if (!reader)
        return false;
    const char *id = blocking_reader_cluster_id(reader, &request->arena);
    blocking_reader_free(reader);
    return reply_json(request,
                      json_pack("{ss ss so}", "version", CONNECT_VERSION, "commit",
                                "freshet-" PACKAGE_VERSION, "kafka_cluster_id", json_text(id)));
}

static json_t *describe_logger(void)
{
    static const char *const names[] = {
        [LOG_INFO] = "INFO", [LOG_WARNING] = "WARN", [LOG_ERROR] = "ERROR"
    };
    int64_t changed_ms;
    LogLevel level = log_level(&changed_ms);
    return json_pack("{ss so}", "level", names[level], "last_modified",
                     changed_ms ? json_integer(changed_ms) : json_null());
}

static bool get_loggers(ApiRequest *request, Error *err)
{
    (void)err;
    return reply_json(request, json_pack("{so}", "root", describe_logger()));
}

static bool is_root(const ApiRequest *request)
{
    return strcasecmp(request->captures[0], "root") == 0;
}

static bool get_logger(ApiRequest *request, Error *err)
{
    return is_root(request)
               ? reply_json(request, describe_logger())
               : error_set(err, SQLSTATE_UNDEFINED_TABLE, "the only logger is \"root\"");
}

static bool forward_to_peers(ApiRequest *request, Error *err)
{
    json_t *peers = request_keep(request, peers_list(request->service));
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(peers); i++)
        ok = request_keep(request,
                          peers_call(request->service,
                                     &(PeerCall){ json_string_value(json_array_get(peers, i)),
                                                  "PUT", request->path, request->body,
                                                  .timeout_ms = PEER_TIMEOUT_MS },
                                     err)) != NULL;
    return ok;
}

/* A name other than "root" is taken for a Java package, and changes no logger. */
static bool put_logger(ApiRequest *request, Error *err)
{
    const char *name = "", *scope = request_query(request, "scope");
    LogLevel level;
    if (!request_read(request,
                      (const BodyMember[]){ { "level", .required = true, .text = &name }, { 0 } },
                      err))
        return false;
    if (!log_parse_level(name, &level, err)) {
        request->status = MHD_HTTP_NOT_FOUND;
        return false;
    }
    if (is_root(request))
        log_set_level(level);
    if (scope && strcasecmp(scope, "cluster") == 0)
        return forward_to_peers(request, err) && reply_empty(request, MHD_HTTP_NO_CONTENT);
    return reply_json(request, json_pack("[s*]", is_root(request) ? "root" : NULL));
}

const Route routes_admin[] = {
    { "GET", "/", .handle = get_root },
    { "GET", "/admin/loggers", .handle = get_loggers },
    { "GET", "/admin/loggers/{name}", .handle = get_logger },
    { "PUT", "/admin/loggers/{name}", .handle = put_logger },
    { 0 },
};
