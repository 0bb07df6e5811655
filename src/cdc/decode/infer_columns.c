/* Maps Kafka Connect's types, and Debezium's logical names, to SQL types. */
#include "freshet/cdc/infer_columns.h"

#include <stdlib.h>

#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/cdc/debezium_types.h"
#include "unsupported_format.h"

enum { PRECISION_MAX = 1000 };

/* A field is looked up by the last part of its logical name, and failing that by its type. */
static const char *const declared_types[][2] = {
    { "Decimal", "numeric" },
    { "VariableScaleDecimal", "numeric" },
    { "Date", "date" },
    { "IsoDate", "date" },
    { "StructuredDate", "date" },
    { "Time", "time(3)" },
    { "MicroTime", "time" },
    { "NanoTime", "time" },
    { "IsoTime", "time" },
    { "ZonedTime", "time" },
    { "StructuredTime", "time" },
    { "StructuredZonedTime", "time" },
    { "Timestamp", "timestamp(3)" },
    { "MicroTimestamp", "timestamp" },
    { "NanoTimestamp", "timestamp" },
    { "IsoTimestamp", "timestamp" },
    { "StructuredTimestamp", "timestamp" },
    { "ZonedTimestamp", "timestamptz" },
    { "StructuredZonedTimestamp", "timestamptz" },
    { "MicroDuration", "interval" },
    { "NanoDuration", "interval" },
    { "Interval", "interval" },
    { "StructuredDuration", "interval" },
    { "Uuid", "uuid" },
    { "Json", "jsonb" },
    { "Bits", "text" },
    { "Point", "double precision[]" },
    { "Geometry", "bytea" },
    { "Geography", "bytea" },
    { "boolean", "boolean" },
    { "int8", "smallint" },
    { "int16", "smallint" },
    { "int32", "integer" },
    { "int64", "bigint" },
    { "float", "real" },
    { "double", "double precision" },
    { "string", "text" },
    { "bytes", "bytea" },
    { "map", "jsonb" },
};

static const char *member(const json_t *object, const char *name)
{
    return json_text_at(object, name, "");
}

static const char *look_up(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(declared_types); i++) {
        if (strcmp(declared_types[i][0], name) == 0)
            return declared_types[i][1];
    }
    return NULL;
}

static bool is_unsigned_bigint(const json_t *field)
{
    const json_t *parameters = json_object_get(field, "parameters");
    const char *upstream = member(parameters, "__debezium.source.column.type");
    if (!*upstream)
        upstream = member(json_object_get(field, "tidb_type") ? field : parameters, "tidb_type");
    /* An INT UNSIGNED is an int64 too, and fits a bigint. */
    bool is_wide = strcasestr(upstream, "bigint") || strcasestr(upstream, "int8") ||
                   strcasestr(upstream, "serial");
    return strcmp(member(field, "type"), "int64") == 0 && is_wide &&
           wire_names_unsigned(bytes_str(upstream));
}

static const char *scalar_type(Arena *arena, const json_t *field, bool is_mysql)
{
    const char *name = name_last_part(member(field, "name"));
    const json_t *parameters = json_object_get(field, "parameters");
    long precision = strtol(member(parameters, "connect.decimal.precision"), NULL, 10);
    if (strcmp(name, "Decimal") == 0 && precision > 0 && precision <= PRECISION_MAX)
        return arena_printf(arena, "numeric(%ld,%ld)", precision,
                            strtol(member(parameters, "scale"), NULL, 10));
    if (is_unsigned_bigint(field))
        return "numeric(20,0)";
    /* MySQL's TIME can be negative, or above 24 hours. */
    if (is_mysql && strcmp(name, "MicroTime") == 0)
        return "interval";
    return look_up(name) ? look_up(name) : look_up(member(field, "type"));
}

