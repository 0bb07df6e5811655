/*
 * What a keyed mirror does by upstream table: a TRUNCATE, the end of a snapshot, and two tables
 * that have the same key.
 *
 * Shards whose keys overlap make a clash: the mirror has room for one of the two rows. It ends when
 * the table whose row was overwritten deletes that, as it does when a row moves between shards. A
 * partitioned table of PostgreSQL and its partition are no clash. They have the very same row.
 */
#include "keyed_entry.h"

/* It has the overwritten table, the other, and whether further rows were overwritten before. */
static bool find_clash(Mirror *mirror, Bytes key_bytes, Bytes *clash)
{
    if (map_count(mirror->clashes) == 0)
        return false;
    MapKey key = map_key(mirror->clashes, key_bytes);
    return map_get(mirror->clashes, &key, clash);
}

/* Whether the table's row is the only one that the clash has cost. */
static bool is_only_overwritten(const Mirror *mirror, Bytes clash, uint32_t table)
{
    uint32_t overwritten = (uint32_t)take_varint(&clash);
    take_varint(&clash);
    return !take_byte(&clash) && tables_include(&mirror->tables, overwritten, table);
}

static void note_clash(Mirror *mirror, const Step *step, uint32_t overwritten, bool has_more)
{
    MapKey key = map_key(mirror->clashes, step->key->bytes);
    mirror->value.len = 0;
    buf_put_varint(&mirror->value, overwritten);
    buf_put_varint(&mirror->value, step->table->number);
    buf_put_byte(&mirror->value, has_more);
    map_put(mirror->clashes, &key, buf_bytes(&mirror->value));
}

static bool is_same_row(Mirror *mirror, const Step *step, const Entry *stored, uint32_t owner)
{
    const Event *event = step->event;
    const MirrorTable *other = tables_named(&mirror->tables, owner);
    if (event->snapshot == SNAPSHOT_NONE || other->upstream.database != event->table->database)
        return false;
    return (event->database == DATABASE_POSTGRES && bytes_equal(stored->row, event->row)) ||
           tables_are_paired(&mirror->tables, other->number, step->table->number);
}

/* Returns the number of the new row's table, when the stored row has another. */
static uint32_t take_over(Mirror *mirror, const Step *step, const Entry *stored, uint32_t owner)
{
    MirrorTables *tables = &mirror->tables;
    uint32_t table = step->table->number;
    if (table == TABLE_UNKNOWN || tables_include(tables, owner, table))
        return owner;
    if (owner == TABLE_UNKNOWN || mirror->allows_overlap)
        return table;
    Bytes clash;
    bool has_clash = find_clash(mirror, step->key->bytes, &clash);
    if (is_same_row(mirror, step, stored, owner)) {
        map_forget(mirror->clashes, step->key->bytes);
        return tables_pair(tables, owner, table);
    }
    /* An update alone shows only that the table has been renamed. */
    if (has_clash || step->event->op == EVENT_INSERT)
        note_clash(mirror, step, owner, has_clash && !is_only_overwritten(mirror, clash, table));
    return table;
}

bool keyed_ends_clash(Mirror *mirror, const Step *step)
{
    Bytes clash;
    if (!find_clash(mirror, step->key->bytes, &clash) ||
        !is_only_overwritten(mirror, clash, step->table->number))
        return false;
    map_forget(mirror->clashes, step->key->bytes);
    return true;
}

/* The newer of the two snapshots, of those that are yet to be settled. */
static const SnapshotRun *newer_of(const SnapshotRun *a, const SnapshotRun *b)
{
    return a && (!b || a > b) ? a : b;
}

void keyed_assign_row(Mirror *mirror, const Step *step, const Entry *stored, Entry *next)
{
    uint32_t table = step->table->number, owner = entry_table(mirror, stored);
    if (!entry_has_values(stored))
        keyed_ends_clash(mirror, step);
    else if (owner != table)
        table = take_over(mirror, step, stored, owner);
    entry_set_table(mirror, next, table);
    map_forget(mirror->omitted, step->key->bytes);
    if (mirror->tables.open_count == 0)
        return;

    const SnapshotRun *earlier = table_open_snapshot(step->table, stored->snapshot);
    const SnapshotRun *snapshot =
        newer_of(earlier, step->snapshot ? step->snapshot : snapshots_before(step));
    next->snapshot = snapshot ? snapshot->number : 0;
    next->is_new =
        step->snapshot && (!entry_has_values(stored) ||
                           (stored->is_new && earlier && !earlier->last && !earlier->is_followed));
}

