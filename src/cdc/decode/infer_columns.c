/* Maps Kafka Connect's types, and Debezium's logical names, to SQL types. */
#include "freshet/cdc/infer_columns.h"

#include <stdlib.h>

#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/cdc/debezium_types.h"
#include "unsupported_format.h"

enum { PRECISION_MAX = 1000, BITS_MAX = 83886080 };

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
    { "ZonedTime", "timetz" },
    { "StructuredTime", "time" },
    { "StructuredZonedTime", "timetz" },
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
    { "Bits", "varbit" },
    { "Xml", "xml" },
    { "Year", "smallint" },
    { "Point", "point" },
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

/* These come first for PostgreSQL. Its events do not name an extension's schema. */
static const char *const postgres_types[][2] = {
    { "Geometry", "public.geometry" },
    { "Geography", "public.geography" },
    { "Ltree", "public.ltree" },
    { "Tsvector", "tsvector" },
    { "DoubleVector", "public.vector" },
    { "FloatVector", "public.halfvec" },
    { "SparseDoubleVector", "public.sparsevec" },
    { "map", "public.hstore" },
};

/* Types that only column.propagate.source.type tells from others, by PostgreSQL's names. */
static const char *const propagated_types[][2] = {
    { "CITEXT", "citext" },        { "INET", "inet" },           { "CIDR", "cidr" },
    { "MONEY", "money" },          { "MACADDR", "macaddr" },     { "MACADDR8", "macaddr8" },
    { "INT4RANGE", "int4range" },  { "INT8RANGE", "int8range" }, { "NUMRANGE", "numrange" },
    { "DATERANGE", "daterange" },  { "TSRANGE", "tsrange" },     { "TSTZRANGE", "tstzrange" },
    { "HSTORE", "public.hstore" }, { "JSON", "json" },           { "OID", "oid" },
};

static const char *member(const json_t *object, const char *name)
{
    return json_text_at(object, name, "");
}

static const char *look_up(const char *const (*types)[2], size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(types[i][0], name) == 0)
            return types[i][1];
    }
    return NULL;
}
#define LOOK_UP(types, name) look_up((types), COUNT_OF(types), (name))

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

static const char *postgres_type(const json_t *field, const char *name)
{
    const char *upstream =
        member(json_object_get(field, "parameters"), "__debezium.source.column.type");
    const char *type = LOOK_UP(propagated_types, upstream);
    return type ? type : LOOK_UP(postgres_types, *name ? name : member(field, "type"));
}

static const char *scalar_type(Arena *arena, const json_t *field, DatabaseKind database)
{
    const char *name = name_last_part(member(field, "name"));
    const json_t *parameters = json_object_get(field, "parameters");
    long precision = strtol(member(parameters, "connect.decimal.precision"), NULL, 10);
    long bits = strtol(member(parameters, "length"), NULL, 10);
    if (database == DATABASE_POSTGRES && postgres_type(field, name))
        return postgres_type(field, name);
    if (strcmp(name, "Decimal") == 0 && precision > 0 && precision <= PRECISION_MAX)
        return arena_printf(arena, "numeric(%ld,%ld)", precision,
                            strtol(member(parameters, "scale"), NULL, 10));
    if (strcmp(name, "Bits") == 0 && bits > 0 && bits <= BITS_MAX)
        return arena_printf(arena, "bit(%ld)", bits);
    if (is_unsigned_bigint(field))
        return "numeric(20,0)";
    /* MySQL's TIME can be negative, or above 24 hours. Its point is a geometry. */
    if (database == DATABASE_MYSQL && strcmp(name, "MicroTime") == 0)
        return "interval";
    if (database == DATABASE_MYSQL && strcmp(name, "Point") == 0)
        return "bytea";
    const char *type = LOOK_UP(declared_types, name);
    return type ? type : LOOK_UP(declared_types, member(field, "type"));
}

/* The labels are separated by commas. MySQL's connector puts a backslash before one in a label. */
static DiscoveredType *enum_type(Arena *arena, const DiscoveredTable *discovered,
                                 const char *column, const json_t *field)
{
    const char *allowed = member(json_object_get(field, "parameters"), "allowed");
    if (strcmp(member(field, "name"), "io.debezium.data.Enum") != 0 || !*allowed)
        return NULL;
    Buf labels = { 0 }, label = { 0 };
    bool fits = true;
    for (const char *at = allowed;; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] == ',';
            buf_put_byte(&label, (uint8_t)*at);
            continue;
        }
        fits &= label.len <= NAME_MAX_BYTES;
        discovered_labels_add(&labels, buf_bytes(&label));
        label.len = 0;
        if (!*at)
            break;
    }
    DiscoveredType *type =
        fits ? discovered_enum_new(arena, discovered->name, column, buf_bytes(&labels)) : NULL;
    buf_free(&labels);
    buf_free(&label);
    return type;
}

static HandlingMode mode_of(const char *logical)
{
    if (strstr(logical, "Decimal"))
        return MODE_DECIMAL;
    if (strstr(logical, "Duration"))
        return MODE_INTERVAL;
    return strstr(logical, "Time") || strstr(logical, "Date") ? MODE_TIME : MODE_NONE;
}

