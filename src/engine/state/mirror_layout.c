/* Makes, encodes and decodes layouts. A type is stored by its oid, which never changes. */
#include "mirror_layout.h"

#include "freshet/catalog/column_history.h"
#include "freshet/types/named.h"
#include "state_directory.h"

static LayoutColumn column_of(const SourceDef *source, size_t index)
{
    const Column *column = &source->schema.columns[index];
    ColumnOptions options = source_column_options(source, index);
    const NamedType *named = type_definition(column->type);
    bool is_encoded = options.encoding != ENCODING_SIGNED;
    return (LayoutColumn){
        .name = column->name,
        .first_name = source_column_first_name(source, index),
        .generation = source_column_history(source, index).generation,
        .type = { .id = column->type.id, .mod = column->type.mod },
        .nullable = column->nullable,
        .is_added = source_column_history(source, index).is_added,
        .default_hash = options.sent_default ? hash_bytes(bytes_str(options.sent_default), 0) : 0,
        .origin = options.origin,
        .encoding = is_encoded ? (uint64_t)options.bit_length << 8 | options.encoding : 0,
        .type_name = { .schema = named && named->kind == NAMED_ENUM ? named->schema : "",
                       .name = named ? named->name : "" },
        .labels = named ? named->labels : NULL,
        .label_count = named ? named->label_count : 0,
        .rename_count = named ? named->rename_count : 0,
    };
}

MirrorLayout mirror_layout_of(Arena *arena, const SourceDef *source)
{
    MirrorLayout layout = { .id = random_u64(),
                            .topic = source->topic,
                            .modes_hash = source_modes_hash(source),
                            .columns = ARENA_NEW(arena, LayoutColumn, source->schema.count),
                            .column_count = source->schema.count,
                            .key = source->key,
                            .key_count = source->key_count };
    for (size_t i = 0; i < layout.column_count; i++)
        layout.columns[i] = column_of(source, i);
    return layout;
}

static void encode_column(const LayoutColumn *column, Buf *out)
{
    buf_put_sized(out, bytes_str(column->name));
    buf_put_sized(out, bytes_str(column->first_name));
    buf_put_varint(out, column->generation);
    buf_put_varint(out, type_oid(ELEMENT_OF(column->type.id)));
    buf_put_byte(out, type_is_array(column->type.id));
    buf_put_signed(out, column->type.mod);
    buf_put_byte(out, column->nullable);
    buf_put_byte(out, column->is_added);
    buf_put_varint(out, column->default_hash);
    buf_put_byte(out, column->origin);
    buf_put_varint(out, column->encoding);
    buf_put_sized(out, bytes_str(column->type_name.schema));
    buf_put_sized(out, bytes_str(column->type_name.name));
    buf_put_varint(out, column->label_count);
    for (size_t i = 0; i < column->label_count; i++)
        buf_put_sized(out, bytes_str(column->labels[i]));
    buf_put_varint(out, column->rename_count);
    buf_put_byte(out, column->is_unread);
}

Bytes mirror_layout_encode(Arena *arena, const MirrorLayout *layout)
{
    Buf out = { 0 };
    buf_put_be64(&out, layout->id);
    buf_put_varint(&out, layout->conversion_count);
    buf_put_sized(&out, bytes_str(layout->topic));
    buf_put_be64(&out, layout->modes_hash);
    buf_put_varint(&out, layout->key_count);
    for (size_t i = 0; i < layout->key_count; i++)
        buf_put_varint(&out, layout->key[i]);
    buf_put_varint(&out, layout->column_count);
    for (size_t i = 0; i < layout->column_count; i++)
        encode_column(&layout->columns[i], &out);
    Bytes note = arena_copy(arena, buf_bytes(&out));
    buf_free(&out);
    return note;
}

bool mirror_layout_is_same(const SourceDef *a, const SourceDef *b)
{
    Arena arena = { 0 };
    MirrorLayout first = mirror_layout_of(&arena, a), second = mirror_layout_of(&arena, b);
    second.id = first.id;
    bool same =
        bytes_equal(mirror_layout_encode(&arena, &first), mirror_layout_encode(&arena, &second));
    arena_free(&arena);
    return same;
}

static TypeId take_type_id(Bytes *in)
{
    uint64_t oid = take_varint(in);
    TypeId id = TYPE_COUNT - 1;
    while (id > TYPE_UNKNOWN && type_oid(id) != oid)
        id--;
    return take_byte(in) ? ARRAY_OF(id) : id;
}

static LayoutColumn decode_column(Arena *arena, Bytes *in)
{
    LayoutColumn column = { .name = arena_string(arena, take_sized(in)) };
    column.first_name = arena_string(arena, take_sized(in));
    column.generation = (uint32_t)take_varint(in);
    column.type.id = take_type_id(in);
    column.type.mod = (int32_t)take_signed(in);
    column.nullable = take_byte(in);
    column.is_added = take_byte(in);
    column.default_hash = take_varint(in);
    column.origin = take_byte(in);
    column.encoding = take_varint(in);
    column.type_name.schema = arena_string(arena, take_sized(in));
    column.type_name.name = arena_string(arena, take_sized(in));
    const char **labels = NULL;
    for (uint64_t left = take_varint(in); left && in->len; left--)
        *ARENA_PUSH(arena, labels, column.label_count) = arena_string(arena, take_sized(in));
    column.labels = labels;
    column.rename_count = take_varint(in);
    column.is_unread = take_byte(in);
    return column;
}

MirrorLayout mirror_layout_decode(Arena *arena, Bytes note)
{
    MirrorLayout layout = { .id = take_be64(&note) };
    layout.conversion_count = take_varint(&note);
    layout.topic = arena_string(arena, take_sized(&note));
    layout.modes_hash = take_be64(&note);
    for (uint64_t left = take_varint(&note); left && note.len; left--)
        *ARENA_PUSH(arena, layout.key, layout.key_count) = take_varint(&note);
    for (uint64_t left = take_varint(&note); left && note.len; left--)
        *ARENA_PUSH(arena, layout.columns, layout.column_count) = decode_column(arena, &note);
    return layout;
}

Bytes mirror_layout_note(Store *store, const char *prefix)
{
    Bytes note;
    return state_get_note(store, prefix, LAYOUT_NOTE, &note) ? note : (Bytes){ 0 };
}

void mirror_layout_save(Store *store, const char *prefix, const MirrorLayout *layout)
{
    Arena arena = { 0 };
    Bytes note = mirror_layout_encode(&arena, layout);
    if (!bytes_equal(note, mirror_layout_note(store, prefix)))
        state_put_note(store, prefix, LAYOUT_NOTE, note);
    arena_free(&arena);
}
