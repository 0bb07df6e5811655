/*
 * Finds the row that a keyless update or delete refers to, when `before` does not equal that row
 * byte for byte.
 *
 * SQL Server has NULL in `before` for a large value that an update does not change. The new row has
 * that value, so each mix of the two rows is looked up.
 *
 * The other causes need a search: a value that the event or the mirror lacks, or one that is
 * written differently than when it was inserted, as JSON and numbers can be. The first time that
 * happens, the mirror builds the index `similar_rows`. Its keys are normalized rows, without the
 * lacking columns. A source that never needs the index never pays for it.
 */
#include "freshet/base/memory.h"
#include "freshet/state/index.h"
#include "freshet/types/row.h"
#include "keyless_counts.h"

/* The limit on the columns for which both NULL and the new value are tried. */
enum { MAX_MIXED_COLUMNS = 10 };

typedef struct OldRowSearch {
    Mirror *mirror;
    const IncomingEvent *incoming;
    const Schema *schema;
    Value *before;
    Value *after; /* NULL for a delete */
    Bytes found;
    size_t found_count;
    bool is_ambiguous;
} OldRowSearch;

static bool is_unlimited(Type type)
{
    return type.mod < 0 && (type.id == TYPE_TEXT || type.id == TYPE_VARCHAR ||
                            type.id == TYPE_BYTEA || type.id == TYPE_JSON || type.id == TYPE_JSONB);
}

static bool has_equivalent_forms(Type type)
{
    return type.id == TYPE_JSON || type_has_multiple_representations(type);
}

static void put_normalized(Type type, Value value, Arena *arena, Buf *out)
{
    Error ignored = { 0 };
    Value parsed;
    if (type.id == TYPE_JSON && !value.null &&
        value_parse(type_of(TYPE_JSONB), value_bytes(value), NULL, arena, &parsed, &ignored))
        key_encode(type_of(TYPE_JSONB), parsed, out);
    else if (type_has_multiple_representations(type) && type_is_comparable(type.id))
        key_encode(type_of(type.id), value, out);
    else
        value_encode(type, value, out);
    error_clear(&ignored);
}

/* Gives the same bytes for rows whose values are equal, apart from the `skipped` columns. */
static Bytes normalize(const Mirror *mirror, const Value *row, const bool *skipped, Arena *arena)
{
    const Schema *schema = &mirror->options.source->schema;
    Buf out = { 0 };
    for (size_t i = 0; i < schema->count; i++) {
        if (!skipped[i])
            put_normalized(schema->columns[i].type, row[i], arena, &out);
    }
    Bytes normalized = arena_copy(arena, buf_bytes(&out));
    buf_free(&out);
    return normalized;
}

static Value *decode(const Schema *schema, Bytes row, Arena *arena)
{
    Value *values = ARENA_NEW(arena, Value, schema->count);
    row_decode(schema, row, values);
    return values;
}

static Bytes encode(Mirror *mirror, const Value *row)
{
    mirror->value.len = 0;
    row_encode(&mirror->options.source->schema, row, &mirror->value);
    return arena_copy(&mirror->scratch, buf_bytes(&mirror->value));
}

void keyless_index_row(Mirror *mirror, Bytes row, int sign)
{
    Arena arena = { 0 };
    const Value *values = decode(&mirror->options.source->schema, row, &arena);
    index_add(mirror->similar_rows, normalize(mirror, values, mirror->ignored, &arena),
              &(IndexRow){ .order = row, .weight = sign });
    arena_free(&arena);
}

/* Existing checkpoints have this name, so it cannot change. */
static const char *index_name(Mirror *mirror)
{
    return arena_printf(&mirror->scratch, "%slikely", mirror->options.prefix);
}

void keyless_open_index(Mirror *mirror)
{
    mirror->similar_rows = store_index(mirror->options.store, index_name(mirror));
}

void keyless_drop_index(Mirror *mirror)
{
    store_drop(mirror->options.store, index_name(mirror));
    free(mirror->ignored);
    mirror->ignored = NULL;
    mirror->similar_rows = NULL;
}

static void index_stored_row(Mirror *mirror, const MapKey *key, Bytes value, void *sign)
{
    if (counts_decode(mirror, key, value).visible > 0)
        keyless_index_row(mirror, key->bytes, *(int *)sign);
}

