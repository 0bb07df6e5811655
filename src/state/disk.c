/*
 * Only this file and disk_checkpoint.c call RocksDB. There is one uncompressed column family, with
 * these keys:
 *
 *   id (8 bytes) | hash (8 bytes) | key    a map's entry; the value is the entry's value
 *   ff ff ff ff ff ff ff ff | 8 zeros      the catalog (see checkpoint.c)
 *
 * Numbers are big-endian, so each structure is one range of keys, in the same order as its hash
 * table in memory. An id that a checkpoint lists is never reused. The write-ahead log is off,
 * because only checkpoints have to survive a crash.
 */
#include <unistd.h>

#include "disk_internal.h"
#include "folder.h"
#include "freshet/base/clock.h"
#include "freshet/base/fault.h"
#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum {
    KEY_HEADER = 16,
    READ_BATCH = 64,
    WRITE_BUFFER_MIN = 1 << 20,
    WRITE_BUFFER_MAX = 64 << 20,
    CACHE_MIN = 256 << 10,
    SORTED_RUNS = 8,
    SORTED_RUNS_MAX = 36,
    STALL_POLL_MS = 2,
};

bool disk_succeeded(const Disk *disk, char *status, const char *action, Error *err)
{
    if (!status)
        return true;
    if (strstr(status, "Corruption: "))
        folder_damaged(disk->folder, status, err);
    else
        error_fill(err, SQLSTATE_IO_ERROR, "cannot %s the state in \"%s\": %s", action,
                   disk->folder, status);
    folder_hint_if_disk_full(err);
    rocksdb_free(status);
    return false;
}

static void mark_broken(Disk *disk, Error *err)
{
    pthread_mutex_lock(&disk->failure_mutex);
    if (!disk->broken)
        error_move(&disk->failure, err);
    disk->broken = true;
    pthread_mutex_unlock(&disk->failure_mutex);
    error_clear(err);
}

static void mark_broken_on_failure(Disk *disk, char *status, const char *action)
{
    Error err = { 0 };
    if (!disk_succeeded(disk, status, action, &err))
        mark_broken(disk, &err);
}

void disk_report_damage(Disk *disk, const char *cause)
{
    Error err = { 0 };
    folder_damaged(disk->folder ? disk->folder : "memory", cause, &err);
    mark_broken(disk, &err);
}

bool disk_check(Disk *disk, Error *err)
{
    if (!disk->broken)
        return true;
    error_copy(err, &disk->failure);
    return false;
}

/*
 * RocksDB's indexes and filters are partitioned and kept in the cache, which bounds their memory.
 */
static void set_table_options(rocksdb_options_t *options, size_t cache_size)
{
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(cache_size);
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, true);
    rocksdb_block_based_options_set_index_type(
        table, rocksdb_block_based_table_index_type_two_level_index_search);
    rocksdb_block_based_options_set_filter_policy(table,
                                                  rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_block_based_options_set_partition_filters(table, true);
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_cache_destroy(cache);
    rocksdb_block_based_options_destroy(table);
}

