/* Opens, locks and closes the parts of a store. */
#include "freshet/base/memory.h"
#include "store_internal.h"

/* If the structures are in a checkpoint, their heir must not evict them either, and thaws them. */
static void hand_over(Store *from, const char *prefix, Store *heir)
{
    watch_end(from, prefix);
    MapList list = names_take(from, prefix);
    if (list.count == 0)
        return;
    for (size_t i = 0; i < list.count; i++) {
        Map *map = list.maps[i];
        checkpoint_list_body(&map->body);
        account_move(map, heir);
        map->store = heir;
        watch_assign_journal(map);
        if (map->index)
            index_forget_position(map->index);
    }
    names_add(heir, list);
    free(list.maps);
    heir->frozen_in = MAX(heir->frozen_in, from->frozen_in);
    preload_request(heir);
}

Store *store_open_part(Store *root, const char *prefix)
{
    Store *part = store_new(root->shared);
    hand_over(root, prefix, part);
    store_unlock(part);
    return part;
}

/* The part's structures replace any that the root has meanwhile made under the same names. */
static void drop_namesakes(Store *root, const Store *part)
{
    for (size_t i = 0; i < part->names.count; i++) {
        const Map *map = part->names.maps[i];
        Map *namesake = names_find(root, map->kind, map->name);
        if (!namesake)
            continue;
        pthread_mutex_lock(&root->names_mutex);
        ARRAY_REMOVE(root->names.maps, root->names.count, namesake);
        pthread_mutex_unlock(&root->names_mutex);
        structure_drop(namesake);
    }
}

void store_close_part(Store *part)
{
    Store *root = part->shared->root;
    store_lock(part);
    drop_namesakes(root, part);
    hand_over(part, "", root);
    store_free(part);
}

void store_drop_part(Store *part)
{
    pthread_mutex_lock(&part->lock); /* without the thaw, which would be wasted */
    store_drop(part, "");
    store_free(part);
}

void store_lock(Store *part)
{
    pthread_mutex_lock(&part->lock);
    checkpoint_advance(part);
}

bool store_try_lock(Store *part)
{
    if (pthread_mutex_trylock(&part->lock) != 0)
        return false;
    checkpoint_advance(part);
    return true;
}

void store_unlock(Store *part)
{
    StoreShared *shared = part->shared;
    size_t before = part->memory;
    account_update(part, false);
    bool needs_cleaner = part->memory > before && budget_is_exceeded(shared);
    pthread_mutex_unlock(&part->lock);
    if (needs_cleaner)
        cleaner_wake(shared);
}

void store_cancel(Store *part)
{
    part->is_cancelled = true;
}

void store_resume(Store *part)
{
    part->is_cancelled = false;
}

bool store_is_cancelled(const Store *part)
{
    return part->is_cancelled;
}
