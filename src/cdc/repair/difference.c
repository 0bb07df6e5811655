/*
 * Keeps the candidates of a reconciliation, in three maps. All have the keys of the mirror's rows.
 *
 *   fetched      how many copies of the row the ranges that differ had upstream
 *   candidates   the row's identifying values
 *   unchanged    for a candidate that no event has changed since difference_ask: nothing at first,
 *                and then the answer, as a count and a row
 */
#include "cdc/mirror/keyed_entry.h"
#include "freshet/ops/bag.h"
#include "freshet/types/row.h"
#include "stored_rows.h"

void difference_begin(Mirror *mirror, const char *prefix)
{
    Store *store = mirror->options.store;
    mirror->difference =
        (MirrorDifference){ .fetched = store_map_under(store, prefix, "fetched"),
                            .candidates = store_map_under(store, prefix, "candidates"),
                            .unchanged = store_map_under(store, prefix, "unchanged") };
    difference_end(mirror);
}

void difference_end(Mirror *mirror)
{
    if (!mirror->difference.candidates)
        return;
    mirror->difference.lists_new_copies = false;
    map_clear(mirror->difference.fetched);
    map_clear(mirror->difference.candidates);
    map_clear(mirror->difference.unchanged);
}

uint64_t difference_count(const Mirror *mirror)
{
    return map_count(mirror->difference.candidates);
}

void difference_list_new_copies(Mirror *mirror, bool is_on)
{
    mirror->difference.lists_new_copies = is_on;
}

/* Appends a keyed row with NULL outside its primary key. */
static void put_key_values(const SourceDef *source, Bytes row, Buf *out)
{
    for (size_t column = 0; column < source->schema.count; column++) {
        Type type = source->schema.columns[column].type;
        Value value = value_decode(type, &row);
        bool is_in_key = false;
        for (size_t i = 0; i < source->key_count; i++)
            is_in_key |= source->key[i] == column;
        value_encode(type, is_in_key ? value : VALUE_NULL, out);
    }
}

static void add_candidate(Mirror *mirror, Bytes key_bytes, Bytes row)
{
    mirror->value.len = 0;
    if (mirror->class == &mirror_keyed)
        put_key_values(mirror->options.source, row, &mirror->value);
    MapKey key = map_key(mirror->difference.candidates, key_bytes);
    map_put(mirror->difference.candidates, &key, buf_bytes(&mirror->value));
}

static void drop_candidate(Mirror *mirror, Bytes key)
{
    map_delete_bytes(mirror->difference.candidates, key);
    map_delete_bytes(mirror->difference.unchanged, key);
}

void difference_add_upstream(Mirror *mirror, const Event *rows, size_t count)
{
    Map *fetched = mirror->difference.fetched;
    for (size_t i = 0; i < count; i++) {
        MapKey key = map_key(fetched, mirror->class->key(&rows[i]));
        count_add_stored(fetched, &key, 1, &mirror->value);
        MirrorRow stored = stored_row_get(mirror, key.bytes);
        if (!stored.weight || !bytes_equal(stored.row, rows[i].row))
            add_candidate(mirror, key.bytes, rows[i].row);
    }
}

void difference_add_mirrored(Mirror *mirror, const Delta *rows)
{
    Map *fetched = mirror->difference.fetched;
    Arena arena = { 0 };
    Buf row = { 0 };
    for (size_t i = 0; i < rows->count; i++) {
        MapKey key = map_key(fetched, stored_key_of(mirror, rows, i, &arena));
        Bytes count;
        if (map_get(fetched, &key, &count) && take_signed(&count) == rows->weights[i])
            continue;
        row.len = 0;
        delta_encode(rows, &mirror->options.source->schema, i, &row);
        add_candidate(mirror, key.bytes, buf_bytes(&row));
    }
    buf_free(&row);
    arena_free(&arena);
}

