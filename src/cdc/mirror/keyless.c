/*
 * Implements the mirror of a source without a key. It stores a count under each distinct row.
 *
 * Such events land on any partition, so a delete can be read before its insert. Counts are
 * therefore signed, and only their positive part is emitted. A count that stays below zero is a
 * delete that matched no row.
 */
#include "freshet/ops/bag.h"
#include "keyless_counts.h"

void mirror_apply_delta(Mirror *mirror, const Delta *delta)
{
    Buf row = { 0 };
    for (size_t i = 0; i < delta->count; i++) {
        row.len = 0;
        delta_encode(delta, &mirror->options.source->schema, i, &row);
        MapKey key = map_key(mirror->rows, buf_bytes(&row));
        int64_t count = count_add_stored(mirror->rows, &key, delta->weights[i], &mirror->value);
        int64_t visible = MAX(count + delta->weights[i], 0) - MAX(count, 0);
        if (visible)
            mirror_emit(mirror, &key, key.bytes, visible);
    }
    buf_free(&row);
    mirror_flush(mirror);
}

static Bytes keyless_key(const Event *event)
{
    return event->op == EVENT_DELETE ? event->before : event->row;
}

/*
 * Finds the table that holds the deleted copy, when the delete's own table has none. Another table
 * qualifies only if one of the two is TABLE_UNKNOWN.
 */
static uint32_t find_owner(const Mirror *mirror, const RowCounts *counts, uint32_t table)
{
    for (size_t i = 0; i < counts->count; i++) {
        uint32_t other = counts->parts[i].table;
        if ((table == TABLE_UNKNOWN || other == TABLE_UNKNOWN) &&
            counts_of_table(mirror, counts, other) > 0)
            return other;
    }
    return table;
}

static void limit_omitted(Mirror *mirror, const RowCounts *counts, uint32_t table)
{
    int64_t left = counts_of_table(mirror, counts, table);
    if (omitted_get(mirror, counts->key->bytes, table) > MAX(left, 0))
        omitted_set(mirror, counts->key->bytes, table, left);
}

static void add_change(Mirror *mirror, const IncomingEvent *incoming, const MapKey *key,
                       int64_t count)
{
    CountPart part = keyless_place_change(mirror, incoming, key->bytes, count);
    RowCounts counts = counts_find(mirror, key);
    uint32_t owner = part.count < 0 && counts_of_table(mirror, &counts, part.table) <= 0
                         ? find_owner(mirror, &counts, part.table)
                         : part.table;
    if (owner != part.table) {
        counts_add(mirror, &counts, (CountPart){ .table = owner, .count = -1 });
        counts_add(mirror, &counts, (CountPart){ .table = part.table, .count = 1 });
    }
    counts_add(mirror, &counts, part);
    if (count > 0 && incoming->event->defaulted) {
        suspects_start_row(&mirror->suspects, incoming->event);
        for (size_t column = 0; column < counts.marks.len; column++)
            suspects_keep_mark(&mirror->suspects, column, counts.marks);
        counts.marks = buf_bytes(&mirror->suspects.marks);
    }
    if (count < 0)
        limit_omitted(mirror, &counts, owner);
    counts_store(mirror, &counts);
}

static void apply_change(Mirror *mirror, const IncomingEvent *incoming, int64_t weight)
{
    const Event *event = incoming->event;
    keyless_note_variants(mirror, event);
    if (event->op == EVENT_INSERT) {
        add_change(mirror, incoming, incoming->key, weight);
        return;
    }
    Bytes old;
    if (!keyless_find_variant(mirror, event, &old))
        old = keyless_find_old_row(mirror, incoming);
    MapKey key = map_key(mirror->rows, old);
    add_change(mirror, incoming, &key, -weight);
    if (event->op == EVENT_DELETE)
        return;
    key = event->unchanged ? map_key(mirror->rows, keyless_complete_row(mirror, event, old))
                           : *incoming->key;
    add_change(mirror, incoming, &key, weight);
}

static bool is_truncated(const Mirror *mirror, uint32_t truncated, uint32_t table)
{
    return truncated == TABLE_UNKNOWN || table == truncated ||
           (table == TABLE_UNKNOWN && mirror->tables.named_count == 1);
}

static void truncate_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    Truncation *truncation = &mirror->pass.truncation;
    RowCounts counts = counts_decode(mirror, key, value);
    size_t part_count = counts.count;
    truncation->unknown_count += (uint64_t)MAX(counts_of_table(mirror, &counts, TABLE_UNKNOWN), 0);
    for (size_t i = 0; i < counts.count;) {
        uint32_t table = counts.parts[i].table;
        if (is_truncated(mirror, truncation->table, table)) {
            counts_clear(&counts, table);
            omitted_set(mirror, key->bytes, table, 0);
        } else {
            i++;
        }
    }
    if (counts.count != part_count)
        counts_store(mirror, &counts);
}

/*
 * Sets `*later` if other partitions have delivered rows of the table from after the TRUNCATE, and
 * `*earlier` if the mirror has rows from before it.
 */
