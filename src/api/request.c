/* Reads a request's parameters and body, and writes JSON replies. */
#include "request.h"

#include <microhttpd.h>
#include <stdlib.h>

#include "freshet/base/suggest.h"

const char *request_header(const ApiRequest *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_query(ApiRequest *request, const char *name)
{
    const char *escaped = NULL;
    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
                                      strlen(name), &escaped, NULL) == MHD_NO)
        return NULL;
    char *value = arena_strdup(&request->arena, escaped ? escaped : "");
    MHD_http_unescape(value);
    return value;
}

bool request_query_count(ApiRequest *request, const char *name, size_t max, size_t *out, Error *err)
{
    const char *text = request_query(request, name);
    if (!text)
        return true;
    *out = strtoull(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")] && *out <= max) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "\"%s\" takes a whole number from 0 to %zu",
                     name, max);
}

static bool holds_only_strings(const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (!json_is_string(json_array_get(array, i)))
            return false;
    }
    return json_is_array(array);
}

static bool expect(bool fits, const BodyMember *member, const char *kind, Error *err)
{
    return fits || error_set(err, SQLSTATE_INVALID_PARAMETER, "member \"%s\" must be %s",
                             member->name, kind);
}

static bool read_member(const BodyMember *member, json_t *value, Error *err)
{
    if (member->text) {
        *member->text = json_string_value(value);
        return expect(json_is_string(value), member, "a string", err);
    }
    if (member->flag) {
        *member->flag = json_is_true(value);
        return expect(json_is_boolean(value), member, "true or false", err);
    }
    if (member->integer) {
        *member->integer = json_integer_value(value);
        return expect(json_is_integer(value), member, "a whole number", err);
    }
    if (member->duration_ms)
        return expect(json_is_string(value), member, "a duration such as \"30 seconds\"", err) &&
               config_parse_duration(json_string_value(value), member->duration_ms, err);
    if (member->strings) {
        *member->strings = value;
        return expect(holds_only_strings(value), member, "an array of strings", err);
    }
    *member->object = value;
    return expect(json_is_object(value), member, "an object", err);
}

static bool check_known(const char *name, const BodyMember *members, Error *err)
{
    Suggestion nearest = { .typed = name };
    for (const BodyMember *member = members; member->name; member++) {
        if (strcmp(member->name, name) == 0)
            return true;
        suggestion_offer(&nearest, member->name);
    }
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "unknown member \"%.80s\" in the request", name);
    suggestion_hint(&nearest, err);
    return false;
}

bool request_read(const ApiRequest *request, const BodyMember *members, Error *err)
{
    for (void *at = json_object_iter(request->body); at;
         at = json_object_iter_next(request->body, at)) {
        if (!check_known(json_object_iter_key(at), members, err))
            return false;
    }
    for (const BodyMember *member = members; member->name; member++) {
        json_t *value = json_object_get(request->body, member->name);
        bool given = value && !json_is_null(value);
        if (!given && member->required)
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "the request needs the member \"%s\"",
                             member->name);
        if (given && !read_member(member, value, err))
            return false;
    }
    return true;
}

static void release_project(void *project)
{
    project_free(project);
}

const Project *request_project(ApiRequest *request)
{
    Project *project = service_project(request->service);
    arena_defer(&request->arena, release_project, project);
    return project;
}

json_t *request_keep(ApiRequest *request, json_t *value)
{
    return json_release_with_arena(&request->arena, value);
}

bool reply_empty(ApiRequest *request, unsigned status)
{
    request->status = status;
    return true;
}

bool reply_json(ApiRequest *request, json_t *value)
{
    if (!value)
        return false;
    request->content_type = "application/json";
    request->reply.len = 0;
    json_put(&request->reply, value, JSON_COMPACT);
    buf_put_byte(&request->reply, '\n');
    json_decref(value);
    return true;
}

static unsigned status_of(const ApiRequest *request, const Error *err)
{
    static const struct {
        const char *sqlstate; /* or its class */
        unsigned status;
    } statuses[] = {
        { SQLSTATE_CANCELED, MHD_HTTP_GATEWAY_TIMEOUT },
        { SQLSTATE_INSUFFICIENT_PRIVILEGE, MHD_HTTP_FORBIDDEN },
        { SQLSTATE_DUPLICATE_TABLE, MHD_HTTP_CONFLICT },
        { SQLSTATE_HAS_DEPENDANTS, MHD_HTTP_CONFLICT },
        { "55", MHD_HTTP_CONFLICT },
        { "08", MHD_HTTP_SERVICE_UNAVAILABLE },
        { "53", MHD_HTTP_SERVICE_UNAVAILABLE },
        { "57", MHD_HTTP_SERVICE_UNAVAILABLE },
        { "58", MHD_HTTP_INTERNAL_SERVER_ERROR },
        { "XX", MHD_HTTP_INTERNAL_SERVER_ERROR },
    };
    if (request->captures[0] && error_is(err, SQLSTATE_UNDEFINED_TABLE))
        return MHD_HTTP_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (bytes_starts_with(bytes_str(err->sqlstate), bytes_str(statuses[i].sqlstate)))
            return statuses[i].status;
    }
    return MHD_HTTP_BAD_REQUEST;
}

void reply_error(ApiRequest *request, const Error *err)
{
    if (request->status < MHD_HTTP_BAD_REQUEST)
        request->status = status_of(request, err);
    /*
     * Kafka Connect's clients may refuse an error with more members than these two. A peer, though,
     * needs SQLSTATE_ON_OTHER_WORKER in order to try again.
     */
    bool is_connect_route = request->path &&
                            !bytes_starts_with(bytes_str(request->path), bytes_str("/api/")) &&
                            !error_is(err, SQLSTATE_ON_OTHER_WORKER);
    json_t *object = !is_connect_route
                         ? error_to_json(err)
                         : json_pack("{so}", "message",
                                     json_text(arena_printf(&request->arena, "%s%s%s%s%s",
                                                            err->message, err->detail ? ". " : "",
                                                            err->detail ? err->detail : "",
                                                            !err->hint    ? ""
                                                            : err->detail ? " "
                                                                          : ". ",
                                                            err->hint ? err->hint : "")));
    json_object_set_new(object, "error_code", json_integer(request->status));
    reply_json(request, object);
}
