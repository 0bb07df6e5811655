/*
 * Compares the rows of a keyed mirror with the snapshots that have ended. A row that a complete
 * snapshot lacks is recorded as omitted, which raises a doubt. A row that only an abandoned
 * snapshot brought is removed.
 */
#include "cdc/mirror/keyed_entry.h"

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
