/* Finds the places where a list of columns or labels differs from an older one. */
#pragma once

#include "freshet/base/arena.h"

#define UNMATCHED SIZE_MAX

/* Which of the old columns or labels each of the new ones is. */
typedef struct Matching {
    size_t *from; /* for each new one: the old one, or UNMATCHED */
    size_t count;
    bool *is_taken; /* for each old one */
    size_t old_count;
} Matching;

Matching matching_new(Arena *arena, size_t count, size_t old_count);

static inline void matching_set(Matching *matching, size_t index, size_t old)
{
    matching->from[index] = old;
    matching->is_taken[old] = true;
}

/* A run of new ones without a match, and the run of old ones whose place it has taken. */
typedef struct Gap {
    size_t first, count;
    size_t old_first, old_count;
} Gap;

/* Moves on to the next gap, and returns false if there is none. Start with a zeroed Gap. */
bool matching_next_gap(const Matching *matching, Gap *gap);
