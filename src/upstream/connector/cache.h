/* Keeps the settings of a database's connector, which decide how to read the database. */
#pragma once

#include <stdatomic.h>

#include "freshet/upstream/connector.h"

/* A zeroed one knows nothing. */
typedef struct ConnectorSettings {
    Connector all;
    const char *slot; /* this and `publication` are NULL until the settings are known */
    const char *publication;
    bool sends_exact_intervals;
    int64_t next_read_ms;
} ConnectorSettings;

/*
 * Reads the settings from Kafka Connect, unless it has done so lately or `url` is NULL. If Connect
 * does not answer, they stay as they were.
 */
void connector_settings_refresh(ConnectorSettings *settings, const char *url,
                                const atomic_bool *stop);
void connector_settings_free(ConnectorSettings *settings);
