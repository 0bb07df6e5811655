/*
 * A Disk is the live RocksDB database, addressed by structure id, hash and key.
 *
 * Any thread may read. When a function without an `Error *` fails, it marks the disk as permanently
 * broken, which disk_check reports, and acts as if nothing were stored.
 */
#pragma once

#include "freshet/base/error.h"
#include "freshet/state/map.h"
#include "hash_table.h"

/* Roughly the bytes that an entry takes on disk besides its key and value. */
enum { DISK_ENTRY_OVERHEAD = 32 };

typedef struct Disk Disk;

/* RocksDB's caches and write buffers take about `memory` bytes. */
Disk *disk_new(size_t memory);
void disk_free(Disk *disk);

/*
 * Opens the database at `path`; errors name `folder`. If a disk is written without this call, it
 * creates a temporary folder, which disk_free removes.
 */
bool disk_open(Disk *disk, const char *folder, const char *path, bool create, Error *err);

bool disk_check(Disk *disk, Error *err);

/* Marks the disk as broken because its contents are inconsistent. */
void disk_report_damage(Disk *disk, const char *cause);

/* Calls `found` for each key in turn; `value` is NULL if there is none. Keys are sorted by hash. */
typedef void DiskFound(void *context, const MapKey *key, const Bytes *value);
void disk_read(Disk *disk, uint64_t id, const MapKey *keys, size_t count, DiskFound *found,
               void *context);

/* Stores or deletes the slots' entries. */
void disk_write(Disk *disk, uint64_t id, const Slot *slots, size_t count);
void disk_drop(Disk *disk, uint64_t id);

typedef struct DiskScan DiskScan;

/*
 * Scans a structure, starting at `hash`. What disk_scan_next returns is valid until the next call.
 */
DiskScan *disk_scan_open(Disk *disk, uint64_t id, uint64_t hash);
bool disk_scan_next(DiskScan *scan, MapKey *key, Bytes *value);
void disk_scan_close(DiskScan *scan);

/* One structure's changes, sorted by hash. */
typedef struct DiskChanges {
    uint64_t id;
    Slot *slots;
    size_t count;
} DiskChanges;

/*
 * Atomically writes the catalog and the changes, which are sorted by id. It may reorder slots that
 * have equal hashes.
 */
bool disk_ingest(Disk *disk, const DiskChanges *changes, size_t count, Bytes catalog, Error *err);

/* Leaves `catalog` empty if there is none. */
void disk_read_catalog(Disk *disk, Buf *catalog);

/* Rewrites the database if it is several times larger than the `live_bytes` that it should hold. */
void disk_reclaim(Disk *disk, uint64_t live_bytes);

/* Makes a durable copy of the database in the new folder `path`, by hard links. */
bool disk_link(Disk *disk, const char *path, Error *err);
