/* Asks Kafka Connect for a connector's settings. They include passwords, so none is printed. */
#include "cache.h"

#include "freshet/base/clock.h"

enum { READ_EVERY_MS = 60 * 1000, RETRY_MS = 10 * 1000 };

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
    json_t *document = connector_fetch(url, stop, &(int){ 0 });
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
