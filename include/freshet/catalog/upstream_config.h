/* The worker file's `upstream` setting: the databases that the sources' events come from. */
#pragma once

#include "freshet/base/error.h"

enum { RECONCILE_NEVER = 0 };

typedef struct UpstreamConfig {
    /* libpq's string or URI, or a mysql:// or mariadb:// URL. It may hold a password. */
    const char *conninfo;
    const char *password;       /* used if the conninfo has none; or NULL */
    const char *topic_prefix;   /* its connector's; NULL if every source comes from this database */
    const char *connector_url;  /* in Kafka Connect's REST API; or NULL */
    int64_t reconcile_every_ms; /* or RECONCILE_NEVER */
    int64_t rows_per_second;    /* the most that a reconciliation reads */
} UpstreamConfig;

typedef struct UpstreamConfigs {
    UpstreamConfig *items;
    size_t count;
} UpstreamConfigs;
