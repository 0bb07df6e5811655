/* Finds the elements of an array by a string, in constant time. A zeroed StringIndex is empty. */
#pragma once

#include "freshet/base/arena.h"

#define NOT_INDEXED SIZE_MAX

typedef struct StringIndex {
    struct StringSlot *slots;
    size_t capacity;
    size_t count;
} StringIndex;

/*
 * Gives `key` that position, unless it has one already. Returns the position that it then has. The
 * key is borrowed.
 */
size_t string_index_add(StringIndex *index, Arena *arena, const char *key, size_t position);

/* Returns the key's position, or NOT_INDEXED. */
size_t string_index_find(const StringIndex *index, const char *key);
