/* Walks the gaps between the names that two lists share. */
#include "matching.h"

Matching matching_new(Arena *arena, size_t count, size_t old_count)
{
    Matching matching = { ARENA_NEW(arena, size_t, count), count, ARENA_NEW(arena, bool, old_count),
                          old_count };
    for (size_t i = 0; i < count; i++)
        matching.from[i] = UNMATCHED;
    return matching;
}

bool matching_next_gap(const Matching *matching, Gap *gap)
{
    size_t first = gap->first + gap->count;
    while (first < matching->count && matching->from[first] != UNMATCHED)
        first++;
    *gap = (Gap){ .first = first, .old_first = first ? matching->from[first - 1] + 1 : 0 };
    while (first + gap->count < matching->count && matching->from[first + gap->count] == UNMATCHED)
        gap->count++;
    while (gap->old_first + gap->old_count < matching->old_count &&
           !matching->is_taken[gap->old_first + gap->old_count])
        gap->old_count++;
    return gap->count > 0;
}
