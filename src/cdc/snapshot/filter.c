/*
 * Removes the events that a mirror must not see after a bootstrap, or during a resync.
 *
 * A bootstrap includes an event if its snapshot includes the event's transaction. But transaction
 * numbers wrap around, positions start anew on a restored server, and removing a new event would
 * lose it for good. So number, position and time must all agree.
 */
#include "freshet/cdc/snapshot_filter.h"

#include "cdc/mirror/source_stamp.h"
#include "freshet/base/memory.h"

struct SnapshotFilter {
    const SourceDef *source;
    Map *saved;
    BootstrapSnapshot bootstrap;
    Buf passed; /* a byte for each partition: whether its last event came after the bootstrap */

    bool in_snapshot;
    Map *keys; /* during a snapshot: the KeyState of each key that has been seen */
    uint64_t lacking_count;
};

typedef enum KeyState { KEY_UNSEEN, KEY_COMPLETE, KEY_LACKING } KeyState;

SnapshotFilter *snapshot_filter_new(const SourceDef *source, Store *store, const char *prefix)
{
    SnapshotFilter *filter = MEM_NEW(SnapshotFilter, 1);
    filter->source = source;
    /* Existing checkpoints have these map names, so they cannot change. */
    filter->saved = store_map_under(store, prefix, "sieve");
    filter->keys = store_map_under(store, prefix, "sieve-keys");
    MapKey key = map_key(filter->saved, bytes_str(""));
    Bytes in;
    if (!map_get(filter->saved, &key, &in))
        return filter;
    filter->in_snapshot = take_byte(&in);
    filter->lacking_count = take_varint(&in);
    buf_put_bytes(&filter->passed, take_sized(&in));
    BootstrapSnapshot *bootstrap = &filter->bootstrap;
    bootstrap->oldest_lsn = take_varint(&in);
    bootstrap->end_lsn = take_varint(&in);
    bootstrap->time_ms = take_signed(&in);
    bootstrap->next_xid = (uint32_t)take_varint(&in);
    while (in.len)
        *MEM_PUSH(bootstrap->running, bootstrap->running_count) = (uint32_t)take_varint(&in);
    return filter;
}

void snapshot_filter_free(SnapshotFilter *filter)
{
    free(filter->bootstrap.running);
    buf_free(&filter->passed);
    free(filter);
}

void snapshot_filter_save(SnapshotFilter *filter)
{
    const BootstrapSnapshot *bootstrap = &filter->bootstrap;
    Buf out = { 0 };
    buf_put_byte(&out, filter->in_snapshot);
    buf_put_varint(&out, filter->lacking_count);
    buf_put_sized(&out, buf_bytes(&filter->passed));
    buf_put_varint(&out, bootstrap->oldest_lsn);
    buf_put_varint(&out, bootstrap->end_lsn);
    buf_put_signed(&out, bootstrap->time_ms);
    buf_put_varint(&out, bootstrap->next_xid);
    for (size_t i = 0; i < bootstrap->running_count; i++)
        buf_put_varint(&out, bootstrap->running[i]);
    MapKey key = map_key(filter->saved, bytes_str(""));
    map_put(filter->saved, &key, buf_bytes(&out));
    buf_free(&out);
}

void snapshot_filter_set_bootstrap(SnapshotFilter *filter, const BootstrapSnapshot *bootstrap)
{
    free(filter->bootstrap.running);
    filter->bootstrap = *bootstrap;
    filter->bootstrap.running = MEM_NEW(uint32_t, bootstrap->running_count + 1);
    for (size_t i = 0; i < bootstrap->running_count; i++)
        filter->bootstrap.running[i] = bootstrap->running[i];
    filter->passed.len = 0;
}

void snapshot_filter_begin_snapshot(SnapshotFilter *filter)
{
    filter->in_snapshot = filter->source->key_count > 0;
}

uint64_t snapshot_filter_end_snapshot(SnapshotFilter *filter)
{
    uint64_t count = filter->lacking_count;
    filter->in_snapshot = false;
    filter->lacking_count = 0;
    map_clear(filter->keys);
    return count;
}

static bool includes_transaction(const BootstrapSnapshot *bootstrap, uint32_t xid)
{
    for (size_t i = 0; i < bootstrap->running_count; i++) {
        if (bootstrap->running[i] == xid)
            return false;
    }
    return (int32_t)(xid - bootstrap->next_xid) < 0;
}

