/*
 * Converts each map of a mirror that holds rows. The old entries are moved to a scratch map, and
 * are then put back one by one. So keys may change, and keyless rows that become equal add up.
 */
#include "cdc/mirror/keyed_entry.h"
#include "cdc/mirror/keyless_counts.h"
#include "convert_row.h"
#include "freshet/base/memory.h"

#define SCRATCH_PREFIX "conversion/"

typedef struct Converter {
    const MirrorConversion *conversion;
    SourceDef old_source;
    Arena arena; /* for one entry */
    bool has_misfit;
} Converter;

static void emit_nothing(void *context, const Delta *delta, const uint64_t *scan_positions)
{
    (void)context, (void)delta, (void)scan_positions;
}

/* Opens the mirror as it is stored. */
static Mirror *open_old(Converter *converter, const MirrorConversion *conversion)
{
    *converter = (Converter){ .conversion = conversion, .old_source = *conversion->source };
    converter->old_source.schema = conversion->old;
    converter->old_source.column_options = NULL;
    return mirror_new(&(MirrorOptions){ .source = &converter->old_source,
                                        .store = conversion->store,
                                        .prefix = conversion->prefix,
                                        .emit = emit_nothing });
}

static bool recasts_key(const MirrorConversion *conversion)
{
    for (size_t i = 0; i < conversion->source->key_count; i++) {
        if (conversion->columns[conversion->source->key[i]].is_recast)
            return true;
    }
    return false;
}

static void check_entry(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Converter *converter = context;
    Bytes row = mirror->class == &mirror_keyed ? entry_decode(value).row : key->bytes;
    converter->has_misfit |=
        row.len && !convert_values(converter->conversion, row, &converter->arena);
    arena_reset(&converter->arena);
}

/* A key can be converted only through its row, which the maps of doubtful keys do not have. */
bool mirror_can_convert(const MirrorConversion *conversion)
{
    bool is_checked = false;
    for (size_t i = 0; i < conversion->source->schema.count; i++)
        is_checked |= conversion->columns[i].is_checked;
    Converter converter;
    Mirror *mirror = open_old(&converter, conversion);
    converter.has_misfit =
        recasts_key(conversion) &&
        (map_count(mirror->waiting) || map_count(mirror->omitted) || map_count(mirror->clashes));
    for (MapCursor cursor = { 0 }; is_checked && !cursor.done;)
        mirror_visit_slice(mirror, mirror->rows, &cursor, check_entry, &converter);
    mirror_free(mirror);
    arena_free(&converter.arena);
    return !converter.has_misfit;
}

/* Replaces an array that has an element for each column. */
static void *convert_array(Converter *converter, void *old, size_t size)
{
    const MirrorConversion *conversion = converter->conversion;
    Bytes elements = convert_by_column(conversion, bytes_of(old, conversion->old.count * size),
                                       size, &converter->arena);
    uint8_t *array = MEM_NEW(uint8_t, (conversion->source->schema.count + 1) * size);
    memcpy(array, elements.data, elements.len);
    free(old);
    return array;
}

/* The rows count their marks again as they are put back. */
static void convert_suspects(Converter *converter, Mirror *mirror)
{
    SuspectValues *suspects = &mirror->suspects;
    suspects->width = converter->conversion->source->schema.count;
    suspects->accepted = convert_array(converter, suspects->accepted, sizeof(bool));
    for (size_t i = 0; i < suspects->count; i++) {
        SuspectBatch *batch = &suspects->batches[i];
        batch->cleared = convert_array(converter, batch->cleared, sizeof(bool));
        batch->counts = convert_array(converter, batch->counts, sizeof(uint64_t));
        if (!(mirror_column_doubt_kinds(mirror) & SUSPECT_BIT(batch->kind)))
            memset(batch->counts, 0, suspects->width * sizeof(uint64_t));
    }
}

/* Returns the row's values; NULL for an entry without a row, or whose row does not fit. */
static const Value *convert_entry(Converter *converter, KeyedEntry *entry)
{
    const MirrorConversion *conversion = converter->conversion;
    Arena *arena = &converter->arena;
    const Value *values = entry->row.len ? convert_values(conversion, entry->row, arena) : NULL;
    entry->row = values ? convert_encode_row(conversion, values, arena) : (Bytes){ 0 };
    entry->states = convert_by_column(conversion, entry->states, 1, arena);
    entry->marks = convert_by_column(conversion, entry->marks, 1, arena);
    return values;
}

static void put_value(Mirror *mirror, Map *map, Bytes key_bytes)
{
    MapKey key = map_key(map, key_bytes);
    map_put(map, &key, buf_bytes(&mirror->value));
}

/* A row waits only for values that a column still needs. */
static void end_needless_wait(Mirror *mirror, const MapKey *key, KeyedEntry *entry)
{
    if (!(entry->flags & AWAITS_VALUES) ||
        (entry->states.len && memchr(entry->states.data, COLUMN_UNKNOWN, entry->states.len)))
        return;
    entry->flags = (entry->flags & ~AWAITS_VALUES) | HAS_ROW;
    entry->awaited_change = 0;
    map_delete_bytes(mirror->waiting, key->bytes);
}

