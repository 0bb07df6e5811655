/*
 * Speaks the HTTP APIs of Confluent's and Apicurio's registries. Errors name a route but never the
 * URL, which can hold a secret.
 */
#include "registry_internal.h"

enum { MAX_REFERENCES = 256 };

typedef struct Download {
    const RegistryRoutes *routes;
    HttpClient *http;
    const char *base;
    json_t *parts;
    json_t *seen; /* the routes of the references that have been followed */
    Buf reply;
    Arena arena;
    Error *err;
} Download;

RegistryRoutes registry_routes(Arena *arena, const char *url)
{
    const char *native = strstr(url, "/apis/registry/"),
               *compatible = strstr(url, "/apis/ccompat/");
    int root_len = (int)(compatible ? (size_t)(compatible - url) : strlen(url));
    return (RegistryRoutes){
        .confluent = url,
        /* Apicurio 3 still has version 2 of the API. */
        .apicurio = native ? url : arena_printf(arena, "%.*s/apis/registry/v2", root_len, url),
        .is_apicurio = native || compatible,
        .is_compatible = compatible,
        .is_v3 = native && strcmp(native, "/apis/registry/v2") != 0,
    };
}

static json_t *reply_json(const Download *download)
{
    return json_loadb(download->reply.len ? (const char *)download->reply.data : "",
                      download->reply.len, 0, NULL);
}

/*
 * Whether a 404 really says that the schema does not exist. A proxy with nothing behind it says 404
 * too, and so does a registry at a wrong path.
 */
static bool says_schema_is_absent(const Download *download)
{
    json_t *body = reply_json(download);
    json_int_t code = json_integer_value(json_object_get(body, "error_code"));
    const char *name = json_string_value(json_object_get(body, "name"));
    const char *suffix = name ? strstr(name, "NotFoundException") : NULL;
    bool is_absent = code / 100 == 404 || (suffix && suffix != name);
    json_decref(body);
    return is_absent;
}

static RegistryAnswer get(Download *download, const char *route)
{
    Error *err = download->err;
    const char *url = arena_printf(&download->arena, "%s%s", download->base, route);
    int status;
    if (!http_request(download->http, "GET", url, NULL, &status, &download->reply, err)) {
        if (strstr(err->message, "SSL") || strstr(err->message, "certificate"))
            error_hint(err, "Check registry.ca_file, registry.certificate_file and "
                            "registry.key_file.");
        error_context(err, "cannot reach the schema registry");
        return error_is(err, SQLSTATE_CONNECTION_FAILURE) ? REGISTRY_UNAVAILABLE : REGISTRY_REFUSED;
    }
    if (status == 200)
        return REGISTRY_FOUND;
    if (status == 404 && says_schema_is_absent(download)) {
        error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "the schema registry has no %s", route);
        error_hint(err, "Check that kafka.schema_registry is the registry that the connector "
                        "writes to, and registry.id_kind and registry.id_bytes if they are set.");
        return REGISTRY_REFUSED;
    }
    error_fill(err, SQLSTATE_CONNECTION_FAILURE, "the schema registry answers HTTP %d for %s",
               status, route);
    if (status == 401 || status == 403)
        error_hint(err, "Check registry.user and registry.password, or registry.token.");
    else if (status < 500 && status != 429)
        error_hint(err, "Check kafka.schema_registry. Apicurio's ends in /apis/registry/v2 or v3.");
    return status == 404 ? REGISTRY_UNCONFIRMED : REGISTRY_UNAVAILABLE;
}

/* The reply may be a login page, for example, which is no reason to give up on the message. */
static RegistryAnswer refuse_reply(Download *download, const char *route)
{
    error_fill(download->err, SQLSTATE_CONNECTION_FAILURE,
               "the answer for %s is not a schema registry's", route);
    error_hint(download->err, "Check kafka.schema_registry.");
    return REGISTRY_UNCONFIRMED;
}

static const char *escape(Download *download, const char *text)
{
    Buf escaped = { 0 };
    http_escape(&escaped, text);
    const char *result = arena_string(&download->arena, buf_bytes(&escaped));
    buf_free(&escaped);
    return result;
}

static const char *segment(Download *download, json_t *object, const char *name,
                           const char *fallback)
{
    json_t *value = json_object_get(object, name);
    if (json_is_integer(value))
        return arena_printf(&download->arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return escape(download, json_is_string(value) ? json_string_value(value) : fallback);
}

typedef RegistryAnswer FetchFunction(Download *download, const char *route);

/* Converters list a reference once for each use of it. */
static RegistryAnswer follow_all(Download *download, json_t *references, bool native,
                                 FetchFunction *follow)
{
    RegistryAnswer answer = REGISTRY_FOUND;
    for (size_t i = 0; answer == REGISTRY_FOUND && i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i);
        const char *version = segment(download, reference, "version", "latest");
        const char *route =
            native ? arena_printf(&download->arena, "/groups/%s/artifacts/%s/versions/%s",
                                  segment(download, reference, "groupId", "default"),
                                  segment(download, reference, "artifactId", ""), version)
                   : arena_printf(&download->arena, "/subjects/%s/versions/%s",
                                  segment(download, reference, "subject", ""), version);
        if (json_object_get(download->seen, route))
            continue;
        if (json_object_size(download->seen) == MAX_REFERENCES) {
            error_fill(download->err, SQLSTATE_LIMIT_EXCEEDED,
                       "the schema has more than %d references", MAX_REFERENCES);
            return REGISTRY_REFUSED;
        }
        json_object_set_new(download->seen, route, json_true());
        answer = follow(download, route);
    }
    return answer;
}

