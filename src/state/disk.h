/*
 * The live RocksDB database, addressed by structure id, hash and key.
 *
 * Reads may come from any thread. A function without an `Error *` that fails breaks the disk for
 * good, and acts as if nothing were stored.
 */
#pragma once

#include "freshet/base/error.h"
#include "freshet/state/map.h"
#include "hash_table.h"

/* About what an entry takes on disk beyond its key and value. */
enum { DISK_ENTRY_OVERHEAD = 32 };

typedef struct Disk Disk;

/* RocksDB's caches and write buffers take about `memory` bytes. */
Disk *disk_new(size_t memory);
void disk_free(Disk *disk);

/*
 * Opens the database at `path`; errors name `folder`. A disk that is written without this call
 * makes itself a temporary folder, which disk_free removes.
 */
bool disk_open(Disk *disk, const char *folder, const char *path, bool create, Error *err);

bool disk_check(Disk *disk, Error *err);

/* Breaks the disk because what it holds contradicts itself. */
void disk_report_damage(Disk *disk, const char *cause);

/* Calls `found` for each key in turn; `value` is NULL if there is none. Keys are sorted by hash. */
typedef void DiskFound(void *context, const MapKey *key, const Bytes *value);
void disk_read(Disk *disk, uint64_t id, const MapKey *keys, size_t count, DiskFound *found,
               void *context);

/* Stores or deletes the slots' entries. */
void disk_write(Disk *disk, uint64_t id, const Slot *slots, size_t count);
void disk_drop(Disk *disk, uint64_t id);

typedef struct DiskScan DiskScan;

/* Goes through a structure from `hash` on. What disk_scan_next gives lasts until the next call. */
DiskScan *disk_scan_open(Disk *disk, uint64_t id, uint64_t hash);
bool disk_scan_next(DiskScan *scan, MapKey *key, Bytes *value);
void disk_scan_close(DiskScan *scan);

/* One structure's changes, sorted by hash. */
typedef struct DiskChanges {
    uint64_t id;
    Slot *slots;
    size_t count;
} DiskChanges;

/* Adds the changes, which are sorted by id, and the catalog, all at once. Reorders equal hashes. */
bool disk_ingest(Disk *disk, const DiskChanges *changes, size_t count, Bytes catalog, Error *err);

/* Leaves `catalog` empty if there is none. */
void disk_read_catalog(Disk *disk, Buf *catalog);

/* Rewrites the database if it is several times larger than the `live_bytes` that it should hold. */
void disk_reclaim(Disk *disk, uint64_t live_bytes);

/* Makes a durable copy of the database in the new folder `path`, by hard links. */
bool disk_link(Disk *disk, const char *path, Error *err);
