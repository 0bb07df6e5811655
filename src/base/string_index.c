/* A hash table with linear probing, which is at most half full. */
#include "freshet/base/string_index.h"

#include "freshet/base/hash.h"

enum { FIRST_CAPACITY = 16 };

typedef struct StringSlot {
    const char *key; /* NULL if the slot is free */
    size_t position;
} StringSlot;

/* The key's slot, or the free one where it belongs. */
static StringSlot *find_slot(const StringIndex *index, const char *key)
{
    for (size_t at = hash_bytes(bytes_str(key), 0);; at++) {
        StringSlot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

static void grow(StringIndex *index, Arena *arena)
{
    StringIndex old = *index;
    index->capacity = old.capacity ? 4 * old.capacity : FIRST_CAPACITY;
    index->slots = ARENA_NEW(arena, StringSlot, index->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key)
            *find_slot(index, old.slots[i].key) = old.slots[i];
    }
}

size_t string_index_add(StringIndex *index, Arena *arena, const char *key, size_t position)
{
    if (2 * index->count >= index->capacity)
        grow(index, arena);
    StringSlot *slot = find_slot(index, key);
    if (!slot->key) {
        *slot = (StringSlot){ key, position };
        index->count++;
    }
    return slot->position;
}

size_t string_index_find(const StringIndex *index, const char *key)
{
    const StringSlot *slot = index->count ? find_slot(index, key) : NULL;
    return slot && slot->key ? slot->position : NOT_INDEXED;
}
