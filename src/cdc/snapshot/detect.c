/*
 * Detects where initial and blocking snapshots begin and end, from the marks on their rows
 * (event_mark.h).
 *
 * A table's rows in one snapshot share a log position, and the first and the last are marked. But
 * the rows are spread over the partitions, so the last can be read before the first, and the rows
 * of two snapshots can be mixed. Nothing is concluded, therefore, until the mirror's owner says
 * that all partitions have been read; settle.c does that. Until then the snapshot is "open", and
 * each stored row only notes which snapshot it belongs to or follows.
 *
 * In three cases a complete snapshot has no last mark: the first table of a snapshot if it has only
 * one row, all but the last table before Debezium 2.0, and a topic from which the marked row has
 * been removed. Such a snapshot ends with the first streamed change, or when the topic falls quiet.
 */
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "snapshot_internal.h"

/* If a table has more open snapshots than this, further rows are added to the newest. */
enum { MAX_OPEN_SNAPSHOTS = 64 };

static bool is_same_moment(const TableSnapshot *snapshot, const Event *event)
{
    return snapshot->stamp.position == event->position &&
           (!snapshot->xid || snapshot->xid == event->xid) &&
           (!snapshot->connector_run || !event->run || snapshot->connector_run == event->run);
}

/* With no write in between, MySQL's next snapshot has the same position. */
static bool starts_another(Mirror *mirror, const TableSnapshot *snapshot,
                           const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    bool has_ended = snapshot_state_on(snapshot, incoming->partition_index) == SNAPSHOT_END_SEEN ||
                     (snapshot->is_settled && snapshot->last);
    if (has_ended && (!event->position || event->time_ms > snapshot->latest_ms))
        return true;
    if (!snapshot_is_first(event->snapshot) || !snapshot->first)
        return false;
    if (!mirror_has_several_partitions(mirror) || snapshot->is_settled)
        return true;
    if (mirror->class == &mirror_keyed)
        return !event->position;
    mirror_raise_doubt(mirror, event,
                       "two snapshots are spread over the partitions, and nothing in their rows "
                       "tells them apart");
    return true;
}

static void advance_partition_state(TableSnapshot *snapshot, uint32_t partition_index,
                                    SnapshotPartitionState state)
{
    while (snapshot->partition_states.len <= partition_index)
        buf_put_byte(&snapshot->partition_states, SNAPSHOT_NOT_SEEN);
    snapshot->partition_states.data[partition_index] =
        MAX(snapshot->partition_states.data[partition_index], state);
}

static bool is_newer(const TableSnapshot *snapshot, const IncomingEvent *row)
{
    SourceStamp stamp = stamp_of(row->event);
    if (snapshot->is_settled || snapshot_state_on(snapshot, row->partition_index))
        return false;
    return stamp.position == snapshot->stamp.position ? stamp.time_ms < snapshot->stamp.time_ms
                                                      : stamp_precedes(stamp, snapshot->stamp);
}

bool snapshot_has_older_rows(const Mirror *mirror, const MirrorTable *table,
                             const TableSnapshot *snapshot)
{
    const MirrorTable *unknown = mirror->tables.list[TABLE_UNKNOWN];
    return table->snapshot_count > 1 || !snapshot_is_oldest(snapshot, table) ||
           (table != unknown && unknown->has_history);
}

static TableSnapshot *start_snapshot(Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    MirrorTable *table = incoming->table;
    TableSnapshot *snapshot = MEM_PUSH(table->snapshots, table->snapshot_count);
    for (; snapshot > table->snapshots && is_newer(snapshot - 1, incoming); snapshot--)
        *snapshot = snapshot[-1];
    *snapshot = (TableSnapshot){ .number = ++mirror->tables.snapshot_count,
                                 .stamp = stamp_of(event),
                                 .xid = event->xid,
                                 .connector_run = event->run,
                                 .latest_ms = event->time_ms,
                                 .cause = event->cause };
    snapshot->has_earlier =
        table->has_history && table->earliest_partition_index == incoming->partition_index;
    snapshot->has_later = table->latest_partition_index != incoming->partition_index &&
                          snapshot_precedes(snapshot, table->latest);
    snapshot->is_compared = snapshot_has_older_rows(mirror, table, snapshot);
    mirror->tables.open_count++;
    mirror->tables.version++;
    mirror_doubt_database(mirror, event);
    return snapshot;
}

