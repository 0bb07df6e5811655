/* For supervisors and load balancers, which have no token. /health is as Kafka Connect's. */
#include <microhttpd.h>

#include "route.h"

static bool get_liveness(Request *request, Error *err)
{
    (void)err;
    bool ready = service_is_ready(request->service);
    return reply_json(
        request,
        json_pack("{ss ss}", "status", ready ? "healthy" : "starting", "message",
                  ready ? "The worker is ready." : "The worker has not claimed its tables yet."));
}

static bool get_readiness(Request *request, Error *err)
{
    if (!service_is_ready(request->service))
        request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    return get_liveness(request, err);
}

const Route routes_health[] = {
    { "GET", "/health", get_readiness, .needs_no_token = true },
    { "GET", "/health/ready", get_readiness, .needs_no_token = true },
    { "GET", "/health/live", get_liveness, .needs_no_token = true },
    { 0 },
};
