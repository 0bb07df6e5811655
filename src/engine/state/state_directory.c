/*
 * Computes prefixes and fingerprints, and stores records and notes. Whatever goes into a prefix or
 * a fingerprint is part of the stored format, and so are the names of the maps.
 */
#include "state_directory.h"

#include <ctype.h>
#include <strings.h>

#include "freshet/base/hash.h"
#include "freshet/catalog/column_history.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/cdc/debezium_types.h"
#include "freshet/sql/plan_signature.h"
#include "freshet/state/map.h"
#include "freshet/state/subtree.h"
#include "freshet/types/collation.h"
#include "freshet/types/format1_key.h"
#include "freshet/types/named.h"
#include "freshet/types/zone.h"

/* Raise this when an operator changes what it stores or computes: every table is then rebuilt. */
enum { OPERATORS_VERSION = 1 };

/* The length of "FINGERPRINT/". */
enum { FINGERPRINT_LEN = 17 };

static uint64_t finish_hash(Buf *text)
{
    uint64_t hash = hash_bytes(buf_bytes(text), 0);
    buf_free(text);
    return hash;
}

static const char *make_prefix(Arena *arena, const char *kind, const Name *name,
                               uint64_t fingerprint)
{
    Buf text = { 0 };
    buf_put_sized(&text, bytes_str(name->schema));
    buf_put_sized(&text, bytes_str(name->name));
    return arena_printf(arena, "%s/%016llx/%016llx/", kind, (unsigned long long)finish_hash(&text),
                        (unsigned long long)fingerprint);
}

/* Writes a column's collation into the text from which a fingerprint is computed. */
typedef void PutCollation(const Collation *collation, Buf *out);

/* `options` may be NULL. */
static void put_columns(const Schema *schema, const ColumnOptions *options,
                        PutCollation *put_collation, Buf *out)
{
    buf_put_varint(out, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        const Column *column = &schema->columns[i];
        buf_put_sized(out, bytes_str(column->name));
        buf_put_varint(out, type_oid(column->type.id));
        buf_put_signed(out, column->type.mod);
        if (type_is_carried(column->type.id))
            buf_put_sized(out, bytes_str(type_definition(column->type)->name));
        if (put_collation)
            put_collation(column->type.collation, out);
        buf_put_byte(out, column->nullable && !(options && options[i].says_not_null));
    }
}

static void put_modes(const SourceDef *source, Buf *out)
{
    buf_put_byte(out, source->decimal_handling);
    buf_put_byte(out, source->time_precision);
    buf_put_byte(out, source->binary_handling);
    source_put_encodings(source, out);
}

static uint64_t source_fingerprint(const SourceDef *source, PutCollation *put_collation)
{
    Buf text = { 0 };
    buf_put_sized(&text, bytes_str(source->topic));
    put_columns(&source->schema, source->column_options, put_collation, &text);
    buf_put_varint(&text, source->key_count);
    for (size_t i = 0; i < source->key_count; i++)
        buf_put_varint(&text, source->key[i]);
    put_modes(source, &text);
    return finish_hash(&text);
}

uint64_t source_fingerprint_of(const SourceDef *source)
{
    return source_fingerprint(source, NULL);
}

uint64_t source_modes_hash(const SourceDef *source)
{
    SourceDef without_columns = *source;
    without_columns.schema.count = 0;
    Buf text = { 0 };
    put_modes(&without_columns, &text);
    return finish_hash(&text);
}

uint64_t source_rows_hash(const SourceDef *source)
{
    Buf text = { 0 };
    buf_put_sized(&text, bytes_str(source->topic));
    buf_put_varint(&text, source_modes_hash(source));
    for (size_t i = 0; i < source->key_count; i++)
        buf_put_sized(&text, bytes_str(source_column_first_name(source, source->key[i])));
    return finish_hash(&text);
}

const char *state_format1_source_prefix(Arena *arena, const SourceDef *source)
{
    return make_prefix(arena, "source", &source->name,
                       source_fingerprint(source, format1_collation_format));
}

