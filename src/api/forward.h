/* In a cluster, a request about a source or a table is answered by the worker that runs it. */
#pragma once

#include "request.h"

/*
 * Whether the request came from a peer or from this process. It must then be answered here, and for
 * this worker alone.
 */
bool request_is_local(ApiRequest *request);

/* Runs the route's handler, or forwards the request to the worker that runs what the path names. */
bool forward_or_handle(ApiRequest *request, Error *err);

/*
 * The same report as describe_all, but each source's and table's summary comes from the worker that
 * runs it.
 */
json_t *forward_describe_all(ApiRequest *request, Error *err);
