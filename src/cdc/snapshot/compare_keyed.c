/*
 * Compares the rows of a keyed mirror with the snapshots that have ended. A row that a complete
 * snapshot lacks is recorded as omitted, which raises a doubt. A row that only an abandoned
 * snapshot brought is removed.
 */
#include "cdc/mirror/keyed_entry.h"

static const TableSnapshot *newest_complete(const MirrorTable *table)
{
    for (size_t i = table->snapshot_count; i-- > 0 && !table->snapshots[i].is_settled;) {
        if (table->snapshots[i].is_complete)
            return &table->snapshots[i];
    }
    return NULL;
}

static bool is_confirmed(const Mirror *mirror, const KeyedEntry *entry,
                         const TableSnapshot *complete)
{
    /* A row of that very snapshot can have been stored in format 1, or as another table's. */
    if ((entry->flags & IN_SNAPSHOT) && entry->stamp.position)
        return entry->stamp.position == complete->stamp.position &&
               (!entry->snapshot || entry->snapshot > complete->number);
    uint32_t index = 0;
    while (index < mirror->partition_count && mirror->partitions[index].id != entry->partition)
        index++;
    return !snapshot_state_on(complete, index) && snapshot_precedes(complete, entry->stamp);
}

typedef enum RowVerdict { NOT_COMPARED, CONFIRMED, OMITTED, ABANDONED } RowVerdict;

static RowVerdict compare(const Mirror *mirror, const KeyedEntry *entry, const MirrorTable *table)
{
    const TableSnapshot *complete = newest_complete(table);
    const TableSnapshot *own = table_open_snapshot(table, entry->snapshot);
    if (!complete)
        return NOT_COMPARED;
    if (own ? own >= complete ||
                  (!(entry->flags & IN_SNAPSHOT) && is_confirmed(mirror, entry, complete))
            : is_confirmed(mirror, entry, complete))
        return CONFIRMED;
    return own && own->is_abandoned && entry->is_new ? ABANDONED : OMITTED;
}

/* A row of a pair of tables, or of an unknown table, may be in the snapshot of any of them. */
static RowVerdict compare_with_all(const Mirror *mirror, const KeyedEntry *entry, uint32_t owner)
{
    const MirrorTables *tables = &mirror->tables;
    RowVerdict found = NOT_COMPARED;
    for (uint32_t table = 0; table < tables->count && found != CONFIRMED; table++) {
        RowVerdict verdict = owner == TABLE_UNKNOWN || tables_include(tables, owner, table)
                                 ? compare(mirror, entry, tables->list[table])
                                 : NOT_COMPARED;
        found = verdict == NOT_COMPARED ? found : verdict;
    }
    return found;
}

void keyed_settle(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    KeyedEntry entry = entry_decode(value);
    if (!entry_has_values(&entry))
        return;
    uint32_t owner = entry_table(mirror, &entry);
    const MirrorTable *table = mirror->tables.list[owner];
    RowVerdict verdict = table->upstream.id ? compare(mirror, &entry, table)
                                            : compare_with_all(mirror, &entry, owner);
    if (verdict == ABANDONED) {
        entry_replace(mirror, key, &entry, NULL);
    } else if (verdict == OMITTED || (verdict == NOT_COMPARED && mirror->has_missing_events)) {
        MapKey omission = map_key(mirror->omitted, key->bytes);
        map_put(mirror->omitted, &omission, (Bytes){ 0 });
    }
}

void keyed_drop_omitted(Mirror *mirror, MapEntry omission)
{
    MapKey key = map_key(mirror->rows, omission.key);
    KeyedEntry stored = entry_find(mirror, &key);
    entry_replace(mirror, &key, &stored, NULL);
}