static TableSnapshot *find_snapshot(Mirror *mirror, const IncomingEvent *incoming)
{
    MirrorTable *table = incoming->table;
    for (size_t i = table->snapshot_count; i-- > 0;) {
        TableSnapshot *snapshot = &table->snapshots[i];
        if (table->snapshot_count > MAX_OPEN_SNAPSHOTS)
            return snapshot;
        if (is_same_moment(snapshot, incoming->event))
            return starts_another(mirror, snapshot, incoming) ? NULL : snapshot;
    }
    return NULL;
}

/* A mirror of format 1 knows its last snapshot, but not the name of that snapshot's table. */
static void inherit_snapshot(Mirror *mirror, const IncomingEvent *incoming)
{
    MirrorTable *unknown = mirror->tables.list[TABLE_UNKNOWN], *table = incoming->table;
    if (table->snapshot_count || unknown->snapshot_count != 1 || unknown->snapshots->number)
        return;
    if (is_same_moment(unknown->snapshots, incoming->event) &&
        !snapshot_is_first(incoming->event->snapshot)) {
        *MEM_PUSH(table->snapshots, table->snapshot_count) =
            unknown->snapshots[--unknown->snapshot_count];
        mirror->tables.version++;
    }
}

TableSnapshot *snapshots_add_row(Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    MirrorTable *table = incoming->table;
    inherit_snapshot(mirror, incoming);
    TableSnapshot *snapshot = find_snapshot(mirror, incoming);
    if (!snapshot)
        snapshot = start_snapshot(mirror, incoming);
    SnapshotPartitionState state = snapshot_state_on(snapshot, incoming->partition_index);
    if (state == SNAPSHOT_END_SEEN)
        return mirror->class == &mirror_keyed ? snapshot : NULL;
    /* The snapshot was settled only because the topic was quiet, so this row opens it again. */
    if (snapshot->is_settled && snapshot->number && !snapshot->last && !snapshot->is_followed) {
        snapshot->is_settled = false;
        mirror->tables.open_count++;
        mirror->tables.version++;
    }
    if (state == SNAPSHOT_NOT_SEEN)
        snapshot->has_earlier |=
            table->has_history && table->earliest_partition_index == incoming->partition_index;
    advance_partition_state(snapshot, incoming->partition_index,
                            snapshot_is_last(event->snapshot) ? SNAPSHOT_END_SEEN
                                                              : SNAPSHOT_ROWS_SEEN);
    snapshot->latest_ms = MAX(snapshot->latest_ms, event->time_ms);
    snapshot->row_count++;
    if (mirror->class == &mirror_keyless)
        snapshot->row_hash += hash_bytes(event->row, 0);
    if (snapshot_is_first(event->snapshot))
        snapshot->first = event->snapshot;
    if (snapshot_is_last(event->snapshot)) {
        snapshot->last = event->snapshot;
        mirror->tables.version++;
    }
    return snapshot;
}

static TableSnapshot *newest_before(const MirrorTable *table, const IncomingEvent *change)
{
    for (size_t i = table->snapshot_count; i-- > 0 && !table->snapshots[i].is_settled;) {
        TableSnapshot *snapshot = &table->snapshots[i];
        if (snapshot_state_on(snapshot, change->partition_index) ||
            snapshot_precedes(snapshot, stamp_of(change->event)))
            return snapshot;
    }
    return NULL;
}

TableSnapshot *snapshots_before(const IncomingEvent *change)
{
    return newest_before(change->table, change);
}