static rocksdb_options_t *make_options(size_t memory)
{
    enum { ABOVE_FATAL = 5 };
    rocksdb_options_t *options = rocksdb_options_create();
    char *status = NULL; /* the C API has no function for this option */
    rocksdb_get_options_from_string(options, "avoid_flush_during_shutdown=true", options, &status);
    rocksdb_free(status);
    set_table_options(options, MAX(memory / 2, CACHE_MIN));
    size_t buffer_size = MIN(MAX(memory / 4, WRITE_BUFFER_MIN), WRITE_BUFFER_MAX);
    rocksdb_options_set_write_buffer_size(options, buffer_size);
    rocksdb_options_set_max_write_buffer_number(options, 2);
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(options, true);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    /* Keys are hashes, so all files overlap, and level compaction would rewrite them often. */
    rocksdb_options_set_compaction_style(options, rocksdb_universal_compaction);
    rocksdb_options_set_level0_file_num_compaction_trigger(options, SORTED_RUNS);
    /* A write never waits, so RocksDB cannot slow writes down. It can only stop them. */
    rocksdb_options_set_level0_slowdown_writes_trigger(options, SORTED_RUNS_MAX);
    rocksdb_options_set_level0_stop_writes_trigger(options, SORTED_RUNS_MAX);
    rocksdb_options_set_soft_pending_compaction_bytes_limit(options, 0);
    /* The second thread merges new runs while the first rewrites the large old ones. */
    rocksdb_options_set_max_background_compactions(options, 2);
    rocksdb_options_set_max_background_flushes(options, 1);
    /* Otherwise a thread that ends a read may be the one that deletes obsolete files. */
    rocksdb_options_set_avoid_unnecessary_blocking_io(options, true);
    rocksdb_options_set_max_open_files(options, 256);
    rocksdb_options_set_max_file_opening_threads(options, 1);
    rocksdb_options_set_max_manifest_file_size(options, 1 << 20);
    rocksdb_options_set_manifest_preallocation_size(options, 64 << 10);
    /* Debian's RocksDB 7 aborts after a failed write to its info log, so nothing is logged. */
    rocksdb_options_set_info_log_level(options, ABOVE_FATAL);

    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_stats_dump_period_sec(options, 0);
    rocksdb_options_set_stats_persist_period_sec(options, 0);
    return options;
}

Disk *disk_new(size_t memory)
{
    Disk *disk = MEM_NEW(Disk, 1);
    pthread_mutex_init(&disk->failure_mutex, NULL);
    pthread_mutex_init(&disk->open_mutex, NULL);
    background_init(&disk->reclaimer);
    disk->options = make_options(memory);
    disk->read_options = rocksdb_readoptions_create();
    disk->write_options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_disable_WAL(disk->write_options, true);
    rocksdb_writeoptions_set_no_slowdown(disk->write_options, true);
    return disk;
}

bool disk_open(Disk *disk, const char *folder, const char *path, bool create, Error *err)
{
    disk->folder = mem_strdup(folder);
    disk->path = mem_strdup(path);

    rocksdb_options_set_create_if_missing(disk->options, create);
    const char *name = "default";
    const rocksdb_options_t *options = disk->options;
    char *status = NULL;
    disk->db =
        rocksdb_open_column_families(options, path, 1, &name, &options, &disk->family, &status);
    if (status && !create && (strstr(status, "No such file") || !strstr(status, "IO error: "))) {
        folder_damaged(folder, status, err);
        rocksdb_free(status);
        return false;
    }
    disk->is_open = !status;
    return disk_succeeded(disk, status, "open", err);
}

static void open_temporary(Disk *disk)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    Arena arena = { 0 };
    Error err = { 0 };
    char *path = arena_printf(&arena, "%s/freshet-state-XXXXXX", parent);
    disk->temporary = mkdtemp(path) || error_system(&err, "cannot spill state to \"%s\"", parent);
    if (!disk->temporary || !disk_open(disk, path, path, true, &err))
        mark_broken(disk, &err);
    arena_free(&arena);
}

void disk_free(Disk *disk)
{
    if (disk->db) {
        rocksdb_disable_manual_compaction(disk->db);
        rocksdb_cancel_all_background_work(disk->db, false);
    }
    background_destroy(&disk->reclaimer);
    if (disk->db) {
        rocksdb_column_family_handle_destroy(disk->family);
        rocksdb_close(disk->db);
    }
    error_clear(&disk->failure);
    if (disk->temporary && !dir_remove(disk->path, &disk->failure))
        log_error(LOG_WARNING, &disk->failure, "cannot remove spilled state");
    error_clear(&disk->failure);
    rocksdb_writeoptions_destroy(disk->write_options);
    rocksdb_readoptions_destroy(disk->read_options);
    rocksdb_options_destroy(disk->options);
    pthread_mutex_destroy(&disk->failure_mutex);
    pthread_mutex_destroy(&disk->open_mutex);
    free(disk->folder);
    free(disk->path);
    free(disk);
}

static void put_key(Buf *out, uint64_t id, uint64_t hash, Bytes key)
{
    buf_put_be64(out, id);
    buf_put_be64(out, hash);
    buf_put_bytes(out, key);
}

