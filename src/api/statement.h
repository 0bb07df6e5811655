/* Answers a request with the result of a SQL statement. */
#pragma once

#include "request.h"

/*
 * Runs the statement. A query's rows are streamed, and it is cancelled if the client goes away. The
 * reply includes `settings` as the statement leaves them. They may be NULL, and are then left out.
 */
bool reply_statement(ApiRequest *request, const char *sql, json_t *settings, Error *err);
