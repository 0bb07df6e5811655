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

/* Whether another partition has delivered rows that the event does not remove. */
static bool has_later_rows(const Mirror *mirror, const Event *event)
{
    for (const Lane *lane = mirror->lanes; lane < mirror->lanes + mirror->lane_count; lane++) {
        if (lane->partition == event->partition || !(event->position && lane->last.position))
            continue;
        if (event->op == EVENT_TRUNCATE ? stamp_precedes(stamp_of(event), lane->last)
                                        : !stamp_precedes(lane->last, stamp_of(event)))
            return true;
    }
    return false;
}

/* For a TRUNCATE, and for the first row of a snapshot, which replaces all that came before it. */
static MirrorOutcome empty_rows(Mirror *mirror, const Event *event)
{
    bool later_rows = has_later_rows(mirror, event);
    mirror_note_emptied(mirror, event);
    mirror->emptied_is_past = later_rows;
    if (later_rows && !stamp_precedes(mirror->earliest, stamp_of(event)))
        return MIRROR_APPLIED;
    mirror_clear(mirror);
    return later_rows ? MIRROR_REWIND : MIRROR_APPLIED;
}

/* A transaction that was open at a snapshot follows it, though its positions are lower. */
static bool is_overtaken(const Mirror *mirror, const Event *event)
{
    return mirror->emptied.position && mirror_overtook(mirror, event) &&
           !(mirror->emptied_by_snapshot && event->time_ms > mirror->emptied.time_ms);
}

static MirrorOutcome keyless_apply(Mirror *mirror, Lane *lane, const Event *event,
                                   const MapKey *key, Error *err)
{
    (void)err;
    if (event->op == EVENT_TRUNCATE)
        return mirror_heeds_truncate(mirror, event) ? empty_rows(mirror, event) : MIRROR_APPLIED;
    if (is_overtaken(mirror, event))
        return MIRROR_APPLIED;
    MirrorOutcome outcome =
        snapshot_is_first(event->snapshot) ? empty_rows(mirror, event) : MIRROR_APPLIED;
    if (!mirror->earliest.position || stamp_precedes(stamp_of(event), mirror->earliest))
        mirror->earliest = stamp_of(event);

    int64_t weight = mirror_weigh(mirror, lane, event);
    if (weight && event->op == EVENT_UPDATE) {
        MapKey old_key = map_key(mirror->rows, event->before);
        add_row(mirror, &old_key, -weight);
    }
    if (weight)
        add_row(mirror, key, event->op == EVENT_DELETE ? -weight : weight);
    return outcome;
}

static MirrorRow keyless_read(MapEntry stored)
{
    int64_t count = take_signed(&stored.value);
    return (MirrorRow){ stored.key, MAX(count, 0) };
}

const MirrorClass mirror_keyless = {
    .key = keyless_key,
    .apply = keyless_apply,
    .read = keyless_read,
};
