/*
 * Settles values that are in doubt by looking their rows up in the upstream database.
 *
 * The list of such rows is a map of their keys. Storing a row with a doubt adds it, and
 * lookups_take removes it. So a row that is on the list when its answer comes has changed
 * meanwhile.
 */
#include "cdc/mirror/keyed_entry.h"
#include "cdc/mirror/keyless_counts.h"
#include "freshet/types/row.h"
#include "stored_rows.h"

/* A stored row, with what is in doubt about it. */
typedef struct DoubtfulRow {
    MirrorRow stored;
    Bytes marks;
    Bytes states; /* see KeyedEntry */
} DoubtfulRow;

static DoubtfulRow decode_row(Mirror *mirror, MapEntry entry)
{
    if (mirror->class == &mirror_keyless) {
        RowCounts counts = counts_decode(mirror, NULL, entry.value);
        return (DoubtfulRow){ { entry.key, counts.visible }, .marks = counts.marks };
    }
    KeyedEntry keyed = entry_decode(entry.value);
    return (DoubtfulRow){ { keyed.row, entry_has_values(&keyed) }, keyed.marks, keyed.states };
}

static DoubtfulRow find_row(Mirror *mirror, Bytes key_bytes)
{
    MapKey key = map_key(mirror->rows, key_bytes);
    MapEntry entry = { .key = key_bytes };
    return map_get(mirror->rows, &key, &entry.value) ? decode_row(mirror, entry)
                                                     : (DoubtfulRow){ 0 };
}

static bool is_in_doubt(const Mirror *mirror, const DoubtfulRow *row, size_t column)
{
    return suspects_batch_of(&mirror->suspects, row->marks, column) ||
           (column < row->states.len && row->states.data[column] == COLUMN_UNKNOWN);
}

static bool has_doubt(const Mirror *mirror, const DoubtfulRow *row)
{
    for (size_t column = 0; column < MAX(row->marks.len, row->states.len); column++) {
        if (is_in_doubt(mirror, row, column))
            return true;
    }
    return false;
}

void lookups_enable(Mirror *mirror, const char *prefix)
{
    mirror->lookups.list = store_map_under(mirror->options.store, prefix, "lookups");
    const Schema *schema = &mirror->options.source->schema;
    for (size_t column = 0; column < schema->count; column++) {
        if (type_may_be_inexact(schema->columns[column].type))
            mirror->lookups.inexact_width = column + 1;
    }
    lookups_set_answered(mirror, true);
    mirror->lookups.cursor.done = !lookups_are_needed(mirror);
}

void lookups_set_answered(Mirror *mirror, bool are_answered)
{
    mirror->suspects.counts_inexact = are_answered;
}

bool lookups_are_needed(const Mirror *mirror)
{
    return !mirror_has_all_values(mirror) || !mirror_check_columns(mirror, NULL, NULL);
}

bool lookups_can_settle(const Mirror *mirror, const bool *columns)
{
    size_t column;
    const SuspectBatch *batch = suspects_find(&mirror->suspects, columns, &column);
    return !batch || batch->kind != SUSPECT_UNSENT || mirror->class == &mirror_keyed;
}

/* Continues the scan for rows that were in doubt before lookups_enable. */
static void list_older_rows(Mirror *mirror, size_t limit, Arena *arena)
{
    MapEntry *entries;
    size_t count = map_scan_copies(mirror->rows, &mirror->lookups.cursor, limit, arena, &entries);
    for (size_t i = 0; i < count; i++) {
        DoubtfulRow row = decode_row(mirror, entries[i]);
        if (has_doubt(mirror, &row))
            mirror_list_for_lookup(mirror, entries[i].key);
    }
}

