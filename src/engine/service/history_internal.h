/* What the files that keep the schema history share. */
#pragma once

#include "schema_history.h"

#define HISTORY_SOURCE "source"
#define HISTORY_TYPE "type"

/* Returns the member for a source or a type, which is added if need be. It is borrowed. */
json_t *history_entry(json_t *history, const char *kind, Name name);

/* Returns the object's member, which is first set to `empty` if it is absent. Takes over `empty`.
 */
json_t *history_member(json_t *object, const char *key, json_t *empty);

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
