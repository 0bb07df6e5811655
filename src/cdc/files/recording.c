/* Writes and parses the heading, the messages and the rows of a recording. */
#include "freshet/cdc/recording.h"

#include "cdc/avro/to_json.h"
#include "freshet/base/json_text.h"
#include "freshet/cdc/schema_registry.h"
#include "freshet/types/row.h"

static void put_line(json_t *value, Buf *out)
{
    json_put(out, value, JSON_COMPACT);
    buf_put_byte(out, '\n');
    json_decref(value);
}

static json_t *list_offsets(const Offsets *offsets)
{
    json_t *list = json_array();
    for (size_t i = 0; i < offsets->count; i++)
        json_array_append_new(list, json_integer(MAX(offsets->next[i], 0)));
    return list;
}

void coverage_free(Coverage *coverage)
{
    partition_map_free(&coverage->partitions);
    offsets_free(&coverage->from);
    offsets_free(&coverage->until);
}

void recording_put_heading(const SourceDef *source, const Coverage *coverage, Buf *out)
{
    json_t *heading = json_pack("{si ss so sI}", "freshet_recording", RECORDING_VERSION, "topic",
                                source->topic, "until", list_offsets(&coverage->until),
                                "read_at_ms", (json_int_t)coverage->time_ms);
    if (coverage->partitions.is_set) {
        Arena arena = { 0 };
        json_object_set_new(heading, "partitions",
                            json_text(partition_map_format(&coverage->partitions, &arena)));
        arena_free(&arena);
    }
    if (coverage->from.count) {
        json_object_update_new(heading,
                               json_pack("{so sb sb sI sb}", "from", list_offsets(&coverage->from),
                                         "cut_short", coverage->is_cut_short, "compacted",
                                         coverage->is_compacted, "delete_retention_ms",
                                         (json_int_t)coverage->delete_retention_ms, "bootstrapped",
                                         coverage->is_bootstrapped));
    } else {
        json_t *names = json_array();
        for (size_t i = 0; i < source->schema.count; i++)
            json_array_append_new(names, json_text(source->schema.columns[i].name));
        json_object_set_new(heading, "columns", names);
    }
    put_line(heading, out);
}

static void put_raw(Bytes bytes, Buf *out)
{
    buf_put_byte(out, '"');
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t byte = bytes.data[i];
        if (byte < ' ')
            buf_printf(out, "\\u%04x", byte);
        else if (byte == '"' || byte == '\\')
            buf_printf(out, "\\%c", byte);
        else
            buf_put_byte(out, byte);
    }
    buf_put_byte(out, '"');
}

static bool convert_to_json(const AvroDatum *datum, Buf *out, Error *err)
{
    json_t *schema = avro_connect_schema(datum->schema->root);
    AvroIn in = avro_in(datum->body);
    out->len = 0;
    buf_put_str(out, "{\"schema\":");
    json_put(out, schema, JSON_COMPACT);
    buf_put_str(out, ",\"payload\":");
    avro_write_json(&in, datum->schema->root, out);
    buf_put_byte(out, '}');
    json_decref(schema);
    return avro_finish(&in, err);
}

static bool put_part(AvroFramer *framer, const Message *message, MessagePart part, Buf *out,
                     Error *err)
{
    Bytes raw = part == MESSAGE_KEY ? message->key : message->value;
    Buf json = { 0 };
    AvroDatum datum;
    bool is_avro = raw.len && avro_unframe(framer, message, part, &datum, err) && datum.schema &&
                   (convert_to_json(&datum, &json, err) ||
                    (avro_unframe_uncached(framer, message, part, &datum, err) && datum.schema &&
                     convert_to_json(&datum, &json, err)));
    if (raw.len)
        put_raw(is_avro ? buf_bytes(&json) : raw, out);
    else
        buf_put_str(out, "null");
    buf_free(&json);
    if (!is_avro && registry_is_awaited(err))
        return false;
    error_clear(err);
    return true;
}

static bool names_schema(Bytes header)
{
    return bytes_starts_with(header, bytes_str("apicurio.")) ||
           bytes_equal(header, bytes_str("__key_schema_id")) ||
           bytes_equal(header, bytes_str("__value_schema_id"));
}

