/* For supervisors and load balancers, which have no token. */
#include <microhttpd.h>

#include "route.h"

static bool get_health(Request *request, Error *err)
{
    (void)err;
    bool ready = service_is_ready(request->service);
    return reply_json(request,
                      json_pack("{ss sb}", "status", ready ? "ok" : "starting", "ready", ready));
}

static bool get_readiness(Request *request, Error *err)
{
    if (service_is_ready(request->service))
        return get_health(request, err);
    request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    return error_set(err, SQLSTATE_WRONG_STATE, "the worker has not claimed its tables yet");
}

const Route routes_health[] = {
    { "GET", "/health", get_health, .needs_no_token = true },
    { "GET", "/health/ready", get_readiness, .needs_no_token = true },
    { 0 },
};