static void add_column(Arena *arena, DiscoveredTable *discovered, const json_t *field,
                       DatabaseKind database)
{
    const char *name = arena_strdup(arena, member(field, "field"));
    bool is_vector = database == DATABASE_POSTGRES && strstr(member(field, "name"), "Vector");
    bool is_array = strcmp(member(field, "type"), "array") == 0 && !is_vector;
    const json_t *element = is_array ? json_object_get(field, "items") : field;
    const char *logical = member(element, "name");
    DiscoveredType *defined = enum_type(arena, discovered, name, element);
    DiscoveredColumn *column = ARENA_PUSH(arena, discovered->columns, discovered->column_count);
    *column = (DiscoveredColumn){
        .name = name,
        .type = { defined ? NULL : scalar_type(arena, element, database), defined, is_array },
        .not_null = !json_is_true(json_object_get(field, "optional")),
        .mode = mode_of(logical),
        .has_default = json_object_get(field, "default") != NULL,
        .may_be_nan = database != DATABASE_MYSQL && strstr(logical, "Decimal"),
    };
    if (!discovered_has_type(column))
        discovered_table_leave_out(arena, discovered, column,
                                   arena_printf(arena, "Freshet has no type for %s",
                                                *logical ? logical : member(element, "type")));
    if (defined && database == DATABASE_POSTGRES)
        discovered_table_warn(
            arena, discovered,
            "column \"%s\": older releases of Debezium may list an enum's labels out "
            "of order, so check the order in type \"%s\"",
            name, defined->name.display);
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

static DiscoveredColumn *column_named(DiscoveredTable *discovered, Bytes name)
{
    for (size_t i = 0; i < discovered->column_count; i++) {
        if (bytes_equal(bytes_str(discovered->columns[i].name), name))
            return &discovered->columns[i];
    }
    return NULL;
}

static bool add_to_key(Arena *arena, DiscoveredTable *discovered, Bytes name)
{
    static const char routers_field[] = "__dbz__physicalTableIdentifier";
    DiscoveredColumn *column = column_named(discovered, name);
    if (column && !column->key_ordinal)
        column->key_ordinal = discovered_table_key_count(discovered) + 1;
    else if (!column && bytes_equal(name, bytes_str(routers_field)))
        discovered_table_extend_key(arena, discovered, routers_field);
    return column_named(discovered, name) != NULL;
}

/* A bare value is the key if exactly one of the columns that cannot be NULL has it. */
static bool mark_scalar_key(DiscoveredTable *discovered, const json_t *key, const json_t *row)
{
    DiscoveredColumn *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < discovered->column_count; i++) {
        DiscoveredColumn *column = &discovered->columns[i];
        if (column->not_null && json_equal(json_object_get(row, column->name), key)) {
            found = column;
            count++;
        }
    }
    if (count == 1)
        found->key_ordinal = 1;
    return count == 1;
}

/* Takes a key that is a struct, the text Struct{a=1,b=2}, or a bare value. */
static bool mark_key(Arena *arena, DiscoveredTable *discovered, json_t *key, const json_t *row)
{
    const char *name, *text = json_is_string(key) ? json_string_value(key) : "";
    json_t *value;
    json_object_foreach(key, name, value)
    {
        if (!add_to_key(arena, discovered, bytes_str(name)))
            return false;
    }
    if (strncmp(text, "Struct{", strlen("Struct{")) == 0) {
        for (const char *at = strchr(text, '{'); at; at = strchr(at + 1, ','))
            add_to_key(arena, discovered, bytes_of(at + 1, strcspn(at + 1, "=")));
    } else if (!json_is_object(key)) {
        return mark_scalar_key(discovered, key, row);
    }
    return discovered_table_key_count(discovered) > 0;
}

static const json_t *row_of(const json_t *event, bool is_flat)
{
    const json_t *after = json_object_get(event, "after");
    return is_flat ? event : json_is_object(after) ? after : json_object_get(event, "before");
}

static DatabaseKind database_of(const char *connector)
{
    if (strcmp(connector, "mysql") == 0 || strcmp(connector, "mariadb") == 0 ||
        strcmp(connector, "TiCDC") == 0)
        return DATABASE_MYSQL;
    return strcmp(connector, "postgresql") == 0 ? DATABASE_POSTGRES : DATABASE_UNKNOWN;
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
    const char *container = *schema ? schema : member(source, "db");
    discovered.upstream =
        name_of(arena, *container ? arena_strdup(arena, container) : NULL, discovered.name.name);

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
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        if (!discovered.is_flat || strncmp(member(field, "field"), "__", 2) != 0)
            add_column(arena, &discovered, field, database_of(connector));
    }
    if (!key->value)
        discovered_table_warn(arena, &discovered,
                              "its events have no key, so its updates and deletes need the "
                              "whole old row: on PostgreSQL, REPLICA IDENTITY FULL");
    discovered.is_skipped = key->value && !mark_key(arena, &discovered, key->value,
                                                    row_of(value->value, discovered.is_flat));
    if (discovered.is_skipped)
        discovered_table_warn(arena, &discovered,
                              "the keys of its events do not show which columns they are made of");
    return discovered;
}