typedef struct Truncation {
    const Step *step;
    bool takes_unknown; /* rows whose table is not known */
    uint64_t unknown_count;
} Truncation;

static void truncate_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Truncation *truncation = context;
    const Event *event = truncation->step->event;
    Entry entry = entry_decode(value);
    uint32_t owner = entry_table(mirror, &entry);
    if (entry.partition != event->partition && stamp_precedes(stamp_of(event), entry.stamp))
        return;
    truncation->unknown_count += owner == TABLE_UNKNOWN && entry_has_values(&entry);
    if (!event->table || (owner == TABLE_UNKNOWN && truncation->takes_unknown) ||
        tables_include(&mirror->tables, owner, truncation->step->table->number))
        entry_replace(mirror, key, &entry, NULL);
}

static void truncate_clash(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    const Step *step = context;
    if (!step->event->table || is_only_overwritten(mirror, value, step->table->number))
        map_delete(mirror->clashes, key);
}

void keyed_truncate(Mirror *mirror, const Step *step)
{
    Truncation truncation = { step, .takes_unknown = mirror->tables.named_count == 1 };
    mirror_visit(mirror, mirror->rows, truncate_row, &truncation);
    mirror_visit(mirror, mirror->clashes, truncate_clash, (void *)step);
    mirror_doubt_truncate(mirror, step, truncation.unknown_count);
    mirror_note_emptied(step);
}

static const SnapshotRun *newest_whole(const MirrorTable *table)
{
    for (size_t i = table->snapshot_count; i-- > 0 && !table->snapshots[i].is_settled;) {
        if (table->snapshots[i].is_whole)
            return &table->snapshots[i];
    }
    return NULL;
}

static bool is_confirmed(const Mirror *mirror, const Entry *entry, const SnapshotRun *whole)
{
    /* A row of that very snapshot can have been stored in format 1, or as another table's. */
    if ((entry->flags & IN_SNAPSHOT) && entry->stamp.position)
        return entry->stamp.position == whole->stamp.position &&
               (!entry->snapshot || entry->snapshot > whole->number);
    uint32_t lane = 0;
    while (lane < mirror->lane_count && mirror->lanes[lane].partition != entry->partition)
        lane++;
    return !snapshot_lane(whole, lane) && snapshot_precedes(whole, entry->stamp);
}

typedef enum Finding { NOT_COMPARED, CONFIRMED, OMITTED, ABANDONED } Finding;

static Finding compare(const Mirror *mirror, const Entry *entry, const MirrorTable *table)
{
    const SnapshotRun *whole = newest_whole(table);
    const SnapshotRun *own = table_open_snapshot(table, entry->snapshot);
    if (!whole)
        return NOT_COMPARED;
    if (own ? own >= whole || (!(entry->flags & IN_SNAPSHOT) && is_confirmed(mirror, entry, whole))
            : is_confirmed(mirror, entry, whole))
        return CONFIRMED;
    return own && own->is_abandoned && entry->is_new ? ABANDONED : OMITTED;
}

/* A row that is of a pair, or whose table is not known, may be in the snapshot of any of them. */
static Finding compare_with_all(const Mirror *mirror, const Entry *entry, uint32_t owner)
{
    const MirrorTables *tables = &mirror->tables;
    Finding found = NOT_COMPARED;
    for (uint32_t table = 0; table < tables->count && found != CONFIRMED; table++) {
        Finding finding = owner == TABLE_UNKNOWN || tables_include(tables, owner, table)
                              ? compare(mirror, entry, tables->list[table])
                              : NOT_COMPARED;
        found = finding == NOT_COMPARED ? found : finding;
    }
    return found;
}

void keyed_settle(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    Entry entry = entry_decode(value);
    if (!entry_has_values(&entry))
        return;
    uint32_t owner = entry_table(mirror, &entry);
    const MirrorTable *table = mirror->tables.list[owner];
    Finding finding = table->upstream.id ? compare(mirror, &entry, table)
                                         : compare_with_all(mirror, &entry, owner);
    if (finding == ABANDONED) {
        entry_replace(mirror, key, &entry, NULL);
    } else if (finding == OMITTED || (finding == NOT_COMPARED && mirror->has_missed)) {
        MapKey omission = map_key(mirror->omitted, key->bytes);
        map_put(mirror->omitted, &omission, (Bytes){ 0 });
    }
}

void keyed_drop_omitted(Mirror *mirror, MapEntry omission)
{
    MapKey key = map_key(mirror->rows, omission.key);
    Entry stored = entry_find(mirror, &key);
    entry_replace(mirror, &key, &stored, NULL);
}
