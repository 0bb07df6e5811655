/* Declares what disk.c and disk_checkpoint.c share. */
#pragma once

#include <rocksdb/c.h>

#include "disk.h"
#include "freshet/base/background.h"

#define CATALOG_ID UINT64_MAX

struct Disk {
    rocksdb_t *db;
    rocksdb_column_family_handle_t *family;
    rocksdb_options_t *options;
    rocksdb_readoptions_t *read_options;
    rocksdb_writeoptions_t *write_options;
    char *folder;
    char *path;
    bool temporary;
    atomic_bool is_open;
    pthread_mutex_t open_mutex; /* held while a temporary database is created */
    Background reclaimer;

    atomic_bool broken;
    pthread_mutex_t failure_mutex;
    Error failure; /* the first failure; constant once `broken` is set */
};

/* Turns RocksDB's `status` into an error, and frees it. Returns true if there is none. */
bool disk_succeeded(const Disk *disk, char *status, const char *action, Error *err);

/* Replaces the contents of `buf` with an entry's key in the database, and returns them. */
const char *disk_make_key(Buf *buf, uint64_t id, uint64_t hash, Bytes key);

/* Reads one of RocksDB's integer properties. */
uint64_t disk_property(const Disk *disk, const char *name);
