/*
 * The health routes, for supervisors, load balancers and monitors. They need no token, so they
 * reveal no names, and no reason but a stuck engine. The replies have the shape of Kafka Connect's
 * /health.
 */
#include <microhttpd.h>

#include "freshet/engine/describe.h"
#include "freshet/engine/peers.h"
#include "route.h"

/* A restart costs more than a pause that ends by itself, such as one of a network disk. */
enum { RESTART_WHEN_STUCK_MS = 60 * 1000 };

static bool reply_unhealthy(ApiRequest *request, const char *message)
{
    request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    return reply_json(request, json_pack("{ss ss}", "status", "unhealthy", "message", message));
}

/* Returns whether the engine has been stuck for longer than `limit_ms`, and then has replied. */
static bool reply_if_stuck(ApiRequest *request, int64_t limit_ms)
{
    Error reason = { 0 };
    bool is_stuck = service_stuck_ms(request->service, &reason) > limit_ms;
    if (is_stuck)
        reply_unhealthy(request, reason.message);
    error_clear(&reason);
    return is_stuck;
}

static bool reply_with_readiness(ApiRequest *request)
{
    bool ready = service_is_ready(request->service);
    return reply_json(
        request,
        json_pack("{ss ss}", "status", ready ? "healthy" : "starting", "message",
                  ready ? "The worker is ready." : "The worker has not claimed its tables yet."));
}

static bool get_liveness(ApiRequest *request, Error *err)
{
    (void)err;
    return reply_if_stuck(request, RESTART_WHEN_STUCK_MS) || reply_with_readiness(request);
}

static bool get_readiness(ApiRequest *request, Error *err)
{
    (void)err;
    if (!service_is_ready(request->service))
        request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    return reply_with_readiness(request);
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
    return reply_if_stuck(request, 0) ||
           reply_unhealthy(request, "The worker, a source or a table is unwell, or late. "
                                    "freshet status says which, and why.");
}

const Route routes_health[] = {
    { "GET", "/health", get_health, .needs_no_token = true },
    { "GET", "/health/ready", get_readiness, .needs_no_token = true },
    { "GET", "/health/live", get_liveness, .needs_no_token = true },
    { 0 },
};
