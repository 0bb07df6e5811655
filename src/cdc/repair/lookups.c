/*
 * Settles values that are in doubt by looking their rows up in the upstream database.
 *
 * The list of such rows is a map of their keys. Storing a row with a doubt adds it, and
 * lookups_take removes it. So a row that is on the list when its answer comes has changed
 * meanwhile.
 *
 * A keyless row is first looked for as it is. If the database has too few copies, it is listed
 * again with the value WITH_VARIANTS, and its variants are then asked for too.
 */
#include "cdc/mirror/keyed_entry.h"
#include "cdc/mirror/keyless_counts.h"
#include "freshet/types/row.h"
#include "stored_rows.h"

#define WITH_VARIANTS "v"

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
    if (mirror->class == &mirror_keyless)
        altered_values_enable(mirror);
    lookups_set_answered(mirror, true);
    mirror->lookups.cursor.done = !lookups_are_needed(mirror);
}

void lookups_set_answered(Mirror *mirror, bool are_answered)
{
    mirror->suspects.counts_inexact = are_answered;
}

bool lookups_are_needed(const Mirror *mirror)
{
    return !mirror_has_all_values(mirror) ||
           suspects_find(&mirror->suspects, ~mirror_column_doubt_kinds(mirror), NULL,
                         &(size_t){ 0 });
}

