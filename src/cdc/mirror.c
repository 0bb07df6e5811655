/* The part of a mirror that does not depend on whether its source has a key: batching and output.
 */
#include "freshet/base/memory.h"
#include "mirror_entry.h"

enum { PREPARED_KEYS = 256 };

static void load_marks(Mirror *mirror, Bytes in)
{
    mirror->emptied = take_stamp(&in);
    mirror->emptied_partition = (int32_t)take_signed(&in);
    mirror->emptied_is_past = take_byte(&in);
    mirror->emptied_by_snapshot = take_byte(&in);
    mirror->earliest = take_stamp(&in);
    mirror->graves = take_varint(&in);
    while (in.len) {
        Lane *lane = MEM_PUSH(mirror->lanes, mirror->lane_count);
        lane->partition = (int32_t)take_signed(&in);
        lane->last = take_stamp(&in);
        lane->deleted = take_varint(&in);
        lane->place = take_varint(&in);
        lane->order = take_varint(&in);
        lane->visit = take_varint(&in);
    }
}

Mirror *mirror_new(const MirrorOptions *options)
{
    Mirror *mirror = MEM_NEW(Mirror, 1);
    mirror->options = *options;
    mirror->class = options->source->key_count ? &mirror_keyed : &mirror_keyless;
    Arena *names = &mirror->output;
    mirror->rows = store_map(options->store, arena_printf(names, "%srows", options->prefix));
    mirror->recent = store_map(options->store, arena_printf(names, "%srecent", options->prefix));
    mirror->waiting = store_map(options->store, arena_printf(names, "%swaiting", options->prefix));
    mirror->saved = store_map(options->store, arena_printf(names, "%smarks", options->prefix));

    MapKey key = map_key(mirror->saved, bytes_str(""));
    Bytes in;
    if (map_get(mirror->saved, &key, &in))
        load_marks(mirror, in);
    return mirror;
}

void mirror_save(Mirror *mirror)
{
    Buf *out = &mirror->value;
    out->len = 0;
    put_stamp(out, mirror->emptied);
    buf_put_signed(out, mirror->emptied_partition);
    buf_put_byte(out, mirror->emptied_is_past);
    buf_put_byte(out, mirror->emptied_by_snapshot);
    put_stamp(out, mirror->earliest);
    buf_put_varint(out, mirror->graves);
    for (const Lane *lane = mirror->lanes; lane && lane < mirror->lanes + mirror->lane_count;
         lane++) {
        buf_put_signed(out, lane->partition);
        put_stamp(out, lane->last);
        buf_put_varint(out, lane->deleted);
        buf_put_varint(out, lane->place);
        buf_put_varint(out, lane->order);
        buf_put_varint(out, lane->visit);
    }
    MapKey key = map_key(mirror->saved, bytes_str(""));
    map_put(mirror->saved, &key, buf_bytes(out));
}

void mirror_free(Mirror *mirror)
{
    arena_free(&mirror->output);
    arena_free(&mirror->scratch);
    buf_free(&mirror->value);
    horizon_free(&mirror->horizon);
    free(mirror->lanes);
    free(mirror);
}

void mirror_set_partitions(Mirror *mirror, size_t partitions)
{
    mirror->partitions = partitions;
}

uint64_t mirror_row_count(const Mirror *mirror)
{
    return map_count(mirror->rows);
}

void mirror_flush(Mirror *mirror)
{
    if (mirror->delta.count)
        mirror->options.emit(mirror->options.context, &mirror->delta, mirror->places);
    mirror->delta.count = 0;
    arena_reset(&mirror->output);
}

void mirror_emit(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight)
{
    const Schema *schema = &mirror->options.source->schema;
    if (mirror->delta.count == 0)
        mirror->delta = delta_new(&mirror->output, schema->count, DELTA_ROWS);
    mirror->places[mirror->delta.count] = key->hash;
    delta_append_encoded(&mirror->delta, schema, arena_copy(&mirror->output, row), weight);
    if (mirror->delta.count == DELTA_ROWS)
        mirror_flush(mirror);
}

