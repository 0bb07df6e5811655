/* Makes json and jsonb from SQL values. */
#include <math.h>

#include "freshet/types/array.h"
#include "freshet/types/json.h"
#include "freshet/types/numeric.h"
#include "json_internal.h"

static bool is_finite_number(TypeId id, Value value)
{
    if (id == TYPE_FLOAT4 || id == TYPE_FLOAT8)
        return isfinite(value.f);
    if (id == TYPE_NUMERIC)
        return numeric_is_finite(value);
    return id == TYPE_INT2 || id == TYPE_INT4 || id == TYPE_INT8;
}

/* Turns "2024-03-10 02:30:00+01" into "2024-03-10T02:30:00+01:00". */
static void timestamp_to_iso8601(bool zoned, Buf *text)
{
    uint8_t *space = memchr(text->data, ' ', text->len);
    if (!space) /* infinite */
        return;
    *space = 'T';
    const char *era = text->data[text->len - 1] == 'C' ? " BC" : "";
    text->len -= strlen(era);
    if (zoned && text->data[text->len - strlen(":00")] != ':')
        buf_put_str(text, ":00");
    buf_put_str(text, era);
}

/* Returns a scalar's text in JSON, without any quotes. The text may be held in `scratch`. */
static Bytes scalar_text(Type type, Value value, const Zone *zone, Buf *scratch)
{
    if (type.id == TYPE_TEXT || type.id == TYPE_VARCHAR)
        return value_bytes(value);
    if (type.id == TYPE_BOOL)
        return bytes_str(value.i ? "true" : "false");
    value_format(type, value, zone, scratch);
    if (type.id == TYPE_TIMESTAMP || type.id == TYPE_TIMESTAMPTZ)
        timestamp_to_iso8601(type.id == TYPE_TIMESTAMPTZ, scratch);
    return buf_bytes(scratch);
}

static void put_scalar(JsonBuilder *builder, Type type, Value value, bool quoted)
{
    Buf scratch = { 0 };
    Bytes text = scalar_text(type, value, builder->zone, &scratch);
    if (builder->type == TYPE_JSONB)
        jsonb_write_scalar(&builder->writer, JSONB_STRING, value_of_bytes(text));
    else if (quoted)
        json_text_quote(text, &builder->writer.out);
    else
        buf_put_bytes(&builder->writer.out, text);
    buf_free(&scratch);
}

static void put_json(JsonBuilder *builder, Type type, Value value)
{
    Buf *out = &builder->writer.out;
    if (value.null)
        buf_put_str(out, "null");
    else if (type.id == TYPE_JSON || type.id == TYPE_JSONB)
        value_format(type, value, NULL, out);
    else
        put_scalar(builder, type, value, type.id != TYPE_BOOL && !is_finite_number(type.id, value));
}

/* Writes a float with all the digits that it prints with. A cast to numeric would keep fewer. */
static bool put_jsonb_float(JsonbWriter *writer, Type type, Value value, Error *err)
{
    Buf text = { 0 };
    value_format(type, value, NULL, &text);
    bool ok = jsonb_write_text(writer, buf_bytes(&text), err);
    buf_free(&text);
    return ok;
}

static bool put_jsonb(JsonBuilder *builder, Type type, Value value, Error *err)
{
    JsonbWriter *writer = &builder->writer;
    if (value.null)
        jsonb_write_scalar(writer, JSONB_NULL, value);
    else if (type.id == TYPE_JSON)
        return jsonb_write_text(writer, value_bytes(value), err);
    else if (type.id == TYPE_JSONB)
        jsonb_write_node(writer, value_bytes(value));
    else if (type.id == TYPE_BOOL)
        jsonb_write_scalar(writer, JSONB_BOOLEAN, value);
    else if (!is_finite_number(type.id, value))
        put_scalar(builder, type, value, true);
    else if (type.id == TYPE_FLOAT4 || type.id == TYPE_FLOAT8)
        return put_jsonb_float(writer, type, value, err);
    else
        jsonb_write_scalar(writer, JSONB_NUMBER,
                           type.id == TYPE_NUMERIC ? value : numeric_small(value.i, 0));
    return true;
}

static bool put_value(JsonBuilder *builder, Type type, Value value, Error *err);

/*
 * Writes the next elements along dimension `dim` as one JSON array. In json, `comma` separates
 * them.
 */
