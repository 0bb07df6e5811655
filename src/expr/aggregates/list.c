/*
 * Computes the aggregates that list their inputs: string_agg, array_agg and those that build JSON.
 */
#include "aggregate_internal.h"
#include "expr/functions/family.h"
#include "freshet/types/array.h"
#include "freshet/types/json.h"

/* PostgreSQL's limit on any value. */
enum { RESULT_MAX_BYTES = (1 << 30) - 1 };

/*
 * Fails for a result above the limit. Callers first pass a lower bound of the size, before they
 * allocate.
 */
static bool check_size(__int128 bytes, Error *err)
{
    return bytes <= RESULT_MAX_BYTES ||
           error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                     "result of an aggregate exceeds the maximum allowed (%d bytes)",
                     RESULT_MAX_BYTES);
}

/*
 * Returns the total length of the first `arg_count` arguments, plus `overhead` bytes for each row.
 */
static __int128 input_bytes(const AggregateInputList *in, size_t arg_count, int overhead)
{
    __int128 total = 0;
    for (const AggregateInput *input = in->inputs; input < in->inputs + in->count; input++) {
        __int128 row = overhead;
        for (size_t i = 0; i < arg_count; i++)
            row += input->args[i].null ? 0 : input->args[i].len;
        total += row * input->weight;
    }
    return total;
}

/* Each row's delimiter goes before its value, except the first row's. */
bool collect_string(const AggregateInputList *in, Value *out, Error *err)
{
    size_t skipped = in->inputs[0].args[1].null ? 0 : in->inputs[0].args[1].len;
    __int128 len = input_bytes(in, 2, 0) - skipped;
    if (!check_size(len, err))
        return false;
    uint8_t *text = arena_alloc(in->arena, (size_t)len), *end = text;
    for (size_t i = 0; i < in->count; i++) {
        Value value = in->inputs[i].args[0], delimiter = in->inputs[i].args[1];
        bool has_delimiter = !delimiter.null && delimiter.len;
        for (int64_t copy = 0; copy < in->inputs[i].weight && (has_delimiter || value.len);
             copy++) {
            if (has_delimiter && (i || copy))
                end = mempcpy(end, delimiter.data, delimiter.len);
            if (value.len)
                end = mempcpy(end, value.data, value.len);
        }
    }
    return result_bytes(out, bytes_of(text, (size_t)len));
}

static bool check_stackable(Value array, const ArrayShape *shape, const ArrayShape *first,
                            Error *err)
{
    if (array.null)
        return error_set(err, SQLSTATE_NULL_NOT_ALLOWED, "cannot accumulate null arrays");
    if (first->dims == 0)
        return error_set(err, SQLSTATE_ARRAY_SUBSCRIPT, "cannot accumulate empty arrays");
    return array_shape_equal(shape, first) ||
           error_set(err, SQLSTATE_ARRAY_SUBSCRIPT,
                     "cannot accumulate arrays of different dimensionality");
}

/* Arrays of one shape become an array of one more dimension. */
static bool stack_arrays(const AggregateInputList *in, size_t rows, Buf *scratch, Value *out,
                         Error *err)
{
    ArrayShape first = array_read(in->types[0], in->inputs[0].args[0]).shape;
    ArrayBuilder builder = array_builder(in->types[0], scratch);
    for (const AggregateInput *input = in->inputs; input < in->inputs + in->count; input++) {
        ArrayReader reader = array_read(in->types[0], input->args[0]);
        if (!check_stackable(input->args[0], &reader.shape, &first, err))
            return false;
        for (int64_t copy = 0; copy < input->weight; copy++)
            array_add_all(&builder, &reader);
    }
    return array_shape_stack(&first, rows, err) &&
           array_finish_shaped(&builder, &first, in->arena, out, err);
}

static bool list_elements(const AggregateInputList *in, Buf *scratch, Value *out, Error *err)
{
    ArrayBuilder builder = array_builder(type_array(in->types[0]), scratch);
    for (const AggregateInput *input = in->inputs; input < in->inputs + in->count; input++) {
        for (int64_t copy = 0; copy < input->weight; copy++)
            array_add(&builder, input->args[0]);
    }
    return array_finish(&builder, in->arena, out, err);
}

bool check_list_length(__int128 length, Error *err)
{
    ArrayShape list = { .dims = 1, .length = { (int32_t)MIN(length, INT32_MAX - 1) } };
    return array_shape_check(&list, err);
}

bool collect_array(const AggregateInputList *in, Value *out, Error *err)
{
    __int128 rows = input_bytes(in, 0, 1);
    if (!check_list_length(rows, err) || !check_size(input_bytes(in, 1, 1), err))
        return false;
    Buf scratch = { 0 };
    bool ok = type_is_array(in->types[0].id) ? stack_arrays(in, (size_t)rows, &scratch, out, err)
                                             : list_elements(in, &scratch, out, err);
    buf_free(&scratch);
    return ok;
}

/* An object's rows are a key and a value. JSON takes at least two bytes for a row. */
static bool collect_json_as(TypeId type, bool object, const AggregateInputList *in, Value *out,
                            Error *err)
{
    JsonBuilder builder = { .type = type, .object = object, .aggregate = true, .zone = in->zone };
    bool ok = check_size(input_bytes(in, 1 + object, 2), err);
    for (const AggregateInput *input = in->inputs; ok && input < in->inputs + in->count; input++) {
        for (int64_t copy = 0; ok && copy < input->weight; copy++)
            ok = (!object || json_builder_key(&builder, in->types[0], input->args[0], err)) &&
                 json_builder_add(&builder, in->types[object], input->args[object], err) &&
                 check_size(builder.writer.out.len, err);
    }
    ok = ok && json_builder_finish(&builder, in->arena, out, err);
    json_builder_free(&builder);
    return ok;
}

bool collect_json_array(const AggregateInputList *in, Value *out, Error *err)
{
    return collect_json_as(TYPE_JSON, false, in, out, err);
}

bool collect_json_object(const AggregateInputList *in, Value *out, Error *err)
{
    return collect_json_as(TYPE_JSON, true, in, out, err);
}

bool collect_jsonb_array(const AggregateInputList *in, Value *out, Error *err)
{
    return collect_json_as(TYPE_JSONB, false, in, out, err);
}

bool collect_jsonb_object(const AggregateInputList *in, Value *out, Error *err)
{
    return collect_json_as(TYPE_JSONB, true, in, out, err);
}