const char *state_source_prefix(Arena *arena, const SourceDef *source)
{
    return make_prefix(arena, "source", &source->name, source_fingerprint_of(source));
}

const char *state_table_prefix(Arena *arena, const ProjectTable *table, uint64_t build_id)
{
    return make_prefix(arena, "table", &table->def.name, build_id);
}

/*
 * For a table in full mode. Freshet has no plan that shows where its query compares text, so the
 * default collation always counts towards its build id.
 */
static void put_default_collation(const Collation *collation, Buf *out)
{
    if (collation->order_name)
        buf_printf(out, " order %s", collation->order_name);
    if (collation->case_name)
        buf_printf(out, " case %s", collation->case_name);
}

/* A plan has the name in quotes. A full-mode query may have it in any case. */
static bool names_type(Bytes text, const char *name)
{
    size_t len = strlen(name);
    for (size_t at = 1; at + len <= text.len; at++) {
        if (!isalnum(text.data[at - 1]) &&
            (at + len == text.len || !isalnum(text.data[at + len])) &&
            strncasecmp((const char *)text.data + at, name, len) == 0)
            return true;
    }
    return strchr(name, '"') != NULL;
}

/* Writes the labels of each enum that the text names, since they decide its order and its casts. */
static void put_labels(const TypeSet *types, Buf *text)
{
    size_t len = text->len;
    for (size_t i = 0; types && i < types->count; i++) {
        const char *name = types->types[i].named->name;
        const NamedType *type = type_definition(types->types[i]);
        if (!type || !names_type(bytes_of(text->data, len), name))
            continue;
        for (size_t n = 0; n < type->label_count; n++)
            buf_put_sized(text, bytes_str(type->labels[n]));
    }
}

static uint64_t build_id(const ProjectTable *table, const uint64_t *inputs, size_t input_count,
                         void (*put_plan)(const PlanNode *, Buf *), const TypeSet *types)
{
    Buf text = { 0 };
    buf_put_varint(&text, OPERATORS_VERSION);
    for (size_t i = 0; i < input_count; i++)
        buf_put_varint(&text, inputs[i]);
    buf_put_sized(&text, bytes_str(zone_name(table->def.zone)));
    put_columns(&table->plan->schema, NULL, collation_format, &text);
    put_plan(table->plan, &text);
    partitioning_layout(table->def.partitioning, &text);
    if (table_is_exported(&table->def))
        buf_printf(&text, "into %s",
                   table->def.sink_topic ? table->def.sink_topic : table->def.target_table.display);
    for (size_t i = 0; table->full && i < table->full->column_name_count; i++)
        buf_put_sized(&text, bytes_str(table->full->column_names[i]));
    if (table->full)
        buf_put_str(&text, table->full->sql);
    if (table->full && table->full->collation)
        put_default_collation(table->full->collation, &text);
    put_labels(types, &text);
    return finish_hash(&text);
}

uint64_t table_build_id(const ProjectTable *table, const uint64_t *inputs, size_t input_count)
{
    return build_id(table, inputs, input_count, plan_signature, table->types);
}

uint64_t table_former_build_id(const ProjectTable *table, const uint64_t *inputs,
                               size_t input_count)
{
    return build_id(table, inputs, input_count, plan_explain, NULL);
}

/* The map of all records. Its name, "ledger", is part of the stored format. */
static Map *records_map(Store *store)
{
    return store_map(store, "ledger");
}

static bool get(Map *map, const char *name, Bytes *value)
{
    MapKey key = map_key(map, bytes_str(name));
    return map_get(map, &key, value);
}

static void put(Map *map, const char *name, Bytes value)
{
    MapKey key = map_key(map, bytes_str(name));
    map_put(map, &key, value);
}

bool state_get_record(Store *store, const char *prefix, Bytes *record)
{
    return get(records_map(store), prefix, record);
}

void state_put_record(Store *store, const char *prefix, Bytes record)
{
    put(records_map(store), prefix, record);
}