static void put_keyed_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Converter *converter = context;
    KeyedEntry entry = entry_decode(value);
    const Value *values = convert_entry(converter, &entry);
    end_needless_wait(mirror, key, &entry);
    suspects_count(&mirror->suspects, entry.marks, 1);
    mirror->value.len = 0;
    entry_encode(&entry, &mirror->value);
    put_value(mirror, mirror->rows,
              values && recasts_key(converter->conversion)
                  ? convert_encode_key(converter->conversion, values, &converter->arena)
                  : key->bytes);
    arena_reset(&converter->arena);
}

static void put_key_change(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Converter *converter = context;
    Bytes moved = toast_moved_entry(value);
    KeyedEntry entry = entry_decode(moved);
    mirror->value.len = 0;
    buf_put(&mirror->value, value.data, value.len - moved.len);
    if (moved.len && convert_entry(converter, &entry))
        entry_encode(&entry, &mirror->value);
    if (!moved.len || entry.row.len)
        put_value(mirror, mirror->recent, key->bytes);
    arena_reset(&converter->arena);
}

static Bytes convert_keyless_row(Converter *converter, Bytes row)
{
    const MirrorConversion *conversion = converter->conversion;
    return convert_encode_row(conversion, convert_values(conversion, row, &converter->arena),
                              &converter->arena);
}

static void put_keyless_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Converter *converter = context;
    Arena *arena = &converter->arena;
    RowCounts old = counts_decode(mirror, key, value);
    old.parts = arena_memdup(arena, old.parts, old.count * sizeof *old.parts);
    MapKey new_key = map_key(mirror->rows, convert_keyless_row(converter, key->bytes));
    RowCounts counts = counts_find(mirror, &new_key);
    for (size_t i = 0; i < old.count; i++)
        counts_add(mirror, &counts, old.parts[i]);
    Bytes marks = convert_by_column(converter->conversion, old.marks, 1, arena);
    for (size_t i = 0; i < MIN(marks.len, counts.marks.len); i++)
        ((uint8_t *)marks.data)[i] = MAX(marks.data[i], counts.marks.data[i]);
    counts.marks = marks.len ? marks : counts.marks;
    counts_store(mirror, &counts);
    arena_reset(arena);
}

static void put_omission(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    Converter *converter = context;
    Bytes row = key->bytes;
    uint32_t table = (uint32_t)take_varint(&row);
    row = convert_keyless_row(converter, row);
    omitted_set(mirror, row, table, omitted_get(mirror, row, table) + take_signed(&value));
    arena_reset(&converter->arena);
}

static void refill(Converter *converter, Mirror *mirror, Map *map, EntryVisitor *put_entry)
{
    Map *old = store_map_under(mirror->options.store, SCRATCH_PREFIX, "entries");
    map_swap(map, old);
    mirror_for_each(mirror, old, put_entry, converter);
    store_drop(mirror->options.store, SCRATCH_PREFIX);
}

static bool changes_rows(const MirrorConversion *conversion)
{
    bool changes = conversion->old.count != conversion->source->schema.count;
    for (size_t i = 0; !changes && i < conversion->old.count; i++)
        changes = conversion->columns[i].from != i || conversion->columns[i].is_recast;
    return changes;
}

/*
 * Two things change the rows that readers have: a row that stops waiting for a value, and a keyless
 * delete that has met no row, which may meet one now.
 */
static bool convert_rows(Converter *converter, Mirror *mirror)
{
    uint64_t waiting_count = map_count(mirror->waiting);
    bool had_unmatched = mirror->unmatched > 0;
    convert_suspects(converter, mirror);
    if (mirror->class == &mirror_keyed) {
        refill(converter, mirror, mirror->rows, put_keyed_row);
        refill(converter, mirror, mirror->recent, put_key_change);
        return map_count(mirror->waiting) == waiting_count;
    }
    keyless_drop_index(mirror);
    mirror->unmatched = 0;
    refill(converter, mirror, mirror->rows, put_keyless_row);
    refill(converter, mirror, mirror->omitted, put_omission);
    refill(converter, mirror, mirror->recent, keyless_put_recent_without_rows);
    return !had_unmatched;
}

bool mirror_convert(const MirrorConversion *conversion)
{
    Converter converter;
    Mirror *mirror = open_old(&converter, conversion);
    /* A pass cannot go on in converted rows, and no reader gets what it emits now. */
    bool can_follow = !mirror_is_busy(mirror);
    mirror_finish_pass(mirror);
    mirror->options.source = conversion->source;
    can_follow &= !changes_rows(conversion) || convert_rows(&converter, mirror);
    for (size_t i = 0; i < conversion->source->schema.count; i++) {
        if (conversion->columns[i].is_in_doubt)
            mirror_doubt_column(mirror, i);
    }
    mirror_save(mirror);
    mirror_free(mirror);
    arena_free(&converter.arena);
    return can_follow;
}