/* A connector streams nothing during a snapshot, so a change to any of its tables ends one. */
void snapshots_note_change(Mirror *mirror, const IncomingEvent *incoming)
{
    const UpstreamTable *upstream = &incoming->table->upstream;
    if (incoming->event->snapshot == SNAPSHOT_LOADED || event_is_tombstone(incoming->event))
        return;
    for (size_t i = 0; i < mirror->tables.count; i++) {
        const MirrorTable *table = mirror->tables.list[i];
        TableSnapshot *snapshot =
            table->upstream.database == upstream->database ? newest_before(table, incoming) : NULL;
        if (snapshot && snapshot_state_on(snapshot, incoming->partition_index))
            advance_partition_state(snapshot, incoming->partition_index, SNAPSHOT_END_SEEN);
        if (snapshot && !snapshot->is_followed) {
            snapshot->is_followed = true;
            mirror->tables.version++;
        }
    }
}

bool snapshot_awaits_last_mark(const TableSnapshot *snapshot)
{
    return snapshot->first && !snapshot->last &&
           !(snapshot->first == SNAPSHOT_FIRST && snapshot->row_count == 1);
}

const TableSnapshot *table_newest_open_snapshot(const MirrorTable *table)
{
    const TableSnapshot *newest =
        table->snapshot_count ? &table->snapshots[table->snapshot_count - 1] : NULL;
    return newest && !newest->is_settled ? newest : NULL;
}

/* In a topic that several tables share, the next table's rows may be about to come. */
static SnapshotStage stage_of(const Mirror *mirror, const MirrorTable *table)
{
    const TableSnapshot *snapshot = table_newest_open_snapshot(table);
    if (!snapshot)
        return STAGE_SETTLED;
    if (snapshot->is_followed || snapshot->last == SNAPSHOT_LAST)
        return STAGE_ENDED;
    if (snapshot->last)
        return tables_topic_is_dedicated(&mirror->tables, table, mirror->options.source)
                   ? STAGE_ENDED
                   : STAGE_UNMARKED;
    return snapshot_awaits_last_mark(snapshot) && !mirror->lacks_events ? STAGE_UNDER_WAY
                                                                        : STAGE_UNMARKED;
}

SnapshotStage mirror_snapshot_stage(const Mirror *mirror)
{
    SnapshotStage stage = STAGE_SETTLED;
    bool has_last = false;
    for (size_t i = 0; mirror->tables.open_count && i < mirror->tables.count; i++) {
        const TableSnapshot *snapshot = table_newest_open_snapshot(mirror->tables.list[i]);
        SnapshotStage own = stage_of(mirror, mirror->tables.list[i]);
        stage = MAX(stage, own);
        has_last |= snapshot && snapshot->last == SNAPSHOT_LAST;
    }
    return stage == STAGE_UNMARKED && has_last ? STAGE_ENDED : stage;
}

SnapshotProgress mirror_snapshot_progress(const Mirror *mirror)
{
    SnapshotProgress progress = { 0 };
    for (size_t i = 0; i < mirror->tables.count; i++) {
        const MirrorTable *table = mirror->tables.list[i];
        progress.ended = MAX(progress.ended, table->latest.position);
        if (table->snapshot_count == 0)
            continue;
        const TableSnapshot *newest = &table->snapshots[table->snapshot_count - 1];
        if (newest->last == SNAPSHOT_LAST || newest->is_followed)
            progress.ended = MAX(progress.ended, newest->stamp.position);
        else if (newest->first || newest->last)
            progress.begun = MAX(progress.begun, newest->stamp.position);
    }
    return progress;
}

bool mirror_check_snapshots(const Mirror *mirror, Error *err)
{
    for (size_t i = 0; mirror->tables.open_count && i < mirror->tables.count; i++) {
        const MirrorTable *table = mirror->tables.list[i];
        if (stage_of(mirror, table) != STAGE_UNDER_WAY)
            continue;
        error_fill(
            err, SQLSTATE_WRONG_STATE, "a snapshot%s%s has begun, and its last row has not come",
            table->upstream.id ? " of table " : "", table->upstream.id ? table->upstream.name : "");
        error_detail(err, "The rows so far are only a part of the table.");
        return false;
    }
    return true;
}
