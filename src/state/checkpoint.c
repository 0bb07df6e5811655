/*
 * Takes checkpoints.
 *
 * Adding a store to a checkpoint copies no entry: it freezes the dirty entries and lists them (see
 * freeze.h). When the gathering has ended, a background thread writes them and the catalog as one
 * sorted file, ingests that into RocksDB, hard-links the database into a new folder, and renames
 * the folder. Each store is then thawed by the next thread that holds it.
 */
#include <malloc.h>

#include "freeze.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

enum {
    STEP_WORK = 512 << 10, /* about two milliseconds of listing or thawing */
    GATHERING_PATIENCE_MS = 5000,
};

struct Checkpoint {
    StoreShared *shared;
    uint64_t number;
    int64_t begun_ms;
    Background thread; /* not started in a private store */
    Error error;

    /* The shared mutex guards these until the thread has seen that the checkpoint is complete. */
    bool is_gathering;
    bool is_abandoned;
    size_t unfinished; /* how many stores are still being added */
    Buf entries;       /* of the catalog */
    Freeze **freezes;
    size_t freeze_count;
};

static bool is_complete(const Checkpoint *checkpoint)
{
    pthread_mutex_lock(&checkpoint->shared->mutex);
    bool is_complete = !checkpoint->is_gathering && checkpoint->unfinished == 0;
    pthread_mutex_unlock(&checkpoint->shared->mutex);
    return is_complete;
}

static int compare_runs(const void *a, const void *b)
{
    const DiskChanges *left = a, *right = b;
    if (left->id != right->id)
        return left->id < right->id ? -1 : 1;
    return (left->slots->hash > right->slots->hash) - (left->slots->hash < right->slots->hash);
}

static bool ingest(const Checkpoint *checkpoint, Error *err)
{
    DiskChanges *runs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < checkpoint->freeze_count; i++) {
        const Freeze *freeze = checkpoint->freezes[i];
        for (size_t run = 0; run < freeze->run_count; run++)
            *MEM_PUSH(runs, count) = freeze->runs[run];
    }
    if (runs)
        qsort(runs, count, sizeof *runs, compare_runs);
    Buf catalog = { 0 };
    catalog_put_head(checkpoint->shared, &catalog);
    buf_put_bytes(&catalog, buf_bytes(&checkpoint->entries));
    bool ok = disk_ingest(checkpoint->shared->disk, runs, count, buf_bytes(&catalog), err);
    buf_free(&catalog);
    free(runs);
    return ok;
}

static bool write_out(const Checkpoint *checkpoint, Error *err)
{
    StoreShared *shared = checkpoint->shared;
    StateFolder *folder = shared->folder;
    cleaner_purge(shared);
    if (!disk_check(shared->disk, err) || !folder_stage(folder, err) || !ingest(checkpoint, err) ||
        !disk_link(shared->disk, folder->staging_path, err) || !folder_commit(folder, err))
        return false;
    disk_reclaim(shared->disk, account_disk_bytes(shared));
    return true;
}

static void write_in_background(void *argument)
{
    Checkpoint *checkpoint = argument;
    while (!is_complete(checkpoint))
        wakeup_wait(&checkpoint->thread.wakeup, NEVER_MS);
    bool written = !checkpoint->is_abandoned && write_out(checkpoint, &checkpoint->error);
    for (size_t i = 0; i < checkpoint->freeze_count; i++)
        freeze_finish(checkpoint->freezes[i], written);
    malloc_trim(0); /* gives back to the system the memory that the writing used */
    checkpoint->shared->checkpoints_ended = checkpoint->number;
    wakeup_signal(&checkpoint->shared->cleaner.wakeup);
}

/* Calls contents_list or contents_thaw for each range. Returns true if all of them are done. */
static bool work_on_ranges(Store *store, bool (*step)(MapContents *, size_t *), size_t work)
{
    bool is_done = true;
    for (size_t i = 0; i < store->names.count; i++) {
        Map *map = store->names.maps[i];
        for (MapContents *range = map->body.ranges; range < body_end(&map->body); range++) {
            if (range->freeze) {
                is_done &= step(range, &work);
                account_touch(map);
            }
        }
    }
    return is_done;
}

static void finish_adding(Checkpoint *checkpoint)
{
    StoreShared *shared = checkpoint->shared;
    pthread_mutex_lock(&shared->mutex);
    checkpoint->unfinished--;
    wakeup_signal(&checkpoint->thread.wakeup);
    pthread_mutex_unlock(&shared->mutex);
}

/* Returns false if there is more to do right away. */
static bool advance(Store *store, size_t work)
{
    if (store->is_listing) {
        store->is_listing = !work_on_ranges(store, contents_list, work);
        if (!store->is_listing)
            finish_adding(store->shared->checkpoint);
        return !store->is_listing;
    }
    if (!store->frozen_in || checkpoint_holds(store))
        return true;
    if (!work_on_ranges(store, contents_thaw, work))
        return false;
    store->frozen_in = 0;
    if (store_is_root(store)) /* what was too large to preload may have shrunk */
        preload_request(store);
    return true;
}

void checkpoint_advance(Store *store)
{
    if (store->frozen_in && !advance(store, store_works_in_steps(store) ? STEP_WORK : SIZE_MAX))
        store_wake_root(store->shared);
}

void checkpoint_list_body(const MapBody *body)
{
    for (MapContents *range = body->ranges; range < body_end(body); range++)
        contents_list(range, &(size_t){ SIZE_MAX });
}

