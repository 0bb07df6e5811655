/*
 * A part is a piece of a store that other threads can use. It is itself a Store, with its own
 * structures and pins, and it shares the disk and the memory budget of the store that store_open
 * returned, which is called the root. Structures keep their whole names in a part.
 *
 * The root belongs to one thread, and is never locked. Any thread may use a part while it holds the
 * part's lock. An empty part takes a few hundred bytes, and no frequent call visits every part.
 */
#pragma once

#include "freshet/state/store.h"

/*
 * The part takes over the structures under `prefix` that the root holds now, so a longer prefix
 * must be opened first. store_close_part gives the part's structures back to the root, and
 * store_drop_part discards them. Pointers to structures stay valid when they change hands.
 *
 * Only the root's thread calls these, while no other user of the part holds it or will lock it
 * again. They may be called during a checkpoint. store_close drops the parts that are still open.
 */
Store *store_open_part(Store *root, const char *prefix);
void store_close_part(Store *part);
void store_drop_part(Store *part);

/*
 * Nothing may be borrowed from a part across store_unlock, which the locking thread must call. The
 * store itself briefly locks parts that nobody holds, to evict or preload their entries. While
 * store_maintain waits, the part is unlocked.
 */
void store_lock(Store *part);
bool store_try_lock(Store *part);
void store_unlock(Store *part);

/*
 * Ends the work on a part that is about to be dropped. From now on index_seek finds nothing in it,
 * and store_maintain neither waits nor evicts. Maps work as usual. Any thread may call both
 * functions, without the lock.
 */
void store_cancel(Store *part);
bool store_is_cancelled(const Store *part);

/* Undoes store_cancel. This is for a part that has only maps, and so has lost nothing. */
void store_resume(Store *part);

/*
 * A checkpoint of a store with parts takes three steps:
 *
 * 1. The root's thread calls store_checkpoint_begin, which waits for the previous checkpoint and
 *    then freezes the root. The checkpoint is now gathering: store_checkpoint_poll reports
 *    CHECKPOINT_RUNNING, and must not be asked to wait.
 * 2. Any thread that holds some parts may add them, as they are at that moment.
 * 3. Any thread calls store_checkpoint_write, which ends the gathering. More calls do nothing.
 *
 * The structures of a part that was not included are absent from the checkpoint.
 *
 * store_checkpoint_include adds all of the parts or none. It returns false if no checkpoint is
 * gathering, or if one of the parts is cancelled, was opened after the checkpoint began, or is in
 * it already. In a private store, which writes no checkpoints, the steps are the same.
 */
void store_checkpoint_begin(Store *root);
bool store_checkpoint_include(Store *const *parts, size_t count);
void store_checkpoint_write(Store *root);

/*
 * Whether store_maintain on the root would wait, because the memory is used up, the root has helped
 * to use it up, and it cannot evict for now. The store's wakeup is signalled when that may have
 * changed. Only the root's thread may ask.
 */
bool store_is_full(Store *root);
