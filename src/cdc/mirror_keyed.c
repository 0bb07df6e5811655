/*
 * The mirror of a source with a primary key. Inserts and updates replace the key's row and deletes
 * remove it, so a repeated run of events ends where it ended before. Since a wrong guess would lose
 * an event for good, repeats are dropped only where applying them does harm: inside source
 * transactions, and for rows with TOAST values.
 *
 * When partitions are added to a topic, a key's later events go to another partition, and may be
 * read first. So an event from another partition than the stored row's counts only if it is not
 * older. A delete leaves a grave for these comparisons, unless none can be needed.
 */
#include "freshet/types/row.h"
#include "mirror_entry.h"

void entry_replace(Mirror *mirror, const MapKey *key, const Entry *stored, const Entry *next)
{
    bool had_row = stored->flags & HAS_ROW, has_row = next && (next->flags & HAS_ROW);
    bool same = had_row && has_row && bytes_equal(stored->row, next->row);
    Buf *value = &mirror->value;
    value->len = 0;
    if (next)
        entry_encode(next, value);
    if (had_row && !same)
        mirror_emit(mirror, key, stored->row, -1);
    if (has_row && !same)
        mirror_emit(mirror, key, bytes_of(value->data + value->len - next->row.len, next->row.len),
                    1);
    if (next)
        map_put(mirror->rows, key, buf_bytes(value));
    else if (stored->found)
        map_delete(mirror->rows, key);

    if ((stored->flags & WAITS) && !(next && (next->flags & WAITS))) {
        MapKey waiter = map_key(mirror->waiting, key->bytes);
        map_delete(mirror->waiting, &waiter);
    }
}

/* A tombstone has no stamp, but follows what its partition brought before it. */
static bool is_superseded(const Mirror *mirror, const Lane *lane, const Event *event,
                          const Entry *stored)
{
    if (!stored->found || stored->partition == event->partition)
        return false;
    if (event_is_tombstone(event))
        return !stamp_precedes(stored->stamp, lane->last) &&
               mirror_moved_to(mirror, event->key_hash, stored->partition, event->partition);
    if (stamp_precedes(stamp_of(event), stored->stamp))
        return true;
    return (stored->flags & BLIND) &&
           mirror_moved_to(mirror, stored->key_hash, stored->partition, event->partition);
}

static bool is_harmful_repeat(const Event *event, const Entry *stored)
{
    if (!(event->transaction || (stored->flags & TOASTED)) || event->snapshot != SNAPSHOT_NONE ||
        (stored->flags & (IN_SNAPSHOT | BLIND)) || stored->partition != event->partition)
        return false;
    /* The second half of a key change, whose first half has given its values away already. */
    if (event->op == EVENT_INSERT && event->unchanged && entry_has_values(stored) &&
        event->position == stored->stamp.position && event->time_ms == stored->stamp.time_ms)
        return true;
    return stamp_is_behind(stamp_of(event), stored->stamp);
}

/* A key that has moved once may have any number of events left in its old partition. */
static bool is_whole_history(const Event *event, const Entry *stored)
{
    return (stored->flags & SAW_INSERT) && stored->partition == event->partition;
}

static void remove_row(Mirror *mirror, const Lane *lane, const Event *event, const MapKey *key,
                       const Entry *stored)
{
    bool whole = is_whole_history(event, stored);
    bool needs_grave = mirror->partitions != 1 && !whole;
    Entry grave = { .flags = (stored->flags & TOASTED) | (whole ? SAW_INSERT : 0),
                    .partition = event->partition,
                    .stamp = stamp_of(event) };
    if (!event_is_tombstone(event)) {
        needs_grave |= event->transaction || (stored->flags & TOASTED);
    } else if (stored->found && !entry_has_values(stored) &&
               stored->partition == event->partition) {
        return;
    } else {
        grave.flags |= BLIND;
        grave.stamp = lane->last;
        grave.key_hash = event->key_hash;
    }
    mirror->graves += needs_grave;
    entry_replace(mirror, key, stored, needs_grave ? &grave : NULL);
}

/* `source` is the entry that holds the row's earlier values. */
static bool put_row(Mirror *mirror, const Event *event, const MapKey *key, const Entry *stored,
                    const Entry *source, Error *err)
{
    bool streamed = event->snapshot == SNAPSHOT_NONE;
    bool whole =
        stored->found ? is_whole_history(event, stored) : event->op == EVENT_INSERT && streamed;
    Entry next = { .flags = HAS_ROW | (stored->flags & TOASTED) | (whole ? SAW_INSERT : 0) |
                            (streamed ? 0 : IN_SNAPSHOT),
                   .partition = event->partition,
                   .stamp = stamp_of(event),
                   .row = event->row };
    if (event->unchanged && !toast_complete(mirror, event, source, &next, err))
        return false;
    /* A snapshot that only confirms the row leaves the stamp by which repeats are known. */
    if (!streamed && (stored->flags & HAS_ROW) && stored->partition == event->partition &&
        !stored->states.len && bytes_equal(stored->row, next.row) && event->position == 0)
        return true;
    entry_replace(mirror, key, stored, &next);
    return true;
}

