/* Matches a request's method and path against the tables of routes. */
#include "route.h"

#include <microhttpd.h>

#include "freshet/types/utf8.h"

static const Route *const tables[] = {
    routes_admin,   routes_connectors, routes_metrics, routes_plugins, routes_tasks, routes_check,
    routes_control, routes_health,     routes_read,    routes_source,  routes_sql,   routes_console,
};

typedef struct RouteMatch {
    Bytes captures[REQUEST_MAX_CAPTURES];
    size_t count;
} RouteMatch;

static bool matches(const char *pattern, const char *path, RouteMatch *match)
{
    *match = (RouteMatch){ 0 };
    while (*pattern == '/' && *path == '/') {
        pattern++;
        path++;
        Bytes wanted = bytes_of(pattern, strcspn(pattern, "/"));
        Bytes given = bytes_of(path, *pattern == '*' ? strlen(path) : strcspn(path, "/"));
        if (*pattern == '*' || (*pattern == '{' && given.len))
            match->captures[match->count++] = given;
        else if (!bytes_equal(wanted, given))
            return false;
        pattern += wanted.len;
        path += given.len;
    }
    return !*pattern && (!*path || strcmp(path, "/") == 0);
}

/* Segments are decoded only now, so that a name may hold an escaped slash. */
static bool take_captures(ApiRequest *request, const RouteMatch *match, Error *err)
{
    for (size_t i = 0; i < match->count; i++) {
        char *text = arena_string(&request->arena, match->captures[i]);
        if (!utf8_check(bytes_of(text, MHD_http_unescape(text)), err))
            return false;
        request->captures[i] = text;
    }
    return true;
}

bool route_find(ApiRequest *request, const char *method, const char *path, Error *err)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    const char *others = NULL;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Route *route = tables[i]; route->path; route++) {
            RouteMatch match;
            if (!matches(route->path, path, &match))
                continue;
            if (strcmp(route->method, wanted) == 0) {
                request->route = route;
                request->path = arena_strdup(&request->arena, path);
                return take_captures(request, &match, err);
            }
            others = others ? arena_printf(&request->arena, "%s, %s", others, route->method)
                            : route->method;
        }
    }
    request->allow = others;
    request->status = others ? MHD_HTTP_METHOD_NOT_ALLOWED : MHD_HTTP_NOT_FOUND;
    if (others)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "%.200s takes %s, not %.20s", path,
                         others, method);
    return error_set(err, SQLSTATE_UNDEFINED_OBJECT, "there is no route %.200s", path);
}
