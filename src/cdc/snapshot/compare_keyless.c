/*
 * Compares the rows of a keyless mirror with snapshots. The first snapshot is simply added. A later
 * one has rows that the mirror holds already, and may have had a filter. So its copies of each row
 * are counted separately, and then compared:
 *
 *   mirror 2, snapshot 3   the table has 3: one was inserted while no events were captured
 *   mirror 2, snapshot 1   the mirror keeps 2, of which one is in doubt
 *
 * A blocking snapshot reads the table as it is now, but streaming then resumes where it had paused.
 * So changes follow that the snapshot already includes. Each of those cancels a difference.
 */
#include "cdc/mirror/keyless_counts.h"
#include "freshet/base/hash.h"

/* The key in `recent` for the number of copies of the row that only the snapshot has so far. */
static uint64_t surplus_key(const TableSnapshot *snapshot, Bytes row)
{
    return hash_bytes(row, snapshot->number);
}

/* An incremental snapshot needs a unique column, so each of its rows is in the table once. */
static void add_incremental_row(Mirror *mirror, const IncomingEvent *incoming, RowCounts *counts)
{
    const Event *event = incoming->event;
    uint32_t table = incoming->table->number;
    int64_t own = counts_of_table(mirror, counts, table);
    int64_t unknown = table ? MAX(counts_of_table(mirror, counts, TABLE_UNKNOWN), 0) : 0;
    bool is_new = own + unknown < 1;
    if (mirror_add_recent(mirror, hash_bytes(event->row, ~event->run + table), event->time_ms,
                          is_new))
        mirror_raise_doubt(mirror, event,
                           "an incremental snapshot has brought a row twice, and without a primary "
                           "key nothing tells whether the table has it twice");
    if (is_new && mirror_has_several_partitions(mirror))
        mirror_raise_doubt(mirror, event,
                           "an incremental snapshot has brought a new row, and without a primary "
                           "key nothing orders it among the changes on other partitions");
    if (is_new)
        counts_add(mirror, counts, (CountPart){ .table = table, .count = 1 - own });
    if (omitted_get(mirror, event->row, table) >= own)
        omitted_set(mirror, event->row, table, own - 1);
}

/* Adds a row that was still on its way to Kafka when its snapshot was settled. */
static void add_late_row(Mirror *mirror, const IncomingEvent *incoming, RowCounts *counts)
{
    uint32_t table = incoming->table->number;
    int64_t omitted = omitted_get(mirror, incoming->event->row, table);
    if (omitted)
        omitted_set(mirror, incoming->event->row, table, omitted - 1);
    else
        counts_add(mirror, counts, (CountPart){ .table = table, .count = 1 });
}

void keyless_add_snapshot_row(Mirror *mirror, const IncomingEvent *incoming)
{
    RowCounts counts = counts_find(mirror, incoming->key);
    if (!incoming->snapshot)
        add_incremental_row(mirror, incoming, &counts);
    else if (incoming->snapshot->is_settled)
        add_late_row(mirror, incoming, &counts);
    else
        counts_add(mirror, &counts,
                   (CountPart){ incoming->table->number, incoming->snapshot->number,
                                COUNT_SNAPSHOT_ROWS, 1 });
    suspects_start_row(&mirror->suspects, incoming->event);
    counts.marks = buf_bytes(&mirror->suspects.marks);
    counts_store(mirror, &counts);
}

typedef enum SnapshotSide { SIDE_BEFORE, SIDE_NEAR, SIDE_AFTER } SnapshotSide;

/* PostgreSQL's snapshot has the time of its start, and a position from a moment later. */
static SnapshotSide side_of(const TableSnapshot *snapshot, const Event *change)
{
    if (snapshot->cause == CAUSE_START || !change->position ||
        change->position >= snapshot->stamp.position)
        return SIDE_AFTER;
    if (stamp_is_behind(stamp_of(change), snapshot->stamp))
        return SIDE_BEFORE;
    bool is_near = (__int128)change->time_ms - snapshot->latest_ms < CLOCK_SKEW_MS;
    return snapshot->cause == CAUSE_SIGNAL && snapshot->is_compared && is_near ? SIDE_NEAR
                                                                               : SIDE_AFTER;
}

