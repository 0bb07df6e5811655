/*
 * The checks that a request must pass before its body is read. A failure sets the request's status,
 * or leaves it to follow from the error's SQLSTATE.
 */
#pragma once

#include "freshet/catalog/http.h"
#include "request.h"

/* Checks that the request is addressed to this listener, and that no other site's page made it. */
bool guard_origin(ApiRequest *request, const HttpConfig *http, const char *method, Error *err);

/* Checks that the request has the token, if one is configured. */
bool guard_token(ApiRequest *request, const HttpConfig *http, Error *err);

/* Checks that the body which the headers announce, if any, is JSON and is not too long. */
bool guard_body(ApiRequest *request, const HttpConfig *http, Error *err);

/* Checks the size alone, for a body whose length the headers did not give. */
bool guard_size(ApiRequest *request, const HttpConfig *http, size_t size, Error *err);
