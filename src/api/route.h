/*
 * A route maps a method and a path to a handler. Each routes_*.c file has a table of routes, and
 * route.c lists those tables.
 */
#pragma once

#include "request.h"

typedef struct Route {
    const char *method; /* "GET" serves HEAD too, and must change nothing */
    /* A segment in braces matches any one segment; a last segment "*" matches all that is left. */
    const char *path;
    bool (*handle)(ApiRequest *request, Error *err);
    bool needs_no_token; /* the reply must then reveal nothing about tables or settings */
    bool needs_owner;    /* the worker that runs what the first capture names must answer */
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

/*
 * Sets the request's route and captures from a path that is still escaped. Fails with status 404 or
 * 405 if no route matches.
 */
bool route_find(ApiRequest *request, const char *method, const char *path, Error *err);
