/* Measures some of a store's structures by adding up the totals that each of them keeps. */
#include "freshet/state/usage.h"

#include "store_internal.h"

StoreUsage store_usage(const Store *store, const char *prefix)
{
    pthread_mutex_t *mutex = (pthread_mutex_t *)&store->names_mutex;
    pthread_mutex_lock(mutex);
    StoreUsage sum = { 0 };
    MapList list = names_under(store, prefix);
    for (size_t i = 0; i < list.count; i++) {
        const Map *map = list.maps[i];
        StoreUsage usage = store_is_root(store) ? body_usage(&map->body)
                                                : (StoreUsage){ map->entries, map->bytes };
        sum.entries += usage.entries;
        sum.bytes += usage.bytes;
    }
    pthread_mutex_unlock(mutex);
    return sum;
}
