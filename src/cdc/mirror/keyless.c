/*
 * The mirror of a source without a key: a count, stored under the whole row.
 *
 * Such events land on any partition, so a delete can be read before its insert. Counts are
 * therefore signed, and only their positive part is shown. One that stays below zero is a delete
 * that matched no row.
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
        int64_t shown = MAX(count + delta->weights[i], 0) - MAX(count, 0);
        if (shown)
            mirror_emit(mirror, &key, key.bytes, shown);
    }
    buf_free(&row);
    mirror_flush(mirror);
}

static void clear_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    int64_t count = take_signed(&value);
    map_delete(mirror->rows, key);
    if (count > 0)
        mirror_emit(mirror, key, key->bytes, -count);
}

void mirror_clear(Mirror *mirror)
{
    mirror_visit(mirror, mirror->rows, clear_row, NULL);
    mirror_flush(mirror);
}

static Bytes keyless_key(const Event *event)
{
    return event->op == EVENT_DELETE ? event->before : event->row;
}

/* The table of a copy that a delete may be of, although it is not counted under the delete's. */
static uint32_t find_lender(const Mirror *mirror, const Counts *counts, uint32_t table)
{
    for (size_t i = 0; i < counts->count; i++) {
        uint32_t other = counts->parts[i].table;
        if ((table == TABLE_UNKNOWN || other == TABLE_UNKNOWN) &&
            counts_of_table(mirror, counts, other) > 0)
            return other;
    }
    return table;
}

static void limit_omitted(Mirror *mirror, const Counts *counts, uint32_t table)
{
    int64_t left = counts_of_table(mirror, counts, table);
    if (omitted_get(mirror, counts->key->bytes, table) > MAX(left, 0))
        omitted_set(mirror, counts->key->bytes, table, left);
}

static void add_change(Mirror *mirror, const Step *step, const MapKey *key, int64_t count)
{
    Part part = keyless_place_change(mirror, step, key->bytes, count);
    Counts counts = counts_find(mirror, key);
    uint32_t lender = part.count < 0 && counts_of_table(mirror, &counts, part.table) <= 0
                          ? find_lender(mirror, &counts, part.table)
                          : part.table;
    if (lender != part.table) {
        counts_add(mirror, &counts, (Part){ .table = lender, .count = -1 });
        counts_add(mirror, &counts, (Part){ .table = part.table, .count = 1 });
    }
    counts_add(mirror, &counts, part);
    if (count > 0 && step->event->defaulted) {
        suspects_start_row(&mirror->suspects, step->event);
        for (size_t column = 0; column < counts.marks.len; column++)
            suspects_keep_mark(&mirror->suspects, column, counts.marks);
        counts.marks = buf_bytes(&mirror->suspects.marks);
    }
    if (count < 0)
        limit_omitted(mirror, &counts, lender);
    counts_store(mirror, &counts);
}

static void apply_change(Mirror *mirror, const Step *step, int64_t weight)
{
    const Event *event = step->event;
    if (event->op == EVENT_INSERT) {
        add_change(mirror, step, step->key, weight);
        return;
    }
    Bytes old = keyless_find_old_row(mirror, step);
    MapKey key = map_key(mirror->rows, old);
    add_change(mirror, step, &key, -weight);
    if (event->op == EVENT_DELETE)
        return;
    key = event->unchanged ? map_key(mirror->rows, keyless_complete_row(mirror, event, old))
                           : *step->key;
    add_change(mirror, step, &key, weight);
}

typedef struct Truncation {
    const Step *step;
    uint64_t unknown_count;
} Truncation;

static bool is_truncated(const Mirror *mirror, const Step *truncate, uint32_t table)
{
    return !truncate->event->table || table == truncate->table->number ||
           (table == TABLE_UNKNOWN && mirror->tables.named_count == 1);
}

static void truncate_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Truncation *truncation = context;
    Counts counts = counts_decode(mirror, key, value);
    size_t part_count = counts.count;
    truncation->unknown_count += (uint64_t)MAX(counts_of_table(mirror, &counts, TABLE_UNKNOWN), 0);
    for (size_t i = 0; i < counts.count;) {
        uint32_t table = counts.parts[i].table;
        if (is_truncated(mirror, truncation->step, table)) {
            counts_clear(&counts, table);
            omitted_set(mirror, key->bytes, table, 0);
        } else {
            i++;
        }
    }
    if (counts.count != part_count)
        counts_store(mirror, &counts);
}

