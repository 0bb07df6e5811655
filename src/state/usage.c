/* Measures a part of the store by adding up the totals that each structure keeps. */
#include "freshet/state/usage.h"

#include "store_internal.h"

StoreUsage store_usage(const Store *store, const char *prefix)
{
    StoreUsage usage = { 0 };
    size_t len = strlen(prefix);
    for (size_t i = 0; i < store->map_count; i++) {
        const Map *map = store->maps[i];
        if (strncmp(map->name, prefix, len) == 0) {
            usage.entries += map->contents->count;
            usage.bytes += map->contents->bytes;
        }
    }
    return usage;
}
