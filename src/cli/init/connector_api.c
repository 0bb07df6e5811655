/* Talks to Kafka Connect's REST API about one connector. */
#include "connector_api.h"

#include "freshet/base/clock.h"
#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/document.h"

enum { SETTINGS_MAX_BYTES = 1 << 20, TIMEOUT_MS = 100000, REBALANCE_TRIES = 30, RETRY_MS = 1000 };

typedef struct Reply {
    int status;
    json_t *body; /* NULL if it is not JSON */
} Reply;

static json_t *parse(Arena *arena, Bytes text)
{
    return json_release_with_arena(arena, json_loadb((const char *)text.data, text.len, 0, NULL));
}

static bool request(Arena *arena, const char *method, const char *url, const json_t *body,
                    Reply *reply, Error *err)
{
    HttpClient *http = http_client_new(
        &(HttpOptions){ .timeout_ms = TIMEOUT_MS, .max_reply_bytes = SETTINGS_MAX_BYTES });
    Buf sent = { 0 }, received = { 0 };
    if (body)
        json_put(&sent, body, JSON_COMPACT);
    bool ok;
    /* Kafka Connect answers 409 while its workers rebalance. */
    for (int tries = 1; (ok = http_request(http, method, url, body ? buf_str(&sent) : NULL,
                                           &reply->status, &received, err)) &&
                        reply->status == 409 && tries < REBALANCE_TRIES;
         tries++)
        clock_sleep_ms(RETRY_MS);
    reply->body = ok ? parse(arena, buf_bytes(&received)) : NULL;
    buf_free(&sent);
    buf_free(&received);
    http_client_free(http);
    return ok;
}

static bool check_status(const Reply *reply, Error *err)
{
    return reply->status / 100 == 2 || error_set(err, SQLSTATE_UNDEFINED_OBJECT,
                                                 "Kafka Connect answers HTTP %d", reply->status);
}

static bool take_settings(json_t *whole, Connector *connector, Error *err)
{
    json_t *settings = json_object_get(whole, "config") ? json_object_get(whole, "config") : whole;
    if (!json_object_get(settings, "connector.class"))
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "these are not a connector's settings");
    connector->settings = settings;
    return true;
}

static bool download(Arena *arena, Connector *connector, Error *err)
{
    Reply reply;
    return request(arena, "GET", connector->url, NULL, &reply, err) && check_status(&reply, err) &&
           take_settings(reply.body, connector, err);
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    if (len < suffix_len || strcmp(text + len - suffix_len, suffix) != 0)
        return false;
    text[len - suffix_len] = '\0';
    return true;
}

/* The connector's own URL, given that or the URL of its settings. */
static const char *connector_url(Arena *arena, const char *location)
{
    char *url = arena_strdup(arena, location);
    while (cut_suffix(url, "/"))
        continue;
    const char *name = strstr(url, "/connectors/");
    if (name && strchr(name + strlen("/connectors/"), '/'))
        cut_suffix(url, "/config");
    return url;
}

/* jansson's own message would quote the text, which may be a password. */
static bool read_file(Arena *arena, const char *path, Connector *connector, Error *err)
{
    const Document *file = document_read(arena, path, true, err);
    if (!file)
        return false;
    json_error_t failure;
    json_t *whole = json_release_with_arena(
        arena, json_loadb((const char *)file->text.data, file->text.len, 0, &failure));
    return whole ? take_settings(whole, connector, err)
                 : error_set(err, SQLSTATE_INVALID_PARAMETER, "%s:%d: invalid JSON", path,
                             failure.line);
}

bool connector_load(Arena *arena, const char *location, Connector *connector, Error *err)
{
    *connector =
        (Connector){ .url = strstr(location, "://") ? connector_url(arena, location) : NULL };
    if (connector->url ? download(arena, connector, err)
                       : read_file(arena, location, connector, err)) {
        /* A query may hold a token, so such a URL is not kept. */
        connector->url = strchr(location, '?') ? NULL : connector->url;
        return true;
    }
    error_context(err, "--connector");
    error_hint(err, "Give http://HOST:8083/connectors/NAME, or a file of the same JSON.");
    return false;
}

/* Some servers hide secrets when they show settings. Writing those back would destroy them. */
static bool check_nothing_hidden(json_t *settings, Error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach(settings, name, value)
    {
        const char *text = json_is_string(value) ? json_string_value(value) : "";
        if (json_is_null(value) || strstr(text, "***") || strstr(text, "\u2022\u2022\u2022") ||
            strcasestr(text, "[hidden]") || strcasestr(text, "redacted")) {
            error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                       "this Kafka Connect can only replace all settings at once, and it hides the "
                       "value of %s",
                       name);
            error_hint(err,
                       "Nothing was changed. Make the changes where the connector is defined.");
            return false;
        }
    }
    return true;
}

static bool send_changes(Arena *arena, Connector *connector, json_t *changes, Error *err)
{
    const char *url = arena_printf(arena, "%s/config", connector->url);
    Reply reply;
    if (!request(arena, "PATCH", url, changes, &reply, err))
        return false;
    /* Before Kafka 3.8 there is no PATCH. The settings are read again, in case they have changed.
     */
    if (reply.status == 404 || reply.status == 405 || reply.status == 501) {
        if (!download(arena, connector, err) || !check_nothing_hidden(connector->settings, err))
            return false;
        json_t *whole = json_release_with_arena(arena, json_copy(connector->settings));
        json_object_update(whole, changes);
        if (!request(arena, "PUT", url, whole, &reply, err))
            return false;
    }
    if (check_status(&reply, err))
        return true;
    error_hint(err,
               "Its reply is not shown, since it may quote a password. Its log has the cause.");
    return false;
}

bool connector_change(Arena *arena, Connector *connector, json_t *changes, Error *err)
{
    if (send_changes(arena, connector, changes, err))
        return json_object_update(connector->settings, changes) == 0;
    error_context(err, "cannot change the connector");
    return false;
}
