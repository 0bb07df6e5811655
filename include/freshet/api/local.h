/* Calls the API's routes without HTTP, for a command that runs a service in its own process. */
#pragma once

#include "freshet/base/json_text.h"
#include "freshet/engine/service.h"

/* `path` is escaped as in a URL, and `body` is borrowed. The request has a NULL `connection`. */
json_t *api_post_locally(Service *service, const char *path, json_t *body, Error *err);
