/*
 * All of a worker's state: named maps and indexes that live in memory under one budget, with
 * RocksDB behind them for checkpoints and overflow.
 *
 * One thread owns the store. Between its store_ calls, different structures may be used from
 * different threads.
 *
 * Maps and indexes report no errors. After a failed disk read they act as if the key were absent
 * and the store is broken for good: store_check says so, and must be asked before anything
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
    bool snapshot;   /* a private copy of the newest checkpoint of `dir`, if any; it takes none */
    size_t memory_budget;
    Wakeup *wakeup; /* if set, rung when background work ends and store_maintain is due */
} StoreOptions;

/* Opens the newest checkpoint, or starts empty. Refuses a folder in use, or of a newer format. */
Store *store_open(const StoreOptions *options, Error *err);

/* Waits for a checkpoint under way. Whatever changed after it is lost. */
void store_close(Store *store);

/* The structure of that name, empty if it is new. It belongs to the store. */
Map *store_map(Store *store, const char *name);
Index *store_index(Store *store, const char *name);

/* The map whose name is the two put together. */
Map *store_map_under(Store *store, const char *prefix, const char *name);

/* Removes every structure whose name starts with `prefix`; their handles die. */
void store_drop(Store *store, const char *prefix);

bool store_check(const Store *store, Error *err);

/*
 * Call between slices; it is cheap when there is nothing to do. Evicts down to the budget, which
 * ends all borrowed keys and values. With `idle`, it also loads a little of what is still on disk,
 * and returns true while more would fit. Nothing is evicted during a checkpoint, so it waits for
 * one that is under way once the budget is used up.
 */
bool store_maintain(Store *store, bool idle);

/* Between these, which nest, store_maintain does nothing: what is borrowed stays valid.
 * While the owner has it pinned, other threads may call these three too. */
void store_pin(Store *store);
void store_unpin(Store *store);

/*
 * Cuts a checkpoint of everything as it is now, and writes it on another thread. One at a time: it
 * first waits for one under way. A private store's checkpoint does nothing, and is done at once.
 */
void store_checkpoint_start(Store *store);

typedef enum CheckpointState {
    CHECKPOINT_NONE,
    CHECKPOINT_RUNNING,
    CHECKPOINT_DONE,  /* reported once */
    CHECKPOINT_FAILED /* reported once; the previous one stands, and the next has all changes */
} CheckpointState;

CheckpointState store_checkpoint_poll(Store *store, bool wait, Error *err);
