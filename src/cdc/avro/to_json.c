/* Inverts the Avro converters' mapping from Kafka Connect's types. */
#include "to_json.h"

#include <math.h>
#include <openssl/evp.h>

#include "freshet/types/json.h"

#define CONNECT_DECIMAL "org.apache.kafka.connect.data.Decimal"

static const char *property(const AvroType *type, const char *name)
{
    return json_string_value(json_object_get(type->properties, name));
}

/* Avro's maps have string keys, so the converters write any other map as an array of entries. */
static bool is_map_entry(const AvroType *type)
{
    if (type->kind != AVRO_KIND_RECORD || type->count != 2)
        return false;
    const char *internal_type = property(type, "connect.internal.type"),
               *dot = strrchr(type->name, '.');
    return strcmp(internal_type ? internal_type : dot ? dot + 1 : type->name, "MapEntry") == 0;
}

/* Writers other than Connect have only Avro's own logical types. */
static const char *logical_name(const AvroType *type)
{
    static const char *const names[][2] = {
        { "decimal", CONNECT_DECIMAL },
        { "uuid", "io.debezium.data.Uuid" },
        { "date", "io.debezium.time.Date" },
        { "time-millis", "io.debezium.time.Time" },
        { "time-micros", "io.debezium.time.MicroTime" },
        { "timestamp-millis", "io.debezium.time.Timestamp" },
        { "timestamp-micros", "io.debezium.time.MicroTimestamp" },
        { "timestamp-nanos", "io.debezium.time.NanoTimestamp" },
        { "local-timestamp-millis", "io.debezium.time.Timestamp" },
        { "local-timestamp-micros", "io.debezium.time.MicroTimestamp" },
        { "local-timestamp-nanos", "io.debezium.time.NanoTimestamp" },
    };
    const char *name = property(type, "connect.name"), *logical = property(type, "logicalType");
    for (size_t i = 0; !name && logical && i < COUNT_OF(names); i++) {
        if (strcmp(logical, names[i][0]) == 0)
            name = names[i][1];
    }
    return name || type->kind != AVRO_KIND_RECORD ? name : type->name;
}

static void add_parameter(json_t *parameters, const char *name, json_t *number)
{
    if (!json_object_get(parameters, name))
        json_object_set_new(parameters, name,
                            json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(number)));
}

static void add_logical_type(json_t *schema, const AvroType *type)
{
    const char *name = logical_name(type);
    if (name)
        json_object_set_new(schema, "name", json_string(name));
    json_t *parameters = json_object();
    json_object_update(parameters, json_object_get(type->properties, "connect.parameters"));
    if (name && strcmp(name, CONNECT_DECIMAL) == 0 && property(type, "logicalType")) {
        json_t *precision = json_object_get(type->properties, "precision");
        add_parameter(parameters, "scale", json_object_get(type->properties, "scale"));
        /* Avro requires a precision, so the converters write this if the column has none. */
        enum { DEFAULT_PRECISION = 64 };
        if (precision && json_integer_value(precision) != DEFAULT_PRECISION)
            add_parameter(parameters, "connect.decimal.precision", precision);
    }
    if (json_object_size(parameters))
        json_object_set(schema, "parameters", parameters);
    json_decref(parameters);
}

static void write_base64(Bytes bytes, Buf *out)
{
    buf_put_byte(out, '"');
    while (bytes.len) {
        Bytes piece = take_bytes(&bytes, (size_t)3 * 1024);
        uint8_t *at = buf_reserve(out, piece.len / 3 * 4 + 5);
        out->len += (size_t)EVP_EncodeBlock(at, piece.data, (int)piece.len);
    }
    buf_put_byte(out, '"');
}

/* Avro spells bytes as the characters U+0000 to U+00FF, which UTF-8 gives one or two bytes. */
static json_t *bytes_default_to_json(const json_t *text)
{
    Buf bytes = { 0 }, quoted = { 0 };
    for (Bytes in = bytes_of(json_string_value(text), json_string_length(text)); in.len;) {
        uint8_t byte = take_byte(&in);
        buf_put_byte(&bytes, byte < 0x80 ? byte : (uint8_t)(byte << 6 | (take_byte(&in) & 0x3f)));
    }
    write_base64(buf_bytes(&bytes), &quoted);
    json_t *converted = json_stringn((const char *)quoted.data + 1, quoted.len - 2);
    buf_free(&bytes);
    buf_free(&quoted);
    return converted;
}

/* Converts a default to what the JSON converter would write. */
static json_t *default_to_json(const AvroType *declared, json_t *value)
{
    const AvroType *type = avro_without_null(declared);
    if ((type->kind == AVRO_KIND_BYTES || type->kind == AVRO_KIND_FIXED) && json_is_string(value))
        return bytes_default_to_json(value);
    if (type->kind != AVRO_KIND_RECORD || !json_is_object(value))
        return json_deep_copy(value); /* other threads may be reading the schema */
    json_t *record = json_object();
    for (size_t i = 0; i < type->count; i++) {
        const AvroMember *member = &type->members[i];
        json_object_set_new(record, member->name,
                            default_to_json(member->type, json_object_get(value, member->name)));
    }
    return record;
}

static json_t *describe_fields(const AvroType *record)
{
    json_t *fields = json_array();
    for (const AvroMember *member = record->members; member < record->members + record->count;
         member++) {
        json_t *field = avro_connect_schema(member->type);
        json_object_set_new(field, "field", json_string(member->name));
        if (member->default_value && !json_is_null(member->default_value))
            json_object_set_new(field, "default",
                                default_to_json(member->type, member->default_value));
        json_array_append_new(fields, field);
    }
    return fields;
}

