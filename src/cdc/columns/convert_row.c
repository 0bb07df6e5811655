/* Converts the values of a stored row to their new columns. */
#include "convert_row.h"

#include "freshet/types/array.h"
#include "freshet/types/row.h"

typedef struct Recast {
    const ColumnConversion *column;
    Type from, to;
    Arena *arena;
} Recast;

static bool recast_scalar(const Recast *recast, Value *value)
{
    Buf printed = { 0 };
    value_format(type_element(recast->from), *value, NULL, &printed);
    Bytes text = arena_copy(recast->arena, buf_bytes(&printed));
    buf_free(&printed);
    for (size_t i = 0; i < recast->column->rename_count; i++) {
        if (bytes_equal(text, bytes_str(recast->column->renames[i].from)))
            text = bytes_str(recast->column->renames[i].to);
    }
    Error ignored = { 0 };
    bool ok = value_parse(type_element(recast->to), text, NULL, recast->arena, value, &ignored);
    error_clear(&ignored);
    return ok;
}

static bool recast_array(const Recast *recast, Value *value)
{
    Buf scratch = { 0 };
    ArrayReader reader = array_read(recast->from, *value);
    ArrayBuilder builder = array_builder(recast->to, &scratch);
    bool ok = true;
    for (Value element; ok && array_next(&reader, &element);) {
        if ((ok = element.null || recast_scalar(recast, &element)))
            array_add(&builder, element);
    }
    Error ignored = { 0 };
    ok = ok && array_finish_shaped(&builder, &reader.shape, recast->arena, value, &ignored);
    error_clear(&ignored);
    buf_free(&scratch);
    return ok;
}

Value *convert_values(const MirrorConversion *conversion, Bytes row, Arena *arena)
{
    const Schema *schema = &conversion->source->schema;
    Value *old = ARENA_NEW(arena, Value, conversion->old.count);
    Value *values = ARENA_NEW(arena, Value, schema->count);
    row_decode(&conversion->old, row, old);
    for (size_t i = 0; i < schema->count; i++) {
        const ColumnConversion *column = &conversion->columns[i];
        values[i] = column->from == NO_OLD_COLUMN ? column->fill : old[column->from];
        if (values[i].null && column->is_checked && !schema->columns[i].nullable &&
            conversion->old.columns[column->from].nullable)
            return NULL;
        if (values[i].null || !column->is_recast)
            continue;
        Recast recast = { column, conversion->old.columns[column->from].type,
                          schema->columns[i].type, arena };
        if (!(type_is_array(recast.to.id) ? recast_array : recast_scalar)(&recast, &values[i]))
            return NULL;
    }
    return values;
}

static Bytes move_to_arena(Buf *buf, Arena *arena)
{
    Bytes copy = arena_copy(arena, buf_bytes(buf));
    buf_free(buf);
    return copy;
}

Bytes convert_encode_row(const MirrorConversion *conversion, const Value *values, Arena *arena)
{
    Buf row = { 0 };
    row_encode(&conversion->source->schema, values, &row);
    return move_to_arena(&row, arena);
}

Bytes convert_encode_key(const MirrorConversion *conversion, const Value *values, Arena *arena)
{
    const SourceDef *source = conversion->source;
    Buf key = { 0 };
    for (const size_t *column = source->key; column < source->key + source->key_count; column++)
        key_encode(type_for_identity(source->schema.columns[*column].type), values[*column], &key);
    return move_to_arena(&key, arena);
}

Bytes convert_by_column(const MirrorConversion *conversion, Bytes old, size_t size, Arena *arena)
{
    size_t len = old.len ? conversion->source->schema.count * size : 0;
    uint8_t *elements = arena_zalloc(arena, len);
    bool has_any = false;
    for (size_t i = 0; i < len; i++) {
        size_t from = conversion->columns[i / size].from;
        elements[i] = from < old.len / size ? old.data[from * size + i % size] : 0;
        has_any |= elements[i] != 0;
    }
    return bytes_of(elements, has_any ? len : 0);
}
