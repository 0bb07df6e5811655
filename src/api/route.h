/* A route is a row. Each file of handlers has a table of them, and route.c lists the tables. */
#pragma once

#include "request.h"

typedef struct Route {
    const char *method; /* "GET" serves HEAD too, and must change nothing */
    /* A segment in braces matches any one segment; a last segment "*" matches all that is left. */
    const char *path;
    bool (*handle)(Request *request, Error *err);
    bool needs_no_token; /* so it must tell nothing about tables or settings */
    bool needs_owner;    /* its first capture names a source or table, whose worker must answer */
} Route;

/* Each ends with a zeroed row. */
extern const Route routes_admin[];
extern const Route routes_check[];
extern const Route routes_connectors[];
extern const Route routes_console[];
extern const Route routes_metrics[];
extern const Route routes_plugins[];
extern const Route routes_tasks[];
extern const Route routes_control[];
extern const Route routes_health[];
extern const Route routes_read[];
extern const Route routes_source[];
extern const Route routes_sql[];

/* Sets the request's route and captures from a path that is still escaped; or fails as 404 or 405.
 */
bool route_find(Request *request, const char *method, const char *path, Error *err);
