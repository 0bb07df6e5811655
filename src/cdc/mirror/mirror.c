/* Applies batches of events and emits deltas, for keyed and keyless mirrors alike. */
#include "cdc/columns/added_columns.h"
#include "cdc/parallel/parallel_mirror.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/mirror_repair.h"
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
    if (options->pool && thread_pool_size(options->pool) > 1 && mirror->class == &mirror_keyed)
        mirror->parallel = parallel_mirror_new(mirror);
    return mirror;
}

void mirror_free_buffers(Mirror *mirror)
{
    arena_free(&mirror->output);
    arena_free(&mirror->scratch);
    buf_free(&mirror->value);
    buf_free(&mirror->parts);
}

void mirror_free(Mirror *mirror)
{
    if (mirror->parallel)
        parallel_mirror_free(mirror->parallel);
    mirror_free_buffers(mirror);
    mirror_free_state(mirror);
    horizon_free(&mirror->horizon);
    buf_free(&mirror->notes.complete_tables);
    free(mirror->lookups.checks);
    free(mirror);
}

void mirror_set_topic(Mirror *mirror, TopicFacts topic)
{
    mirror->topic_partitions = topic.partitions;
    mirror->is_compacted = topic.is_compacted;
    mirror->lacks_events = topic.lacks_events || mirror->options.source->partial_history;
}

void mirror_end_gaps(Mirror *mirror)
{
    for (size_t i = 0; i < mirror->partition_count; i++)
        mirror->partitions[i].has_gap = false;
}

size_t mirror_table_count(const Mirror *mirror)
{
    return mirror->tables.named_count;
}

const UpstreamTable *mirror_table(const Mirror *mirror, size_t index)
{
    MirrorTable *const *table = mirror->tables.list;
    while (!(*table)->upstream.id || index--)
        table++;
    return &(*table)->upstream;
}

void mirror_skip_to_snapshot(Mirror *mirror, bool may_be_filtered)
{
    mirror_finish_pass(mirror);
    mirror->has_missing_events = true;
    mirror->may_be_filtered = may_be_filtered;
    for (size_t i = 0; i < mirror->partition_count; i++)
        mirror->partitions[i].log_count = 0;
    for (size_t i = 0; i < mirror->tables.count; i++)
        offsets_free(&mirror->tables.list[i]->applied);
}

uint64_t mirror_row_count(const Mirror *mirror)
{
    uint64_t count = map_count(mirror->rows);
    return count - MIN(mirror->stored_marker_count, count);
}

void mirror_flush(Mirror *mirror)
{
    if (mirror->delta.count)
        mirror->options.emit(mirror->options.context, &mirror->delta, mirror->scan_positions);
    mirror->delta.count = 0;
    arena_reset(&mirror->output);
}

void mirror_emit_borrowed(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight)
{
    const Schema *schema = &mirror->options.source->schema;
    if (mirror->delta.count == 0)
        mirror->delta = delta_new(&mirror->output, schema->count, DELTA_ROWS);
    mirror->scan_positions[mirror->delta.count] = key->hash;
    delta_append_encoded(&mirror->delta, schema, row, weight);
    if (mirror->delta.count == DELTA_ROWS)
        mirror_flush(mirror);
}