/*
 * Matches a change against the differences that a settled snapshot has left. Returns the part of
 * `count` that must still be applied.
 */
static int64_t cancel_difference(Mirror *mirror, const IncomingEvent *incoming, Bytes row,
                                 int64_t count)
{
    const TableSnapshot *snapshot = incoming->table->snapshots;
    SnapshotSide side = side_of(snapshot, incoming->event);
    if (side == SIDE_AFTER || !snapshot->is_complete)
        return count;
    if (!snapshot->is_compared)
        return 0;
    uint32_t table = incoming->table->number;
    uint64_t recent_key = surplus_key(snapshot, row);
    int64_t surplus = mirror_add_recent(mirror, recent_key, 0, 0);
    int64_t omitted = omitted_get(mirror, row, table);
    if (count > 0 ? surplus > 0 : side == SIDE_BEFORE && omitted == 0) {
        mirror_add_recent(mirror, recent_key, snapshot->latest_ms, -count);
        return 0;
    }
    if (side == SIDE_BEFORE || count < 0)
        omitted_set(mirror, row, table, omitted + count);
    return count;
}

CountPart keyless_place_change(Mirror *mirror, const IncomingEvent *incoming, Bytes row,
                               int64_t count)
{
    const MirrorTable *table = incoming->table;
    CountPart part = { .table = table->number, .count = count };
    const TableSnapshot *snapshot = mirror->tables.open_count ? snapshots_before(incoming) : NULL;
    SnapshotSide side = SIDE_AFTER;
    while (snapshot && (side = side_of(snapshot, incoming->event)) == SIDE_BEFORE)
        snapshot = snapshot > table->snapshots && !snapshot[-1].is_settled ? snapshot - 1 : NULL;
    if (snapshot) {
        part.snapshot = snapshot->number;
        part.kind = side == SIDE_NEAR ? COUNT_NEAR_CHANGES : COUNT_CHANGES;
    } else if (table->snapshot_count && table->snapshots->is_settled) {
        part.count = cancel_difference(mirror, incoming, row, count);
    }
    return part;
}

static int64_t count_of(const RowCounts *counts, uint32_t table, uint32_t snapshot, CountKind kind)
{
    for (size_t i = 0; i < counts->count; i++) {
        const CountPart *part = &counts->parts[i];
        if (part->table == table && part->snapshot == snapshot && part->kind == kind)
            return part->count;
    }
    return 0;
}

/* The running count of one table's copies of one row, over its snapshots in order. */
typedef struct CopyComparison {
    Bytes row;
    int64_t count;
    /* changes that are not counted yet, since they may follow the next snapshot too */
    int64_t changes;
    int64_t unknown; /* copies whose table is not known */
    int64_t omitted;
    bool is_compared;
} CopyComparison;

