/* Adds warnings to a discovered table, and counts its key columns. */
#include "freshet/catalog/discovered_table.h"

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