bool recording_put_message(AvroFramer *framer, const Message *message, Buf *out, Error *err)
{
    buf_put_byte(out, '{');
    if (message->topic)
        buf_printf(out, "\"topic\":\"%s\",", message->topic);
    buf_printf(out, "\"partition\":%d,\"offset\":%lld,\"ts\":%lld,\"headers\":[",
               message->topic ? message->topic_partition : message->partition,
               (long long)message->offset, (long long)message_time_ms(message));
    Header header;
    for (size_t i = 0, count = 0; message_header_at(message, i, &header); i++) {
        if (names_schema(header.name))
            continue;
        buf_put_str(out, count++ ? "," : "");
        put_raw(header.name, out);
        buf_put_byte(out, ',');
        put_raw(header.value, out);
    }
    buf_put_str(out, "],\"key\":");
    if (!put_part(framer, message, MESSAGE_KEY, out, err))
        return false;
    buf_put_str(out, ",\"payload\":");
    bool ok = put_part(framer, message, MESSAGE_VALUE, out, err);
    buf_put_str(out, "}\n");
    return ok;
}

void recording_put_row(const Schema *schema, const Value *row, Buf *out)
{
    json_t *cells = json_array();
    Buf text = { 0 };
    for (size_t i = 0; i < schema->count; i++) {
        text.len = 0;
        if (!row[i].null)
            value_format(schema->columns[i].type, row[i], NULL, &text);
        json_array_append_new(cells, json_text(row[i].null ? NULL : buf_str(&text)));
    }
    buf_free(&text);
    put_line(cells, out);
}

json_t *recording_read_heading(Bytes line, Error *err)
{
    json_t *heading = json_loadb((const char *)line.data, line.len, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(heading, "freshet_recording"));
    if (version >= 1 && version <= RECORDING_VERSION)
        return heading;
    json_decref(heading);
    if (version < 1)
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "the recording's first line is damaged");
    else
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "the recording has format version %lld, and this Freshet knows only up to %d",
                   (long long)version, RECORDING_VERSION);
    return NULL;
}

static void read_offsets(const json_t *list, Offsets *out)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        offsets_set(out, i, json_integer_value(json_array_get(list, i)));
}

bool recording_read_coverage(const json_t *heading, Coverage *out, Error *err)
{
    *out = (Coverage){
        .time_ms = json_integer_value(json_object_get(heading, "read_at_ms")),
        .is_cut_short = json_is_true(json_object_get(heading, "cut_short")),
        .is_compacted = json_is_true(json_object_get(heading, "compacted")),
        .delete_retention_ms = json_integer_value(json_object_get(heading, "delete_retention_ms")),
        .is_bootstrapped = json_is_true(json_object_get(heading, "bootstrapped")),
    };
    read_offsets(json_object_get(heading, "from"), &out->from);
    read_offsets(json_object_get(heading, "until"), &out->until);
    const char *partitions = json_text_at(heading, "partitions", NULL);
    if (!partitions)
        out->partitions = partition_map_of_topic(json_text_at(heading, "topic", NULL));
    return !partitions || partition_map_parse(partitions, &out->partitions) ||
           error_set(err, SQLSTATE_DATA_EXCEPTION, "the recording's first line is damaged");
}

static bool read_cell(const Column *column, const json_t *names, const json_t *cells, Arena *arena,
                      Value *out, Error *err)
{
    const json_t *cell = NULL;
    for (size_t i = 0; !cell && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        cell = name && strcmp(name, column->name) == 0 ? json_array_get(cells, i) : NULL;
    }
    *out = (Value){ .null = true };
    if (json_is_null(cell) && column->nullable)
        return true;
    bool ok = json_is_string(cell)
                  ? value_parse(column->type, arena_copy(arena, bytes_str(json_string_value(cell))),
                                NULL, arena, out, err) &&
                        value_apply_typmod(column->type, false, arena, out, err)
                  : error_set(err, SQLSTATE_DATA_EXCEPTION, "the row has no text for it");
    if (!ok)
        error_context(err, "column \"%s\"", column->name);
    return ok;
}

bool recording_read_row(const SourceDef *source, const json_t *heading, Bytes line, Arena *arena,
                        Event *out, Error *err)
{
    const Schema *schema = &source->schema;
    json_t *cells = json_loadb((const char *)line.data, line.len, 0, NULL);
    Value *row = ARENA_NEW(arena, Value, schema->count);
    bool ok = true;
    for (size_t i = 0; ok && i < schema->count; i++)
        ok = read_cell(&schema->columns[i], json_object_get(heading, "columns"), cells, arena,
                       &row[i], err);
    json_decref(cells);
    if (!ok)
        return false;
    Buf bytes = { 0 };
    for (size_t i = 0; i < source->key_count; i++)
        key_encode(type_for_identity(schema->columns[source->key[i]].type), row[source->key[i]],
                   &bytes);
    size_t key_len = bytes.len;
    row_encode(schema, row, &bytes);
    *out = (Event){ .op = EVENT_INSERT,
                    .snapshot = SNAPSHOT_LOADED,
                    .row = arena_copy(arena, buf_bytes(&bytes)) };
    out->key = take_bytes(&out->row, key_len);
    buf_free(&bytes);
    return true;
}
