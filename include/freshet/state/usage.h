/* How much a part of the store holds. */
#pragma once

#include "freshet/state/store.h"

typedef struct Usage {
    uint64_t entries; /* of an index, its pages */
    uint64_t bytes;   /* of keys and values, in memory or on disk, before compression */
} Usage;

/* Of the structures whose names start with `prefix`. Reads no entry. */
Usage store_usage(const Store *store, const char *prefix);
