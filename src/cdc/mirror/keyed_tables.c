/*
 * Assigns the rows of a keyed mirror to upstream tables, and handles a TRUNCATE of one table.
 *
 * When two shards have the same key, that is a clash: see key_clashes.h. A partitioned table of
 * PostgreSQL and its partition do not clash, because they have the very same row.
 */
#include "freshet/types/row.h"
#include "key_clashes.h"
#include "keyed_origins.h"

/* __topic and __source_table differ between a partition and its parent. */
static bool have_same_values(const SourceDef *source, Bytes a, Bytes b)
{
    for (size_t column = 0; a.len && b.len && column < source->schema.count; column++) {
        Type type = source->schema.columns[column].type;
        Bytes a_value = value_take_encoded(type, &a), b_value = value_take_encoded(type, &b);
        if (source_column_options(source, column).origin == COLUMN_FROM_EVENT &&
            !bytes_equal(a_value, b_value))
            return false;
    }
    return a.len == b.len;
}

bool keyed_is_same_row(const Mirror *mirror, const IncomingEvent *incoming,
                       const KeyedEntry *stored)
{
    const Event *event = incoming->event;
    const MirrorTable *other = tables_named(&mirror->tables, entry_table(mirror, stored));
    if (event->snapshot == SNAPSHOT_NONE || other->upstream.database != event->table->database)
        return false;
    return (event->database == DATABASE_POSTGRES &&
            have_same_values(mirror->options.source, stored->row, event->row)) ||
           tables_are_paired(&mirror->tables, other->number, incoming->table->number);
}

bool keyed_has_no_rival(const Mirror *mirror, const IncomingEvent *incoming,
                        const KeyedEntry *stored)
{
    uint32_t table = incoming->table->number, owner = entry_table(mirror, stored);
    return !entry_has_values(stored) || owner == table || owner == TABLE_UNKNOWN ||
           table == TABLE_UNKNOWN || tables_include(&mirror->tables, owner, table);
}

/* Returns the table number for the new row, when the stored row belongs to another table. */
static uint32_t choose_owner(Mirror *mirror, const IncomingEvent *incoming,
                             const KeyedEntry *stored, uint32_t owner)
{
    MirrorTables *tables = &mirror->tables;
    uint32_t table = incoming->table->number;
    if (table == TABLE_UNKNOWN || tables_include(tables, owner, table))
        return owner;
    if (owner == TABLE_UNKNOWN || mirror->allows_overlap)
        return table;
    if (keyed_is_same_row(mirror, incoming, stored)) {
        clash_remove(mirror, incoming);
        return tables_pair(tables, owner, table);
    }
    /*
     * keyed_weigh has dealt with a row of another partition. Without an insert, another table's
     * name shows only that the table has been renamed.
     */
    const Event *event = incoming->event;
    if (stored->partition == event->partition &&
        (clash_remove(mirror, incoming) || event->op == EVENT_INSERT))
        clash_add(mirror, incoming, (DisplacedRow){ owner, DISPLACED_IN_SAME_PARTITION }, table);
    return table;
}

bool keyed_ends_clash(Mirror *mirror, const IncomingEvent *incoming)
{
    return clash_remove(mirror, incoming);
}

/* The newer of two open snapshots of one table. Either may be NULL. */
static const TableSnapshot *newer_of(const TableSnapshot *a, const TableSnapshot *b)
{
    return a && (!b || a > b) ? a : b;
}

void keyed_assign_row(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *stored,
                      KeyedEntry *next)
{
    uint32_t table = incoming->table->number, owner = entry_table(mirror, stored);
    if (!entry_has_values(stored))
        keyed_ends_clash(mirror, incoming);
    else if (owner != table)
        table = choose_owner(mirror, incoming, stored, owner);
    entry_set_table(mirror, next, table);
    map_delete_bytes(mirror->omitted, incoming->key->bytes);
    if (mirror->tables.open_count == 0)
        return;

    const TableSnapshot *earlier = table_open_snapshot(incoming->table, stored->snapshot);
    const TableSnapshot *snapshot =
        newer_of(earlier, incoming->snapshot ? incoming->snapshot : incoming->followed);
    next->snapshot = snapshot ? snapshot->number : 0;
    next->is_new = incoming->snapshot &&
                   (!entry_has_values(stored) ||
                    (stored->is_new && earlier && !earlier->last && !earlier->is_followed));
}

/* Rows whose table is not known go too, if the events have named only one table. */
void keyed_truncate_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    Truncation *truncation = &mirror->pass.truncation;
    KeyedEntry entry = entry_decode(value);
    uint32_t owner = entry_table(mirror, &entry);
    if (entry.partition != truncation->partition && stamp_precedes(truncation->stamp, entry.stamp))
        return;
    truncation->unknown_count += owner == TABLE_UNKNOWN && entry_has_values(&entry);
    if (truncation->table == TABLE_UNKNOWN ||
        (owner == TABLE_UNKNOWN && mirror->tables.named_count == 1) ||
        tables_include(&mirror->tables, owner, truncation->table))
        entry_replace(mirror, key, &entry, NULL);
}

void keyed_finish_truncating(Mirror *mirror)
{
    const Truncation *truncation = &mirror->pass.truncation;
    if (truncation->table == TABLE_UNKNOWN)
        map_clear(mirror->clashes);
    else
        clashes_remove_table(mirror, truncation->table);
    mirror_doubt_truncate(mirror, truncation);
}
