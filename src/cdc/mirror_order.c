/*
 * Order between partitions, and how long it is remembered.
 *
 * Within a partition, offsets decide. But a TRUNCATE arrives on one partition only, so it can be
 * read before older events of the others, or after newer ones. There the position in the source's
 * log decides, which is sound because TRUNCATE locks every other writer out. The same holds for the
 * events of one key.
 */
#include "freshet/base/clock.h"
#include "mirror_entry.h"

/*
 * Positions start again when a source is restored or replaced. Of two events that happened this far
 * apart the later one is the later, whatever their positions say.
 */
enum { CLOCK_SKEW_MS = 60 * 1000 };

bool stamp_precedes(Stamp a, Stamp b)
{
    bool timed = a.time_ms && b.time_ms;
    __int128 apart_ms = (__int128)a.time_ms - b.time_ms;
    if (a.position && b.position && !(timed && MAX(apart_ms, -apart_ms) > CLOCK_SKEW_MS))
        return a.position < b.position;
    return timed && apart_ms < 0;
}

bool mirror_overtook(const Mirror *mirror, const Event *event)
{
    if (event->partition == mirror->emptied_partition)
        return stamp_is_behind(stamp_of(event), mirror->emptied);
    return stamp_precedes(stamp_of(event), mirror->emptied);
}

bool mirror_heeds_truncate(const Mirror *mirror, const Event *truncate)
{
    if (mirror_overtook(mirror, truncate))
        return false;
    /* While nothing has followed it, doing it again is harmless, and right if it is no repeat. */
    bool same = truncate->position && truncate->position == mirror->emptied.position &&
                truncate->time_ms == mirror->emptied.time_ms;
    return !(same && mirror->emptied_is_past);
}

void mirror_note_emptied(Mirror *mirror, const Event *event)
{
    mirror->emptied = stamp_of(event);
    mirror->emptied_partition = event->partition;
    mirror->emptied_is_past = false;
    mirror->emptied_by_snapshot = event->op != EVENT_TRUNCATE;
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

static int64_t grave_time_ms(Bytes value)
{
    Entry entry = entry_decode(value);
    bool is_untimed = (entry.flags & BLIND) && entry.stamp.time_ms == 0;
    return entry_has_values(&entry) || is_untimed ? INT64_MAX : entry.stamp.time_ms;
}

static int64_t recent_time_ms(Bytes value)
{
    return take_signed(&value);
}

static bool sweep_start(Sweep *sweep, int64_t horizon_ms)
{
    if (sweep->running || horizon_ms < sweep->horizon_ms + HORIZON_MS / 2)
        return false;
    *sweep = (Sweep){ .running = true, .horizon_ms = horizon_ms };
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
    int64_t horizon_ms = horizon_time_ms(&mirror->horizon, mirror->partitions, clock_steady_ms());
    if (mirror->graves > FEW_GRAVES + map_count(mirror->rows) / 4 &&
        sweep_start(&mirror->rows_sweep, horizon_ms))
        mirror->graves = 0;
    if (map_count(mirror->recent))
        sweep_start(&mirror->recent_sweep, horizon_ms);
    size_t limit = PACE * event_count + 1;
    sweep_on(&mirror->rows_sweep, mirror->rows, grave_time_ms, limit, &mirror->scratch);
    sweep_on(&mirror->recent_sweep, mirror->recent, recent_time_ms, limit, &mirror->scratch);
}
