/* The request that a handler is given, and the functions with which it reads and answers it. */
#pragma once

#include <stdatomic.h>

#include "freshet/base/json_text.h"
#include "freshet/engine/service.h"

enum { REQUEST_MAX_CAPTURES = 4 };

typedef struct ApiRequest {
    Service *service;
    Arena arena; /* lasts until the reply is sent */
    /* What the route's "{...}" segments and "*" matched, in order, decoded. Valid UTF-8. */
    const char *captures[REQUEST_MAX_CAPTURES];
    json_t *body; /* an object; an empty one if nothing was sent */

    /* 0 for the default: 200, or after a failure the status that suits the error's SQLSTATE. */
    unsigned status;
    const char *content_type;
    Buf reply;
    const char *location; /* the Location header, or NULL */

    /* The server and the router set these. */
    struct MHD_Connection *connection;
    struct ReplyStream *stream; /* NULL if there is no connection */
    atomic_size_t *query_count;
    const char *path; /* still escaped */
    const struct Route *route;
    const char *allow; /* the methods that the path takes, for a 405 */
    Buf upload;
    size_t upload_size;
    bool refused_early;
} ApiRequest;

/* The value of a header, or NULL. */
const char *request_header(const ApiRequest *request, const char *name);

/* A parameter of the URL, decoded; NULL if it is absent. */
const char *request_query(ApiRequest *request, const char *name);

/* Reads a parameter as a whole number up to `max`. Leaves `*out` alone if it is absent. */
bool request_query_count(ApiRequest *request, const char *name, size_t max, size_t *out,
                         Error *err);

/*
 * A member of the JSON body, and where its value goes. Set exactly one of the pointers. Its
 * variable is left alone if the member is absent or null. Strings and JSON values are borrowed from
 * the request.
 */
typedef struct BodyMember {
    const char *name;
    bool required;
    const char **text;
    bool *flag;
    int64_t *integer;
    int64_t *duration_ms; /* sent as "30 seconds" */
    json_t **strings;     /* an array of strings */
    json_t **object;
} BodyMember;

/*
 * Reads the body. `members` ends with a zeroed entry. A body with any other member is refused, and
 * the error suggests the nearest name.
 */
bool request_read(const ApiRequest *request, const BodyMember *members, Error *err);

/*
 * What these return is valid as long as the request. The second takes over `value`, which may be
 * NULL.
 */
const Project *request_project(ApiRequest *request);
json_t *request_keep(ApiRequest *request, json_t *value);

/* Replies with a status and no body. Returns true. */
bool reply_empty(ApiRequest *request, unsigned status);

/* Takes over `value`. Returns false for NULL, so that it can wrap a call that may fail. */
bool reply_json(ApiRequest *request, json_t *value);

/* Replies with the error. Kafka Connect's clients find their "error_code" and "message" in it. */
void reply_error(ApiRequest *request, const Error *err);
