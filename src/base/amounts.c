/* Chooses a unit for a size or a duration. */
#include "freshet/base/amounts.h"

const char *size_text(Arena *arena, double bytes)
{
    static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return arena_printf(arena, "%.*f %s", unit && bytes < 10, bytes, units[unit]);
}

const char *duration_text(Arena *arena, double ms)
{
    long long seconds = (long long)(ms / 1000);
    if (seconds < 1)
        return arena_printf(arena, "%.0f ms", ms);
    if (seconds < 60)
        return arena_printf(arena, "%.3g s", ms / 1000);
    if (seconds < 3600)
        return arena_printf(arena, "%lld min %lld s", seconds / 60, seconds % 60);
    return arena_printf(arena, "%lld h %lld min", seconds / 3600, seconds / 60 % 60);
}
