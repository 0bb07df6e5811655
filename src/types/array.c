/*
 * Builds, reads and compares arrays, and writes their binary form.
 *
 * A value is one byte for the number of dimensions, then a length and a lower bound for each
 * dimension as INT, and then the exact forms of the elements. See stored.h for both encodings.
 */
#include "freshet/types/array.h"

#include <assert.h>
#include <inttypes.h>

#include "freshet/types/row.h"
#include "stored.h"

size_t array_shape_count(const ArrayShape *shape)
{
    size_t count = shape->dims > 0;
    for (int i = 0; i < shape->dims; i++)
        count = MIN(count * (uint32_t)shape->length[i], (size_t)ARRAY_MAX_ELEMENTS + 1);
    return count;
}

static int compare_shapes(const ArrayShape *a, const ArrayShape *b)
{
    int order = THREE_WAY(a->dims, b->dims);
    for (int i = 0; i < a->dims && order == 0; i++)
        order = THREE_WAY(a->length[i], b->length[i]);
    for (int i = 0; i < a->dims && order == 0; i++)
        order = THREE_WAY(a->lower[i], b->lower[i]);
    return order;
}

bool array_shape_equal(const ArrayShape *a, const ArrayShape *b)
{
    return compare_shapes(a, b) == 0;
}

static bool fail_size(int limit, Error *err)
{
    return error_set(err, SQLSTATE_LIMIT_EXCEEDED, "array size exceeds the maximum allowed (%d)",
                     limit);
}

bool array_check_bytes(size_t element_bytes, Error *err)
{
    return element_bytes <= ARRAY_MAX_BYTES || fail_size(ARRAY_MAX_BYTES, err);
}

bool array_check_dims(int64_t dims, Error *err)
{
    return dims <= ARRAY_MAX_DIMS ||
           error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                     "number of array dimensions (%" PRId64 ") exceeds the maximum allowed (%d)",
                     dims, ARRAY_MAX_DIMS);
}

bool array_shape_check(const ArrayShape *shape, Error *err)
{
    bool negative = false;
    for (int i = 0; i < shape->dims; i++)
        negative |= shape->length[i] < 0;
    if (negative || array_shape_count(shape) > ARRAY_MAX_ELEMENTS)
        return fail_size(ARRAY_MAX_ELEMENTS, err);
    for (int i = 0; i < shape->dims; i++) {
        if ((int64_t)shape->lower[i] + shape->length[i] > INT32_MAX)
            return error_set(err, SQLSTATE_LIMIT_EXCEEDED, "array lower bound is too large: %d",
                             shape->lower[i]);
    }
    return true;
}

bool array_shape_stack(ArrayShape *shape, size_t count, Error *err)
{
    if (!array_check_dims(shape->dims + 1, err))
        return false;
    for (int i = shape->dims++; i > 0; i--) {
        shape->length[i] = shape->length[i - 1];
        shape->lower[i] = shape->lower[i - 1];
    }
    shape->length[0] = (int32_t)MIN(count, (size_t)INT32_MAX);
    shape->lower[0] = 1;
    return array_shape_check(shape, err);
}

ArrayReader array_read(Type type, Value array)
{
    ArrayReader reader = { .element = type_element(type), .rest = value_bytes(array) };
    Bytes *in = &reader.rest;
    reader.shape.dims = take_byte(in);
    for (int i = 0; i < reader.shape.dims; i++) {
        reader.shape.length[i] = (int32_t)stored_finish_int(take_byte(in), in);
        reader.shape.lower[i] = (int32_t)stored_finish_int(take_byte(in), in);
    }
    reader.count = array_shape_count(&reader.shape);
    return reader;
}

bool array_next(ArrayReader *reader, Value *element)
{
    if (reader->rest.len == 0)
        return false;
    *element = value_decode(reader->element, &reader->rest);
    return true;
}

void array_skip(ArrayReader *reader, size_t count)
{
    Value ignored;
    while (count > 0 && array_next(reader, &ignored))
        count--;
}

ArrayBuilder array_builder(Type type, Buf *scratch)
{
    scratch->len = 0;
    return (ArrayBuilder){ .element = type_element(type), .elements = scratch };
}

/* An array that is already too large stops growing. array_finish then reports the error. */
void array_add(ArrayBuilder *builder, Value element)
{
    builder->count++;
    if (builder->elements->len <= ARRAY_MAX_BYTES)
        value_encode(builder->element, element, builder->elements);
}

void array_add_all(ArrayBuilder *builder, const ArrayReader *reader)
{
    builder->count += reader->count;
    if (builder->elements->len <= ARRAY_MAX_BYTES)
        buf_put_bytes(builder->elements, reader->rest);
}

