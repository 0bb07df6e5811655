/*
 * Serves the web console's files, which are compiled in. They need no token, since they hold
 * nothing about the deployment.
 */
#include <microhttpd.h>

#include "route.h"

typedef struct ConsoleFile {
    const char *name;
    const char *text;
} ConsoleFile;

static const ConsoleFile files[] = {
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

static bool get_file(ApiRequest *request, Error *err)
{
    const char *name = *request->captures[0] ? request->captures[0] : "index.html";
    for (const ConsoleFile *file = files; file < files + COUNT_OF(files); file++) {
        if (strcmp(file->name, name) == 0) {
            request->content_type = content_type_of(name);
            buf_put_str(&request->reply, file->text);
            return true;
        }
    }
    return error_set(err, SQLSTATE_UNDEFINED_TABLE, "the console has no file \"%.80s\"", name);
}

/*
 * Redirects /ui to /ui/. The files refer to each other by relative URLs, so that a proxy can serve
 * them under any prefix.
 */
static bool add_slash(ApiRequest *request, Error *err)
{
    (void)err;
    request->location = "ui/";
    return reply_empty(request, MHD_HTTP_MOVED_PERMANENTLY);
}

const Route routes_console[] = {
    { "GET", "/ui/*", get_file, .needs_no_token = true },
    { "GET", "/ui", add_slash, .needs_no_token = true },
    { 0 },
};
