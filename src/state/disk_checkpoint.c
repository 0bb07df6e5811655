/* Writes a checkpoint's changes to the database, links the database, and reclaims its space. */
#include <unistd.h>

#include "disk_internal.h"
#include "freshet/base/fault.h"

enum { PREFETCH_DISTANCE = 16, RECLAIM_FACTOR = 3, RECLAIM_MIN = 1 << 20 };

/* Among the slots that share the first slot's hash, moves the least key to the front. */
static void order_ties(Slot *slots, size_t count)
{
    for (size_t i = 1; i < count && slots[i].hash == slots[0].hash; i++) {
        Slot other = slots[i];
        if (bytes_compare(entry_key(slot_entry(&other)), entry_key(slot_entry(slots))) < 0) {
            slots[i] = slots[0];
            slots[0] = other;
        }
    }
}

static void add_changes(rocksdb_sstfilewriter_t *writer, const DiskChanges *changes, Buf *buf,
                        char **status)
{
    for (size_t i = 0; i < changes->count && !*status; i++) {
        Slot *slot = &changes->slots[i];
        if (i + PREFETCH_DISTANCE < changes->count) {
            const HashEntry *ahead = slot_entry(slot + PREFETCH_DISTANCE);
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead->bytes + 48);
        }
        order_ties(slot, changes->count - i);
        const HashEntry *entry = slot_entry(slot);
        const char *key = disk_make_key(buf, changes->id, slot->hash, entry_key(entry));
        Bytes value = entry_value(entry);
        if (slot->ref & SLOT_ABSENT)
            rocksdb_sstfilewriter_delete(writer, key, buf->len, status);
        else
            rocksdb_sstfilewriter_put(writer, key, buf->len, (const char *)value.data, value.len,
                                      status);
    }
}

static void write_sorted_file(const Disk *disk, const char *path, const DiskChanges *changes,
                              size_t count, Bytes catalog, char **status)
{
    rocksdb_envoptions_t *env = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *writer = rocksdb_sstfilewriter_create(env, disk->options);
    Buf buf = { 0 };
    rocksdb_sstfilewriter_open(writer, path, status);
    for (size_t i = 0; i < count; i++)
        add_changes(writer, &changes[i], &buf, status);
    const char *key = disk_make_key(&buf, CATALOG_ID, 0, (Bytes){ 0 });
    if (!*status)
        rocksdb_sstfilewriter_put(writer, key, buf.len, (const char *)catalog.data, catalog.len,
                                  status);
    if (!*status)
        rocksdb_sstfilewriter_finish(writer, status);
    buf_free(&buf);
    rocksdb_sstfilewriter_destroy(writer);
    rocksdb_envoptions_destroy(env);
}

bool disk_ingest(Disk *disk, const DiskChanges *changes, size_t count, Bytes catalog, Error *err)
{
    Arena arena = { 0 };
    const char *path = arena_printf(&arena, "%s/incoming", disk->path);
    char *status = NULL;
    write_sorted_file(disk, path, changes, count, catalog, &status);
    if (!status) {
        rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
        rocksdb_ingestexternalfileoptions_set_move_files(options, true);
        fault_before(DURABLE_INGEST);
        rocksdb_ingest_external_file(disk->db, &path, 1, options, &status);
        fault_after(DURABLE_INGEST);
        rocksdb_ingestexternalfileoptions_destroy(options);
    }
    unlink(path);
    arena_free(&arena);

    /* A full disk may be temporary, but corruption that a compaction has found is permanent. */
    if (status && strstr(status, "Corruption: "))
        disk_report_damage(disk, status);
    return disk_succeeded(disk, status, "checkpoint", err);
}

static void compact_all(void *context)
{
    const Disk *disk = context;
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compact_range_opt(disk->db, options, NULL, 0, NULL, 0);
    rocksdb_compactoptions_destroy(options);
}

void disk_reclaim(Disk *disk, uint64_t live_bytes)
{
    if (disk->reclaimer.started && !background_collect(&disk->reclaimer))
        return;
    if (disk_property(disk, "rocksdb.live-sst-files-size") >
        RECLAIM_FACTOR * live_bytes + RECLAIM_MIN)
        background_start(&disk->reclaimer, "reclaim", compact_all, disk);
}

bool disk_link(Disk *disk, const char *path, Error *err)
{
    char *status = NULL;
    rocksdb_checkpoint_t *checkpoint = rocksdb_checkpoint_object_create(disk->db, &status);
    if (!status) {
        rocksdb_checkpoint_create(checkpoint, path, 0, &status);
        rocksdb_checkpoint_object_destroy(checkpoint);
    }
    return disk_succeeded(disk, status, "checkpoint", err);
}
