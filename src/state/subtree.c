/*
 * Reads, writes and watches subtrees. A watch's journal is a map whose keys are the changed paths,
 * and whose values are empty.
 */
#include "freshet/state/subtree.h"

#include "freshet/base/memory.h"
#include "store_internal.h"

enum { SLICE = 1024, SHORT_PATH = 256, LARGE_MAP = 8192 };

static bool is_within(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static void start_path(const Map *map, const char *prefix, Buf *out)
{
    out->len = 0;
    buf_put_byte(out, map->kind == STRUCTURE_INDEX ? 'i' : 'm');
    buf_put_str(out, map->name + strlen(prefix));
    buf_put_byte(out, 0);
}

/*
 * Returns the structure that the path names, creating it if necessary, and leaves only the key in
 * `path`. Returns NULL if the path is malformed.
 */
static Map *take_structure(Subtree *tree, Bytes *path)
{
    uint8_t letter = take_byte(path);
    const char *name = (const char *)path->data;
    const char *end = path->len ? memchr(name, 0, path->len) : NULL;
    if (!end || (letter != 'i' && letter != 'm'))
        return NULL;
    take_bytes(path, (size_t)(end - name) + 1);

    StructureKind kind = letter == 'i' ? STRUCTURE_INDEX : STRUCTURE_MAP;
    const Map *recent = tree->recent;
    if (!recent || recent->kind != kind || strcmp(recent->name + strlen(tree->prefix), name) != 0) {
        Buf whole = { 0 };
        buf_printf(&whole, "%s%s", tree->prefix, name);
        tree->recent = store_structure(tree->store, kind, buf_str(&whole));
        buf_free(&whole);
    }
    return tree->recent;
}

uint64_t subtree_count(const Subtree *tree)
{
    uint64_t count = 0;
    MapList list = names_under(tree->store, tree->prefix);
    for (size_t i = 0; i < list.count; i++)
        count += map_count(list.maps[i]);
    return count;
}

bool subtree_get(Subtree *tree, Bytes path, Bytes *value)
{
    Map *map = take_structure(tree, &path);
    if (!map)
        return false;
    MapKey key = map_key(map, path);
    return map_get(map, &key, value);
}

bool subtree_set(Subtree *tree, const SubtreeEntry *entry)
{
    Bytes path = entry->path;
    Map *map = take_structure(tree, &path);
    if (!map)
        return false;
    /* The copy may replace a divided map. Dividing it only then would be one long pause. */
    if (map->kind == STRUCTURE_MAP && map_count(map) == LARGE_MAP)
        map_divide(map, tree->store->most_ranges);
    MapKey key = map_key(map, path);
    if (entry->present)
        map_put(map, &key, entry->value);
    else
        map_delete(map, &key);
    return true;
}

void subtree_move(const Subtree *tree, const char *prefix)
{
    Store *store = tree->store;
    store_drop(store, prefix);
    MapList list = names_take(store, tree->prefix);
    for (size_t i = 0; i < list.count; i++) {
        Map *map = list.maps[i];
        Buf name = { 0 };
        buf_printf(&name, "%s%s", prefix, map->name + strlen(tree->prefix));
        free(map->name);
        map->name = mem_strdup(buf_str(&name));
        buf_free(&name);
    }
    names_add(store, list);
    free(list.maps);
}

void watch_assign_journal(Map *map)
{
    const Store *store = map->store;
    map->journal = NULL;
    for (size_t i = 0; i < store->watch_count; i++) {
        if (is_within(map->name, store->watches[i].prefix)) {
            map->journal = store->watches[i].journal;
            start_path(map, store->watches[i].prefix, &map->path);
        }
    }
}

/* Other threads may be recording keys of the same map, so the path is put together elsewhere. */
static void record_shared(const Map *map, const MapKey *key)
{
    uint8_t local[SHORT_PATH];
    size_t len = map->path.len + key->bytes.len;
    uint8_t *bytes = len <= sizeof local ? local : mem_alloc(len);
    memcpy(bytes, map->path.data, map->path.len);
    if (key->bytes.len)
        memcpy(bytes + map->path.len, key->bytes.data, key->bytes.len);
    MapKey path = map_key(map->journal, bytes_of(bytes, len));
    pthread_mutex_t *mutex = &body_range(&map->journal->body, path.hash)->journal_mutex;
    pthread_mutex_lock(mutex);
    map_put(map->journal, &path, bytes_str(""));
    pthread_mutex_unlock(mutex);
    if (bytes != local)
        free(bytes);
}

void watch_record_key(Map *map, const MapKey *key)
{
    if (map->body.range_bits) {
        record_shared(map, key);
        return;
    }
    size_t start = map->path.len;
    buf_put_bytes(&map->path, key->bytes);
    MapKey path = map_key(map->journal, buf_bytes(&map->path));
    map_put(map->journal, &path, bytes_str(""));
    map->path.len = start;
}

void watch_record_all(Map *map)
{
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; map->journal && !cursor.done; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, SLICE, &arena, &entries);
        for (size_t i = 0; i < count; i++) {
            MapKey key = map_key(map, entries[i].key);
            watch_record_key(map, &key);
        }
    }
    arena_free(&arena);
}