/* The checkpoint must count the store as unfinished. */
static void add_store(Checkpoint *checkpoint, Store *store)
{
    advance(store, SIZE_MAX);
    account_update(store, false);
    store->frozen_in = checkpoint->number;
    store->frozen_memory = store->memory;
    store->is_listing = true;

    Buf entries = { 0 };
    catalog_put_entries(store, &entries);
    Freeze **freezes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < store->names.count; i++) {
        const MapBody *body = &store->names.maps[i]->body;
        for (MapContents *range = body->ranges; range < body_end(body); range++) {
            if (range->dirty_count)
                *MEM_PUSH(freezes, count) = contents_freeze(range);
        }
    }

    pthread_mutex_lock(&store->shared->mutex);
    buf_put_bytes(&checkpoint->entries, buf_bytes(&entries));
    for (size_t i = 0; i < count; i++)
        *MEM_PUSH(checkpoint->freezes, checkpoint->freeze_count) = freezes[i];
    pthread_mutex_unlock(&store->shared->mutex);
    buf_free(&entries);
    free(freezes);
    checkpoint_advance(store);
}

static void set_checkpoint(StoreShared *shared, Checkpoint *checkpoint)
{
    pthread_mutex_lock(&shared->mutex);
    shared->checkpoint = checkpoint;
    pthread_mutex_unlock(&shared->mutex);
}

/* Takes the outcome of the checkpoint if it has ended. With `wait`, waits for it to end. */
static void collect(Store *root, bool wait)
{
    StoreShared *shared = root->shared;
    Checkpoint *checkpoint = shared->checkpoint;
    if (!checkpoint)
        return;
    if (wait) {
        store_checkpoint_write(root);
        if (root->is_listing)
            advance(root, SIZE_MAX);
    } else if (shared->checkpoints_ended < checkpoint->number) {
        return;
    }
    background_join(&checkpoint->thread);
    set_checkpoint(shared, NULL);
    background_destroy(&checkpoint->thread);

    shared->outcome = error_is_set(&checkpoint->error) ? CHECKPOINT_FAILED : CHECKPOINT_DONE;
    error_clear(&shared->checkpoint_error);
    if (shared->outcome == CHECKPOINT_FAILED)
        error_move(&shared->checkpoint_error, &checkpoint->error);
    buf_free(&checkpoint->entries);
    free(checkpoint->freezes);
    free(checkpoint);
}

void store_checkpoint_begin(Store *root)
{
    StoreShared *shared = root->shared;
    collect(root, true);
    Checkpoint *checkpoint = MEM_NEW(Checkpoint, 1);
    *checkpoint = (Checkpoint){ .shared = shared,
                                .number = ++shared->checkpoints_begun,
                                .begun_ms = clock_steady_ms(),
                                .is_gathering = true,
                                .unfinished = 1 };
    background_init(&checkpoint->thread);
    if (!shared->folder)
        store_check(root, &checkpoint->error);
    set_checkpoint(shared, checkpoint);
    if (!shared->folder)
        return;
    add_store(checkpoint, root);
    background_start_job(&checkpoint->thread, "checkpoint", write_in_background, checkpoint,
                         shared->wakeup);
}

bool store_checkpoint_include(Store *const *parts, size_t count)
{
    if (count == 0)
        return true;
    StoreShared *shared = parts[0]->shared;
    pthread_mutex_lock(&shared->mutex);
    Checkpoint *checkpoint = shared->checkpoint;
    bool ok = checkpoint && checkpoint->is_gathering;
    for (size_t i = 0; ok && i < count; i++)
        ok = !parts[i]->is_cancelled && parts[i]->first_checkpoint <= checkpoint->number;
    for (size_t i = 0; ok && i < count; i++) {
        parts[i]->first_checkpoint = checkpoint->number + 1;
        checkpoint->unfinished++;
    }
    pthread_mutex_unlock(&shared->mutex);
    for (size_t i = 0; ok && shared->folder && i < count; i++)
        add_store(checkpoint, parts[i]);
    return ok;
}

static void end_gathering_begun_by(StoreShared *shared, int64_t latest_ms)
{
    pthread_mutex_lock(&shared->mutex);
    Checkpoint *checkpoint = shared->checkpoint;
    if (checkpoint && checkpoint->is_gathering && checkpoint->begun_ms <= latest_ms) {
        checkpoint->is_gathering = false;
        wakeup_signal(&checkpoint->thread.wakeup);
        if (!shared->folder) {
            shared->checkpoints_ended = checkpoint->number;
            store_wake_root(shared);
        }
    }
    pthread_mutex_unlock(&shared->mutex);
}

void store_checkpoint_write(Store *root)
{
    end_gathering_begun_by(root->shared, NEVER_MS);
}

void checkpoint_hurry(StoreShared *shared)
{
    end_gathering_begun_by(shared, clock_steady_ms() - GATHERING_PATIENCE_MS);
}

void store_checkpoint_start(Store *store)
{
    store_checkpoint_begin(store);
    store_checkpoint_write(store);
}

void checkpoint_close(Store *root)
{
    StoreShared *shared = root->shared;
    pthread_mutex_lock(&shared->mutex);
    if (shared->checkpoint && shared->checkpoint->is_gathering)
        shared->checkpoint->is_abandoned = true;
    pthread_mutex_unlock(&shared->mutex);
    collect(root, true);
}

CheckpointState store_checkpoint_poll(Store *store, bool wait, Error *err)
{
    StoreShared *shared = store->shared;
    collect(store, wait);
    checkpoint_advance(store);
    if (shared->checkpoint)
        return CHECKPOINT_RUNNING;
    CheckpointState outcome = shared->outcome;
    shared->outcome = CHECKPOINT_NONE;
    if (outcome == CHECKPOINT_FAILED)
        error_move(err, &shared->checkpoint_error);
    return outcome;
}