/* Whether other partitions have delivered rows of the table from after the TRUNCATE, or before. */
static void compare_rows(const MirrorTable *table, const Step *truncate, bool *later, bool *earlier)
{
    Stamp stamp = stamp_of(truncate->event);
    *later |= table->latest_lane != truncate->lane_number && stamp.position &&
              table->latest.position && stamp_precedes(stamp, table->latest);
    *earlier |= table->has_history && !stamp_precedes(stamp, table->earliest);
    for (const SnapshotRun *snapshot = table->snapshots;
         snapshot && snapshot < table->snapshots + table->snapshot_count; snapshot++) {
        bool is_later = !snapshot_lane(snapshot, truncate->lane_number) &&
                        stamp_precedes(stamp, snapshot->stamp);
        *(is_later ? later : earlier) |= !snapshot->is_settled;
    }
}

static void forget_events(Mirror *mirror, MirrorTable *table)
{
    for (; table->snapshot_count; table->snapshot_count--) {
        SnapshotRun *snapshot = &table->snapshots[table->snapshot_count - 1];
        mirror->tables.open_count -= !snapshot->is_settled;
        buf_free(&snapshot->lanes);
    }
    table->has_history = false;
    table->latest = (Stamp){ 0 };
    table->rereads++;
}

/* The other partitions will be read again, for the sake of the truncated table alone. */
static void prepare_rereading(Mirror *mirror, const Step *truncate)
{
    for (uint32_t i = 0; i < mirror->tables.count; i++) {
        MirrorTable *table = mirror->tables.list[i];
        bool is_emptied = is_truncated(mirror, truncate, i);
        if (is_emptied)
            forget_events(mirror, table);
        for (size_t lane = 0; lane < mirror->lane_count; lane++) {
            int64_t applied =
                MAX(offsets_get(&table->applied, lane), mirror->lanes[lane].next_offset);
            offsets_set(&table->applied, lane,
                        is_emptied && lane != truncate->lane_number ? 0 : applied);
        }
    }
    for (Lane *lane = mirror->lanes; lane < mirror->lanes + mirror->lane_count; lane++) {
        if (lane != truncate->lane)
            *lane =
                (Lane){ .partition = lane->partition, .logs = lane->logs, .visit = lane->visit };
    }
    horizon_free(&mirror->horizon);
    mirror->recent_sweep = (Sweep){ 0 };
    mirror->forgotten_ms = 0;
}

static MirrorOutcome truncate_rows(Mirror *mirror, const Step *step)
{
    bool later = false, earlier = false;
    for (uint32_t i = 0; i < mirror->tables.count; i++) {
        if (is_truncated(mirror, step, i))
            compare_rows(mirror->tables.list[i], step, &later, &earlier);
    }
    mirror_note_emptied(step);
    step->table->emptied_is_past = later;
    if (later && !earlier)
        return MIRROR_APPLIED;
    Truncation truncation = { step, 0 };
    mirror_visit(mirror, mirror->rows, truncate_row, &truncation);
    mirror_doubt_truncate(mirror, step, truncation.unknown_count);
    if (!later)
        return MIRROR_APPLIED;
    prepare_rereading(mirror, step);
    return MIRROR_REWIND;
}

static MirrorOutcome keyless_apply(Mirror *mirror, const Step *step, Error *err)
{
    (void)err;
    const Event *event = step->event;
    if (event->op == EVENT_TRUNCATE)
        return mirror_heeds_truncate(mirror, step) ? truncate_rows(mirror, step) : MIRROR_APPLIED;
    if (mirror_overtook(mirror, step))
        return MIRROR_REPEATED;
    if (step->snapshot || event->snapshot == SNAPSHOT_INCREMENTAL) {
        keyless_add_snapshot_row(mirror, step);
        return MIRROR_APPLIED;
    }
    int64_t weight = mirror_weigh(mirror, step);
    if (weight)
        apply_change(mirror, step, weight);
    return weight ? MIRROR_APPLIED : MIRROR_REPEATED;
}

static MirrorRow keyless_read(Mirror *mirror, MapEntry stored)
{
    return (MirrorRow){ stored.key, counts_decode(mirror, NULL, stored.value).shown };
}

const MirrorClass mirror_keyless = { .key = keyless_key,
                                     .apply = keyless_apply,
                                     .read = keyless_read,
                                     .settle = keyless_settle,
                                     .drop_omitted = keyless_drop_omitted };
