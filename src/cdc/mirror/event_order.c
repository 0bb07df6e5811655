/*
 * Order between partitions, and how long it is remembered.
 *
 * Within a partition, offsets decide. But a TRUNCATE arrives on one partition only, so it can be
 * read before older events of the others, or after newer ones. There the position in the source's
 * log decides, which is sound because TRUNCATE locks every other writer out. The same holds for the
 * events of one key.
 *
 * Graves and recent events tell a repeat exactly, and are swept once every partition is well past
 * them. From then on that alone tells it: a partition brings events in the order of their commits.
 */
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "keyed_entry.h"

static bool was_emptied_after(const MirrorTable *table, const Event *event)
{
    if (!table->emptied.position)
        return false;
    if (event->partition == table->emptied_partition)
        return stamp_is_behind(stamp_of(event), table->emptied);
    return stamp_precedes(stamp_of(event), table->emptied);
}

/* A TRUNCATE that names no table is of them all. */
bool mirror_overtook(const Mirror *mirror, const Step *step)
{
    return was_emptied_after(step->table, step->event) ||
           was_emptied_after(mirror->tables.list[TABLE_UNKNOWN], step->event);
}

static bool is_done(const MirrorTable *table, const Event *truncate)
{
    /* While nothing has followed it, doing it again is harmless, and right if it is no repeat. */
    return truncate->position && truncate->position == table->emptied.position &&
           truncate->time_ms == table->emptied.time_ms && table->emptied_is_past;
}

bool mirror_heeds_truncate(const Mirror *mirror, const Step *truncate)
{
    return !mirror_overtook(mirror, truncate) && !is_done(truncate->table, truncate->event) &&
           !is_done(mirror->tables.list[TABLE_UNKNOWN], truncate->event);
}

void mirror_note_emptied(const Step *truncate)
{
    MirrorTable *table = truncate->table;
    table->emptied = stamp_of(truncate->event);
    table->emptied_partition = truncate->event->partition;
    table->emptied_is_past = table->is_unfinished = false;
}

/* The key's present partition is the later one. Failing that, keys mostly move upwards. */
bool mirror_moved_to(const Mirror *mirror, uint32_t key_hash, int32_t a, int32_t b)
{
    int32_t low = MIN(a, b), high = MAX(a, b);
    bool moved_down = false;
    if (mirror->partitions && key_hash % mirror->partitions == (size_t)low) {
        for (size_t count = (size_t)high + 1; count < mirror->partitions; count++)
            moved_down |= key_hash % count == (size_t)high;
    }
    return a == (moved_down ? low : high);
}

/* A log of which no event has named the database is taken for that of the first one named. */
static LogEnd *find_log(const Lane *lane, const Event *event)
{
    uint64_t database = event->table ? event->table->database : 0;
    for (size_t i = 0; i < lane->log_count; i++) {
        if (lane->logs[i].database == database || lane->logs[i].database == 0)
            return &lane->logs[i];
    }
    return NULL;
}

bool lane_is_past(const Lane *lane, const Event *event)
{
    const LogEnd *log = find_log(lane, event);
    return log && stamp_is_behind(stamp_of(event), log->stamp) &&
           (event->time_ms < log->stamp.time_ms || event->database != DATABASE_POSTGRES);
}

static bool is_far_behind(const Lane *lane, const Event *event)
{
    const LogEnd *log = find_log(lane, event);
    return log && !event->is_unordered && stamp_is_behind(stamp_of(event), log->stamp) &&
           (__int128)log->stamp.time_ms - event->time_ms > CLOCK_SKEW_MS;
}

bool mirror_has_passed(const Mirror *mirror, const Step *step)
{
    const Event *event = step->event;
    if (!snapshot_is_consistent(event->snapshot))
        return event->time_ms < mirror->forgotten_ms && is_far_behind(step->lane, event);
    const LogEnd *log = find_log(step->lane, event);
    return log && stamp_is_behind(stamp_of(event), log->stamp);
}

bool mirror_may_have_forgotten(const Mirror *mirror, const Step *step)
{
    for (size_t i = 0; step->event->time_ms < mirror->forgotten_ms && i < mirror->lane_count; i++) {
        if (is_far_behind(&mirror->lanes[i], step->event))
            return true;
    }
    return false;
}

void lane_advance(Lane *lane, const Event *event)
{
    Stamp stamp = stamp_of(event);
    lane->next_offset = event->offset + 1;
    if (!event->position)
        return;
    if (!stamp_is_behind(stamp, lane->last))
        lane->last = stamp;
    LogEnd *log = find_log(lane, event);
    if (!log)
        *(log = MEM_PUSH(lane->logs, lane->log_count)) = (LogEnd){ 0 };
    log->database = event->table ? event->table->database : log->database;
    /* A later event with a lower position is from another server; in PostgreSQL it is usual. */
    bool is_later = stamp.time_ms > log->stamp.time_ms;
    if (stamp.position > log->stamp.position || (is_later && event->database != DATABASE_POSTGRES))
        log->stamp = stamp;
    else if (is_later)
        log->stamp.time_ms = stamp.time_ms;
}

static int64_t grave_time_ms(Bytes value)
{
    if (value.data[0] & (HAS_ROW | WAITS))
        return INT64_MAX;
    Entry entry = entry_decode(value);
    return (entry.flags & BLIND) && entry.stamp.time_ms == 0 ? INT64_MAX : entry.stamp.time_ms;
}

static int64_t recent_time_ms(Bytes value)
{
    return take_signed(&value);
}

static bool sweep_start(Mirror *mirror, Sweep *sweep, int64_t horizon_ms)
{
    if (sweep->running || horizon_ms < sweep->horizon_ms + HORIZON_MS / 2)
        return false;
    *sweep = (Sweep){ .running = true, .horizon_ms = horizon_ms };
    mirror->forgotten_ms = MAX(mirror->forgotten_ms, horizon_ms);
    return true;
}

static void sweep_on(Sweep *sweep, Map *map, int64_t (*time_ms)(Bytes), size_t limit, Arena *arena)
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
    enum { FEW_GRAVES = 1024, PACE = 4 };
    /* A file can go on with another partition's old events, and a keyless one can be on any. */
    if (mirror->partitions == 0 && mirror->class == &mirror_keyless)
        return;
    int64_t horizon_ms = horizon_time_ms(&mirror->horizon, mirror->partitions, clock_steady_ms());
    if (mirror->graves > FEW_GRAVES + map_count(mirror->rows) / 4 &&
        sweep_start(mirror, &mirror->rows_sweep, horizon_ms))
        mirror->graves = 0;
    if (map_count(mirror->recent))
        sweep_start(mirror, &mirror->recent_sweep, horizon_ms);
    size_t limit = PACE * event_count + 1;
    sweep_on(&mirror->rows_sweep, mirror->rows, grave_time_ms, limit, &mirror->scratch);
    sweep_on(&mirror->recent_sweep, mirror->recent, recent_time_ms, limit, &mirror->scratch);
}
