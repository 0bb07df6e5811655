/*
 * The store holds all of a worker's state, as named maps and indexes, which are together called
 * structures. They live in memory under one budget. RocksDB holds the checkpoints, and whatever
 * exceeds the budget.
 *
 * One thread owns the store. Between that thread's store_ calls, different threads may use
 * different structures. Threads that work on their own use parts of the store (see part.h).
 *
 * Maps and indexes report no errors. After a failed disk read they act as if the key were absent,
 * and the store is permanently broken. store_check reports that, and must be called before anything
 * computed from state leaves the process. A broken store takes no checkpoint.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"
#include "freshet/base/queue.h"

typedef struct Store Store;
typedef struct Map Map;
typedef struct Index Index;

typedef struct StoreOptions {
    const char *dir; /* NULL for a private store, which touches disk only to spill */
    /* open a private copy of the newest checkpoint in `dir`, if any; it takes no checkpoints */
    bool snapshot;
    size_t memory_budget;
    /* if set, it is signalled when background work ends and store_maintain is due */
    Wakeup *wakeup;
} StoreOptions;

/*
 * Opens the newest checkpoint, or starts empty. Fails if the folder is in use, or has a newer
 * format.
 */
Store *store_open(const StoreOptions *options, Error *err);

/*
 * Waits for a running checkpoint, and closes the store. Changes since the last checkpoint are lost.
 */
void store_close(Store *store);

/* These return the structure of that name, creating it if necessary. The store owns it. */
Map *store_map(Store *store, const char *name);
Index *store_index(Store *store, const char *name);

/* Returns the map whose name is `prefix` followed by `name`. */
Map *store_map_under(Store *store, const char *prefix, const char *name);

/* Removes every structure whose name starts with `prefix`. Pointers to them become invalid. */
void store_drop(Store *store, const char *prefix);

bool store_check(const Store *store, Error *err);

/*
 * Evicts entries until memory is within the budget, which invalidates all borrowed keys and values.
 * Call it between batches of work; it is cheap when there is nothing to do.
 *
 * With `idle`, it also loads a little of what is still on disk, and returns true while more would
 * fit. The root then loads for its parts too.
 *
 * Nothing is evicted from a store that is in a running checkpoint. Once the budget is used up, such
 * a store waits for the checkpoint to end, unless it has hardly grown since it was frozen. After
 * five seconds of waiting it ends the checkpoint's gathering.
 */
bool store_maintain(Store *store, bool idle);

/*
 * Whether about a megabyte has been written or loaded since the last store_maintain. It is cheap
 * enough to ask for every row.
 */
bool store_is_due(const Store *store);

/*
 * While the store is pinned, store_maintain does nothing, so borrowed bytes stay valid. Pins nest.
 * While the owner has the store pinned, other threads may also call store_pin, store_unpin and
 * store_maintain.
 */
void store_pin(Store *store);
void store_unpin(Store *store);

/*
 * Starts a checkpoint of the root as it is now, without any open part, which another thread writes.
 * Only one runs at a time, so the call first waits for the previous one. In a private store a
 * checkpoint writes nothing, and is done at once.
 */
void store_checkpoint_start(Store *store);

typedef enum CheckpointState {
    CHECKPOINT_NONE,
    CHECKPOINT_RUNNING,
    CHECKPOINT_DONE,  /* reported once */
    CHECKPOINT_FAILED /* reported once; the previous one is kept, and the next has all changes */
} CheckpointState;

/* A large checkpoint advances only if this or store_maintain is called after each wakeup. */
CheckpointState store_checkpoint_poll(Store *store, bool wait, Error *err);
