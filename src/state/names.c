/* Keeps a store's structures sorted by name, so that those under one prefix are side by side. */
#include "freshet/base/memory.h"
#include "store_internal.h"

static int compare(const Map *map, StructureKind kind, const char *name)
{
    int order = strcmp(map->name, name);
    return order ? order : (int)map->kind - (int)kind;
}

static int compare_maps(const void *a, const void *b)
{
    const Map *other = *(Map *const *)b;
    return compare(*(Map *const *)a, other->kind, other->name);
}

/* The number of the list's structures that come before one of this kind and name. */
static size_t place_of(MapList list, StructureKind kind, const char *name)
{
    size_t first = 0, end = list.count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (compare(list.maps[middle], kind, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

Map *names_find(const Store *store, StructureKind kind, const char *name)
{
    MapList all = store->names;
    size_t place = place_of(all, kind, name);
    return place < all.count && compare(all.maps[place], kind, name) == 0 ? all.maps[place] : NULL;
}

MapList names_under(const Store *store, const char *prefix)
{
    MapList all = store->names;
    size_t first = place_of(all, STRUCTURE_MAP, prefix), end = first, len = strlen(prefix);
    while (end < all.count && strncmp(all.maps[end]->name, prefix, len) == 0)
        end++;
    return first < end ? (MapList){ all.maps + first, end - first } : (MapList){ 0 };
}

MapList names_take(Store *store, const char *prefix)
{
    MapList found = names_under(store, prefix);
    if (found.count == 0)
        return found;
    MapList taken = { MEM_NEW(Map *, found.count), found.count };
    memcpy(taken.maps, found.maps, found.count * sizeof(Map *));

    pthread_mutex_lock(&store->names_mutex);
    store->names.count -= found.count;
    size_t after = store->names.count - (size_t)(found.maps - store->names.maps);
    memmove(found.maps, found.maps + found.count, after * sizeof(Map *));
    pthread_mutex_unlock(&store->names_mutex);
    return taken;
}

/* Merges from the back, so that each of the old structures moves at most once. */
void names_add(Store *store, MapList added)
{
    if (added.count == 0)
        return;
    pthread_mutex_lock(&store->names_mutex);
    MapList *all = &store->names;
    all->maps = mem_realloc(all->maps, (all->count + added.count) * sizeof(Map *));
    MapList unmoved = *all;
    for (size_t i = added.count; i-- > 0;) {
        size_t place = place_of(unmoved, added.maps[i]->kind, added.maps[i]->name);
        Map **gap = all->maps + place + i;
        memmove(gap + 1, all->maps + place, (unmoved.count - place) * sizeof(Map *));
        *gap = added.maps[i];
        unmoved.count = place;
    }
    all->count += added.count;
    pthread_mutex_unlock(&store->names_mutex);
}

void names_sort(MapList list)
{
    if (list.count)
        qsort(list.maps, list.count, sizeof(Map *), compare_maps);
}