static void find_rows_around_truncate(const MirrorTable *table, const IncomingEvent *truncate,
                                      bool *later, bool *earlier)
{
    SourceStamp stamp = stamp_of(truncate->event);
    *later |= table->latest_partition_index != truncate->partition_index && stamp.position &&
              table->latest.position && stamp_precedes(stamp, table->latest);
    *earlier |= table->has_history && !stamp_precedes(stamp, table->earliest);
    for (const TableSnapshot *snapshot = table->snapshots;
         snapshot && snapshot < table->snapshots + table->snapshot_count; snapshot++) {
        bool is_later = !snapshot_state_on(snapshot, truncate->partition_index) &&
                        stamp_precedes(stamp, snapshot->stamp);
        *(is_later ? later : earlier) |= !snapshot->is_settled;
    }
}

static void forget_events(Mirror *mirror, MirrorTable *table)
{
    for (; table->snapshot_count; table->snapshot_count--) {
        TableSnapshot *snapshot = &table->snapshots[table->snapshot_count - 1];
        mirror->tables.open_count -= !snapshot->is_settled;
        buf_free(&snapshot->partition_states);
    }
    table->has_history = false;
    table->latest = (SourceStamp){ 0 };
    table->rereads++;
}

/* Prepares to read the other partitions again, applying only the truncated table's events. */
static void prepare_rereading(Mirror *mirror, const Truncation *truncate)
{
    for (uint32_t i = 0; i < mirror->tables.count; i++) {
        MirrorTable *table = mirror->tables.list[i];
        bool is_cleared = is_truncated(mirror, truncate->table, i);
        if (is_cleared)
            forget_events(mirror, table);
        for (size_t index = 0; index < mirror->partition_count; index++) {
            bool is_own = index == truncate->partition_index;
            int64_t next = is_own ? truncate->offset : mirror->partitions[index].next_offset;
            int64_t applied = MAX(offsets_get(&table->applied, index), next);
            offsets_set(&table->applied, index, is_cleared && !is_own ? 0 : applied);
        }
    }
    for (MirrorPartition *partition = mirror->partitions;
         partition < mirror->partitions + mirror->partition_count; partition++) {
        if (partition->id != truncate->partition)
            *partition = (MirrorPartition){ .id = partition->id,
                                            .logs = partition->logs,
                                            .burst = partition->burst };
    }
    horizon_free(&mirror->horizon);
    mirror->recent_sweep = (MapSweep){ 0 };
    mirror->forgotten_ms = 0;
}

static void finish_truncating(Mirror *mirror)
{
    const Truncation *truncation = &mirror->pass.truncation;
    mirror_doubt_truncate(mirror, truncation);
    if (truncation->rereads)
        prepare_rereading(mirror, truncation);
}

static MirrorOutcome truncate_rows(Mirror *mirror, const IncomingEvent *incoming)
{
    bool later = false, earlier = false;
    for (uint32_t i = 0; i < mirror->tables.count; i++) {
        if (is_truncated(mirror, incoming->table->number, i))
            find_rows_around_truncate(mirror->tables.list[i], incoming, &later, &earlier);
    }
    mirror_record_truncate(incoming);
    incoming->table->has_event_after_truncate = later;
    if (later && !earlier)
        return MIRROR_APPLIED;
    mirror_begin_truncating(mirror, incoming, later);
    return later ? MIRROR_REWIND : MIRROR_APPLIED;
}

static MirrorOutcome keyless_apply(Mirror *mirror, const IncomingEvent *incoming, Error *err)
{
    (void)err;
    const Event *event = incoming->event;
    altered_values_note_event(mirror, event);
    if (event->op == EVENT_TRUNCATE)
        return mirror_needs_truncate(mirror, incoming) ? truncate_rows(mirror, incoming)
                                                       : MIRROR_APPLIED;
    for (size_t column = 0; event->lacked && column < mirror->suspects.width; column++) {
        if (event->lacked[column])
            suspects_set_column_doubt(&mirror->suspects, SUSPECT_UNSENT, column, true);
    }
    if (mirror_truncated_after(mirror, incoming))
        return MIRROR_REPEATED;
    if (incoming->snapshot || event->snapshot == SNAPSHOT_INCREMENTAL) {
        keyless_add_snapshot_row(mirror, incoming);
        return MIRROR_APPLIED;
    }
    int64_t weight = keyless_event_weight(mirror, incoming);
    if (weight)
        apply_change(mirror, incoming, weight);
    return weight ? MIRROR_APPLIED : MIRROR_REPEATED;
}

static MirrorRow keyless_read(Mirror *mirror, MapEntry stored)
{
    return (MirrorRow){ stored.key, counts_decode(mirror, NULL, stored.value).visible };
}

const MirrorClass mirror_keyless = { .key = keyless_key,
                                     .apply = keyless_apply,
                                     .read = keyless_read,
                                     .settle = keyless_settle,
                                     .truncate = { truncate_row, finish_truncating },
                                     .drop_omitted = keyless_drop_omitted };