bool state_get_note(Store *store, const char *prefix, const char *name, Bytes *note)
{
    return get(store_map_under(store, prefix, "notes"), name, note);
}

void state_put_note(Store *store, const char *prefix, const char *name, Bytes note)
{
    put(store_map_under(store, prefix, "notes"), name, note);
}

const char *state_source_family(Arena *arena, const char *kind, const char *prefix)
{
    return arena_printf(arena, "%s/%.*s", kind, FINGERPRINT_LEN, prefix + strlen("source/"));
}

bool state_is_source_prefix(const char *text)
{
    return strlen(text) == strlen("source/") + 2 * (size_t)FINGERPRINT_LEN &&
           bytes_starts_with(bytes_str(text), bytes_str("source/"));
}

void state_remove(Store *store, const char *prefix)
{
    store_drop(store, prefix);
    Arena arena = { 0 };
    store_drop(store, arena_printf(&arena, STATE_NOT_BACKED_UP "%s", prefix));
    arena_free(&arena);
    Map *map = records_map(store);
    MapKey key = map_key(map, bytes_str(prefix));
    map_delete(map, &key);
}

void state_move(Store *store, const char *from, const char *to)
{
    Arena arena = { 0 };
    Bytes record = { 0 };
    state_get_record(store, from, &record);
    record = arena_copy(&arena, record);
    state_remove(store, to);
    subtree_move(&(Subtree){ .store = store, .prefix = from }, to);
    subtree_move(&(Subtree){ .store = store,
                             .prefix = arena_printf(&arena, STATE_NOT_BACKED_UP "%s", from) },
                 arena_printf(&arena, STATE_NOT_BACKED_UP "%s", to));
    state_put_record(store, to, record);
    state_remove(store, from);
    arena_free(&arena);
}

static size_t list_prefixes(Store *store, Bytes family, Arena *arena, const char ***prefixes)
{
    Map *map = records_map(store);
    size_t prefix_count = 0;
    *prefixes = NULL;
    for (MapCursor cursor = { 0 }; !cursor.done;) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, 256, arena, &entries);
        for (size_t i = 0; i < count; i++) {
            if (bytes_starts_with(entries[i].key, family))
                *ARENA_PUSH(arena, *prefixes, prefix_count) = arena_string(arena, entries[i].key);
        }
    }
    return prefix_count;
}

static Bytes family_of(const char *prefix)
{
    return bytes_of(prefix, strlen(prefix) - FINGERPRINT_LEN);
}

size_t state_list_mirrors(Store *store, const char *prefix, Arena *arena, const char ***prefixes)
{
    return list_prefixes(store, family_of(prefix), arena, prefixes);
}

const char *state_unused_prefix(Arena *arena, const char *prefix)
{
    return arena_printf(arena, "%.*s%016llx/", BYTES_ARGS(family_of(prefix)),
                        (unsigned long long)random_u64());
}

/* Removes the state under each prefix that begins with `family`, except those in `kept`. */
static void remove_others(Store *store, Bytes family, const char *const *kept, size_t kept_count)
{
    Arena arena = { 0 };
    const char **prefixes;
    size_t count = list_prefixes(store, family, &arena, &prefixes);
    StringIndex index = { 0 };
    for (size_t i = 0; i < kept_count; i++)
        string_index_add(&index, &arena, kept[i], i);
    for (size_t i = 0; i < count; i++) {
        if (string_index_find(&index, prefixes[i]) == NOT_INDEXED)
            state_remove(store, prefixes[i]);
    }
    arena_free(&arena);
}

void state_keep_tables(Store *store, const char *const *prefixes, size_t count)
{
    remove_others(store, bytes_str("table/"), prefixes, count);
}

void state_keep_source(Store *store, const char *prefix)
{
    remove_others(store, family_of(prefix), &prefix, 1);
}

void state_drop_source(Store *store, Name name)
{
    Arena arena = { 0 };
    const char *prefix = make_prefix(&arena, "source", &name, 0);
    remove_others(store, family_of(prefix), NULL, 0);
    arena_free(&arena);
}