bool array_add_copies(ArrayBuilder *builder, Value element, size_t count, Error *err)
{
    if (count == 0)
        return true;
    size_t start = builder->elements->len;
    array_add(builder, element);
    if (!array_check_bytes((builder->elements->len - start) * count, err))
        return false;
    while (--count > 0)
        array_add(builder, element);
    return true;
}

Value array_empty(void)
{
    static const uint8_t no_dims = 0;
    return value_of_bytes(bytes_of(&no_dims, 1));
}

bool array_finish_shaped(const ArrayBuilder *builder, const ArrayShape *shape, Arena *arena,
                         Value *out, Error *err)
{
    if (!array_shape_check(shape, err))
        return false;
    assert(array_shape_count(shape) == builder->count);
    Buf *buf = builder->elements;
    size_t elements_len = buf->len;
    if (!array_check_bytes(elements_len, err))
        return false;
    if (builder->count == 0) {
        *out = array_empty();
        return true;
    }

    /* The shape is written after the elements, and the copy puts it first. */
    buf_put_byte(buf, (uint8_t)shape->dims);
    for (int i = 0; i < shape->dims; i++) {
        stored_put_int(buf, shape->length[i]);
        stored_put_int(buf, shape->lower[i]);
    }
    size_t shape_len = buf->len - elements_len;
    uint8_t *data = arena_alloc(arena, buf->len);
    memcpy(data, buf->data + elements_len, shape_len);
    memcpy(data + shape_len, buf->data, elements_len);
    *out = value_of_bytes(bytes_of(data, buf->len));
    buf->len = elements_len;
    return true;
}

bool array_finish(const ArrayBuilder *builder, Arena *arena, Value *out, Error *err)
{
    ArrayShape shape = { 0 };
    return array_shape_stack(&shape, builder->count, err) &&
           array_finish_shaped(builder, &shape, arena, out, err);
}

/*
 * Compares the elements, with NULL sorting last. If those tie, compares the counts and then the
 * shapes.
 */
int array_compare(Type type, Value a, Value b)
{
    ArrayReader left = array_read(type, a);
    ArrayReader right = array_read(type, b);
    while (array_next(&left, &a) && array_next(&right, &b)) {
        int order = a.null || b.null ? a.null - b.null : value_compare(left.element, a, b);
        if (order != 0)
            return order;
    }
    if (left.count != right.count)
        return THREE_WAY(left.count, right.count);
    return compare_shapes(&left.shape, &right.shape);
}

void array_key(Type type, Value array, bool ordered, Buf *out)
{
    ArrayReader in = array_read(type, array);
    for (Value element; array_next(&in, &element);)
        key_put(in.element, element, ordered, out);
    buf_put_byte(out, 0);
    buf_put_byte(out, (uint8_t)in.shape.dims);
    for (int i = 0; i < in.shape.dims; i++)
        stored_put_int(out, in.shape.length[i]);
    for (int i = 0; i < in.shape.dims; i++)
        stored_put_int(out, in.shape.lower[i]);
}

static void array_send(Type type, Value array, Buf *out)
{
    ArrayReader in = array_read(type, array);
    buf_put_be32(out, (uint32_t)in.shape.dims);
    size_t has_null_at = out->len;
    buf_put_be32(out, false);
    buf_put_be32(out, type_oid(in.element.id));
    for (int i = 0; i < in.shape.dims; i++) {
        buf_put_be32(out, (uint32_t)in.shape.length[i]);
        buf_put_be32(out, (uint32_t)in.shape.lower[i]);
    }
    for (Value element; array_next(&in, &element);) {
        size_t length_at = out->len;
        buf_put_be32(out, UINT32_MAX);
        if (element.null) {
            buf_patch_be32(out, has_null_at, true);
            continue;
        }
        value_send(in.element, element, out);
        buf_patch_be32(out, length_at, (uint32_t)(out->len - length_at - sizeof(uint32_t)));
    }
}

static bool array_has_multiple_representations(Type type)
{
    return type_has_multiple_representations(type_element(type));
}

static bool array_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                               Error *err)
{
    Buf scratch = { 0 };
    ArrayBuilder builder = array_builder(type, &scratch);
    ArrayReader in = array_read(type, *value);
    bool ok = true;
    for (Value element; ok && array_next(&in, &element);) {
        ok = value_apply_typmod(in.element, explicit_cast, arena, &element, err);
        array_add(&builder, ok ? element : VALUE_NULL);
    }
    ok = ok && array_finish_shaped(&builder, &in.shape, arena, value, err);
    buf_free(&scratch);
    return ok;
}

const TypeClass array_class = {
    .storage = STORAGE_ARRAY,
    .parse = array_parse,
    .format = array_format,
    .send = array_send,
    .has_multiple_representations = array_has_multiple_representations,
    .apply_typmod = array_apply_typmod,
};
