/*
 * Applies the events of a converter that sends NULL as the column's default to a keyless mirror
 * that has the true NULLs, from a lookup, a repair or a bootstrap.
 *
 * Such events say how many copies a row's variants have together, but not how many each has. With
 * the default 'new', the delete of (1, 'new') may be that of (1, NULL). If both are stored, the
 * copies that remain are put in doubt, and a lookup shares them out again.
 */
#include "freshet/types/row.h"
#include "keyless_counts.h"

RowVariants keyless_variants(const Mirror *mirror, Bytes row, const bool *columns, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    size_t column_count = 0;
    for (size_t i = 0; i < schema->count; i++)
        column_count += columns[i];
    if (column_count > MAX_VARIANT_COLUMNS)
        return (RowVariants){ 0 };

    RowVariants variants = { .count = (size_t)1 << column_count };
    variants.rows = ARENA_NEW(arena, Bytes, variants.count);
    Value *values = ARENA_NEW(arena, Value, schema->count);
    row_decode(schema, row, values);
    Buf encoded = { 0 };
    for (size_t nulls = 0; nulls < variants.count; nulls++) {
        encoded.len = 0;
        for (size_t i = 0, bit = 0; i < schema->count; bit += columns[i++]) {
            bool is_null = columns[i] && (nulls >> bit & 1);
            value_encode(schema->columns[i].type, is_null ? VALUE_NULL : values[i], &encoded);
        }
        variants.rows[nulls] = arena_copy(arena, buf_bytes(&encoded));
    }
    buf_free(&encoded);
    return variants;
}

static void note_changes(Mirror *mirror, RowVariants variants)
{
    for (size_t i = 0; i < variants.count; i++)
        mirror_note_change(mirror, variants.rows[i], false);
}

void keyless_note_variants(Mirror *mirror, const Event *event)
{
    Map *unchanged = mirror->difference.unchanged;
    if (!event->defaulted || !unchanged || map_count(unchanged) == 0)
        return;
    Arena arena = { 0 };
    note_changes(mirror, keyless_variants(mirror, event->row, event->defaulted, &arena));
    arena_free(&arena);
}

static void keep_marks(SuspectValues *suspects, Bytes marks)
{
    for (size_t column = 0; column < marks.len; column++)
        suspects_keep_mark(suspects, column, marks);
}

/* Moves all copies to the first variant. */
static void merge(Mirror *mirror, RowVariants variants, const bool *columns)
{
    SuspectValues *suspects = &mirror->suspects;
    CountPart *parts = NULL;
    size_t part_count = 0;
    suspects->marks.len = 0;
    for (size_t i = 1; i < variants.count; i++) {
        MapKey key = map_key(mirror->rows, variants.rows[i]);
        RowCounts counts = counts_find(mirror, &key);
        if (counts.count == 0)
            continue;
        keep_marks(suspects, counts.marks);
        while (counts.count)
            *ARENA_PUSH(&mirror->scratch, parts, part_count) = counts.parts[--counts.count];
        counts_store(mirror, &counts);
    }
    MapKey key = map_key(mirror->rows, variants.rows[0]);
    RowCounts counts = counts_find(mirror, &key);
    for (size_t i = 0; i < part_count; i++)
        counts_add(mirror, &counts, parts[i]);
    keep_marks(suspects, counts.marks);
    for (size_t column = 0; column < suspects->width; column++) {
        if (columns[column])
            suspects_mark(suspects, column, SUSPECT_MERGED);
    }
    counts.marks = buf_bytes(&suspects->marks);
    counts_store(mirror, &counts);
}

/* Only a lookup can end the doubt, so without one the converter must be known to replace NULLs. */
static const bool *find_unsure_columns(Mirror *mirror, const Event *event)
{
    if (event->nulls != NULLS_REPLACED && !mirror->lookups.list)
        return NULL;
    size_t width = mirror->suspects.width;
    bool *columns = ARENA_NEW(&mirror->scratch, bool, width);
    for (size_t i = 0; i < width; i++)
        columns[i] = event->old_defaulted[i] && suspects_may_be_null(&mirror->suspects, event, i);
    return memchr(columns, true, width) ? columns : NULL;
}

bool keyless_find_variant(Mirror *mirror, const Event *event, Bytes *old)
{
    /* A snapshot has no NULLs either, and will put the rows that do in doubt. */
    if (!event->old_defaulted || event->unavailable || event->unchanged ||
        mirror->tables.open_count)
        return false;
    arena_reset(&mirror->scratch);
    const bool *columns = find_unsure_columns(mirror, event);
    if (!columns)
        return false;
    RowVariants variants = keyless_variants(mirror, event->before, columns, &mirror->scratch);
    /* Rows that no event has brought are of an unknown table. */
    if (variants.count == 0 && mirror->tables.list[TABLE_UNKNOWN]->has_history)
        mirror_raise_doubt(mirror, event,
                           "\"before\" has the defaults of more than %d columns, and without a "
                           "primary key nothing tells which of them stand for NULL",
                           MAX_VARIANT_COLUMNS);
    note_changes(mirror, variants);
    size_t stored_count = 0;
    for (size_t i = 0; i < variants.count; i++) {
        MapKey key = map_key(mirror->rows, variants.rows[i]);
        if (counts_find(mirror, &key).visible && stored_count++ == 0)
            *old = variants.rows[i];
    }
    if (stored_count > 1)
        merge(mirror, variants, columns);
    return stored_count == 1;
}