json_t *avro_connect_schema(const AvroType *declared)
{
    static const char *const names[] = {
        [AVRO_KIND_NULL] = "string",   [AVRO_KIND_BOOLEAN] = "boolean",
        [AVRO_KIND_INT] = "int32",     [AVRO_KIND_LONG] = "int64",
        [AVRO_KIND_FLOAT] = "float",   [AVRO_KIND_DOUBLE] = "double",
        [AVRO_KIND_BYTES] = "bytes",   [AVRO_KIND_STRING] = "string",
        [AVRO_KIND_FIXED] = "bytes",   [AVRO_KIND_ENUM] = "string",
        [AVRO_KIND_ARRAY] = "array",   [AVRO_KIND_MAP] = "map",
        [AVRO_KIND_RECORD] = "struct", [AVRO_KIND_UNION] = "union",
    };
    const AvroType *type = avro_without_null(declared);
    const AvroType *items = type->kind == AVRO_KIND_ARRAY ? type->members->type : NULL;
    const char *name = items && is_map_entry(items) ? "map" : names[type->kind];
    if (type->kind == AVRO_KIND_INT && property(type, "connect.type"))
        name = property(type, "connect.type");
    json_t *schema = json_pack("{s:s, s:b}", "type", name, "optional",
                               declared->kind == AVRO_KIND_UNION || type->kind == AVRO_KIND_NULL);
    add_logical_type(schema, type);

    if (type->kind == AVRO_KIND_RECORD) {
        json_object_set_new(schema, "fields", describe_fields(type));
    } else if (type->kind == AVRO_KIND_MAP) {
        json_object_set_new(schema, "keys", json_pack("{s:s}", "type", "string"));
        json_object_set_new(schema, "values", avro_connect_schema(type->members->type));
    } else if (items && is_map_entry(items)) {
        json_object_set_new(schema, "keys", avro_connect_schema(items->members[0].type));
        json_object_set_new(schema, "values", avro_connect_schema(items->members[1].type));
    } else if (items) {
        json_object_set_new(schema, "items", avro_connect_schema(items));
    }
    return schema;
}

static void write_real(double value, AvroKind kind, Buf *out)
{
    bool quoted = !isfinite(value);
    if (quoted)
        buf_put_byte(out, '"');
    value_format(type_of(kind == AVRO_KIND_FLOAT ? TYPE_FLOAT4 : TYPE_FLOAT8), value_float(value),
                 NULL, out);
    if (quoted)
        buf_put_byte(out, '"');
}

static void write_name(Bytes name, Buf *out)
{
    json_text_quote(name, out);
    buf_put_byte(out, ':');
}

static void write_items(AvroIn *in, const AvroType *type, Buf *out)
{
    bool is_map = type->kind == AVRO_KIND_MAP;
    buf_put_byte(out, is_map ? '{' : '[');
    for (uint64_t left = 0, count = 0; avro_next_item(in, &left); count++) {
        if (count)
            buf_put_byte(out, ',');
        if (is_map)
            write_name(avro_take_sized(in), out);
        avro_write_json(in, type->members->type, out);
    }
    buf_put_byte(out, is_map ? '}' : ']');
}

static void write_record(AvroIn *in, const AvroType *type, Buf *out)
{
    bool is_pair = is_map_entry(type);
    buf_put_byte(out, is_pair ? '[' : '{');
    for (size_t i = 0; i < type->count && !in->fault; i++) {
        if (i)
            buf_put_byte(out, ',');
        if (!is_pair)
            write_name(bytes_str(type->members[i].name), out);
        avro_write_json(in, type->members[i].type, out);
    }
    buf_put_byte(out, is_pair ? ']' : '}');
}

void avro_write_json(AvroIn *in, const AvroType *type, Buf *out)
{
    /* Names come from the schema, so one byte of input can make any amount of output. */
    if (out->len > (size_t)AVRO_MAX_JSON_MB << 20)
        avro_fail(in, "it is larger than 256 MB as JSON");
    const AvroMember *member;
    switch (type->kind) {
    case AVRO_KIND_NULL:
        buf_put_str(out, "null");
        break;
    case AVRO_KIND_BOOLEAN:
        buf_put_str(out, avro_take_boolean(in) ? "true" : "false");
        break;
    case AVRO_KIND_INT:
    case AVRO_KIND_LONG:
        value_format(
            type_of(TYPE_INT8),
            value_int(type->kind == AVRO_KIND_INT ? avro_take_int(in) : avro_take_long(in)), NULL,
            out);
        break;
    case AVRO_KIND_FLOAT:
    case AVRO_KIND_DOUBLE:
        write_real(avro_take_real(in, type->kind), type->kind, out);
        break;
    case AVRO_KIND_BYTES:
        write_base64(avro_take_sized(in), out);
        break;
    case AVRO_KIND_FIXED:
        write_base64(avro_take_fixed(in, type->count), out);
        break;
    case AVRO_KIND_STRING:
        json_text_quote(avro_take_sized(in), out);
        break;
    case AVRO_KIND_ENUM:
    case AVRO_KIND_UNION:
        member = avro_take_member(in, type);
        if (member && member->type)
            avro_write_json(in, member->type, out);
        else if (member)
            json_text_quote(bytes_str(member->name), out);
        break;
    case AVRO_KIND_ARRAY:
    case AVRO_KIND_MAP:
        write_items(in, type, out);
        break;
    case AVRO_KIND_RECORD:
        write_record(in, type, out);
        break;
    }
}
