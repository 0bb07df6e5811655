/* Asks Kafka Connect for a connector's settings. They include passwords, so none is printed. */
#include "cache.h"

#include "freshet/base/clock.h"
#include "freshet/base/http.h"

enum {
    REPLY_MAX_BYTES = 1 << 20,
    TIMEOUT_MS = 2000,
    READ_EVERY_MS = 60 * 1000,
    RETRY_MS = 10 * 1000
};

static json_t *download(const char *url, const atomic_bool *stop)
{
    HttpClient *http = http_client_new(&(HttpOptions){
        .timeout_ms = TIMEOUT_MS, .max_reply_bytes = REPLY_MAX_BYTES, .stop = stop });
    Buf reply = { 0 };
    Error ignored = { 0 };
    int status;
    json_t *document = http_request(http, "GET", url, NULL, &status, &reply, &ignored)
                           ? json_loads(buf_str(&reply), 0, NULL)
                           : NULL;
    error_clear(&ignored);
    buf_free(&reply);
    http_client_free(http);
    return document;
}

static void adopt(ConnectorSettings *settings, json_t *config)
{
    Connector *all = &settings->all;
    json_decref(all->settings);
    all->settings = json_incref(config);
    settings->slot = connector_setting(all, "slot.name", "debezium");
    settings->publication = connector_setting(all, "publication.name", "dbz_publication");
    settings->sends_exact_intervals =
        connector_setting_is(all, "interval.handling.mode", "", "string");
}

void connector_settings_refresh(ConnectorSettings *settings, const char *url,
                                const atomic_bool *stop)
{
    if (!url || clock_steady_ms() < settings->next_read_ms)
        return;
    json_t *document = download(url, stop);
    json_t *config = json_object_get(document, "config");
    if (!config)
        config = document;
    if (json_object_get(config, "connector.class"))
        adopt(settings, config);
    json_decref(document);
    settings->next_read_ms = clock_steady_ms() + (settings->slot ? READ_EVERY_MS : RETRY_MS);
}

void connector_settings_free(ConnectorSettings *settings)
{
    json_decref(settings->all.settings);
}
