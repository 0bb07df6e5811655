/* Helps to build a discovered table: its warnings, its key and its enums. */
#include "freshet/catalog/discovered_table.h"

#include "freshet/base/hash.h"
#include "freshet/catalog/name.h"
#include "freshet/types/utf8.h"

void discovered_table_warn(Arena *arena, DiscoveredTable *discovered, const char *format, ...)
{
    Buf text = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    *ARENA_PUSH(arena, discovered->warnings, discovered->warning_count) =
        arena_string(arena, buf_bytes(&text));
    buf_free(&text);
}

size_t discovered_table_key_count(const DiscoveredTable *discovered)
{
    size_t count = 0;
    for (size_t i = 0; i < discovered->column_count; i++)
        count += discovered->columns[i].key_ordinal > 0;
    return count;
}

void discovered_table_leave_out(Arena *arena, DiscoveredTable *discovered, DiscoveredColumn *column,
                                const char *reason)
{
    column->type = (TypeUse){ 0 };
    discovered_table_warn(arena, discovered, "column \"%s\" is left out: %s", column->name, reason);
}

void discovered_table_extend_key(Arena *arena, DiscoveredTable *discovered, const char *name)
{
    size_t key_count = discovered_table_key_count(discovered);
    *ARENA_PUSH(arena, discovered->columns, discovered->column_count) = (DiscoveredColumn){
        .name = name, .type.builtin = "text", .key_ordinal = key_count ? key_count + 1 : 0
    };
}

void discovered_labels_add(Buf *labels, Bytes label)
{
    buf_put_str(labels, labels->len ? ", '" : "'");
    for (size_t i = 0; i < label.len; i++) {
        if (label.data[i] == '\'')
            buf_put_byte(labels, '\'');
        buf_put_byte(labels, label.data[i]);
    }
    buf_put_byte(labels, '\'');
}

DiscoveredType *discovered_enum_new(Arena *arena, Name table, const char *column, Bytes labels)
{
    const char *name = arena_printf(arena, "%s_%s_enum", table.name, column);
    Bytes whole = bytes_str(name), start = whole;
    if (whole.len > NAME_MAX_BYTES) {
        for (size_t chars = NAME_MAX_BYTES; start.len > NAME_MAX_BYTES - strlen("_ffffffff");)
            start = utf8_prefix(whole, --chars);
        name = arena_printf(arena, "%.*s_%08x", BYTES_ARGS(start), (unsigned)hash_bytes(whole, 0));
    }
    DiscoveredType *type = ARENA_NEW(arena, DiscoveredType, 1);
    type->name = name_of(arena, table.schema, name);
    type->labels = arena_string(arena, labels);
    return type;
}
