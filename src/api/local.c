/* Finds a route and runs its handler in the calling thread, without a connection or the guards. */
#include "freshet/api/local.h"

#include "route.h"

json_t *api_post_locally(Service *service, const char *path, json_t *body, Error *err)
{
    ApiRequest request = { .service = service, .body = body };
    bool ok = route_find(&request, "POST", path, err) && request.route->handle(&request, err);
    json_t *reply = ok ? json_loadb(buf_str(&request.reply), request.reply.len, 0, NULL) : NULL;
    buf_free(&request.reply);
    arena_free(&request.arena);
    return reply;
}