static bool put_dimension(JsonBuilder *builder, ArrayReader *array, int dim, const char *comma,
                          Error *err)
{
    bool text = builder->type == TYPE_JSON;
    if (text)
        buf_put_byte(&builder->writer.out, '[');
    else
        jsonb_write_open(&builder->writer, JSONB_ARRAY);
    for (int32_t i = 0; array->count && i < array->shape.length[dim]; i++) {
        if (text && i > 0)
            buf_put_str(&builder->writer.out, comma);
        Value element;
        if (dim + 1 < array->shape.dims
                ? !put_dimension(builder, array, dim + 1, ",", err)
                : !array_next(array, &element) || !put_value(builder, array->element, element, err))
            return false;
    }
    if (text)
        buf_put_byte(&builder->writer.out, ']');
    return text || jsonb_write_close(&builder->writer, err);
}

static bool put_array(JsonBuilder *builder, Type type, Value value, const char *comma, Error *err)
{
    ArrayReader array = array_read(type, value);
    return put_dimension(builder, &array, 0, comma, err);
}

static bool put_value(JsonBuilder *builder, Type type, Value value, Error *err)
{
    if (type_is_array(type.id) && !value.null)
        return put_array(builder, type, value, ",", err);
    if (builder->type == TYPE_JSON)
        put_json(builder, type, value);
    else if (!put_jsonb(builder, type, value, err))
        return false;
    return builder->writer.out.len <= JSON_MAX_BYTES || json_fail_size(err);
}

/*
 * Putting json inside more json can exceed the limit on nesting, unless the text is too short for
 * that.
 */
static bool check_nesting(JsonBuilder *builder, Error *err)
{
    Bytes text = buf_bytes(&builder->writer.out);
    return builder->type == TYPE_JSONB || text.len <= 2 * (size_t)JSON_MAX_NESTING ||
           json_text_check(text, false, err);
}

bool json_from_value(TypeId to, Type type, Value value, const Zone *zone, Arena *arena, Value *out,
                     Error *err)
{
    JsonBuilder builder = { .type = to, .zone = zone };
    bool written = put_value(&builder, type, value, err) && check_nesting(&builder, err);
    return jsonb_writer_end(&builder.writer, written, arena, out);
}

bool json_from_array_in_lines(Type type, Value array, const Zone *zone, Arena *arena, Value *out,
                              Error *err)
{
    JsonBuilder builder = { .type = TYPE_JSON, .zone = zone };
    bool written = put_array(&builder, type, array, ",\n ", err) && check_nesting(&builder, err);
    return jsonb_writer_end(&builder.writer, written, arena, out);
}

static void put_opening(JsonBuilder *builder)
{
    if (builder->type == TYPE_JSONB)
        jsonb_write_open(&builder->writer, builder->object ? JSONB_OBJECT : JSONB_ARRAY);
    else
        buf_put_str(&builder->writer.out, !builder->object ? "[" : builder->aggregate ? "{ " : "{");
}

static void start_item(JsonBuilder *builder)
{
    if (builder->count == 0)
        put_opening(builder);
    else if (builder->type == TYPE_JSON)
        buf_put_str(&builder->writer.out, builder->object && builder->count % 2 ? " : " : ", ");
    builder->count++;
}

bool json_builder_key(JsonBuilder *builder, Type type, Value key, Error *err)
{
    if (key.null)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "field name must not be null");
    if (type.id == TYPE_JSON || type.id == TYPE_JSONB || type_is_array(type.id))
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "key value must be scalar, not array, composite, or json");
    start_item(builder);
    put_scalar(builder, type, key, true);
    return true;
}

bool json_builder_add(JsonBuilder *builder, Type type, Value value, Error *err)
{
    start_item(builder);
    if (builder->type == TYPE_JSON && builder->aggregate && !builder->object &&
        builder->count > 1 && type_is_array(type.id) && !value.null)
        buf_put_str(&builder->writer.out, "\n ");
    return put_value(builder, type, value, err);
}

bool json_builder_finish(JsonBuilder *builder, Arena *arena, Value *out, Error *err)
{
    JsonbWriter *writer = &builder->writer;
    if (builder->count == 0)
        put_opening(builder);
    if (builder->type == TYPE_JSONB)
        return jsonb_writer_end(writer, jsonb_write_close(writer, err), arena, out);
    buf_put_str(&writer->out, !builder->object ? "]" : builder->aggregate ? " }" : "}");
    return jsonb_writer_end(writer, check_nesting(builder, err), arena, out);
}

void json_builder_free(JsonBuilder *builder)
{
    jsonb_writer_end(&builder->writer, false, NULL, NULL);
}
