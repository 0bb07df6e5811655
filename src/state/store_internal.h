/* What the files behind store.h, map.h and index.h share. */
#pragma once

#include <stdatomic.h>

#include "contents.h"
#include "folder.h"

/* Part of the stored catalog. */
typedef enum StructureKind { STRUCTURE_MAP = 0, STRUCTURE_INDEX = 1 } StructureKind;

/* Every structure is a map; an index keeps its pages in one. */
struct Map {
    Contents *contents;
    Store *store;
    char *name;
    StructureKind kind;
    Index *index; /* once it has been asked for */
    Map *journal; /* while it is watched */
    Buf path;     /* how its entries' paths begin there */
};

typedef struct Watch {
    char *prefix;
    Map *journal;
} Watch;

typedef struct Checkpoint Checkpoint;

struct Store {
    Folder *folder; /* NULL in a private store */
    Disk *disk;
    Wakeup *wakeup;
    size_t memory_ceiling; /* the budget, less RocksDB's share */
    size_t memory_limit;   /* less again, by room to grow during a checkpoint */

    Map **maps;
    size_t map_count;
    Watch *watches;
    size_t watch_count;
    atomic_uint_least64_t next_id;
    _Atomic(Contents *) discarded; /* a list of those that are still on disk, or frozen */

    atomic_size_t pins;
    /* Counts calls of store_maintain. Entries stay where they are while it stands still. */
    uint64_t epoch;

    Checkpoint *running;
    CheckpointState outcome; /* of the last checkpoint, until it is reported */
    Error checkpoint_error;
};

Map *store_add(Store *store, StructureKind kind, Bytes name, uint64_t id, uint64_t seed);

/* Finds it, or adds it. */
Map *store_structure(Store *store, StructureKind kind, const char *name);

/* subtree.c. Gives a structure the journal that its name calls for, if any. */
void watch_adopt(Map *map);

/* For a watched map that is about to change: in one key; or, if it is watched, in all. */
void watch_note(Map *map, const MapKey *key);
void watch_note_all(Map *map);

/* Ends the watches whose subtree or journal lies under the prefix. */
void watch_end(Store *store, const char *prefix);

/* Ends contents that no map holds any more. From any thread. */
void store_discard(Store *store, Contents *contents);

/* Takes discarded contents off the disk. Not while a checkpoint runs. */
void store_purge(Store *store);

/* Makes the structures that the opened checkpoint lists. */
bool checkpoint_restore(Store *store, Error *err);

/* Winds up the running checkpoint if it has ended, or with `wait` when it does. */
void checkpoint_collect(Store *store, bool wait);

Index *index_new(Map *pages);
void index_free(Index *index);