static void compare(Mirror *mirror, CopyComparison *so_far, const MirrorTable *table,
                    const TableSnapshot *snapshot, const RowCounts *counts)
{
    int64_t rows = count_of(counts, table->number, snapshot->number, COUNT_SNAPSHOT_ROWS);
    int64_t near = count_of(counts, table->number, snapshot->number, COUNT_NEAR_CHANGES);
    bool is_oldest = snapshot_is_oldest(snapshot, table);
    if (!is_oldest) {
        so_far->count += so_far->changes;
        so_far->changes = 0;
    }
    so_far->changes += count_of(counts, table->number, snapshot->number, COUNT_CHANGES) + near;
    if (snapshot->is_abandoned)
        return;

    int64_t claimed = MIN(so_far->unknown, MAX(rows - so_far->count, 0));
    int64_t surplus = rows - so_far->count - claimed;
    int64_t included = near > 0 ? MIN(near, MAX(surplus, 0)) : MAX(near, MIN(surplus, 0));
    so_far->unknown -= claimed;
    so_far->count += claimed + included;
    so_far->changes -= included;
    surplus -= included;
    if (snapshot->has_later && !is_oldest) {
        if (surplus)
            mirror_raise_doubt(
                mirror, NULL,
                "a snapshot differs from the rows, but changes that follow it on "
                "other partitions were read before it, so the two cannot be compared");
        return;
    }
    if (surplus > 0 && snapshot->cause != CAUSE_START)
        mirror_add_recent(mirror, surplus_key(snapshot, so_far->row), snapshot->latest_ms, surplus);
    so_far->count += MAX(surplus, 0);
    so_far->omitted = snapshot->is_complete ? -surplus : MIN(so_far->omitted, -surplus);
    so_far->is_compared |= snapshot->is_complete;
}

/* Returns how many of the `unknown` copies the table's snapshots have not accounted for. */
static int64_t settle_table(Mirror *mirror, RowCounts *counts, const MirrorTable *table,
                            int64_t unknown)
{
    Bytes row = counts->key->bytes;
    CopyComparison so_far = { .row = row,
                              .changes = count_of(counts, table->number, 0, COUNT_CHANGES),
                              .unknown = unknown,
                              .omitted = omitted_get(mirror, row, table->number) };
    for (size_t i = 0; i < table->snapshot_count; i++) {
        if (!table->snapshots[i].is_settled)
            compare(mirror, &so_far, table, &table->snapshots[i], counts);
    }
    int64_t count = so_far.count + so_far.changes;
    bool is_unchecked = !so_far.is_compared && mirror->has_missing_events;
    omitted_set(mirror, row, table->number, is_unchecked ? count : MIN(so_far.omitted, count));
    counts_clear(counts, table->number);
    counts_add(mirror, counts, (CountPart){ .table = table->number, .count = count });
    return so_far.unknown;
}

static bool has_complete_snapshot(const MirrorTables *tables)
{
    for (size_t i = 1; i < tables->count; i++) {
        const MirrorTable *table = tables->list[i];
        for (size_t n = 0; n < table->snapshot_count; n++) {
            if (!table->snapshots[n].is_settled && table->snapshots[n].is_complete)
                return true;
        }
    }
    return false;
}

static uint32_t next_table(const RowCounts *counts, uint32_t after)
{
    uint32_t next = UINT32_MAX;
    for (size_t i = 0; i < counts->count; i++) {
        if (counts->parts[i].table > after)
            next = MIN(next, counts->parts[i].table);
    }
    return next;
}

void keyless_settle(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    MirrorTable **tables = mirror->tables.list;
    RowCounts counts = counts_decode(mirror, key, value);
    settle_table(mirror, &counts, tables[TABLE_UNKNOWN], 0);
    int64_t unknown = MAX(counts_of_table(mirror, &counts, TABLE_UNKNOWN), 0), left = unknown;
    for (uint32_t table = TABLE_UNKNOWN; (table = next_table(&counts, table)) != UINT32_MAX;)
        left = settle_table(mirror, &counts, tables[table], left);
    counts_add(mirror, &counts, (CountPart){ .table = TABLE_UNKNOWN, .count = left - unknown });
    if (unknown && has_complete_snapshot(&mirror->tables))
        omitted_set(mirror, key->bytes, TABLE_UNKNOWN, left);
    counts_store(mirror, &counts);
}

void keyless_drop_omitted(Mirror *mirror, MapEntry omission)
{
    CountPart part = { .table = (uint32_t)take_varint(&omission.key),
                       .count = -take_signed(&omission.value) };
    MapKey key = map_key(mirror->rows, omission.key);
    RowCounts counts = counts_find(mirror, &key);
    counts_add(mirror, &counts, part);
    counts_store(mirror, &counts);
}
