/*
 * Takes checkpoints, and restores the list of structures from one.
 *
 * Starting a checkpoint copies no entry: it lists the dirty entries and freezes them. A background
 * thread then writes them as one sorted file, ingests that into RocksDB, hard-links the database
 * into a new folder, and renames the folder.
 *
 * The file also holds the catalog of structures. Everything in it but the names is a varint:
 *
 *   checkpoint number, next id, then for each structure:
 *   kind, name (length and bytes), id, hash seed, entry count, bytes of keys and values
 */
#include "freshet/base/background.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

struct Checkpoint {
    Store *store; /* the thread uses only its folder and disk */
    Buf catalog;
    uint64_t live_bytes;
    MapContents **frozen; /* sorted by id */
    DiskChanges *changes;
    size_t count;

    Background thread;
    Error error;
};

static void write_catalog(const Store *store, Buf *out)
{
    buf_put_varint(out, store->folder->checkpoint + 1);
    buf_put_varint(out, store->next_id);
    for (size_t i = 0; i < store->map_count; i++) {
        const Map *map = store->maps[i];
        buf_put_varint(out, map->kind);
        buf_put_sized(out, bytes_str(map->name));
        buf_put_varint(out, map->contents->id);
        buf_put_varint(out, map->contents->seed);
        buf_put_varint(out, map->contents->count);
        buf_put_varint(out, map->contents->bytes);
    }
}

static void read_catalog(Store *store, Bytes in)
{
    /* If its manifest is truncated, RocksDB opens an earlier state without an error. */
    if (take_varint(&in) != store->folder->checkpoint) {
        disk_report_damage(store->disk, "The newest checkpoint is incomplete.");
        return;
    }
    store->next_id = take_varint(&in);
    while (in.len) {
        StructureKind kind = (StructureKind)take_varint(&in);
        Bytes name = take_sized(&in);
        uint64_t id = take_varint(&in);
        uint64_t seed = take_varint(&in);
        MapContents *contents = store_add(store, kind, name, id, seed)->contents;
        contents->count = take_varint(&in);
        contents->bytes = take_varint(&in);
        contents->on_disk = contents->count > 0;
    }
}

bool checkpoint_restore(Store *store, Error *err)
{
    Buf catalog = { 0 };
    disk_read_catalog(store->disk, &catalog);
    read_catalog(store, buf_bytes(&catalog));
    buf_free(&catalog);
    return store_check(store, err);
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t left = (*(MapContents *const *)a)->id;
    uint64_t right = (*(MapContents *const *)b)->id;
    return (left > right) - (left < right);
}

static Checkpoint *freeze_changes(Store *store)
{
    Checkpoint *checkpoint = MEM_NEW(Checkpoint, 1);
    checkpoint->store = store;
    write_catalog(store, &checkpoint->catalog);
    checkpoint->frozen = MEM_NEW(MapContents *, store->map_count + 1);
    for (size_t i = 0; i < store->map_count; i++) {
        MapContents *contents = store->maps[i]->contents;
        checkpoint->live_bytes += contents->bytes + contents->count * DISK_ENTRY_OVERHEAD;
        if (contents->dirty_count)
            checkpoint->frozen[checkpoint->count++] = contents;
    }
    qsort(checkpoint->frozen, checkpoint->count, sizeof(MapContents *), compare_ids);
    checkpoint->changes = MEM_NEW(DiskChanges, checkpoint->count + 1);
    for (size_t i = 0; i < checkpoint->count; i++)
        checkpoint->changes[i] = contents_freeze(checkpoint->frozen[i]);
    return checkpoint;
}

static bool write_out(const Checkpoint *checkpoint, Error *err)
{
    Disk *disk = checkpoint->store->disk;
    StateFolder *folder = checkpoint->store->folder;
    if (!folder_stage(folder, err) || !disk_ingest(disk, checkpoint->changes, checkpoint->count,
                                                   buf_bytes(&checkpoint->catalog), err))
        return false;
    disk_reclaim(disk, checkpoint->live_bytes);
    return disk_link(disk, folder->staging_path, err) && folder_commit(folder, err);
}

static void write_in_background(void *argument)
{
    Checkpoint *checkpoint = argument;
    write_out(checkpoint, &checkpoint->error);
}

void store_checkpoint_start(Store *store)
{
    checkpoint_collect(store, true);
    store_purge(store);
    error_clear(&store->checkpoint_error);
    bool ok = store_check(store, &store->checkpoint_error);
    if (!ok || !store->folder) {
        store->outcome = ok ? CHECKPOINT_DONE : CHECKPOINT_FAILED;
        if (store->wakeup)
            wakeup_signal(store->wakeup);
        return;
    }

    Checkpoint *checkpoint = store->running = freeze_changes(store);
    background_init(&checkpoint->thread);
    background_start_job(&checkpoint->thread, "checkpoint", write_in_background, checkpoint,
                         store->wakeup);
}

void checkpoint_collect(Store *store, bool wait)
{
    Checkpoint *checkpoint = store->running;
    if (!checkpoint || (!wait && !background_collect(&checkpoint->thread)))
        return;
    background_destroy(&checkpoint->thread);

    bool written = !error_is_set(&checkpoint->error);
    for (size_t i = 0; i < checkpoint->count; i++)
        contents_unfreeze(checkpoint->frozen[i], &checkpoint->changes[i], written);
    store->outcome = written ? CHECKPOINT_DONE : CHECKPOINT_FAILED;
    if (!written)
        error_move(&store->checkpoint_error, &checkpoint->error);
    store->running = NULL;
    buf_free(&checkpoint->catalog);
    free(checkpoint->frozen);
    free(checkpoint->changes);
    free(checkpoint);
}

CheckpointState store_checkpoint_poll(Store *store, bool wait, Error *err)
{
    checkpoint_collect(store, wait);
    if (store->running)
        return CHECKPOINT_RUNNING;
    CheckpointState outcome = store->outcome;
    store->outcome = CHECKPOINT_NONE;
    if (outcome == CHECKPOINT_FAILED)
        error_move(err, &store->checkpoint_error);
    return outcome;
}
