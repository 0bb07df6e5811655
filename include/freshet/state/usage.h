/* Measures how much data a part of the store holds. */
#pragma once

#include "freshet/state/store.h"

typedef struct StoreUsage {
    uint64_t entries; /* an index counts its pages, not its rows */
    uint64_t bytes;   /* of keys and values, in memory or on disk, before compression */
} StoreUsage;

/*
 * Adds up the structures whose names start with `prefix`, without reading any entry. The root's
 * figures are exact, and leave out its open parts. A part's are as of its last store_maintain or
 * store_unlock, and the caller need not hold it.
 */
StoreUsage store_usage(const Store *store, const char *prefix);
