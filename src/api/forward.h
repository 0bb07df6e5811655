/* In a cluster, a request about a source or a table is answered by the worker that runs it. */
#pragma once

#include "request.h"

/* Whether a peer has sent it, so that it must be answered here, and for this worker alone. */
bool request_is_local(Request *request);

/* Runs the route's handler, or has the owner of what the path names run it. */
bool forward_or_handle(Request *request, Error *err);

/* What describe_all gives, with each summary taken from the worker that runs its subject. */
json_t *forward_describe_all(Request *request, Error *err);
