/*
 * Encodes and decodes the exact form (see stored.h) of values, of rows, and of the rows of a delta.
 */
#include "freshet/types/row.h"

#include "freshet/types/datetime.h"
#include "freshet/types/delta.h"
#include "freshet/types/numeric.h"
#include "scan.h"
#include "stored.h"

/* These functions run for every event, and compilers would judge them too large to inline. */
#define HOT static inline __attribute__((always_inline))

HOT void put_sized(Buf *out, Value value)
{
    stored_put_int(out, value.len);
    buf_put(out, value.data, value.len);
}

HOT void put_numeric(Buf *out, Value value)
{
    stored_put_int(out, numeric_is_finite(value) ? 4 * value.scale + value.form : -value.form);
    if (value.form == NUMERIC_SMALL)
        stored_put_int(out, value.i);
    else if (numeric_is_finite(value))
        put_sized(out, value);
}

HOT void encode(TypeId id, Value value, Buf *out)
{
    if (value.null) {
        buf_put_byte(out, STORED_NULL);
        return;
    }
    switch (type_classes[id]->storage) {
    case STORAGE_INT:
        stored_put_int(out, value.i);
        break;
    case STORAGE_FLOAT:
        stored_put_float(out, value.f);
        break;
    case STORAGE_NUMERIC:
        put_numeric(out, value);
        break;
    case STORAGE_INTERVAL:
        buf_put_byte(out, STORED_PRESENT);
        buf_put(out, value.data, sizeof(Interval));
        break;
    case STORAGE_TEXT:
    case STORAGE_NAMED:
    case STORAGE_BYTES:
    case STORAGE_ARRAY:
        put_sized(out, value);
        break;
    }
}

HOT Value finish_numeric(int64_t head, Bytes *in)
{
    if (head < 0)
        return (Value){ .form = (uint8_t)-head };
    int64_t number = stored_finish_int(take_byte(in), in);
    Value value = head % 4 == NUMERIC_SMALL ? value_int(number)
                                            : value_of_bytes(take_bytes(in, (size_t)number));
    value.scale = (int16_t)(head / 4);
    value.form = (uint8_t)(head % 4);
    return value;
}

HOT Value decode(TypeId id, Bytes *in)
{
    uint8_t first = take_byte(in);
    if (first == STORED_NULL)
        return VALUE_NULL;
    switch (type_classes[id]->storage) {
    case STORAGE_INT:
        return value_int(stored_finish_int(first, in));
    case STORAGE_FLOAT:
        return stored_finish_float(in);
    case STORAGE_NUMERIC:
        return finish_numeric(stored_finish_int(first, in), in);
    case STORAGE_INTERVAL:
        return value_of_bytes(take_bytes(in, sizeof(Interval)));
    case STORAGE_TEXT:
    case STORAGE_NAMED:
    case STORAGE_BYTES:
    case STORAGE_ARRAY:
        break;
    }
    return value_of_bytes(take_bytes(in, (size_t)stored_finish_int(first, in)));
}

void value_encode(Type type, Value value, Buf *out)
{
    encode(type.id, value, out);
}

Value value_decode(Type type, Bytes *in)
{
    return decode(type.id, in);
}

void row_encode(const Schema *schema, const Value *row, Buf *out)
{
    for (size_t i = 0; i < schema->count; i++)
        encode(schema->columns[i].type.id, row[i], out);
}

void row_decode(const Schema *schema, Bytes encoded, Value *row)
{
    for (size_t i = 0; i < schema->count; i++)
        row[i] = decode(schema->columns[i].type.id, &encoded);
}

void delta_encode(const Delta *delta, const Schema *schema, size_t index, Buf *out)
{
    for (size_t i = 0; i < schema->count; i++)
        encode(schema->columns[i].type.id, delta->columns[i][index], out);
}

void delta_append_encoded(Delta *delta, const Schema *schema, Bytes encoded, int64_t weight)
{
    size_t index = delta->count++;
    delta->weights[index] = weight;
    for (size_t i = 0; i < schema->count; i++)
        delta->columns[i][index] = decode(schema->columns[i].type.id, &encoded);
}

static bool is_plain_in_record(int c)
{
    return !is_space(c) && !strchr("\"\\(),", c);
}

static void put_record_field(Buf *out, Bytes text)
{
    Bytes rest = text;
    if (scan_while(&rest, is_plain_in_record).len && rest.len == 0) {
        buf_put_bytes(out, text);
        return;
    }
    buf_put_byte(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            buf_put_byte(out, text.data[i]);
        buf_put_byte(out, text.data[i]);
    }
    buf_put_byte(out, '"');
}

void row_format(const Schema *schema, const Value *row, const Zone *zone, Buf *out)
{
    Buf field = { 0 };
    buf_put_byte(out, '(');
    for (size_t i = 0; i < schema->count; i++) {
        if (i > 0)
            buf_put_byte(out, ',');
        if (row[i].null)
            continue;
        field.len = 0;
        value_format(schema->columns[i].type, row[i], zone, &field);
        put_record_field(out, buf_bytes(&field));
    }
    buf_put_byte(out, ')');
    buf_free(&field);
}