bool lookups_cannot_settle(const Mirror *mirror, const bool *columns)
{
    return suspects_find(&mirror->suspects, mirror_column_doubt_kinds(mirror), columns,
                         &(size_t){ 0 });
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

/* The rows that a keyless row may really be. */
static RowVariants variants_of(const Mirror *mirror, const DoubtfulRow *row, Arena *arena)
{
    bool *columns = ARENA_NEW(arena, bool, mirror->suspects.width);
    for (size_t column = 0; column < row->marks.len; column++) {
        const SuspectBatch *batch = suspects_batch_of(&mirror->suspects, row->marks, column);
        columns[column] =
            batch && (batch->kind <= SUSPECT_REPLACED || batch->kind == SUSPECT_MERGED);
    }
    return keyless_variants(mirror, row->stored.row, columns, arena);
}

Delta lookups_take(Mirror *mirror, size_t limit, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    if (!mirror->lookups.cursor.done)
        list_older_rows(mirror, limit, arena);
    MapEntry *listed;
    size_t count = map_scan_copies(mirror->lookups.list, &(MapCursor){ 0 }, limit, arena, &listed);
    bool is_keyless = mirror->class == &mirror_keyless;
    Delta asked = delta_new(arena, schema->count, is_keyless ? limit + MAX_VARIANTS : count);
    for (size_t i = 0; i < count && asked.count < limit; i++) {
        map_delete_bytes(mirror->lookups.list, listed[i].key);
        DoubtfulRow row = find_row(mirror, listed[i].key);
        if (!has_doubt(mirror, &row))
            continue;
        delta_append_encoded(&asked, schema, arena_copy(arena, row.stored.row), 1);
        RowVariants variants =
            listed[i].value.len ? variants_of(mirror, &row, arena) : (RowVariants){ 0 };
        for (size_t n = 1; n < variants.count; n++)
            delta_append_encoded(&asked, schema, variants.rows[n], 1);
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

/*
 * Appends the row with the database's values in place of those in doubt. It fails if one that was
 * either its default or NULL is now neither, because then nothing shows which it was.
 */
static bool merge_values(const Mirror *mirror, const DoubtfulRow *row, Bytes upstream, Buf *out)
{
    const Schema *schema = &mirror->options.source->schema;
    Bytes stored = row->stored.row;
    for (size_t column = 0; column < schema->count; column++) {
        Type type = schema->columns[column].type;
        Bytes own = value_take_encoded(type, &stored), theirs = value_take_encoded(type, &upstream);
        const SuspectBatch *batch = suspects_batch_of(&mirror->suspects, row->marks, column);
        if (batch && batch->kind <= SUSPECT_REPLACED && !bytes_equal(own, theirs) &&
            !value_decode(type, &(Bytes){ theirs.data, theirs.len }).null)
            return false;
        buf_put_bytes(out, is_in_doubt(mirror, row, column) ? theirs : own);
    }
    return true;
}

/* One answer, as it is being applied. */
typedef struct Settling {
    Mirror *mirror;
    const AnsweredRow *rows;
    size_t count;
    bool may_run_ahead;
    LookupOutcome outcome;
    Arena arena;
    Buf room;
} Settling;

static void set_row(Settling *settling, Bytes key, MirrorRow settled)
{
    DoubtfulRow row = find_row(settling->mirror, key);
    settling->outcome.changed += row.states.len || !rows_are_equal(row.stored, settled);
    if (row.stored.weight || settled.weight)
        stored_row_set(settling->mirror, key, settled);
}

static bool looks_masked(const Mirror *mirror, MirrorRow stored, MirrorRow upstream)
{
    return upstream.weight &&
           row_may_be_masked(&mirror->options.source->schema, stored.row, upstream.row);
}

static void settle_keyed(Settling *settling, const DoubtfulRow *row, const AnsweredRow *answer)
{
    Mirror *mirror = settling->mirror;
    MirrorRow settled = answer->upstream;
    settling->room.len = 0;
    bool is_merged = settled.weight && merge_values(mirror, row, settled.row, &settling->room);
    if (is_merged)
        settled.row = buf_bytes(&settling->room);
    if (is_merged || (settling->may_run_ahead && !looks_masked(mirror, row->stored, settled))) {
        set_row(settling, answer->key, settled);
    } else {
        settling->outcome.unsettled++;
        mirror_list_for_lookup(mirror, answer->key);
    }
}

/*
 * Gives each variant as many of their stored copies as the database has. If it has more, inserts
 * are on their way, and will put the variants in doubt again.
 */
static bool share_copies(Settling *settling, RowVariants variants, const int64_t *upstream)
{
    int64_t left = 0, upstream_total = 0;
    for (size_t i = 0; i < variants.count; i++) {
        left += stored_row_get(settling->mirror, variants.rows[i]).weight;
        upstream_total += upstream[i];
    }
    if (variants.count == 0 || upstream_total < left ||
        (upstream_total > left && !settling->may_run_ahead))
        return false;
    for (size_t i = 0; i < variants.count; i++) {
        int64_t share = MIN(upstream[i], left);
        set_row(settling, variants.rows[i], (MirrorRow){ variants.rows[i], share });
        left -= share;
    }
    return true;
}

static void settle_keyless(Settling *settling, const DoubtfulRow *row, const AnsweredRow *answer)
{
    Mirror *mirror = settling->mirror;
    if (answer->upstream.weight >= row->stored.weight) {
        stored_row_set(mirror, answer->key, (MirrorRow){ answer->key, row->stored.weight });
        return;
    }
    RowVariants variants = variants_of(mirror, row, &settling->arena);
    int64_t *upstream = ARENA_NEW(&settling->arena, int64_t, variants.count + 1);
    bool has_all = true;
    for (size_t i = 0; has_all && i < variants.count; i++) {
        const AnsweredRow *found =
            answered_row_find(settling->rows, settling->count, variants.rows[i]);
        has_all = found != NULL;
        upstream[i] = found ? found->upstream.weight : 0;
    }
    if (has_all && share_copies(settling, variants, upstream))
        return;
    settling->outcome.unsettled += has_all;
    MapKey key = map_key(mirror->lookups.list, answer->key);
    map_put(mirror->lookups.list, &key, bytes_str(WITH_VARIANTS));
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
    const AnsweredRow *rows = answered_rows(mirror, answer, &arena, err);
    Settling settling = { mirror, rows, answer->asked.count, .may_run_ahead = may_run_ahead };
    for (size_t i = 0; rows && i < settling.count; i++, arena_reset(&settling.arena)) {
        if (is_listed(mirror, rows[i].key))
            continue;
        DoubtfulRow row = find_row(mirror, rows[i].key);
        if (has_doubt(mirror, &row))
            (mirror->class == &mirror_keyed ? settle_keyed : settle_keyless)(&settling, &row,
                                                                             &rows[i]);
    }
    mirror_flush(mirror);
    *outcome = settling.outcome;
    buf_free(&settling.room);
    arena_free(&settling.arena);
    arena_free(&arena);
    return rows != NULL;
}
