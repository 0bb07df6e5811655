/* The web console's files, which are compiled in. They hold nothing of a deployment's. */
#include <microhttpd.h>

#include "route.h"

typedef struct Asset {
    const char *name;
    const char *text;
} Asset;

static const Asset assets[] = {
#include "console.inc"
};

static const char *content_type_of(const char *name)
{
    const char *ending = strrchr(name, '.');
    return strcmp(ending, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(ending, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(ending, ".svg") == 0 ? "image/svg+xml"
                                         : "text/html; charset=utf-8";
}

static bool get_asset(Request *request, Error *err)
{
    const char *name = *request->captures[0] ? request->captures[0] : "index.html";
    for (const Asset *asset = assets; asset < assets + COUNT_OF(assets); asset++) {
        if (strcmp(asset->name, name) == 0) {
            request->content_type = content_type_of(name);
            buf_put_str(&request->reply, asset->text);
            return true;
        }
    }
    return error_set(err, SQLSTATE_UNDEFINED_TABLE, "the console has no file \"%.80s\"", name);
}

/* The files name each other relatively, so that a proxy can serve them under any prefix. */
static bool add_slash(Request *request, Error *err)
{
    (void)err;
    request->location = "ui/";
    return reply_nothing(request, MHD_HTTP_MOVED_PERMANENTLY);
}

const Route routes_console[] = {
    { "GET", "/ui/*", get_asset, .needs_no_token = true },
    { "GET", "/ui", add_slash, .needs_no_token = true },
    { 0 },
};
