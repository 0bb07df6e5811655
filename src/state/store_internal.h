/* Declares the types and functions that the files of the state module share. */
#pragma once

#include <stdatomic.h>

#include "contents.h"
#include "folder.h"

/* These numbers are stored in each checkpoint's catalog. */
typedef enum StructureKind { STRUCTURE_MAP = 0, STRUCTURE_INDEX = 1 } StructureKind;

/* Every structure is a map; an index keeps its pages in one. */
struct Map {
    MapContents *contents;
    Store *store;
    char *name;
    StructureKind kind;
    Index *index; /* NULL until store_index is called for it */
    Map *journal; /* NULL unless subtree_watch covers this map */
    Buf path;     /* the prefix of its entries' paths in the journal */
};

typedef struct SubtreeWatch {
    char *prefix;
    Map *journal;
} SubtreeWatch;

typedef struct Checkpoint Checkpoint;

struct Store {
    StateFolder *folder; /* NULL in a private store */
    Disk *disk;
    Wakeup *wakeup;
    size_t memory_ceiling; /* the budget, less RocksDB's share */
    size_t memory_limit;   /* the ceiling, less room to grow during a checkpoint */

    Map **maps;
    size_t map_count;
    SubtreeWatch *watches;
    size_t watch_count;
    atomic_uint_least64_t next_id;
    _Atomic(MapContents *) discarded; /* discarded contents that are still on disk, or frozen */

    atomic_size_t pins;
    /* Counts calls of store_maintain. No entry is moved or evicted until it changes. */
    uint64_t epoch;

    Checkpoint *running;
    CheckpointState outcome; /* of the last checkpoint, until it is reported */
    Error checkpoint_error;
};

Map *store_add(Store *store, StructureKind kind, Bytes name, uint64_t id, uint64_t seed);

/* Returns the structure of that kind and name, creating it if necessary. */
Map *store_structure(Store *store, StructureKind kind, const char *name);

/* In subtree.c: sets the map's journal to that of the watch that covers its name, if any. */
void watch_assign_journal(Map *map);

/*
 * These record in the journal that one key, or every key, is about to change. watch_record_key
 * needs a watched map. watch_record_all does nothing for a map that is not watched.
 */
void watch_record_key(Map *map, const MapKey *key);
void watch_record_all(Map *map);

/* Ends the watches whose subtree or journal lies under the prefix. */
void watch_end(Store *store, const char *prefix);

/* Disposes of contents that no map holds any more. Any thread may call it. */
void store_discard(Store *store, MapContents *contents);

/* Deletes discarded contents from the disk. It must not be called while a checkpoint runs. */
void store_purge(Store *store);

/* Creates the structures that the opened checkpoint's catalog lists. */
bool checkpoint_restore(Store *store, Error *err);

/* Finishes the running checkpoint if its thread has ended. With `wait`, waits for it to end. */
void checkpoint_collect(Store *store, bool wait);

Index *index_new(Map *pages);
void index_free(Index *index);
