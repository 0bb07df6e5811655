/*
 * The health routes, for supervisors, load balancers and monitors. They need no token, so they
 * reveal no names and no reasons. The replies have the shape of Kafka Connect's /health.
 */
#include <microhttpd.h>

#include "freshet/engine/describe.h"
#include "freshet/engine/peers.h"
#include "route.h"

static bool get_liveness(ApiRequest *request, Error *err)
{
    (void)err;
    bool ready = service_is_ready(request->service);
    return reply_json(
        request,
        json_pack("{ss ss}", "status", ready ? "healthy" : "starting", "message",
                  ready ? "The worker is ready." : "The worker has not claimed its tables yet."));
}

static bool get_readiness(ApiRequest *request, Error *err)
{
    if (!service_is_ready(request->service))
        request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    return get_liveness(request, err);
}

static bool is_everything_healthy(ApiRequest *request)
{
    Error err = { 0 };
    const json_t *health = request_keep(request, describe_health(request->service, &err));
    error_clear(&err);
    return json_is_true(json_object_get(json_object_get(health, "worker"), "healthy")) &&
           json_integer_value(json_object_get(health, "unwell")) == 0 &&
           peers_count_unassigned(request->service) == 0;
}

static bool get_health(ApiRequest *request, Error *err)
{
    if (!service_is_ready(request->service) || is_everything_healthy(request))
        return get_readiness(request, err);
    request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    return reply_json(request, json_pack("{ss ss}", "status", "unhealthy", "message",
                                         "The worker, a source or a table is unwell, or late. "
                                         "freshet status says which, and why."));
}

const Route routes_health[] = {
    { "GET", "/health", get_health, .needs_no_token = true },
    { "GET", "/health/ready", get_readiness, .needs_no_token = true },
    { "GET", "/health/live", get_liveness, .needs_no_token = true },
    { 0 },
};
