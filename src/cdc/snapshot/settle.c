/*
 * Settles snapshots: once all partitions have been read past them, decides what became of each
 * snapshot and has the mirror's rows compared with it.
 *
 *   first ... last                 complete: rows that it lacks are in doubt
 *   first ... | first ... last     abandoned: rows that only it had are removed
 *   first ... | streamed changes   broken off: it says nothing about the rows that it lacks
 */
#include "snapshot_internal.h"

/* Classifies the table's open snapshots. Returns whether its rows must be compared with them. */
static bool classify_snapshots(Mirror *mirror, MirrorTable *table)
{
    TableSnapshot *end = table->snapshots + table->snapshot_count;
    bool needs_scan = false;
    for (TableSnapshot *snapshot = table->snapshots; snapshot < end; snapshot++) {
        if (snapshot->is_settled)
            continue;
        /* A change that was read before any row of the next snapshot may well follow that one. */
        const TableSnapshot *next = snapshot + 1 < end ? snapshot + 1 : NULL;
        bool was_followed = snapshot->is_followed && !(next && snapshot_is_oldest(next, table));
        bool may_lack_mark = mirror->lacks_events || mirror->is_compacted;
        snapshot->is_abandoned = next && !snapshot->last && !was_followed;
        snapshot->is_complete =
            !snapshot->is_abandoned && (!snapshot_awaits_last_mark(snapshot) || may_lack_mark);
        if (snapshot->is_complete)
            table->is_unfinished = false;
        else if (!snapshot->is_abandoned && snapshot_is_oldest(snapshot, table))
            table->is_unfinished = true;
        needs_scan |= snapshot->is_compared || snapshot_has_older_rows(mirror, table, snapshot);
    }
    return needs_scan;
}

static void close_snapshots(MirrorTable *table)
{
    for (size_t i = 0; i + 1 < table->snapshot_count; i++)
        buf_free(&table->snapshots[i].partition_states);
    table->snapshots[0] = table->snapshots[table->snapshot_count - 1];
    table->snapshot_count = 1;
    table->snapshots->is_settled = true;
    table->snapshots->is_compared = table->needs_scan;
    table->has_history = true;
    table->earliest = (SourceStamp){ 0 };
}

static bool is_sibling(const MirrorTable *table, const MirrorTable *other)
{
    return table != other && other->snapshot_count && other->upstream.id &&
           other->upstream.database == table->upstream.database &&
           other->snapshots->stamp.position == table->snapshots->stamp.position;
}

/*
 * Debezium takes a snapshot of a partitioned table of PostgreSQL and of each of its partitions too.
 * Without a key, only the sums of row counts and hashes show that each row has come once for every
 * level.
 */
static void check_for_parent(Mirror *mirror, const MirrorTable *table)
{
    const TableSnapshot *own = table->snapshots;
    uint64_t row_count = 0, row_hash = 0, siblings = 0;
    bool is_name_prefix = false;
    for (size_t i = 0; i < mirror->tables.count; i++) {
        const MirrorTable *other = mirror->tables.list[i];
        if (!is_sibling(table, other))
            continue;
        row_count += other->snapshots->row_count;
        row_hash += other->snapshots->row_hash;
        siblings++;
        is_name_prefix |=
            bytes_starts_with(bytes_str(other->upstream.name), bytes_str(table->upstream.name));
    }
    uint64_t levels = row_count / own->row_count;
    if ((is_name_prefix || siblings > levels) && levels && row_count == levels * own->row_count &&
        row_hash == levels * own->row_hash)
        mirror_raise_doubt(mirror, NULL,
                           "the snapshot has each row of table %s again as a row of another table, "
                           "as it does if the connector captures both a partitioned table and its "
                           "partitions",
                           table->upstream.name);
}

void snapshots_close_all(Mirror *mirror)
{
    MirrorTables *tables = &mirror->tables;
    for (size_t i = 0; i < tables->count; i++) {
        if (table_newest_open_snapshot(tables->list[i]))
            close_snapshots(tables->list[i]);
    }
    for (size_t i = 1;
         mirror->class == &mirror_keyless && !mirror->allows_overlap && i < tables->count; i++) {
        const MirrorTable *table = tables->list[i];
        if (table->snapshot_count && table->snapshots->xid && table->snapshots->row_count)
            check_for_parent(mirror, table);
    }
    tables->open_count = 0;
    mirror->has_missing_events = false;
}

static void begin_settling(Mirror *mirror)
{
    MirrorTables *tables = &mirror->tables;
    if (!tables->open_count)
        return;
    bool any = mirror->has_missing_events;
    for (size_t i = 0; i < tables->count; i++)
        any |= tables->list[i]->needs_scan = classify_snapshots(mirror, tables->list[i]);
    if (any)
        pass_begin(mirror, (MirrorPass){ .kind = PASS_SETTLE });
    else
        snapshots_close_all(mirror);
}

void snapshots_settle_all(Mirror *mirror)
{
    mirror_finish_pass(mirror);
    begin_settling(mirror);
    mirror_finish_pass(mirror);
}

void mirror_begin_settling(Mirror *mirror)
{
    if (!mirror_is_busy(mirror) && mirror_snapshot_stage(mirror) != STAGE_UNDER_WAY)
        begin_settling(mirror);
}

void mirror_settle(Mirror *mirror)
{
    mirror_finish_pass(mirror);
    mirror_begin_settling(mirror);
    mirror_finish_pass(mirror);
}