void mirror_emit(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight)
{
    mirror_emit_borrowed(mirror, key, arena_copy(&mirror->output, row), weight);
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

static MirrorPartition *find_partition(Mirror *mirror, int32_t id)
{
    for (size_t i = 0; i < mirror->partition_count; i++) {
        if (mirror->partitions[i].id == id)
            return &mirror->partitions[i];
    }
    MirrorPartition *partition = MEM_PUSH(mirror->partitions, mirror->partition_count);
    *partition = (MirrorPartition){ .id = id };
    return partition;
}

static MirrorOutcome apply_new(Mirror *mirror, IncomingEvent *incoming, EventApplier *apply,
                               Error *err)
{
    const Event *event = incoming->event;
    bool is_snapshot_row = snapshot_is_consistent(event->snapshot);
    if (is_snapshot_row && !(incoming->snapshot = snapshots_add_row(mirror, incoming)))
        return MIRROR_REPEATED;
    if (!is_snapshot_row && mirror->tables.open_count) {
        snapshots_note_change(mirror, incoming);
        incoming->followed = snapshots_before(incoming);
    }
    suspects_learn(&mirror->suspects, event);
    MirrorOutcome outcome = apply(mirror, incoming, err);
    if (outcome != MIRROR_APPLIED || event->op == EVENT_TRUNCATE)
        return outcome;
    added_columns_note_event(mirror, incoming);
    if (!is_snapshot_row && (event->table || event->op != EVENT_DELETE))
        table_note_history(incoming->table, stamp_of(event), incoming->partition_index);
    MirrorTable *unknown = mirror->tables.list[TABLE_UNKNOWN];
    incoming->table->has_event_after_truncate |=
        event->position > incoming->table->truncated_at.position;
    unknown->has_event_after_truncate |= event->position > unknown->truncated_at.position;
    return outcome;
}

static MirrorOutcome apply_one(Mirror *mirror, MirrorPartition *partition, const Event *event,
                               const MapKey *key, EventApplier *apply, Error *err)
{
    if (event->follows_gap) {
        partition->has_gap = true;
        partition->before_gap = partition->last;
    }
    if (event->op == EVENT_NONE)
        return MIRROR_APPLIED;
    IncomingEvent incoming = { .event = event,
                               .key = key,
                               .partition = partition,
                               .partition_index = (uint32_t)(partition - mirror->partitions),
                               .table = tables_find(&mirror->tables, event->table) };
    bool is_applied =
        incoming.table->applied.count &&
        event->offset < offsets_get(&incoming.table->applied, incoming.partition_index);
    bool is_repeat = is_applied || mirror_is_old_repeat(mirror, &incoming);
    if (is_repeat)
        partition->position_hash = 0;
    MirrorOutcome outcome = is_repeat ? MIRROR_REPEATED : apply_new(mirror, &incoming, apply, err);
    if (outcome == MIRROR_FAILED)
        return outcome;
    partition->deleted = event->op == EVENT_DELETE ? key->hash : 0;
    if (!event_is_tombstone(event))
        partition->repeated = outcome == MIRROR_REPEATED ? stamp_of(event) : (SourceStamp){ 0 };
    mirror_partition_advance(partition, event);
    return outcome == MIRROR_REPEATED ? MIRROR_APPLIED : outcome;
}

void mirror_leave_partition(Mirror *mirror, const MirrorPartition *partition)
{
    if (partition)
        horizon_note(&mirror->horizon, partition->id, partition->last.time_ms);
}

MirrorOutcome mirror_take_event(Mirror *mirror, MirrorPartition **partition, const Event *event,
                                const MapKey *key, EventApplier *apply, Error *err)
{
    if (!*partition || (*partition)->id != event->partition) {
        mirror_leave_partition(mirror, *partition);
        *partition = find_partition(mirror, event->partition);
    }
    return apply_one(mirror, *partition, event, key, apply, err);
}

/* Applies up to PREPARED_KEYS events on the calling thread, and adds their number to `*done`. */
static MirrorOutcome apply_in_order(Mirror *mirror, const Event *events, size_t count, size_t *done,
                                    Error *err)
{
    MapKey keys[PREPARED_KEYS];
    for (size_t i = 0; i < count; i++)
        keys[i].bytes = mirror->class->key(&events[i]);
    map_prepare(mirror->rows, keys, count);

    MirrorOutcome outcome = MIRROR_APPLIED;
    MirrorPartition *partition = NULL;
    for (size_t i = 0; outcome == MIRROR_APPLIED && i < count; i++) {
        outcome =
            mirror_take_event(mirror, &partition, &events[i], &keys[i], mirror->class->apply, err);
        *done += outcome != MIRROR_FAILED;
        if (outcome == MIRROR_APPLIED && mirror->pass.kind)
            outcome = MIRROR_BUSY;
    }
    mirror_leave_partition(mirror, partition);
    return outcome;
}

MirrorOutcome mirror_apply(Mirror *mirror, const Event *events, size_t count, size_t *applied,
                           Error *err)
{
    mirror_finish_pass(mirror);
    MirrorOutcome outcome = MIRROR_APPLIED;
    size_t done = 0;
    while (outcome == MIRROR_APPLIED && done < count) {
        size_t slice = MIN(count - done, PREPARED_KEYS);
        if (mirror->parallel && parallel_mirror_is_worthwhile(mirror->parallel, count - done)) {
            done += parallel_mirror_apply(mirror->parallel, events + done, count - done);
            if (done == count)
                break;
            slice = 1; /* the event that has ended the run */
        } else if (mirror->parallel) {
            parallel_mirror_note_events(mirror->parallel, slice);
        }
        outcome = apply_in_order(mirror, events + done, slice, &done, err);
    }
    mirror_flush(mirror);
    uint64_t entry_count = map_count(mirror->rows);
    if (!mirror_is_busy(mirror))
        mirror_sweep(mirror, done);
    mirror->stored_marker_count -=
        MIN(entry_count - map_count(mirror->rows), mirror->stored_marker_count);
    *applied = done;
    return outcome;
}
