/*
 * Declares the types and functions that the files of the state module share.
 *
 * "A store" is here the root or a part. Its holder is the root's thread, or the thread that has
 * locked the part. A thread that holds a part may lock the shared mutex. A thread that has the
 * shared mutex may only try to lock a part.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "body.h"
#include "folder.h"
#include "freshet/base/background.h"
#include "freshet/state/part.h"

/* These numbers are stored in each checkpoint's catalog. */
typedef enum StructureKind { STRUCTURE_MAP = 0, STRUCTURE_INDEX = 1 } StructureKind;

/* Every structure is a map; an index keeps its pages in one. */
struct Map {
    MapBody body;
    Store *store;
    Map *journal; /* NULL unless subtree_watch covers this map */
    Buf path;     /* the prefix of its entries' paths in the journal */
    char *name;
    StructureKind kind;
    Index *index; /* NULL until store_index is called for it */

    /* Its figures when it was last accounted for, and whether it may have changed since. */
    size_t memory;
    atomic_uint_least64_t entries, bytes;
    atomic_bool is_touched;
    Map *next_touched, *previous_touched;
};

/* Structures, sorted by name and then by kind. */
typedef struct MapList {
    Map **maps;
    size_t count;
} MapList;

typedef struct SubtreeWatch {
    char *prefix;
    Map *journal;
} SubtreeWatch;

typedef struct Checkpoint Checkpoint;
typedef struct Discarded Discarded;
typedef TAILQ_HEAD(StoreList, Store) StoreList;

enum { SIZE_CLASSES = 64 };

/* What the root and its parts have in common. */
typedef struct StoreShared {
    Store *root;
    StateFolder *folder; /* NULL in a private store */
    Disk *disk;
    Wakeup *wakeup;

    /* budget.c says what happens at each of these amounts of memory. */
    size_t memory_limit, memory_high, memory_ceiling;
    size_t noticeable; /* a store that has, or has grown by, less than this is small */

    /* Checkpoints are numbered from 1 in each process, whether they succeed or not. */
    uint64_t checkpoints_begun;
    atomic_uint_least64_t checkpoints_ended;
    CheckpointState outcome; /* of the last checkpoint, until it is reported */
    Error checkpoint_error;

    uint8_t padding[CACHE_LINE];
    atomic_size_t memory_used;
    atomic_uint_least64_t now; /* chunks age by this clock, which counts the bytes allocated */
    atomic_uint_least64_t next_id;

    pthread_mutex_t mutex;           /* for all that follows */
    StoreList by_size[SIZE_CLASSES]; /* every store, by the logarithm of its `largest_size` */
    StoreList to_preload;
    StoreList too_large; /* what they have on disk needs at least `least_room` */
    size_t least_room;
    Checkpoint *checkpoint; /* from its beginning until the root's thread collects it */
    SLIST_HEAD(, Discarded) discarded;
    Background cleaner;
} StoreShared;

struct Store {
    StoreShared *shared;
    pthread_mutex_t lock; /* the root's is not used */
    atomic_bool is_cancelled;
    atomic_size_t pins;
    uint64_t epoch; /* no entry is moved or evicted until it changes */

    MapList names;
    pthread_mutex_t names_mutex; /* held to change `names`, and by other threads to read it */
    SubtreeWatch *watches;
    size_t watch_count;
    atomic_size_t most_ranges; /* that map_divide has been asked for */

    /* account.c keeps these. */
    _Atomic(Map *) touched;
    atomic_size_t written; /* bytes written or loaded since the last store_maintain */
    size_t memory;
    size_t growth; /* the memory that it has gained since the last store_maintain */
    atomic_uint_least64_t disk_bytes; /* about what its structures take in a checkpoint */
    Map *largest;                     /* of the maps that have a chunk */
    bool is_largest_unknown;
    atomic_size_t largest_size;
    atomic_uint_least64_t largest_created; /* when that map's oldest chunk was */
    unsigned size_class;
    TAILQ_ENTRY(Store) size_link;

    /* budget.c keeps these. */
    atomic_bool is_asked; /* another thread has found that this store should evict */
    size_t debt;          /* its growth since memory passed the limit, less what it has evicted */
    size_t full_growth;   /* the root's growth since it became full */
    bool was_full;

    /* preload.c keeps these. */
    StoreList *preload_list;
    TAILQ_ENTRY(Store) preload_link;

    /* checkpoint.c keeps these. */
    uint64_t first_checkpoint; /* the first one that may include it */
    uint64_t frozen_in;        /* the checkpoint that has its structures; 0 once it has thawed */
    size_t frozen_memory;      /* `memory` at the freeze */
    atomic_bool is_listing;    /* the checkpoint waits for the lists of its frozen slots */

    uint8_t padding[CACHE_LINE]; /* another thread may be writing the memory that follows */
};

static inline bool store_is_root(const Store *store)
{
    return store == store->shared->root;
}