/*
 * For an event whose position is before the snapshot's. If its time is later, it is from another
 * server's log. Recent MariaDB can leave out the offset in the file, which then reads as an
 * extreme.
 */
static bool is_earlier_in_binlog(const BootstrapSnapshot *bootstrap, const Event *event)
{
    uint32_t offset = (uint32_t)event->position;
    return event->time_ms <= bootstrap->time_ms && offset != 0 && offset != UINT32_MAX;
}

typedef enum BootstrapSide { SIDE_BEFORE, SIDE_AFTER, SIDE_UNKNOWN } BootstrapSide;

static BootstrapSide side_of(const SnapshotFilter *filter, const Event *event, bool passed)
{
    const BootstrapSnapshot *bootstrap = &filter->bootstrap;
    if (event->position >= bootstrap->end_lsn ||
        event->time_ms > bootstrap->time_ms + CLOCK_SKEW_MS)
        return SIDE_AFTER;
    /* A row of an older snapshot adds nothing to the bootstrap and the changes after it. */
    if (event->snapshot && event->time_ms <= bootstrap->time_ms)
        return SIDE_BEFORE;
    if (event->position == 0) {
        bool is_tombstone =
            event->op == EVENT_DELETE && filter->source->envelope == ENVELOPE_DEBEZIUM;
        return passed ? SIDE_AFTER : is_tombstone ? SIDE_BEFORE : SIDE_UNKNOWN;
    }
    if (!event->snapshot && !bootstrap->oldest_lsn && event->database == DATABASE_MYSQL)
        return is_earlier_in_binlog(bootstrap, event) ? SIDE_BEFORE : SIDE_UNKNOWN;
    if (event->snapshot || event->xid == 0 || event->position < bootstrap->oldest_lsn)
        return SIDE_UNKNOWN;
    return includes_transaction(bootstrap, event->xid) ? SIDE_BEFORE : SIDE_AFTER;
}

static bool refuse_unknown(Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "nothing in the event tells whether the bootstrap has its change already");
    error_detail(
        err, "Without a primary key, that takes the log position, and in PostgreSQL source.txId, "
             "of a change streamed from the database that was read.");
    error_hint(err, "Run freshet source bootstrap again, while the connector takes no snapshot.");
    return false;
}

static bool filter_by_bootstrap(SnapshotFilter *filter, Event *event, Error *err)
{
    while (filter->passed.len <= (size_t)event->partition)
        buf_put_byte(&filter->passed, false);
    uint8_t *passed = &filter->passed.data[event->partition];
    BootstrapSide side = side_of(filter, event, *passed);
    if (side == SIDE_UNKNOWN && filter->source->key_count == 0)
        return refuse_unknown(err);
    /* Stop filtering. If all events pass from here on, each key still ends at its last event. */
    if (side == SIDE_UNKNOWN)
        filter->bootstrap.end_lsn = 0;
    if (side == SIDE_BEFORE)
        event->op = EVENT_NONE;
    *passed = side != SIDE_BEFORE;
    return true;
}

static void filter_by_key(SnapshotFilter *filter, Event *event)
{
    if (event->op == EVENT_TRUNCATE) {
        filter->lacking_count = 0;
        map_clear(filter->keys);
        return;
    }
    MapKey key = map_key(filter->keys, event->key);
    Bytes stored;
    uint8_t old = map_get(filter->keys, &key, &stored) ? take_byte(&stored) : KEY_UNSEEN;
    bool lacks = event->op == EVENT_UPDATE && event->unchanged && old != KEY_COMPLETE;
    uint8_t state = lacks ? KEY_LACKING : KEY_COMPLETE;
    filter->lacking_count += (uint64_t)lacks - (old == KEY_LACKING);
    if (event->op == EVENT_DELETE)
        map_delete(filter->keys, &key);
    else if (state != old)
        map_put(filter->keys, &key, bytes_of(&state, 1));
    if (lacks)
        event->op = EVENT_NONE;
}

bool snapshot_filter_apply(SnapshotFilter *filter, Event *events, size_t *count, Error *err)
{
    for (size_t i = 0; i < *count && (filter->bootstrap.end_lsn || filter->in_snapshot); i++) {
        if (events[i].op == EVENT_NONE)
            continue;
        if (filter->in_snapshot) {
            filter_by_key(filter, &events[i]);
        } else if (!filter_by_bootstrap(filter, &events[i], err)) {
            *count = i;
            return false;
        }
    }
    return true;
}