static void add_column(Arena *arena, DiscoveredTable *discovered, const json_t *field,
                       bool is_mysql)
{
    bool is_array = strcmp(member(field, "type"), "array") == 0;
    const json_t *element = is_array ? json_object_get(field, "items") : field;
    const char *type = scalar_type(arena, element, is_mysql), *logical = member(element, "name");
    DiscoveredColumn *column = ARENA_PUSH(arena, discovered->columns, discovered->column_count);
    *column = (DiscoveredColumn){
        .name = arena_strdup(arena, member(field, "field")),
        .type = type && is_array ? arena_printf(arena, "%s[]", type) : type,
        .not_null = !json_is_true(json_object_get(field, "optional")),
        .has_default = json_object_get(field, "default") != NULL,
        .is_decimal = !is_mysql && strstr(logical, "Decimal"),
        .is_lossy_interval = strstr(logical, ".MicroDuration") != NULL,
    };
    if (!type)
        discovered_table_warn(arena, discovered,
                              "column \"%s\" is left out: Freshet has no type for %s", column->name,
                              *logical ? logical : member(element, "type"));
    if (strstr(logical, ".connect.data.Time"))
        discovered_table_warn(arena, discovered,
                              "column \"%s\": time.precision.mode=connect drops any digits "
                              "beyond milliseconds",
                              column->name);
    if (strstr(logical, ".Nano"))
        discovered_table_warn(arena, discovered,
                              "column \"%s\" comes in nanoseconds, and PostgreSQL keeps "
                              "microseconds. If it has more, set excess_digits = \"round\"",
                              column->name);
}

static bool is_envelope(const json_t *value)
{
    return json_object_get(value, "op") &&
           (json_object_get(value, "after") || json_object_get(value, "before") ||
            json_is_object(json_object_get(value, "source")));
}

bool event_has_row(const GenericRecord *value)
{
    const json_t *event = value->value;
    if (is_envelope(event))
        return json_is_object(json_object_get(event, "after")) ||
               json_is_object(json_object_get(event, "before"));
    return json_is_object(event) && !json_object_get(event, "tableChanges") &&
           !json_object_get(event, "data_collections") && !json_object_get(event, "event_count");
}

static const json_t *row_fields(const json_t *schema, bool is_flat)
{
    const json_t *fields = json_object_get(schema, "fields");
    for (size_t i = 0; !is_flat && i < json_array_size(fields); i++) {
        if (strcmp(member(json_array_get(fields, i), "field"), "after") == 0)
            return json_object_get(json_array_get(fields, i), "fields");
    }
    return is_flat ? fields : NULL;
}

static void mark_key(Arena *arena, DiscoveredTable *discovered, const GenericRecord *key)
{
    if (!key->value)
        discovered_table_warn(arena, discovered,
                              "its events have no key, so its updates and deletes need the "
                              "whole old row: on PostgreSQL, REPLICA IDENTITY FULL");
    size_t ordinal = 0;
    const char *name;
    json_t *value;
    json_object_foreach(key->value, name, value)
    {
        ordinal++;
        for (size_t i = 0; i < discovered->column_count; i++) {
            if (strcmp(discovered->columns[i].name, name) == 0)
                discovered->columns[i].key_ordinal = ordinal;
        }
    }
    discovered->is_skipped =
        key->value && (ordinal == 0 || ordinal != discovered_table_key_count(discovered));
    if (discovered->is_skipped)
        discovered_table_warn(arena, discovered,
                              "the keys of its events are not made of its columns");
}

DiscoveredTable event_infer_columns(Arena *arena, const char *topic, const GenericRecord *key,
                                    const GenericRecord *value)
{
    DiscoveredTable discovered = { .topic = topic, .is_flat = !is_envelope(value->value) };
    const json_t *source = discovered.is_flat ? NULL : json_object_get(value->value, "source");
    const char *schema = member(source, "schema"), *table = member(source, "table");
    const char *connector = member(source, "connector");
    discovered.name = name_of(arena, *schema ? arena_strdup(arena, schema) : NULL,
                              arena_strdup(arena, *table ? table : name_last_part(topic)));

    char *text = json_dumps(value->value, JSON_COMPACT);
    const char *format = unsupported_format_name(bytes_str(text ? text : ""));
    free(text);
    if (format) {
        discovered.is_skipped = true;
        discovered_table_warn(arena, &discovered,
                              "each of its messages is %s, which Freshet does not read", format);
        return discovered;
    }
    const json_t *fields = row_fields(value->schema, discovered.is_flat);
    if (!fields) {
        discovered.is_skipped = true;
        discovered_table_warn(arena, &discovered,
                              "its events have no schema, and values do not tell their types. "
                              "Use --from, or paste the columns of its CREATE TABLE");
        return discovered;
    }
    bool is_mysql = strcmp(connector, "mysql") == 0 || strcmp(connector, "mariadb") == 0 ||
                    strcmp(connector, "TiCDC") == 0;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        if (!discovered.is_flat || strncmp(member(field, "field"), "__", 2) != 0)
            add_column(arena, &discovered, field, is_mysql);
    }
    mark_key(arena, &discovered, key);
    return discovered;
}