void watch_end(Store *store, const char *prefix)
{
    size_t kept = 0, count = store->watch_count;
    for (size_t i = 0; i < count; i++) {
        SubtreeWatch watch = store->watches[i];
        if (is_within(watch.prefix, prefix) || is_within(watch.journal->name, prefix))
            free(watch.prefix);
        else
            store->watches[kept++] = watch;
    }
    store->watch_count = kept;
    for (size_t i = 0; kept < count && i < store->names.count; i++) {
        if (store->names.maps[i]->journal)
            watch_assign_journal(store->names.maps[i]);
    }
}

void subtree_watch(const Subtree *tree, Map *journal)
{
    Store *store = tree->store;
    watch_end(store, tree->prefix);
    store->watches = mem_realloc(store->watches, (store->watch_count + 1) * sizeof(SubtreeWatch));
    store->watches[store->watch_count++] = (SubtreeWatch){ mem_strdup(tree->prefix), journal };
    MapList list = names_under(store, tree->prefix);
    for (size_t i = 0; i < list.count; i++)
        watch_assign_journal(list.maps[i]);
}

static bool visit_map(const Subtree *tree, Map *map, SubtreeVisitor *visit, void *context,
                      Error *err)
{
    Arena arena = { 0 };
    Buf path = { 0 };
    start_path(map, tree->prefix, &path);
    size_t start = path.len;
    bool ok = true;
    for (MapCursor cursor = { 0 }; ok && !cursor.done; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, SLICE, &arena, &entries);
        for (size_t i = 0; ok && i < count; i++) {
            path.len = start;
            buf_put_bytes(&path, entries[i].key);
            ok = visit(context, &(SubtreeEntry){ buf_bytes(&path), entries[i].value, true }, err);
        }
    }
    buf_free(&path);
    arena_free(&arena);
    return ok;
}

bool subtree_visit(Subtree *tree, SubtreeVisitor *visit, void *context, Error *err)
{
    MapList list = names_under(tree->store, tree->prefix);
    for (size_t i = 0; i < list.count; i++) {
        if (!visit_map(tree, list.maps[i], visit, context, err))
            return false;
    }
    return store_check(tree->store, err);
}

static int compare_paths(const void *a, const void *b)
{
    return bytes_compare(((const MapEntry *)a)->key, ((const MapEntry *)b)->key);
}

/* Visits the leading paths that belong to one structure, and sets `count` to their number. */
static bool visit_run(Subtree *tree, const MapEntry *paths, size_t *count, MapKey *keys,
                      SubtreeVisitor *visit, void *context, Error *err)
{
    Map *map = NULL;
    size_t run = 0;
    for (; run < *count; run++) {
        keys[run].bytes = paths[run].key;
        Map *next = take_structure(tree, &keys[run].bytes);
        if (map && next != map)
            break;
        map = next;
    }
    *count = run;
    map_prepare(map, keys, run);
    for (size_t i = 0; i < run; i++) {
        SubtreeEntry entry = { .path = paths[i].key };
        entry.present = map_get(map, &keys[i], &entry.value);
        if (!visit(context, &entry, err))
            return false;
    }
    return true;
}

bool subtree_visit_changes(Subtree *tree, Map *journal, SubtreeVisitor *visit, void *context,
                           Error *err)
{
    Arena arena = { 0 };
    bool ok = true;
    for (MapCursor cursor = { 0 }; ok && !cursor.done; arena_reset(&arena)) {
        MapEntry *paths;
        size_t count = map_scan(journal, &cursor, SLICE, &arena, &paths);
        MapKey *keys = ARENA_NEW(&arena, MapKey, count);
        if (count)
            qsort(paths, count, sizeof *paths, compare_paths);
        for (size_t done = 0, run; ok && done < count; done += run) {
            run = count - done;
            ok = visit_run(tree, paths + done, &run, keys, visit, context, err);
        }
        store_maintain(tree->store, false);
    }
    arena_free(&arena);
    return ok && store_check(tree->store, err);
}
