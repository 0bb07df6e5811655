/* Recognises each unsupported format by the fields that all of its messages have. */
#include "unsupported_format.h"

#include "cdc/avro/to_json.h"
#include "delete_flag.h"
#include "freshet/cdc/debezium_types.h"

#define USE_DEBEZIUM "Capture the table with a Debezium connector."
#define USE_CONVERTER                                                                              \
    "Set the connector's key.converter and value.converter to Kafka's JsonConverter, or to the "   \
    "Avro converter of Confluent or Apicurio."
#define USE_TABLE_TOPIC "Set the source's topic to that of the table."

typedef struct KnownFormat {
    const char *name;
    const char *fields[4];
    const char *inner; /* a field that must be inside fields[0], or NULL */
    bool can_be_flat;  /* its messages can have the row's columns beside the format's own fields */
    const char *remedy;
} KnownFormat;

enum { FORMAT_CLOUD_EVENTS, FORMAT_CANAL, FORMAT_DMS };

/* clang-format off */
static const KnownFormat formats[] = {
    [FORMAT_CLOUD_EVENTS] = { "a CloudEvents message", { "specversion", "source", "type" },
      .remedy = "In the connector's value.converter, replace the CloudEventsConverter with Kafka's "
                "JsonConverter, or with the Avro converter of Confluent or Apicurio." },
    [FORMAT_CANAL] = { "a Canal message", { "isDdl", "type" },
      .remedy = USE_DEBEZIUM " With TiCDC, set protocol=debezium in the sink URI." },
    [FORMAT_DMS] = { "an AWS DMS message", { "metadata" }, "record-type", true, USE_DEBEZIUM },
    { "a Maxwell message", { "database", "table", "type", "data" }, .remedy = USE_DEBEZIUM },
    { "a Maxwell message", { "database", "type", "ts", "sql" }, .remedy = USE_DEBEZIUM },
    { "an Oracle GoldenGate message", { "op_type", "op_ts" }, NULL, true, USE_DEBEZIUM },
    { "an Oracle GoldenGate message", { "op_type", "table" }, NULL, true, USE_DEBEZIUM },
    { "a message of Apicurio's ExtJsonConverter", { "schemaId", "payload" },
      .remedy = USE_CONVERTER },
    { "a schema change event", { "ddl", "databaseName" }, .remedy = USE_TABLE_TOPIC },
    { "a record of the transaction topic", { "data_collections", "status" },
      .remedy = USE_TABLE_TOPIC },
};
/* clang-format on */

/* Glue's header is a version byte, a compression byte, and the UUID of the schema's version. */
bool unsupported_format_check_framing(Bytes bytes, Error *err)
{
    enum { GLUE_VERSION = 3, GLUE_ZLIB = 5, GLUE_HEADER_BYTES = 18 };
    if (bytes.len < GLUE_HEADER_BYTES || bytes.data[0] != GLUE_VERSION ||
        (bytes.data[1] != 0 && bytes.data[1] != GLUE_ZLIB))
        return true;
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "it is framed for the AWS Glue Schema Registry, which Freshet does not read");
    error_hint(err, USE_CONVERTER);
    return false;
}

static bool has_field(JsonToken object, const char *name)
{
    return token_member(object, name).kind != TOKEN_ABSENT;
}

/* The value as a JSON object, without the wrapper for its schema. Absent if it is no object. */
static JsonToken object_of(const AvroDatum *value, Arena *arena)
{
    Bytes text = value->body;
    if (value->schema && text.len) {
        Buf json = { 0 };
        AvroIn in = avro_in(text);
        avro_write_json(&in, value->schema->root, &json);
        text = in.fault ? (Bytes){ 0 } : arena_copy(arena, buf_bytes(&json));
        buf_free(&json);
    }
    JsonToken object = { 0 };
    Error err = { 0 };
    bool ok = text.len && (token_scan_document(text, &object, &err) ||
                           (error_is(&err, SQLSTATE_INVALID_CHARACTER) &&
                            token_scan_document(wire_replace_invalid(text, arena), &object, &err)));
    error_clear(&err);
    if (!ok || object.kind != TOKEN_OBJECT)
        return (JsonToken){ 0 };
    JsonToken payload = { 0 };
    for (JsonWalk walk = token_walk(object); token_next(&walk);) {
        if (token_equals(walk.name, "payload"))
            payload = walk.value;
        else if (!token_equals(walk.name, "schema"))
            return object;
    }
    return payload.kind == TOKEN_OBJECT ? payload : object;
}

