/*
 * Orders events across partitions, and removes what was kept for that once it is too old.
 *
 * Within a partition, offsets decide. But a TRUNCATE arrives on one partition only, so it can be
 * read before older events of the others, or after newer ones. There the position in the source's
 * log decides, which is sound because TRUNCATE locks every other writer out. The same holds for the
 * events of one key.
 *
 * Delete markers and recent events identify a repeat exactly. They are swept away once every
 * partition is well past them. From then on, an event is a repeat if it is far behind its own
 * partition, since a partition delivers events in the order of their commits.
 */
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/partition_map.h"
#include "keyed_entry.h"

static bool was_truncated_after(const MirrorTable *table, const Event *event)
{
    if (!table->truncated_at.position)
        return false;
    if (event->partition == table->truncate_partition)
        return stamp_is_behind(stamp_of(event), table->truncated_at);
    return stamp_precedes(stamp_of(event), table->truncated_at);
}

/* A TRUNCATE that names no table applies to all of them. */
bool mirror_truncated_after(const Mirror *mirror, const IncomingEvent *incoming)
{
    return was_truncated_after(incoming->table, incoming->event) ||
           was_truncated_after(mirror->tables.list[TABLE_UNKNOWN], incoming->event);
}

static bool is_repeated_truncate(const MirrorTable *table, const Event *truncate)
{
    /* Until an event follows it, truncating again is harmless, and right if this is no repeat. */
    return truncate->position && truncate->position == table->truncated_at.position &&
           truncate->time_ms == table->truncated_at.time_ms && table->has_event_after_truncate;
}

bool mirror_needs_truncate(const Mirror *mirror, const IncomingEvent *truncate)
{
    return !mirror_truncated_after(mirror, truncate) &&
           !is_repeated_truncate(truncate->table, truncate->event) &&
           !is_repeated_truncate(mirror->tables.list[TABLE_UNKNOWN], truncate->event);
}

void mirror_record_truncate(const IncomingEvent *truncate)
{
    MirrorTable *table = truncate->table;
    table->truncated_at = stamp_of(truncate->event);
    table->truncate_partition = truncate->event->partition;
    table->has_event_after_truncate = table->is_unfinished = false;
}

void mirror_begin_truncating(Mirror *mirror, const IncomingEvent *truncate, bool rereads)
{
    const Event *event = truncate->event;
    mirror_doubt_database(mirror, event);
    pass_begin(mirror, (MirrorPass){ .kind = PASS_TRUNCATE,
                                     .truncation = { .table = truncate->table->number,
                                                     .partition = event->partition,
                                                     .partition_index = truncate->partition_index,
                                                     .offset = event->offset,
                                                     .stamp = stamp_of(event),
                                                     .rereads = rereads } });
}

/*
 * The partition that the key hashes to now is the later one. Otherwise the higher-numbered one is
 * assumed to be.
 */
static bool moved_within_topic(size_t partition_count, uint32_t key_hash, int32_t a, int32_t b)
{
    int32_t low = MIN(a, b), high = MAX(a, b);
    bool moved_down = false;
    if (partition_count && key_hash % partition_count == (size_t)low) {
        for (size_t count = (size_t)high + 1; count < partition_count; count++)
            moved_down |= key_hash % count == (size_t)high;
    }
    return a == (moved_down ? low : high);
}

bool mirror_moved_to(const Mirror *mirror, uint32_t key_hash, int32_t a, int32_t b)
{
    const PartitionMap *map = mirror->partition_map;
    if (!map)
        return moved_within_topic(mirror->topic_partitions, key_hash, a, b);
    size_t count = 0;
    for (size_t i = 0; mirror->topic_partitions && i < map->count; i++)
        count += partition_map_same_topic(map, i, (size_t)a);
    return partition_map_same_topic(map, (size_t)a, (size_t)b) &&
           moved_within_topic(count, key_hash, map->list[a].partition, map->list[b].partition);
}

/* A log whose database no event has named is taken to be that of the first database named. */
static LogEnd *find_log(const MirrorPartition *partition, const Event *event)
{
    uint64_t database = event->table ? event->table->database : 0;
    for (size_t i = 0; i < partition->log_count; i++) {
        if (partition->logs[i].database == database || partition->logs[i].database == 0)
            return &partition->logs[i];
    }
    return NULL;
}

bool mirror_partition_is_past(const MirrorPartition *partition, const Event *event)
{
    const LogEnd *log = find_log(partition, event);
    return log && stamp_is_behind(stamp_of(event), log->stamp) &&
           (event->time_ms < log->stamp.time_ms || event->database != DATABASE_POSTGRES);
}