/* Builds or rebuilds the index, unless it exists and leaves out the `unknown` columns. */
static void prepare_index(Mirror *mirror, const bool *unknown)
{
    size_t width = mirror->options.source->schema.count;
    bool fits = mirror->similar_rows != NULL;
    for (size_t i = 0; fits && i < width; i++)
        fits = mirror->ignored[i] || !unknown[i];
    if (fits)
        return;
    if (mirror->similar_rows)
        mirror_for_each(mirror, mirror->rows, index_stored_row, &(int){ -1 });
    else
        mirror->ignored = MEM_NEW(bool, width);
    for (size_t i = 0; i < width; i++)
        mirror->ignored[i] |= unknown[i];
    keyless_open_index(mirror);
    mirror_for_each(mirror, mirror->rows, index_stored_row, &(int){ 1 });
}

static bool is_stored(const OldRowSearch *search, Bytes row)
{
    Mirror *mirror = search->mirror;
    MapKey key = map_key(mirror->rows, row);
    RowCounts counts = counts_find(mirror, &key);
    uint32_t table = search->incoming->table->number;
    return table == TABLE_UNKNOWN ? counts.visible > 0
                                  : counts_of_table(mirror, &counts, table) > 0 ||
                                        counts_of_table(mirror, &counts, TABLE_UNKNOWN) > 0;
}

/* The columns whose NULL in `before` may stand for the value in the new row. */
static size_t find_mixed_columns(const OldRowSearch *search, size_t *columns)
{
    size_t count = 0;
    for (size_t i = 0; i < search->schema->count && count < MAX_MIXED_COLUMNS; i++) {
        if (search->before[i].null && !search->after[i].null &&
            is_unlimited(search->schema->columns[i].type))
            columns[count++] = i;
    }
    return count;
}

/* An update that changes nothing is the least likely, so it counts only if no other mix fits. */
static void try_mixes(OldRowSearch *search)
{
    size_t columns[MAX_MIXED_COLUMNS];
    size_t count = find_mixed_columns(search, columns);
    Value *row =
        arena_memdup(&search->mirror->scratch, search->before, search->schema->count * sizeof *row);
    for (unsigned mix = 0; mix < 1U << count; mix++) {
        for (size_t i = 0; i < count; i++)
            row[columns[i]] = mix >> i & 1 ? search->after[columns[i]] : VALUE_NULL;
        Bytes candidate = encode(search->mirror, row);
        if ((search->found_count && bytes_equal(candidate, search->incoming->event->row)) ||
            !is_stored(search, candidate))
            continue;
        search->found = candidate;
        search->is_ambiguous = search->found_count++ > 0;
    }
}

static void try_index(OldRowSearch *search, const bool *unknown)
{
    Mirror *mirror = search->mirror;
    Arena *arena = &mirror->scratch;
    prepare_index(mirror, unknown);
    Bytes group = normalize(mirror, search->before, mirror->ignored, arena);
    Bytes wanted = normalize(mirror, search->before, unknown, arena), found_normalized = { 0 };
    const bool *none = ARENA_NEW(arena, bool, search->schema->count);
    IndexRow at;
    for (IndexSeek seek = INDEX_FIRST;
         !search->is_ambiguous && index_seek(mirror->similar_rows, group, seek, &at);
         seek = INDEX_AFTER) {
        at.order = arena_copy(arena, at.order);
        const Value *row = decode(search->schema, at.order, arena);
        if (!bytes_equal(normalize(mirror, row, unknown, arena), wanted) ||
            !is_stored(search, at.order))
            continue;
        Bytes normalized = normalize(mirror, row, none, arena);
        search->is_ambiguous = search->found_count++ && !bytes_equal(normalized, found_normalized);
        search->found = at.order;
        found_normalized = normalized;
    }
}

/*
 * SQL Server never gives the old value of a text, ntext or image column. With several partitions,
 * though, the insert of a row that really has NULL there may be yet to come.
 */
static bool add_null_columns(const OldRowSearch *search, bool *unknown)
{
    bool any = false;
    for (size_t i = 0; i < search->schema->count; i++) {
        bool may_be_omitted = search->before[i].null && !unknown[i] &&
                              is_unlimited(search->schema->columns[i].type) &&
                              !(search->after && search->after[i].null);
        unknown[i] |= may_be_omitted;
        any |= may_be_omitted;
    }
    return any;
}

static bool needs_index(const Schema *schema, const bool *unknown)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (unknown[i] || has_equivalent_forms(schema->columns[i].type))
            return true;
    }
    return false;
}

