/*
 * Converts a mirror from format 1, in which a column's collation was part of the source's
 * fingerprint and of the mirror's keys. Each key is converted without its row, so the deleted keys
 * that the mirror remembers are kept too.
 *
 * The map names ("rows", "waiting", "sieve-keys", "recent") and the layouts here are those that
 * format 1 stored. They must stay as they are, even if the mirror's own change.
 */
#include "migrate_collated.h"

#include "freshet/base/log.h"
#include "freshet/state/map.h"
#include "freshet/types/format1_key.h"
#include "state_directory.h"

#define SCRATCH_PREFIX "migration/"

enum { ENTRIES_PER_SCAN = 1024, NOTE_KEY_WAITS = 2 };

static void convert_key(const SourceDef *source, Bytes key, Buf *out)
{
    for (size_t i = 0; i < source->key_count; i++)
        format1_key_convert(source->schema.columns[source->key[i]].type, &key, out);
}

/* Returns the converted entry, which may point into `converted`. */
typedef MapEntry Conversion(const SourceDef *source, MapEntry entry, Buf *converted);

static MapEntry convert_entry_key(const SourceDef *source, MapEntry entry, Buf *converted)
{
    convert_key(source, entry.key, converted);
    return (MapEntry){ buf_bytes(converted), entry.value };
}

/*
 * An entry of the map "recent" records a change of a primary key. Its value has a time and a kind.
 * If the kind is NOTE_KEY_WAITS, the key of a waiting row follows, and must be converted.
 */
static MapEntry convert_key_change(const SourceDef *source, MapEntry entry, Buf *converted)
{
    Bytes rest = entry.value;
    take_signed(&rest);
    if (take_byte(&rest) != NOTE_KEY_WAITS)
        return entry;
    buf_put(converted, entry.value.data, entry.value.len - rest.len);
    convert_key(source, rest, converted);
    return (MapEntry){ entry.key, buf_bytes(converted) };
}

static void convert_map(Store *store, const SourceDef *source, Map *map, Conversion *convert)
{
    Map *fresh = store_map_under(store, SCRATCH_PREFIX, "entries");
    Arena arena = { 0 };
    Buf converted = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, ENTRIES_PER_SCAN, &arena, &entries);
        for (size_t i = 0; i < count; i++) {
            converted.len = 0;
            MapEntry entry = convert(source, entries[i], &converted);
            MapKey key = map_key(fresh, entry.key);
            map_put(fresh, &key, entry.value);
        }
        store_maintain(store, false);
    }
    map_swap(map, fresh);
    store_drop(store, SCRATCH_PREFIX);
    buf_free(&converted);
    arena_free(&arena);
}

static void convert_keys(Store *store, const SourceDef *source, const char *prefix)
{
    static const char *const keyed[] = { "rows", "waiting", "sieve-keys" };
    bool differ = false;
    for (size_t i = 0; i < source->key_count; i++)
        differ |= format1_key_differs(source->schema.columns[source->key[i]].type);
    if (!differ)
        return;
    for (size_t i = 0; i < COUNT_OF(keyed); i++)
        convert_map(store, source, store_map_under(store, prefix, keyed[i]), convert_entry_key);
    convert_map(store, source, store_map_under(store, prefix, "recent"), convert_key_change);
}

bool migrate_collated_mirror(Store *store, const SourceDef *source)
{
    Arena arena = { 0 };
    const char *former = state_format1_source_prefix(&arena, source);
    const char *prefix = state_source_prefix(&arena, source);
    Bytes record;
    bool found = strcmp(former, prefix) != 0 && state_get_record(store, former, &record);
    if (found) {
        log_write(LOG_INFO, "source \"%s\": converting its stored rows to the present format",
                  source->name.display);
        store_drop(store, arena_printf(&arena, STATE_NOT_BACKED_UP "%s", former));
        state_move(store, former, prefix);
        convert_keys(store, source, prefix);
    }
    arena_free(&arena);
    return found;
}