static const KnownFormat *find_format(JsonToken object)
{
    if (object.kind != TOKEN_OBJECT ||
        (has_field(object, "op") && (has_field(object, "after") || has_field(object, "before"))))
        return NULL;
    for (const KnownFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
        bool matches =
            !format->inner || has_field(token_member(object, format->fields[0]), format->inner);
        for (size_t i = 0; matches && i < COUNT_OF(format->fields) && format->fields[i]; i++)
            matches = has_field(object, format->fields[i]);
        if (matches)
            return format;
    }
    return NULL;
}

/* A flat source's table may really have columns with the names of the format's fields. */
static bool is_declared(const KnownFormat *format, const SourceDef *source,
                        const ColumnMatcher *matcher)
{
    for (size_t i = 0; i < COUNT_OF(format->fields) && format->fields[i]; i++) {
        if (column_matcher_find(matcher, bytes_str(format->fields[i])) == source->schema.count)
            return false;
    }
    return source->envelope == ENVELOPE_FLAT;
}

static bool refuse_format(const KnownFormat *format, Error *err)
{
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "it is %s, not a Debezium change event",
               format->name);
    error_hint(err, "%s", format->remedy);
    return false;
}

void unsupported_format_explain(const Message *message, const AvroDatum *value,
                                const SourceDef *source, const ColumnMatcher *matcher, Error *err)
{
    Arena arena = { 0 };
    Bytes version;
    JsonToken object = object_of(value, &arena);
    const KnownFormat *format = find_format(object);
    if (format && !is_declared(format, source, matcher))
        refuse_format(format, err);
    /* In binary mode its attributes are headers, and the value has only "before" and "after". */
    else if (message_header(message, "ce_specversion", &version) && !has_field(object, "op"))
        refuse_format(&formats[FORMAT_CLOUD_EVENTS], err);
    arena_free(&arena);
}

const char *unsupported_format_name(Bytes json)
{
    Arena arena = { 0 };
    JsonToken object = object_of(&(AvroDatum){ .body = json }, &arena);
    const KnownFormat *format = find_format(object);
    bool wraps_row = format && (!format->can_be_flat || has_field(object, "data") ||
                                has_field(object, "after") || has_field(object, "before"));
    arena_free(&arena);
    return wraps_row ? format->name : NULL;
}

/* CloudEvents and Canal messages have an "id" field, so they can pass for a row with a key. */
bool unsupported_format_needs_row_check(Bytes name)
{
    return delete_flag_has_name(name) ||
           bytes_equal(name, bytes_str(formats[FORMAT_CLOUD_EVENTS].fields[0])) ||
           bytes_equal(name, bytes_str(formats[FORMAT_CANAL].fields[0]));
}

static bool refuse_delete(const char *flag, const KnownFormat *format, Error *err)
{
    /* DMS writes this field where its output has no metadata, as in files. */
    if (!format && strcmp(flag, "Op") == 0)
        format = &formats[FORMAT_DMS];
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "field \"%s\" marks the event as a delete%s%s, but a flat source goes by "
               "\"__deleted\" and \"__op\"",
               flag, format ? ", as in " : "", format ? format->name : "");
    error_hint(err, "Have the producer send \"__deleted\"; in Debezium's transform, set "
                    "delete.tombstone.handling.mode=rewrite. If the field is a column of the "
                    "table, declare it.");
    return false;
}

bool unsupported_format_check_row(const AvroDatum *value, const SourceDef *source,
                                  const ColumnMatcher *matcher, Error *err)
{
    Arena arena = { 0 };
    JsonToken object = object_of(value, &arena);
    bool ok = true;
    for (JsonWalk walk = token_walk(object); ok && token_next(&walk);) {
        Bytes name = token_text(walk.name, &arena);
        if (!unsupported_format_needs_row_check(name) ||
            column_matcher_find(matcher, name) < source->schema.count)
            continue;
        const char *flag = delete_flag_find(name, walk.value, &arena);
        const KnownFormat *format =
            flag || !delete_flag_has_name(name) ? find_format(object) : NULL;
        if (flag)
            ok = refuse_delete(flag, format, err);
        else if (format && !format->can_be_flat)
            ok = refuse_format(format, err);
    }
    arena_free(&arena);
    return ok;
}
