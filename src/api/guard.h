/* What a request must show before its body is read. Each failure sets the request's status. */
#pragma once

#include "freshet/catalog/http.h"
#include "request.h"

/* That it is meant for this listener, and that no other site's page made it. */
bool guard_origin(Request *request, const HttpConfig *http, const char *method, Error *err);

/* That it has the token, if one is set. */
bool guard_token(Request *request, const HttpConfig *http, Error *err);

/* That the body it announces, if any, is JSON and is not too long. */
bool guard_body(Request *request, const HttpConfig *http, Error *err);

bool guard_size(Request *request, const HttpConfig *http, size_t size, Error *err);
