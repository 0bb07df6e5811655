/* The HTTP listener. Each connection has a thread, so a handler may block. */
#pragma once

#include "freshet/engine/service.h"

typedef struct Server Server;

/* Starts listening. The service's configuration must have an `http` group. */
Server *server_start(Service *service, Error *err);

/* Waits for the running handlers, so call service_stop first. `server` may be NULL. */
void server_stop(Server *server);
