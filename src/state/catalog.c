/*
 * Writes and reads the catalog, which lists the structures of a checkpoint. Everything in it but
 * the names is a varint:
 *
 *   checkpoint number, next id, then for each structure:
 *   kind, name (length and bytes), id, hash seed, entry count, bytes of keys and values
 *
 * The database may hold more than the catalog lists: what was dropped but not yet deleted, and what
 * the parts that were left out have evicted.
 */
#include "freshet/base/memory.h"
#include "store_internal.h"

void catalog_put_head(const StoreShared *shared, Buf *out)
{
    buf_put_varint(out, shared->folder->checkpoint + 1);
    buf_put_varint(out, shared->next_id);
}

void catalog_put_entries(const Store *store, Buf *out)
{
    for (size_t i = 0; i < store->names.count; i++) {
        const Map *map = store->names.maps[i];
        StoreUsage usage = body_usage(&map->body);
        buf_put_varint(out, map->kind);
        buf_put_sized(out, bytes_str(map->name));
        buf_put_varint(out, map->body.ranges->id);
        buf_put_varint(out, map->body.seed);
        buf_put_varint(out, usage.entries);
        buf_put_varint(out, usage.bytes);
    }
}

static Map *take_entry(Store *root, Bytes *in)
{
    StructureKind kind = (StructureKind)take_varint(in);
    Bytes name = take_sized(in);
    uint64_t id = take_varint(in);
    uint64_t seed = take_varint(in);
    Map *map = structure_new(root, kind, name, id, seed);
    MapContents *contents = map->body.ranges;
    contents->count = take_varint(in);
    contents->bytes = take_varint(in);
    contents->on_disk = contents->count > 0;
    account_touch(map);
    return map;
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void delete_unlisted(Disk *disk, MapList listed)
{
    uint64_t *ids = MEM_NEW(uint64_t, listed.count + 1);
    for (size_t i = 0; i < listed.count; i++)
        ids[i] = listed.maps[i]->body.ranges->id;
    qsort(ids, listed.count, sizeof *ids, compare_ids);
    disk_keep_only(disk, ids, listed.count);
    free(ids);
}

static void read_catalog(Store *root, Bytes in)
{
    StoreShared *shared = root->shared;
    /* If its manifest is truncated, RocksDB opens an earlier state without an error. */
    if (take_varint(&in) != shared->folder->checkpoint) {
        disk_report_damage(shared->disk, "The newest checkpoint is incomplete.");
        return;
    }
    shared->next_id = take_varint(&in);
    MapList list = { 0 };
    while (in.len)
        *MEM_PUSH(list.maps, list.count) = take_entry(root, &in);
    names_sort(list);
    names_add(root, list);
    delete_unlisted(shared->disk, list);
    free(list.maps);
    account_update(root, false);
    preload_request(root);
}

bool catalog_restore(Store *root, Error *err)
{
    Buf catalog = { 0 };
    disk_read_catalog(root->shared->disk, &catalog);
    read_catalog(root, buf_bytes(&catalog));
    buf_free(&catalog);
    return store_check(root, err);
}
