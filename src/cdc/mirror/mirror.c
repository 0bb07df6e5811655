/* The part of a mirror that does not depend on whether its source has a key: batching and output.
 */
#include "freshet/base/memory.h"
#include "keyed_entry.h"

enum { PREPARED_KEYS = 256 };

Mirror *mirror_new(const MirrorOptions *options)
{
    Mirror *mirror = MEM_NEW(Mirror, 1);
    mirror->options = *options;
    mirror->class = options->source->key_count ? &mirror_keyed : &mirror_keyless;
    mirror->rows = store_map_under(options->store, options->prefix, "rows");
    mirror->recent = store_map_under(options->store, options->prefix, "recent");
    mirror->waiting = store_map_under(options->store, options->prefix, "waiting");
    mirror->omitted = store_map_under(options->store, options->prefix, "omitted");
    mirror->clashes = store_map_under(options->store, options->prefix, "clashes");
    mirror->saved = store_map_under(options->store, options->prefix, "marks");
    tables_init(&mirror->tables);
    suspects_init(&mirror->suspects, options->source->schema.count);
    mirror_load(mirror);
    return mirror;
}

void mirror_free(Mirror *mirror)
{
    arena_free(&mirror->output);
    arena_free(&mirror->scratch);
    buf_free(&mirror->value);
    buf_free(&mirror->parts);
    horizon_free(&mirror->horizon);
    tables_free(&mirror->tables);
    suspects_free(&mirror->suspects);
    for (size_t i = 0; i < mirror->lane_count; i++)
        free(mirror->lanes[i].logs);
    free(mirror->lanes);
    free(mirror->ignored);
    free(mirror->doubt);
    free(mirror);
}

void mirror_set_topic(Mirror *mirror, TopicFacts topic)
{
    mirror->partitions = topic.partitions;
    mirror->is_compacted = topic.is_compacted;
    mirror->lacks_events = topic.lacks_events || mirror->options.source->partial_history;
}

void mirror_end_gaps(Mirror *mirror)
{
    for (size_t i = 0; i < mirror->lane_count; i++)
        mirror->lanes[i].has_gap = false;
}

size_t mirror_table_count(const Mirror *mirror)
{
    return mirror->tables.named_count;
}

void mirror_skip_to_snapshot(Mirror *mirror, bool may_be_filtered)
{
    mirror->has_missed = true;
    mirror->may_be_filtered = may_be_filtered;
    for (size_t i = 0; i < mirror->lane_count; i++)
        mirror->lanes[i].log_count = 0;
    for (size_t i = 0; i < mirror->tables.count; i++)
        offsets_free(&mirror->tables.list[i]->applied);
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

void mirror_visit(Mirror *mirror, Map *map, EntryVisitor *visit, void *context)
{
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, DELTA_ROWS / 2, &arena, &entries);
        /* A visitor's output lets the store evict them. */
        for (size_t i = 0; i < count; i++)
            entries[i] = (MapEntry){ arena_copy(&arena, entries[i].key),
                                     arena_copy(&arena, entries[i].value) };
        for (size_t i = 0; i < count; i++) {
            MapKey key = map_key(map, entries[i].key);
            visit(mirror, &key, entries[i].value, context);
        }
        store_maintain(mirror->options.store, false);
    }
    arena_free(&arena);
}

Delta mirror_scan(Mirror *mirror, MapCursor *cursor, size_t limit, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    MapEntry *entries;
    size_t count = map_scan(mirror->rows, cursor, limit, arena, &entries);
    Delta delta = delta_new(arena, schema->count, count);
    for (size_t i = 0; i < count; i++) {
        MirrorRow stored = mirror->class->read(mirror, entries[i]);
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

static MirrorOutcome apply_new(Mirror *mirror, Step *step, Error *err)
{
    const Event *event = step->event;
    bool is_snapshot_row = snapshot_is_consistent(event->snapshot);
    if (is_snapshot_row && !(step->snapshot = snapshots_add_row(mirror, step)))
        return MIRROR_REPEATED;
    if (!is_snapshot_row && mirror->tables.open_count)
        snapshots_note_change(mirror, step);
    suspects_learn(&mirror->suspects, event);
    MirrorOutcome outcome = mirror->class->apply(mirror, step, err);
    if (outcome != MIRROR_APPLIED || event->op == EVENT_TRUNCATE)
        return outcome;
    if (!is_snapshot_row && (event->table || event->op != EVENT_DELETE))
        table_note_history(step->table, stamp_of(event), step->lane_number);
    MirrorTable *unknown = mirror->tables.list[TABLE_UNKNOWN];
    step->table->emptied_is_past |= event->position > step->table->emptied.position;
    unknown->emptied_is_past |= event->position > unknown->emptied.position;
    return outcome;
}

static MirrorOutcome apply_one(Mirror *mirror, Lane *lane, const Event *event, const MapKey *key,
                               Error *err)
{
    if (event->follows_gap) {
        lane->has_gap = true;
        lane->before_gap = lane->last;
    }
    if (event->op == EVENT_NONE)
        return MIRROR_APPLIED;
    Step step = { .event = event,
                  .key = key,
                  .lane = lane,
                  .lane_number = (uint32_t)(lane - mirror->lanes),
                  .table = tables_find(&mirror->tables, event->table) };
    bool is_applied = step.table->applied.count &&
                      event->offset < offsets_get(&step.table->applied, step.lane_number);
    bool is_passed = is_applied || mirror_has_passed(mirror, &step);
    if (is_passed)
        lane->place = 0;
    MirrorOutcome outcome = is_passed ? MIRROR_REPEATED : apply_new(mirror, &step, err);
    if (outcome == MIRROR_FAILED)
        return outcome;
    lane->deleted = event->op == EVENT_DELETE ? key->hash : 0;
    if (!event_is_tombstone(event))
        lane->repeated = outcome == MIRROR_REPEATED ? stamp_of(event) : (Stamp){ 0 };
    lane_advance(lane, event);
    return outcome == MIRROR_REPEATED ? MIRROR_APPLIED : outcome;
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
