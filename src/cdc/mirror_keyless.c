/*
 * The mirror of a source without a key: a count, stored under the whole row.
 *
 * Such events land on any partition, so a delete can be read before its insert. Counts are
 * therefore signed, and only their positive part is shown.
 */
#include "freshet/ops/bag.h"
#include "mirror_internal.h"

static void add_row(Mirror *mirror, const MapKey *key, int64_t weight)
{
    int64_t count = count_add_stored(mirror->rows, key, weight, &mirror->value);
    int64_t shown = MAX(count + weight, 0) - MAX(count, 0);
    if (shown)
        mirror_emit(mirror, key, key->bytes, shown);
}

void mirror_apply_delta(Mirror *mirror, const Delta *delta)
{
    Buf row = { 0 };
    for (size_t i = 0; i < delta->count; i++) {
        row.len = 0;
        delta_encode(delta, &mirror->options.source->schema, i, &row);
        MapKey key = map_key(mirror->rows, buf_bytes(&row));
        add_row(mirror, &key, delta->weights[i]);
    }
    buf_free(&row);
    mirror_flush(mirror);
}

static Bytes keyless_key(const Event *event)
{
    return event->op == EVENT_DELETE ? event->before : event->row;
}

static bool keyless_apply(Mirror *mirror, const Event *event, const MapKey *key, bool overtaken,
                          Error *err)
{
    (void)err;
    if (overtaken)
        return true;
    if (event->op == EVENT_UPDATE) {
        MapKey old_key = map_key(mirror->rows, event->before);
        add_row(mirror, &old_key, -1);
    }
    add_row(mirror, key, event->op == EVENT_DELETE ? -1 : 1);
    return true;
}

static MirrorOutcome keyless_truncate(Mirror *mirror, const Event *event)
{
    bool later_rows = false;
    for (size_t i = 0; event->position && i < mirror->mark_count; i++) {
        const PartitionMark *mark = &mirror->marks[i];
        if (mark->truncated >= event->position && mirror->mark_count > 1)
            return MIRROR_APPLIED; /* this one or a later one has done the work */
        later_rows |= mark->partition != event->partition && mark->highest > event->position;
    }
    mirror_remove(mirror, event, NULL);
    return later_rows ? MIRROR_REWIND : MIRROR_APPLIED;
}

static MirrorRow keyless_read(MapEntry stored)
{
    int64_t count = take_signed(&stored.value);
    return (MirrorRow){ stored.key, MAX(count, 0) };
}

const MirrorClass mirror_keyless = {
    .key = keyless_key,
    .apply = keyless_apply,
    .truncate = keyless_truncate,
    .read = keyless_read,
};
