/*
 * The part of a mirror that does not depend on whether its source has a key: batching, output, and
 * the order of TRUNCATE.
 *
 * Within a partition, offsets decide the order. But a TRUNCATE arrives on one partition only, so it
 * can be read before older events of the others, or after newer ones. There the position in the
 * source's log decides, which is sound because TRUNCATE locks every other writer out.
 */
#include "freshet/base/memory.h"
#include "mirror_internal.h"

enum { PREPARED_KEYS = 256 };

/*
 * Positions start again when a source is restored or replaced. An event that happened this much
 * later than a TRUNCATE is never taken for one that preceded it, whatever its position says.
 */
enum { CLOCK_SKEW_MS = 60 * 1000 };

Mirror *mirror_new(const MirrorOptions *options)
{
    Mirror *mirror = MEM_NEW(Mirror, 1);
    mirror->options = *options;
    mirror->class = options->source->key_count ? &mirror_keyed : &mirror_keyless;
    Arena *names = &mirror->output;
    mirror->rows = store_map(options->store, arena_printf(names, "%srows", options->prefix));
    mirror->saved = store_map(options->store, arena_printf(names, "%smarks", options->prefix));

    MapKey key = map_key(mirror->saved, bytes_str(""));
    Bytes in;
    for (bool found = map_get(mirror->saved, &key, &in); found && in.len;) {
        PartitionMark *mark = MEM_PUSH(mirror->marks, mirror->mark_count);
        mark->partition = (int32_t)take_signed(&in);
        mark->highest = take_varint(&in);
        mark->truncated = take_varint(&in);
        mark->truncated_ms = take_signed(&in);
        mirror->ever_truncated |= mark->truncated != 0;
    }
    return mirror;
}

void mirror_save(Mirror *mirror)
{
    Buf *out = &mirror->value;
    out->len = 0;
    for (size_t i = 0; i < mirror->mark_count; i++) {
        buf_put_signed(out, mirror->marks[i].partition);
        buf_put_varint(out, mirror->marks[i].highest);
        buf_put_varint(out, mirror->marks[i].truncated);
        buf_put_signed(out, mirror->marks[i].truncated_ms);
    }
    MapKey key = map_key(mirror->saved, bytes_str(""));
    map_put(mirror->saved, &key, buf_bytes(out));
}

void mirror_free(Mirror *mirror)
{
    arena_free(&mirror->output);
    buf_free(&mirror->value);
    free(mirror->marks);
    free(mirror);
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
        }
        arena_reset(&arena);
        store_maintain(mirror->options.store, false);
    }
    arena_free(&arena);
}

void mirror_clear(Mirror *mirror)
{
    mirror_remove(mirror, NULL, NULL);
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

static PartitionMark *find_mark(Mirror *mirror, int32_t partition)
{
    for (size_t i = 0; i < mirror->mark_count; i++) {
        if (mirror->marks[i].partition == partition)
            return &mirror->marks[i];
    }
    PartitionMark *mark = MEM_PUSH(mirror->marks, mirror->mark_count);
    *mark = (PartitionMark){ .partition = partition };
    return mark;
}

static bool is_overtaken(const Mirror *mirror, const Event *event)
{
    if (!mirror->ever_truncated || event->position == 0)
        return false;
    for (size_t i = 0; i < mirror->mark_count; i++) {
        const PartitionMark *mark = &mirror->marks[i];
        if (mark->partition != event->partition && event->position < mark->truncated &&
            (__int128)event->time_ms - mark->truncated_ms <= CLOCK_SKEW_MS)
            return true;
    }
    return false;
}

static MirrorOutcome apply_one(Mirror *mirror, const Event *event, const MapKey *key,
                               PartitionMark *mark, Error *err)
{
    if (event->op == EVENT_NONE)
        return MIRROR_APPLIED;
    if (event->op == EVENT_TRUNCATE) {
        MirrorOutcome outcome = mirror->class->truncate(mirror, event);
        mark->truncated = MAX(mark->truncated, event->position);
        mark->truncated_ms = MAX(mark->truncated_ms, event->time_ms);
        mirror->ever_truncated = true;
        return outcome;
    }
    if (!mirror->class->apply(mirror, event, key, is_overtaken(mirror, event), err))
        return MIRROR_FAILED;
    mark->highest = MAX(mark->highest, event->position);
    return MIRROR_APPLIED;
}

MirrorOutcome mirror_apply(Mirror *mirror, const Event *events, size_t count, size_t *applied,
                           Error *err)
{
    MapKey keys[PREPARED_KEYS];
    MirrorOutcome outcome = MIRROR_APPLIED;
    PartitionMark *mark = NULL;
    size_t done = 0;
    while (outcome == MIRROR_APPLIED && done < count) {
        size_t slice = MIN(count - done, PREPARED_KEYS);
        for (size_t i = 0; i < slice; i++)
            keys[i].bytes = mirror->class->key(&events[done + i]);
        map_prepare(mirror->rows, keys, slice);

        for (size_t i = 0; outcome == MIRROR_APPLIED && i < slice; i++) {
            const Event *event = &events[done];
            if (!mark || mark->partition != event->partition)
                mark = find_mark(mirror, event->partition);
            outcome = apply_one(mirror, event, &keys[i], mark, err);
            done += outcome != MIRROR_FAILED;
        }
    }
    mirror_flush(mirror);
    *applied = done;
    return outcome;
}
