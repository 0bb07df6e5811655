/* What a handler is given, and how it answers. */
#pragma once

#include "freshet/base/json_text.h"
#include "freshet/engine/service.h"

enum { REQUEST_MAX_CAPTURES = 4 };

typedef struct Request {
    Service *service;
    Arena arena; /* lasts until the reply is sent */
    /* What the route's "{...}" segments and "*" matched, in order, decoded. Valid UTF-8. */
    const char *captures[REQUEST_MAX_CAPTURES];
    json_t *body; /* an object; an empty one if nothing was sent */

    /* 0 for the usual: 200, or after a failure what suits the error's SQLSTATE. */
    unsigned status;
    const char *content_type;
    Buf reply;
    const char *location; /* for that header; or NULL */

    /* The server's own. */
    struct MHD_Connection *connection;
    const char *path; /* still escaped */
    const struct Route *route;
    const char *allow; /* the methods that the path takes, for a 405 */
    Buf upload;
    size_t upload_size;
    bool refused_early;
} Request;

/* NULL if there is none. */
const char *request_header(const Request *request, const char *name);

/* A parameter of the URL, decoded; NULL if it is absent. */
const char *request_query(Request *request, const char *name);

/* Leaves `*out` alone if the parameter is absent. */
bool request_query_count(Request *request, const char *name, size_t max, size_t *out, Error *err);

/*
 * A member of the body, and where it goes. Set one destination. It is left alone if the member is
 * absent or null, and otherwise borrows from the request.
 */
typedef struct BodyMember {
    const char *name;
    bool required;
    const char **text;
    bool *flag;
    int64_t *integer;
    int64_t *duration_ms; /* sent as "30 seconds" */
    json_t **strings;     /* an array of them */
    json_t **object;
} BodyMember;

/* `members` ends with a zeroed one. Refuses a body that has any other, suggesting the nearest. */
bool request_read(const Request *request, const BodyMember *members, Error *err);

/* These two are valid as long as the request. The second takes over `value`, which may be NULL. */
const Project *request_project(Request *request);
json_t *request_keep(Request *request, json_t *value);

/* Returns true. */
bool reply_empty(Request *request, unsigned status);

/* Takes over `value`. Returns false for NULL, so that it can wrap a call that may fail. */
bool reply_json(Request *request, json_t *value);

/* Replies with the error. Kafka Connect's clients find their "error_code" and "message" in it. */
void reply_error(Request *request, const Error *err);