/* In SQL Server a placeholder stands for a value that is unchanged, and so is in the new row. */
static bool *find_unknown_columns(OldRowSearch *search, bool *any)
{
    const Event *event = search->incoming->event;
    bool *unknown = ARENA_NEW(&search->mirror->scratch, bool, search->schema->count);
    for (size_t i = 0; i < search->schema->count; i++) {
        unknown[i] = (event->unavailable && event->unavailable[i]) ||
                     (event->unchanged && event->unchanged[i]);
        if (unknown[i] && event->database == DATABASE_SQL_SERVER && search->after &&
            !search->after[i].null) {
            search->before[i] = search->after[i];
            unknown[i] = false;
        }
        *any |= unknown[i];
    }
    return unknown;
}

/* Whether the stored row equals `before`, but for the values that it has never been given. */
static bool equals_where_read(const OldRowSearch *search, Bytes row)
{
    Mirror *mirror = search->mirror;
    Arena *arena = &mirror->scratch;
    MapKey key = map_key(mirror->rows, row);
    Bytes marks = counts_find(mirror, &key).marks;
    bool *unread = ARENA_NEW(arena, bool, search->schema->count);
    for (size_t i = 0; i < search->schema->count; i++)
        unread[i] = suspects_has_mark(&mirror->suspects, marks, i, SUSPECT_UNREAD);
    return bytes_equal(normalize(mirror, decode(search->schema, row, arena), unread, arena),
                       normalize(mirror, search->before, unread, arena));
}

/*
 * Finds a row that differs from `before` only in values that were never read. If several do, any
 * will serve, since those values are in doubt.
 */
static void try_unread_values(OldRowSearch *search)
{
    Mirror *mirror = search->mirror;
    Arena *arena = &mirror->scratch;
    bool *unread = ARENA_NEW(arena, bool, search->schema->count);
    for (size_t n = 0; n < mirror->suspects.count; n++) {
        const SuspectBatch *batch = &mirror->suspects.batches[n];
        for (size_t i = 0; batch->kind == SUSPECT_UNREAD && i < search->schema->count; i++)
            unread[i] |= batch->counts[i] && !batch->cleared[i];
    }
    if (!memchr(unread, true, search->schema->count))
        return;
    prepare_index(mirror, unread);
    Bytes group = normalize(mirror, search->before, mirror->ignored, arena);
    IndexRow at;
    for (IndexSeek seek = INDEX_FIRST;
         !search->found_count && index_seek(mirror->similar_rows, group, seek, &at);
         seek = INDEX_AFTER) {
        at.order = arena_copy(arena, at.order);
        if (is_stored(search, at.order) && equals_where_read(search, at.order)) {
            search->found = at.order;
            search->found_count++;
        }
    }
}

Bytes keyless_find_old_row(Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    const Schema *schema = &mirror->options.source->schema;
    OldRowSearch search = { .mirror = mirror, .incoming = incoming, .schema = schema };
    bool is_sql_server = event->database == DATABASE_SQL_SERVER, has_unknown = false;
    if (!is_sql_server && !event->unavailable && !event->unchanged &&
        is_stored(&search, event->before))
        return event->before;

    arena_reset(&mirror->scratch);
    search.before = decode(schema, event->before, &mirror->scratch);
    search.after = event->op == EVENT_UPDATE ? decode(schema, event->row, &mirror->scratch) : NULL;
    bool *unknown = find_unknown_columns(&search, &has_unknown);
    search.found = encode(mirror, search.before);
    if (is_sql_server && search.after && !has_unknown)
        try_mixes(&search);
    else if (is_sql_server && !has_unknown)
        search.found_count = is_stored(&search, search.found);
    if (!search.found_count && needs_index(schema, unknown))
        try_index(&search, unknown);
    if (!search.found_count && is_sql_server && !mirror_has_several_partitions(mirror) &&
        add_null_columns(&search, unknown))
        try_index(&search, unknown);
    if (!search.found_count)
        try_unread_values(&search);
    if (search.is_ambiguous)
        mirror_raise_doubt(mirror, event,
                           "\"before\" lacks a large value, and without a primary key it matches "
                           "rows that differ in that value");
    return search.found;
}

Bytes keyless_complete_row(Mirror *mirror, const Event *event, Bytes old)
{
    const Schema *schema = &mirror->options.source->schema;
    Value *row = decode(schema, event->row, &mirror->scratch);
    const Value *before = decode(schema, old, &mirror->scratch);
    for (size_t i = 0; i < schema->count; i++)
        row[i] = event->unchanged[i] ? before[i] : row[i];
    return encode(mirror, row);
}
