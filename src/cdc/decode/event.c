/* Copies events. */
#include "freshet/cdc/event.h"

static const bool *copy_flags(Arena *arena, const bool *flags, size_t width)
{
    return flags ? arena_memdup(arena, flags, width * sizeof *flags) : NULL;
}

Event event_copy(Arena *arena, const Event *event, size_t width)
{
    Event copy = *event;
    copy.key = arena_copy(arena, event->key);
    copy.row = arena_copy(arena, event->row);
    copy.before = arena_copy(arena, event->before);
    copy.unchanged = copy_flags(arena, event->unchanged, width);
    copy.unavailable = copy_flags(arena, event->unavailable, width);
    copy.defaulted = copy_flags(arena, event->defaulted, width);
    copy.old_defaulted = copy_flags(arena, event->old_defaulted, width);
    copy.kept_nulls = copy_flags(arena, event->kept_nulls, width);
    copy.absent = copy_flags(arena, event->absent, width);
    copy.ambiguous = copy_flags(arena, event->ambiguous, width);
    copy.lacked = copy_flags(arena, event->lacked, width);
    return copy;
}
