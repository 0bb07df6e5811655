/* Adds warnings to a discovered table, and counts its key columns. */
#include "freshet/catalog/sketch.h"

void sketch_warn(Arena *arena, Sketch *sketch, const char *format, ...)
{
    Buf text = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    *ARENA_PUSH(arena, sketch->warnings, sketch->warning_count) =
        arena_string(arena, buf_bytes(&text));
    buf_free(&text);
}

size_t sketch_key_count(const Sketch *sketch)
{
    size_t count = 0;
    for (size_t i = 0; i < sketch->column_count; i++)
        count += sketch->columns[i].key_place > 0;
    return count;
}