void mirror_remove(Mirror *mirror, const Event *event, bool (*doomed)(const Event *, MapEntry))
{
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done;) {
        /* A flush lets the store evict the entries, so they must not fill the output. */
        mirror_flush(mirror);
        MapEntry *entries;
        size_t count = map_scan(mirror->rows, &cursor, DELTA_ROWS / 2, &arena, &entries);
        for (size_t i = 0; i < count; i++) {
            if (doomed && !doomed(event, entries[i]))
                continue;
            MapKey key = map_key(mirror->rows, arena_copy(&arena, entries[i].key));
            MirrorRow stored = mirror->class->read(entries[i]);
            if (stored.weight)
                mirror_emit(mirror, &key, stored.row, -stored.weight);
            map_delete(mirror->rows, &key);
            if (!mirror_is_whole(mirror)) {
                MapKey waiter = map_key(mirror->waiting, key.bytes);
                map_delete(mirror->waiting, &waiter);
            }
        }
        arena_reset(&arena);
        store_maintain(mirror->options.store, false);
    }
    arena_free(&arena);
}

void mirror_clear(Mirror *mirror)
{
    mirror_remove(mirror, NULL, NULL);
    map_clear(mirror->recent);
    mirror->earliest = (Stamp){ 0 };
    mirror_flush(mirror);
}

Delta mirror_scan(Mirror *mirror, MapCursor *cursor, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    MapEntry *entries;
    size_t count = map_scan(mirror->rows, cursor, DELTA_ROWS, arena, &entries);
    Delta delta = delta_new(arena, schema->count, count);
    for (size_t i = 0; i < count; i++) {
        MirrorRow stored = mirror->class->read(entries[i]);
        if (stored.weight)
            delta_append_encoded(&delta, schema, arena_copy(arena, stored.row), stored.weight);
    }
    return delta;
}

static Lane *find_lane(Mirror *mirror, int32_t partition)
{
    for (size_t i = 0; i < mirror->lane_count; i++) {
        if (mirror->lanes[i].partition == partition)
            return &mirror->lanes[i];
    }
    Lane *lane = MEM_PUSH(mirror->lanes, mirror->lane_count);
    *lane = (Lane){ .partition = partition };
    return lane;
}

static MirrorOutcome apply_one(Mirror *mirror, Lane *lane, const Event *event, const MapKey *key,
                               Error *err)
{
    if (event->op == EVENT_NONE)
        return MIRROR_APPLIED;
    MirrorOutcome outcome = mirror->class->apply(mirror, lane, event, key, err);
    if (outcome != MIRROR_FAILED && event->position &&
        !stamp_is_behind(stamp_of(event), lane->last))
        lane->last = stamp_of(event);
    mirror->emptied_is_past |= event->position > mirror->emptied.position;
    return outcome;
}

static void leave_lane(Mirror *mirror, const Lane *lane)
{
    if (lane)
        horizon_note(&mirror->horizon, lane->partition, lane->last.time_ms);
}

MirrorOutcome mirror_apply(Mirror *mirror, const Event *events, size_t count, size_t *applied,
                           Error *err)
{
    MapKey keys[PREPARED_KEYS];
    MirrorOutcome outcome = MIRROR_APPLIED;
    Lane *lane = NULL;
    size_t done = 0;
    while (outcome == MIRROR_APPLIED && done < count) {
        size_t slice = MIN(count - done, PREPARED_KEYS);
        for (size_t i = 0; i < slice; i++)
            keys[i].bytes = mirror->class->key(&events[done + i]);
        map_prepare(mirror->rows, keys, slice);

        for (size_t i = 0; outcome == MIRROR_APPLIED && i < slice; i++) {
            const Event *event = &events[done];
            if (!lane || lane->partition != event->partition) {
                leave_lane(mirror, lane);
                lane = find_lane(mirror, event->partition);
            }
            outcome = apply_one(mirror, lane, event, &keys[i], err);
            done += outcome != MIRROR_FAILED;
        }
    }
    leave_lane(mirror, lane);
    mirror_flush(mirror);
    mirror_sweep(mirror, done);
    *applied = done;
    return outcome;
}
