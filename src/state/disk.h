/*
 * A Disk is the live RocksDB database, addressed by structure id, hash and key.
 *
 * Any thread may read and write. When a function without an `Error *` fails, it marks the disk as
 * permanently broken, which disk_check reports, and acts as if nothing were stored.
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

/* Abandons background work, and what was written since the last disk_link. */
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

/*
 * While RocksDB has too much to flush or compact, it takes no writes. The functions that write do
 * not wait then: they write nothing, and return false.
 */
bool disk_is_stalled(Disk *disk);

/* Stores or deletes the slots' entries. */
bool disk_write(Disk *disk, uint64_t id, const Slot *slots, size_t count);

/* Deletes the structures from `first_id` up to, but not including, `end_id`. */
bool disk_drop(Disk *disk, uint64_t first_id, uint64_t end_id);

/* Deletes every structure but those with these ids, which are sorted. It waits during a stall. */
void disk_keep_only(Disk *disk, const uint64_t *ids, size_t count);

typedef struct DiskScan DiskScan;

/*
 * Scans a structure, starting at `hash`. What disk_scan_next returns is valid until the next call.
 */
DiskScan *disk_scan_open(Disk *disk, uint64_t id, uint64_t hash);
bool disk_scan_next(DiskScan *scan, MapKey *key, Bytes *value);
void disk_scan_close(DiskScan *scan);

/* Some of a structure's changes, sorted by hash. */
typedef struct DiskChanges {
    uint64_t id;
    Slot *slots;
    size_t count;
} DiskChanges;

/*
 * Atomically writes the catalog and the changes, which are sorted by id and then by hash. It may
 * reorder slots that have equal hashes.
 */
bool disk_ingest(Disk *disk, const DiskChanges *changes, size_t count, Bytes catalog, Error *err);

/* Leaves `catalog` empty if there is none. */
void disk_read_catalog(Disk *disk, Buf *catalog);

/*
 * Starts to rewrite the database in the background, if it is several times larger than the
 * `live_bytes` that it should hold. Only one thread at a time may call it.
 */
void disk_reclaim(Disk *disk, uint64_t live_bytes);

/* Makes a durable copy of the database in the new folder `path`, by hard links. */
bool disk_link(Disk *disk, const char *path, Error *err);