/* An update without a Kafka key, whose `before` has another primary key. */
static bool move_row(Mirror *mirror, const Lane *lane, const Event *event, const MapKey *key,
                     const Entry *stored, Error *err)
{
    MapKey old_key = map_key(mirror->rows, event->before);
    Entry old = entry_find(mirror, &old_key);
    if (!put_row(mirror, event, key, stored, entry_has_values(&old) ? &old : stored, err))
        return false;
    old = entry_find(mirror, &old_key);
    if (old.found && !is_harmful_repeat(event, &old))
        remove_row(mirror, lane, event, &old_key, &old);
    return true;
}

static bool precedes(const Event *truncate, MapEntry stored)
{
    Entry entry = entry_decode(stored.value);
    return entry.partition == truncate->partition ||
           !stamp_precedes(stamp_of(truncate), entry.stamp);
}

static void truncate_rows(Mirror *mirror, const Event *event)
{
    if (!mirror_heeds_truncate(mirror, event))
        return;
    mirror_remove(mirror, event, precedes);
    mirror_note_emptied(mirror, event);
}

static MirrorOutcome keyed_apply(Mirror *mirror, Lane *lane, const Event *event, const MapKey *key,
                                 Error *err)
{
    uint64_t deleted = lane->deleted;
    lane->deleted = event->op == EVENT_DELETE ? key->hash : 0;
    if (event->op == EVENT_TRUNCATE) {
        truncate_rows(mirror, event);
        return MIRROR_APPLIED;
    }
    /* A tombstone shares the fate of the delete that it follows. */
    if ((event_is_tombstone(event) && deleted == key->hash) ||
        (mirror->emptied.position && mirror_overtook(mirror, event)))
        return MIRROR_APPLIED;

    Entry stored = entry_find(mirror, key);
    if (is_superseded(mirror, lane, event, &stored)) {
        if (stored.states.len && event->op != EVENT_DELETE)
            toast_lend(mirror, event, key, &stored);
        return MIRROR_APPLIED;
    }
    if (is_harmful_repeat(event, &stored))
        return MIRROR_APPLIED;
    if (event->op == EVENT_DELETE) {
        if (event->may_move && entry_has_values(&stored)) {
            toast_bequeath(mirror, event, &stored);
            stored = entry_find(mirror, key);
        }
        remove_row(mirror, lane, event, key, &stored);
        return MIRROR_APPLIED;
    }
    bool ok = event->before.len ? move_row(mirror, lane, event, key, &stored, err)
                                : put_row(mirror, event, key, &stored, &stored, err);
    return ok ? MIRROR_APPLIED : MIRROR_FAILED;
}

void mirror_widen(Mirror *mirror, size_t width)
{
    const Schema *schema = &mirror->options.source->schema;
    Arena arena = { 0 };
    Buf states = { 0 }, *value = &mirror->value;
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan(mirror->rows, &cursor, DELTA_ROWS, &arena, &entries);
        for (size_t i = 0; i < count; i++) {
            Entry entry = entry_decode(entries[i].value);
            if (!entry.row.len)
                continue;
            states.len = value->len = 0;
            buf_put_bytes(&states, entry.states);
            while (states.len && states.len < schema->count)
                buf_put_byte(&states, CELL_OWN);
            entry.states = buf_bytes(&states);
            entry_encode(&entry, value);
            for (size_t column = width; column < schema->count; column++)
                value_encode(schema->columns[column].type, (Value){ .null = true }, value);
            MapKey key = map_key(mirror->rows, arena_copy(&arena, entries[i].key));
            map_put(mirror->rows, &key, buf_bytes(value));
        }
        store_maintain(mirror->options.store, false);
    }
    buf_free(&states);
    arena_free(&arena);
}

static Bytes keyed_key(const Event *event)
{
    return event->key;
}

static MirrorRow keyed_read(MapEntry stored)
{
    Entry entry = entry_decode(stored.value);
    return (MirrorRow){ entry.row, entry.flags & HAS_ROW };
}

const MirrorClass mirror_keyed = { .key = keyed_key, .apply = keyed_apply, .read = keyed_read };