static bool is_far_behind(const MirrorPartition *partition, const Event *event)
{
    const LogEnd *log = find_log(partition, event);
    return log && !event->is_unordered && stamp_is_behind(stamp_of(event), log->stamp) &&
           (__int128)log->stamp.time_ms - event->time_ms > CLOCK_SKEW_MS;
}

bool mirror_is_old_repeat(const Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    if (!snapshot_is_consistent(event->snapshot))
        return event->time_ms < mirror->forgotten_ms && is_far_behind(incoming->partition, event);
    const LogEnd *log = find_log(incoming->partition, event);
    return log && stamp_is_behind(stamp_of(event), log->stamp);
}

bool mirror_may_have_forgotten(const Mirror *mirror, const IncomingEvent *incoming)
{
    for (size_t i = 0;
         incoming->event->time_ms < mirror->forgotten_ms && i < mirror->partition_count; i++) {
        if (is_far_behind(&mirror->partitions[i], incoming->event))
            return true;
    }
    return false;
}

void mirror_partition_advance(MirrorPartition *partition, const Event *event)
{
    SourceStamp stamp = stamp_of(event);
    partition->next_offset = event->offset + 1;
    if (!event->position)
        return;
    if (!stamp_is_behind(stamp, partition->last))
        partition->last = stamp;
    LogEnd *log = find_log(partition, event);
    if (!log)
        *(log = MEM_PUSH(partition->logs, partition->log_count)) = (LogEnd){ 0 };
    log->database = event->table ? event->table->database : log->database;
    /*
     * A later event with a lower position is from a new server, except in PostgreSQL, where
     * interleaved transactions make that usual.
     */
    bool is_later = stamp.time_ms > log->stamp.time_ms;
    if (stamp.position > log->stamp.position || (is_later && event->database != DATABASE_POSTGRES))
        log->stamp = stamp;
    else if (is_later)
        log->stamp.time_ms = stamp.time_ms;
}

static int64_t delete_marker_time_ms(Bytes value)
{
    if (value.data[0] & (HAS_ROW | AWAITS_VALUES))
        return INT64_MAX;
    KeyedEntry entry = entry_decode(value);
    return (entry.flags & FROM_TOMBSTONE) && entry.stamp.time_ms == 0 ? INT64_MAX
                                                                      : entry.stamp.time_ms;
}

static int64_t recent_time_ms(Bytes value)
{
    return take_signed(&value);
}

static bool sweep_start(Mirror *mirror, MapSweep *sweep, int64_t horizon_ms)
{
    if (sweep->running || horizon_ms < sweep->horizon_ms + HORIZON_MS / 2)
        return false;
    *sweep = (MapSweep){ .running = true, .horizon_ms = horizon_ms };
    mirror->forgotten_ms = MAX(mirror->forgotten_ms, horizon_ms);
    return true;
}

static void sweep_continue(MapSweep *sweep, Map *map, int64_t (*time_ms)(Bytes), size_t limit,
                           Arena *arena)
{
    if (!sweep->running)
        return;
    arena_reset(arena);
    MapEntry *entries;
    size_t count = map_scan(map, &sweep->cursor, limit, arena, &entries);
    for (size_t i = 0; i < count; i++) {
        if (time_ms(entries[i].value) < sweep->horizon_ms) {
            MapKey key = map_key(map, arena_copy(arena, entries[i].key));
            map_delete(map, &key);
        }
    }
    sweep->running = !sweep->cursor.done;
}

void mirror_sweep(Mirror *mirror, size_t event_count)
{
    enum { MIN_DELETE_MARKERS = 1024, ENTRIES_PER_EVENT = 4 };
    /*
     * Without a partition count the input is a file, which may continue with another partition's
     * old events. A keyless repeat can be on any partition, so nothing may be forgotten.
     */
    if (mirror->topic_partitions == 0 && mirror->class == &mirror_keyless)
        return;
    int64_t horizon_ms =
        horizon_time_ms(&mirror->horizon, mirror->topic_partitions, clock_steady_ms());
    if (mirror->delete_marker_count > MIN_DELETE_MARKERS + map_count(mirror->rows) / 4 &&
        sweep_start(mirror, &mirror->rows_sweep, horizon_ms))
        mirror->delete_marker_count = 0;
    if (map_count(mirror->recent))
        sweep_start(mirror, &mirror->recent_sweep, horizon_ms);
    size_t limit = ENTRIES_PER_EVENT * event_count + 1;
    sweep_continue(&mirror->rows_sweep, mirror->rows, delete_marker_time_ms, limit,
                   &mirror->scratch);
    sweep_continue(&mirror->recent_sweep, mirror->recent, recent_time_ms, limit, &mirror->scratch);
}
