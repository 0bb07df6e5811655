/* What the module's own files know of Databases. */
#pragma once

#include <pthread.h>

#include "driver.h"

struct Databases {
    const UpstreamConfigs *configs;
    Connection **connections; /* one for each config; NULL until it is needed */
    bool untrusted;           /* as in UpstreamOptions */
    pthread_mutex_t mutex;    /* guards `connections` against databases_cancel */
    atomic_bool is_cancelled;
};

/* Returns the connection for the config of that number. It fails only for a bad conninfo. */
Connection *databases_connection(Databases *databases, size_t index, Error *err);