/* A root with a wakeup does long work in steps, and signals the wakeup while more is left. */
static inline bool store_works_in_steps(const Store *store)
{
    return store_is_root(store) && store->shared->wakeup;
}

static inline void store_wake_root(const StoreShared *shared)
{
    if (shared->wakeup)
        wakeup_signal(shared->wakeup);
}

/* store.c */

/* Returns a root or a part that is empty, and held by the caller. */
Store *store_new(StoreShared *shared);

/* The store must be empty, and held by the caller. */
void store_free(Store *store);

/* Returns a structure that is not yet among the store's names. */
Map *structure_new(Store *store, StructureKind kind, Bytes name, uint64_t id, uint64_t seed);

/* Discards a structure that is no longer among its store's names. */
void structure_drop(Map *map);

/* Returns the structure of that kind and name, creating it if necessary. */
Map *store_structure(Store *store, StructureKind kind, const char *name);

/* names.c */

Map *names_find(const Store *store, StructureKind kind, const char *name);

/* The list is borrowed until the store's names change. */
MapList names_under(const Store *store, const char *prefix);

/* Removes the structures under `prefix` from the names. The caller frees the list's array. */
MapList names_take(Store *store, const char *prefix);

/* The store must have none of the same kind and name. */
void names_add(Store *store, MapList added);
void names_sort(MapList list);

/* account.c */

void account_open(Store *store);
void account_close(Store *store);

/*
 * account_touch notes that the map has changed. account_report also takes the `unreported` bytes of
 * one of its ranges. Several threads may call them at once.
 */
void account_touch(Map *map);
void account_report(Map *map, MapContents *range);

/* Moves the map's figures from its store to `heir`. With NULL, they leave the budget. */
void account_move(Map *map, Store *heir);

/* Brings the figures of the touched maps up to date. With `compacts`, it may move their entries. */
void account_update(Store *store, bool compacts);

/* The sum of all stores' `disk_bytes`. It visits every part. */
uint64_t account_disk_bytes(StoreShared *shared);

/* budget.c */

/* Whether the stores together take more memory than they should. */
static inline bool budget_is_exceeded(const StoreShared *shared)
{
    return shared->memory_used > shared->memory_limit;
}

/*
 * For the cleaner: evicts a little from a part that should evict and that nobody holds. Asks such
 * stores that are held to do it themselves. Returns false if it has evicted nothing.
 */
bool budget_evict_idle_part(StoreShared *shared);

/* preload.c */

/* These tell that the store may have entries that are only on disk, and that it is being freed. */
void preload_request(Store *store);
void preload_cancel(Store *store);

/* Loads a little into the root or an idle part. Returns true while more would fit. */
bool preload_step(StoreShared *shared);

/* cleaner.c */

/* Disposes of a body that the store's maps no longer have. Several threads may call it at once. */
void cleaner_discard(const Store *store, MapBody *body);

/* Frees and deletes the discarded bodies that no checkpoint needs. False if the disk is stalled. */
bool cleaner_purge(StoreShared *shared);

void cleaner_wake(StoreShared *shared);

/* Ends the thread, and frees what is discarded. No checkpoint may be running. */
void cleaner_stop(StoreShared *shared);

/* catalog.c */

/* A catalog is its head, and then the entries of any number of stores. */
void catalog_put_head(const StoreShared *shared, Buf *out);
void catalog_put_entries(const Store *store, Buf *out);

/* Creates the structures that the opened checkpoint lists, and deletes all others from the disk. */
bool catalog_restore(Store *root, Error *err);

/* checkpoint.c */

/* Whether a checkpoint that has the store's structures is still running. */
static inline bool checkpoint_holds(const Store *store)
{
    return store->frozen_in > store->shared->checkpoints_ended;
}

/* Takes the store's next step in its checkpoint, if any: listing its frozen slots, or thawing. */
void checkpoint_advance(Store *store);

/* Makes sure that the checkpoint will not wait for a body that is leaving its store. */
void checkpoint_list_body(const MapBody *body);

/* Ends the gathering if it has taken so long that a store that is out of memory should not wait. */
void checkpoint_hurry(StoreShared *shared);

/* Waits for the running checkpoint. One that is still gathering is given up. */
void checkpoint_close(Store *root);

/* subtree.c */

/* Sets the map's journal to that of the watch that covers its name, if any. */
void watch_assign_journal(Map *map);

/*
 * These record in the journal that one key, or every key, is about to change. watch_record_key
 * needs a watched map. watch_record_all does nothing for a map that is not watched.
 */
void watch_record_key(Map *map, const MapKey *key);
void watch_record_all(Map *map);

/* Ends the watches whose subtree or journal lies under the prefix. */
void watch_end(Store *store, const char *prefix);

/* index.c */

Index *index_new(Map *pages);
void index_free(Index *index);

/* An index's position is valid only in the store in which it was found. */
void index_forget_position(Index *index);