static RegistryAnswer add_part(Download *download, Bytes text)
{
    json_t *part = avro_schema_load(text, download->err);
    if (!part)
        return REGISTRY_REFUSED;
    json_array_append_new(download->parts, part);
    return REGISTRY_FOUND;
}

/*
 * A subject is ":.context:name", or a bare name. In a reference, a bare name belongs to the context
 * of the parent schema.
 */
static void qualify_references(json_t *references, const char *parent)
{
    const char *end = parent && strncmp(parent, ":.", 2) == 0 ? strchr(parent + 1, ':') : NULL;
    for (size_t i = 0; end && i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i);
        const char *subject = json_string_value(json_object_get(reference, "subject"));
        if (subject && strncmp(subject, ":.", 2) != 0)
            json_object_set_new(reference, "subject",
                                json_sprintf("%.*s:%s", (int)(end - parent), parent, subject));
    }
}

static RegistryAnswer fetch_confluent(Download *download, const char *route)
{
    RegistryAnswer answer = get(download, route);
    if (answer != REGISTRY_FOUND)
        return answer;
    json_t *body = reply_json(download), *text = json_object_get(body, "schema");
    const char *type = json_string_value(json_object_get(body, "schemaType"));
    if (!json_is_string(text)) {
        answer = refuse_reply(download, route);
    } else if (type && strcmp(type, "AVRO") != 0) {
        error_fill(download->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "%s is a %.20s schema, and only Avro ones are supported", route, type);
        answer = REGISTRY_REFUSED;
    } else {
        json_t *references = json_object_get(body, "references");
        qualify_references(references, json_string_value(json_object_get(body, "subject")));
        answer = follow_all(download, references, false, fetch_confluent);
    }
    if (answer == REGISTRY_FOUND)
        answer = add_part(download, bytes_of(json_string_value(text), json_string_length(text)));
    json_decref(body);
    return answer;
}

/*
 * Whether the schema uses names that it does not define. Only then are its references fetched,
 * since most schemas have none and the oldest registries have no route for them.
 */
static bool has_undefined_names(Bytes text)
{
    Error err = { 0 };
    avro_schema_free(avro_schema_parse(text, &err));
    bool lacks = error_is(&err, SQLSTATE_UNDEFINED_OBJECT);
    error_clear(&err);
    return lacks;
}

static RegistryAnswer fetch_apicurio(Download *download, const char *route)
{
    Arena *arena = &download->arena;
    bool needs_content_suffix =
        download->routes->is_v3 && bytes_starts_with(bytes_str(route), bytes_str("/groups"));
    RegistryAnswer answer =
        get(download, needs_content_suffix ? arena_printf(arena, "%s/content", route) : route);
    if (answer != REGISTRY_FOUND)
        return answer;
    Bytes text = arena_copy(arena, buf_bytes(&download->reply));
    if (text.len == 0 || text.data[0] == '<')
        return refuse_reply(download, route);
    if (has_undefined_names(text)) {
        answer = get(download, arena_printf(arena, "%s/references", route));
        json_t *references = reply_json(download);
        if (answer == REGISTRY_FOUND)
            answer = follow_all(download, references, true, fetch_apicurio);
        json_decref(references);
    }
    return answer == REGISTRY_FOUND ? add_part(download, text) : answer;
}

/*
 * If the topic's subject does not have the id, as under another naming strategy, Confluent's
 * registry answers from the default context. Some others answer 404, and are asked again without
 * the subject.
 */
static RegistryAnswer fetch_by_subject(Download *download, const char *route, const char *subject)
{
    if (*subject) {
        RegistryAnswer answer =
            fetch_confluent(download, arena_printf(&download->arena, "%s?subject=%s", route,
                                                   escape(download, subject)));
        if (!error_is(download->err, SQLSTATE_UNDEFINED_OBJECT) || json_object_size(download->seen))
            return answer;
        error_clear(download->err);
    }
    return fetch_confluent(download, route);
}

RegistryAnswer registry_download(const RegistryRoutes *routes, HttpClient *http, const SchemaId *id,
                                 json_t **parts, Error *err)
{
    static const char *const prefixes[] = { [SCHEMA_ID_CONFLUENT] = "/schemas/ids",
                                            [SCHEMA_ID_GUID] = "/schemas/guids",
                                            [SCHEMA_ID_GLOBAL] = "/ids/globalIds",
                                            [SCHEMA_ID_CONTENT] = "/ids/contentIds" };
    bool native = id->kind == SCHEMA_ID_GLOBAL || id->kind == SCHEMA_ID_CONTENT;
    Download download = { .routes = routes,
                          .http = http,
                          .base = native ? routes->apicurio : routes->confluent,
                          .parts = json_array(),
                          .seen = json_object(),
                          .err = err };
    const char *route = arena_printf(&download.arena, "%s/%s", prefixes[id->kind], id->text);
    RegistryAnswer answer =
        native ? fetch_apicurio(&download, route) : fetch_by_subject(&download, route, id->subject);
    *parts = answer == REGISTRY_FOUND ? json_incref(download.parts) : NULL;
    json_decref(download.parts);
    json_decref(download.seen);
    buf_free(&download.reply);
    arena_free(&download.arena);
    return answer;
}
