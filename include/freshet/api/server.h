/* The HTTP listener. Each connection has a thread, so a handler may block. */
#pragma once

#include "freshet/engine/service.h"

typedef struct Server Server;

/* Listens as the service's `http` settings say, which must be there. */
Server *server_start(Service *service, Error *err);

/* Waits for the handlers, so call service_stop first. Takes NULL. */
void server_stop(Server *server);