Delta lookups_take(Mirror *mirror, size_t limit, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    if (!mirror->lookups.cursor.done)
        list_older_rows(mirror, limit, arena);
    MapEntry *listed;
    size_t count = map_scan_copies(mirror->lookups.list, &(MapCursor){ 0 }, limit, arena, &listed);
    Delta asked = delta_new(arena, schema->count, count);
    for (size_t i = 0; i < count; i++) {
        map_delete_bytes(mirror->lookups.list, listed[i].key);
        DoubtfulRow row = find_row(mirror, listed[i].key);
        if (has_doubt(mirror, &row))
            delta_append_encoded(&asked, schema, arena_copy(arena, row.stored.row), 1);
    }
    return asked;
}

bool lookups_are_listed(const Mirror *mirror)
{
    return !mirror->lookups.cursor.done || map_count(mirror->lookups.list) > 0;
}

void lookups_put_back(Mirror *mirror, const Delta *asked)
{
    Arena arena = { 0 };
    for (size_t i = 0; i < asked->count; i++)
        mirror_list_for_lookup(mirror, stored_key_of(mirror, asked, i, &arena));
    arena_free(&arena);
}

static Bytes take_value(Type type, Bytes *row, bool *is_null)
{
    Bytes start = *row;
    *is_null = value_decode(type, row).null;
    return bytes_of(start.data, start.len - row->len);
}

/*
 * Appends the row with the database's values in place of those in doubt. It fails if one that was
 * either its default or NULL is now neither, because then nothing shows which it was.
 */
static bool merge_values(const Mirror *mirror, const DoubtfulRow *row, Bytes upstream, Buf *out)
{
    const Schema *schema = &mirror->options.source->schema;
    Bytes stored = row->stored.row;
    for (size_t column = 0; column < schema->count; column++) {
        bool is_null;
        Bytes own = take_value(schema->columns[column].type, &stored, &is_null);
        Bytes theirs = take_value(schema->columns[column].type, &upstream, &is_null);
        const SuspectBatch *batch = suspects_batch_of(&mirror->suspects, row->marks, column);
        if (batch && batch->kind <= SUSPECT_REPLACED && !is_null && !bytes_equal(own, theirs))
            return false;
        buf_put_bytes(out, is_in_doubt(mirror, row, column) ? theirs : own);
    }
    return true;
}

/* Sets `*settled` to what the mirror should store. Returns false if the answer does not tell. */
static bool settle(const Mirror *mirror, const DoubtfulRow *row, MirrorRow upstream,
                   bool may_run_ahead, Buf *room, MirrorRow *settled)
{
    if (mirror->class == &mirror_keyless) {
        *settled = (MirrorRow){ upstream.row, row->stored.weight };
        return upstream.weight >= row->stored.weight;
    }
    room->len = 0;
    bool is_merged = upstream.weight && merge_values(mirror, row, upstream.row, room);
    *settled = is_merged ? (MirrorRow){ buf_bytes(room), 1 } : upstream;
    return is_merged || may_run_ahead;
}

static bool is_listed(Mirror *mirror, Bytes key_bytes)
{
    MapKey key = map_key(mirror->lookups.list, key_bytes);
    Bytes ignored;
    return map_get(mirror->lookups.list, &key, &ignored);
}

bool lookups_answer(Mirror *mirror, const UpstreamAnswer *answer, bool may_run_ahead,
                    LookupOutcome *outcome, Error *err)
{
    Arena arena = { 0 };
    Buf room = { 0 };
    *outcome = (LookupOutcome){ 0 };
    const AnsweredRow *rows = answered_rows(mirror, answer, &arena, err);
    for (size_t i = 0; rows && i < answer->asked.count; i++) {
        DoubtfulRow row = find_row(mirror, rows[i].key);
        MirrorRow settled;
        if (!has_doubt(mirror, &row) || is_listed(mirror, rows[i].key))
            continue;
        if (settle(mirror, &row, rows[i].upstream, may_run_ahead, &room, &settled)) {
            outcome->changed += row.states.len || !rows_are_equal(row.stored, settled);
            stored_row_set(mirror, rows[i].key, settled);
        } else {
            outcome->unsettled++;
            mirror_list_for_lookup(mirror, rows[i].key);
        }
    }
    mirror_flush(mirror);
    buf_free(&room);
    arena_free(&arena);
    return rows != NULL;
}