const char *disk_make_key(Buf *buf, uint64_t id, uint64_t hash, Bytes key)
{
    buf->len = 0;
    put_key(buf, id, hash, key);
    return (const char *)buf->data;
}

static void read_batch(Disk *disk, uint64_t id, const MapKey *keys, size_t count,
                       rocksdb_pinnableslice_t **values)
{
    Buf packed = { 0 };
    for (size_t i = 0; i < count; i++)
        put_key(&packed, id, keys[i].hash, keys[i].bytes);
    const char *starts[READ_BATCH];
    size_t sizes[READ_BATCH];
    for (size_t i = 0, offset = 0; i < count; offset += sizes[i++]) {
        starts[i] = (const char *)packed.data + offset;
        sizes[i] = KEY_HEADER + keys[i].bytes.len;
    }
    char *statuses[READ_BATCH] = { 0 };
    rocksdb_batched_multi_get_cf(disk->db, disk->read_options, disk->family, count, starts, sizes,
                                 values, statuses, false);
    for (size_t i = 0; i < count; i++)
        mark_broken_on_failure(disk, statuses[i], "read");
    buf_free(&packed);
}

void disk_read(Disk *disk, uint64_t id, const MapKey *keys, size_t count, DiskFound *found,
               void *context)
{
    for (size_t first = 0; first < count; first += READ_BATCH) {
        size_t batch = MIN(count - first, READ_BATCH);
        rocksdb_pinnableslice_t *values[READ_BATCH] = { 0 };
        if (!disk->broken)
            read_batch(disk, id, keys + first, batch, values);
        for (size_t i = 0; i < batch; i++) {
            Bytes value;
            if (values[i])
                value.data = (const uint8_t *)rocksdb_pinnableslice_value(values[i], &value.len);
            found(context, &keys[first + i], values[i] ? &value : NULL);
            if (values[i])
                rocksdb_pinnableslice_destroy(values[i]);
        }
    }
}

static void append_value(void *out, const MapKey *key, const Bytes *value)
{
    (void)key;
    if (value)
        buf_put_bytes(out, *value);
}

void disk_read_catalog(Disk *disk, Buf *catalog)
{
    disk_read(disk, CATALOG_ID, &(MapKey){ 0 }, 1, append_value, catalog);
}

uint64_t disk_property(const Disk *disk, const char *name)
{
    uint64_t value = 0;
    rocksdb_property_int(disk->db, name, &value);
    return value;
}

bool disk_is_stalled(Disk *disk)
{
    /* After a failed flush RocksDB may stay stopped. Only a write reports the failure. */
    return disk->is_open && !disk->broken && disk_property(disk, "rocksdb.is-write-stopped") &&
           !disk_property(disk, "rocksdb.background-errors");
}

static bool commit_batch(Disk *disk, rocksdb_writebatch_t *batch)
{
    if (!disk->is_open) {
        pthread_mutex_lock(&disk->open_mutex);
        if (!disk->is_open && !disk->broken)
            open_temporary(disk);
        pthread_mutex_unlock(&disk->open_mutex);
    }
    char *status = NULL;
    if (!disk->broken)
        rocksdb_write(disk->db, disk->write_options, batch, &status);
    rocksdb_writebatch_destroy(batch);
    if (status && strstr(status, "Result incomplete: Write stall")) {
        rocksdb_free(status);
        return false;
    }
    mark_broken_on_failure(disk, status, "write");
    return true;
}

bool disk_write(Disk *disk, uint64_t id, const Slot *slots, size_t count)
{
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    Buf buf = { 0 };
    for (size_t i = 0; i < count; i++) {
        const HashEntry *entry = slot_entry(&slots[i]);
        const char *key = disk_make_key(&buf, id, slots[i].hash, entry_key(entry));
        Bytes value = entry_value(entry);
        if (slots[i].ref & SLOT_ABSENT)
            rocksdb_writebatch_delete(batch, key, buf.len);
        else
            rocksdb_writebatch_put(batch, key, buf.len, (const char *)value.data, value.len);
    }
    buf_free(&buf);
    fault_before(DURABLE_EVICTION);
    bool written = commit_batch(disk, batch);
    fault_after(DURABLE_EVICTION);
    return written;
}