Delta difference_ask(Mirror *mirror, MapCursor *cursor, size_t limit, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    Map *unchanged = mirror->difference.unchanged;
    MapEntry *candidates;
    size_t count =
        map_scan_copies(mirror->difference.candidates, cursor, limit, arena, &candidates);
    Delta asked = delta_new(arena, schema->count, count);
    for (size_t i = 0; i < count; i++) {
        MapKey key = map_key(unchanged, candidates[i].key);
        map_put(unchanged, &key, (Bytes){ 0 });
        delta_append_encoded(&asked, schema,
                             mirror->class == &mirror_keyed ? candidates[i].value : key.bytes, 1);
    }
    return asked;
}

static void keep_answer(Mirror *mirror, const AnsweredRow *row)
{
    Map *unchanged = mirror->difference.unchanged;
    MapKey key = map_key(unchanged, row->key);
    Bytes ignored;
    if (!map_get(unchanged, &key, &ignored))
        return;
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, row->upstream.weight);
    buf_put_bytes(&mirror->value, row->upstream.row);
    map_put(unchanged, &key, buf_bytes(&mirror->value));
}

bool difference_answer(Mirror *mirror, const UpstreamAnswer *answer, Error *err)
{
    Arena arena = { 0 };
    const AnsweredRow *rows = answered_rows(mirror, answer, &arena, err);
    for (size_t i = 0; rows && i < answer->asked.count; i++) {
        if (rows_are_equal(stored_row_get(mirror, rows[i].key), rows[i].upstream))
            drop_candidate(mirror, rows[i].key);
        else
            keep_answer(mirror, &rows[i]);
    }
    arena_free(&arena);
    return rows != NULL;
}

static MirrorRow decode_answer(Bytes value)
{
    int64_t weight = take_signed(&value);
    return (MirrorRow){ value, weight };
}

void difference_inspect(Mirror *mirror, MapCursor *cursor, size_t limit, MaskSigns *signs)
{
    Arena arena = { 0 };
    MapEntry *answers;
    size_t count = map_scan_copies(mirror->difference.unchanged, cursor, limit, &arena, &answers);
    for (size_t i = 0; i < count; i++) {
        MirrorRow upstream = decode_answer(answers[i].value);
        MirrorRow stored = stored_row_get(mirror, answers[i].key);
        if (mirror->class == &mirror_keyless)
            mask_signs_add_copies(signs, answers[i].key, upstream.weight - stored.weight);
        else if (stored.weight && upstream.weight)
            mask_signs_add_update(signs, stored.row, upstream.row);
    }
    arena_free(&arena);
}

static void repair_row(Mirror *mirror, MapEntry answer, RowRepairs *repairs)
{
    MirrorRow upstream = decode_answer(answer.value);
    int64_t added = upstream.weight - stored_row_get(mirror, answer.key).weight;
    repairs->inserted += (uint64_t)MAX(added, 0);
    repairs->deleted += (uint64_t)MAX(-added, 0);
    repairs->updated += added == 0;
    stored_row_set(mirror, answer.key, upstream);
    drop_candidate(mirror, answer.key);
}

void difference_repair(Mirror *mirror, MapCursor *cursor, size_t limit, RowRepairs *repairs)
{
    Arena arena = { 0 };
    MapEntry *answers;
    size_t count = map_scan_copies(mirror->difference.unchanged, cursor, limit, &arena, &answers);
    for (size_t i = 0; i < count; i++)
        repair_row(mirror, answers[i], repairs);
    mirror_flush(mirror);
    arena_free(&arena);
}

/* Which values an event left out is not stored, so all are marked. */
static void doubt_kept_values(Mirror *mirror, const MapKey *candidate, Bytes value, void *context)
{
    (void)value, (void)context;
    MapKey key = map_key(mirror->rows, candidate->bytes);
    KeyedEntry stored = entry_find(mirror, &key), next = stored;
    if (!(stored.flags & HAS_ROW) || !(stored.flags & HAD_UNCHANGED_VALUE))
        return;
    mirror->suspects.marks.len = 0;
    for (size_t column = 0; column < mirror->suspects.width; column++)
        suspects_mark(&mirror->suspects, column, SUSPECT_OUTDATED);
    next.marks = buf_bytes(&mirror->suspects.marks);
    entry_replace(mirror, &key, &stored, &next);
}

void difference_doubt_kept_values(Mirror *mirror)
{
    mirror_for_each(mirror, mirror->difference.candidates, doubt_kept_values, NULL);
}
