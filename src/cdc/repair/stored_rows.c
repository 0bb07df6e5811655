/* Writes rows that come from no event. They keep the stamp of their last one, if they had any. */
#include "stored_rows.h"

#include <stdlib.h>

#include "cdc/mirror/keyed_entry.h"
#include "cdc/mirror/keyless_counts.h"
#include "freshet/types/row.h"

Bytes stored_key_of(const Mirror *mirror, const Delta *rows, size_t index, Arena *arena)
{
    const SourceDef *source = mirror->options.source;
    Buf key = { 0 };
    if (source->key_count == 0)
        delta_encode(rows, &source->schema, index, &key);
    for (const size_t *column = source->key; column && column < source->key + source->key_count;
         column++)
        key_encode(type_for_identity(source->schema.columns[*column].type),
                   rows->columns[*column][index], &key);
    Bytes copy = arena_copy(arena, buf_bytes(&key));
    buf_free(&key);
    return copy;
}

MirrorRow stored_row_get(Mirror *mirror, Bytes key_bytes)
{
    MapKey key = map_key(mirror->rows, key_bytes);
    MapEntry entry = { .key = key_bytes };
    return map_get(mirror->rows, &key, &entry.value) ? mirror->class->read(mirror, entry)
                                                     : (MirrorRow){ 0 };
}

static void set_keyed(Mirror *mirror, const MapKey *key, MirrorRow row)
{
    KeyedEntry stored = entry_find(mirror, key);
    KeyedEntry next = { .flags = HAS_ROW |
                                 (stored.flags & (SAW_INSERT | IN_SNAPSHOT | HAD_UNCHANGED_VALUE)),
                        .partition = stored.partition,
                        .stamp = stored.stamp,
                        .table = stored.table,
                        .order = { stored.order[0], stored.order[1] },
                        .row = row.row };
    if (!entry_has_values(&stored))
        entry_set_table(mirror, &next, TABLE_UNKNOWN);
    entry_replace(mirror, key, &stored, row.weight ? &next : NULL);
}

/* Copies that were only confirmed stay with their tables. */
static void set_keyless(Mirror *mirror, const MapKey *key, int64_t count)
{
    RowCounts counts = counts_find(mirror, key);
    counts.marks = (Bytes){ 0 };
    if (counts.visible != count || counts.is_unmatched) {
        counts.count = 0;
        counts_add(mirror, &counts, (CountPart){ .table = TABLE_UNKNOWN, .count = count });
    }
    counts_store(mirror, &counts);
}

void stored_row_set(Mirror *mirror, Bytes key_bytes, MirrorRow row)
{
    /* A later snapshot must be compared with a new row, and not simply added to it. */
    if (row.weight > stored_row_get(mirror, key_bytes).weight)
        table_note_history(mirror->tables.list[TABLE_UNKNOWN], (SourceStamp){ 0 }, 0);
    MapKey key = map_key(mirror->rows, key_bytes);
    if (mirror->class == &mirror_keyed)
        set_keyed(mirror, &key, row);
    else
        set_keyless(mirror, &key, row.weight);
}

static int compare_keys(const void *a, const void *b)
{
    return bytes_compare(((const AnsweredRow *)a)->key, ((const AnsweredRow *)b)->key);
}

AnsweredRow *answered_row_find(const AnsweredRow *rows, size_t count, Bytes key)
{
    return bsearch(&(AnsweredRow){ .key = key }, rows, count, sizeof *rows, compare_keys);
}

static void *refuse_duplicate_key(Error *err)
{
    error_fill(err, SQLSTATE_UNIQUE_VIOLATION,
               "the upstream database has two rows with the same primary key");
    error_hint(err, "Declare a key that tells them apart. For shards, add __topic or "
                    "__source_table to it.");
    return NULL;
}

AnsweredRow *answered_rows(const Mirror *mirror, const UpstreamAnswer *answer, Arena *arena,
                           Error *err)
{
    size_t count = answer->asked.count;
    AnsweredRow *rows = ARENA_NEW(arena, AnsweredRow, count + 1);
    for (size_t i = 0; i < count; i++)
        rows[i].key = stored_key_of(mirror, &answer->asked, i, arena);
    qsort(rows, count, sizeof *rows, compare_keys);
    for (size_t i = 0; i < answer->row_count; i++) {
        const Event *event = &answer->rows[i];
        AnsweredRow *row = answered_row_find(rows, count, mirror->class->key(event));
        if (row && row->upstream.weight && mirror->class == &mirror_keyed)
            return refuse_duplicate_key(err);
        if (row)
            row->upstream = (MirrorRow){ event->row, row->upstream.weight + 1 };
    }
    return rows;
}
