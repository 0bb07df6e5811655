/* The few settings of a database's connector that decide how to read the database. */
#pragma once

#include <stdatomic.h>

#include "freshet/base/arena.h"

/* A zeroed one knows nothing. */
typedef struct ConnectorSettings {
    const char *slot;
    const char *publication;
    bool sends_exact_intervals;
    int64_t next_read_ms;
    Arena arena;
} ConnectorSettings;

/*
 * Reads the settings from Kafka Connect, unless it has done so lately or `url` is NULL. If Connect
 * does not answer, they stay as they were.
 */
void connector_settings_refresh(ConnectorSettings *settings, const char *url,
                                const atomic_bool *stop);
void connector_settings_free(ConnectorSettings *settings);
