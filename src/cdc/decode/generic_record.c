/*
 * Reads keys and values with jansson. Avro is first converted to JSON text, so both give the same.
 */
#include "freshet/cdc/generic_record.h"

#include "cdc/avro/to_json.h"

static json_t *load(Bytes text, Error *err)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_error_t failure;
    json_t *json = json_loadb((const char *)text.data, text.len, flags, &failure);
    /* A decimal written as a number can have any number of digits. */
    if (!json && json_error_code(&failure) == json_error_numeric_overflow)
        json = json_loadb((const char *)text.data, text.len, flags | JSON_DECODE_INT_AS_REAL,
                          &failure);
    if (!json)
        error_fill(err, SQLSTATE_INVALID_TEXT, "invalid JSON at byte %d", failure.position);
    return json;
}

static bool read_avro(const AvroDatum *datum, GenericRecord *out, Error *err)
{
    Buf text = { 0 };
    AvroIn in = avro_in(datum->body);
    avro_write_json(&in, datum->schema->root, &text);
    if (avro_finish(&in, err))
        out->value = load(buf_bytes(&text), err);
    buf_free(&text);
    if (out->value)
        out->schema = avro_connect_schema(datum->schema->root);
    out->is_avro = true;
    return out->value != NULL;
}

static bool read_json(Bytes text, GenericRecord *out, Error *err)
{
    json_t *json = load(text, err);
    json_t *schema = json_object_get(json, "schema"), *payload = json_object_get(json, "payload");
    /* Without schemas, TiCDC still wraps its events. */
    bool wrapped = json_object_size(json) == 1
                       ? json_is_object(payload)
                       : json_object_size(json) == 2 && payload &&
                             (json_is_null(schema) || json_object_get(schema, "type"));
    *out =
        (GenericRecord){ .value = json_incref(wrapped ? payload : json),
                         .schema = wrapped && !json_is_null(schema) ? json_incref(schema) : NULL };
    json_decref(json);
    return out->value != NULL;
}

static bool read_datum(const AvroDatum *datum, GenericRecord *out, Error *err)
{
    if (datum->schema)
        return read_avro(datum, out, err);
    return datum->body.len == 0 || read_json(datum->body, out, err);
}

bool generic_record_read(AvroFramer *framer, const Message *message, MessagePart part,
                         GenericRecord *out, Error *err)
{
    *out = (GenericRecord){ 0 };
    AvroDatum datum;
    if (!avro_unframe(framer, message, part, &datum, err))
        return false;
    if (!read_datum(&datum, out, err) &&
        !(datum.schema && avro_unframe_uncached(framer, message, part, &datum, err) &&
          read_datum(&datum, out, err)))
        return false;
    if (json_is_null(out->value)) {
        json_decref(out->value);
        out->value = NULL;
    }
    return true;
}

void generic_record_free(GenericRecord *generic)
{
    json_decref(generic->value);
    json_decref(generic->schema);
    *generic = (GenericRecord){ 0 };
}