bool disk_drop(Disk *disk, uint64_t first_id, uint64_t end_id)
{
    uint64_t bounds[] = { __builtin_bswap64(first_id), __builtin_bswap64(end_id) };
    const char *from = (const char *)&bounds[0];
    const char *to = (const char *)&bounds[1];
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    rocksdb_writebatch_delete_range(batch, from, sizeof *bounds, to, sizeof *bounds);
    if (!commit_batch(disk, batch))
        return false;

    /* Files wholly inside the range need not wait for a compaction. */
    char *status = NULL;
    if (!disk->broken)
        rocksdb_delete_file_in_range(disk->db, from, sizeof *bounds, to, sizeof *bounds, &status);
    mark_broken_on_failure(disk, status, "write");
    return true;
}

/* The lowest id from `id` on under which something is stored. */
static uint64_t next_stored_id(Disk *disk, rocksdb_iterator_t *iterator, uint64_t id)
{
    uint64_t start = __builtin_bswap64(id);
    rocksdb_iter_seek(iterator, (const char *)&start, sizeof start);
    char *status = NULL;
    rocksdb_iter_get_error(iterator, &status);
    mark_broken_on_failure(disk, status, "read");
    if (!rocksdb_iter_valid(iterator))
        return CATALOG_ID;
    Bytes key;
    key.data = (const uint8_t *)rocksdb_iter_key(iterator, &key.len);
    return take_be64(&key);
}

void disk_keep_only(Disk *disk, const uint64_t *ids, size_t count)
{
    rocksdb_iterator_t *iterator = rocksdb_create_iterator(disk->db, disk->read_options);
    uint64_t stored = next_stored_id(disk, iterator, 0);
    for (size_t i = 0; i <= count; i++) {
        uint64_t first = i ? ids[i - 1] + 1 : 0;
        uint64_t end = i < count ? ids[i] : CATALOG_ID;
        if (first < end && stored < first)
            stored = next_stored_id(disk, iterator, first);
        while (first < end && stored < end && !disk_drop(disk, first, end))
            clock_sleep_ms(STALL_POLL_MS);
    }
    rocksdb_iter_destroy(iterator);
}

struct DiskScan {
    Disk *disk;
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator; /* NULL if the disk was broken */
    uint64_t upper_bound;
    bool started;
};

DiskScan *disk_scan_open(Disk *disk, uint64_t id, uint64_t hash)
{
    DiskScan *scan = MEM_NEW(DiskScan, 1);
    scan->disk = disk;
    scan->upper_bound = __builtin_bswap64(id + 1);
    scan->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(scan->options, false);
    rocksdb_readoptions_set_iterate_upper_bound(scan->options, (const char *)&scan->upper_bound,
                                                sizeof scan->upper_bound);
    if (!disk->broken) {
        uint64_t start[] = { __builtin_bswap64(id), __builtin_bswap64(hash) };
        scan->iterator = rocksdb_create_iterator(disk->db, scan->options);
        rocksdb_iter_seek(scan->iterator, (const char *)start, sizeof start);
    }
    return scan;
}

bool disk_scan_next(DiskScan *scan, MapKey *key, Bytes *value)
{
    if (!scan->iterator)
        return false;
    if (scan->started)
        rocksdb_iter_next(scan->iterator);
    scan->started = true;
    if (!rocksdb_iter_valid(scan->iterator)) {
        char *status = NULL;
        rocksdb_iter_get_error(scan->iterator, &status);
        mark_broken_on_failure(scan->disk, status, "read");
        return false;
    }
    key->bytes.data = (const uint8_t *)rocksdb_iter_key(scan->iterator, &key->bytes.len);
    take_be64(&key->bytes);
    key->hash = take_be64(&key->bytes);
    value->data = (const uint8_t *)rocksdb_iter_value(scan->iterator, &value->len);
    return true;
}

void disk_scan_close(DiskScan *scan)
{
    if (scan->iterator)
        rocksdb_iter_destroy(scan->iterator);
    rocksdb_readoptions_destroy(scan->options);
    free(scan);
}
