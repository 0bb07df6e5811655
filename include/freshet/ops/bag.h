/*
 * A bag is a small sorted multiset of byte strings with weights, encoded as one state value:
 * (weight, length, bytes) for each item. An empty bag has no bytes.
 *
 * Every change copies the whole bag, so it suits only a few items, such as the changes to one key
 * or the representations of one value. Representations are the different forms of equal values,
 * such as 1.0 and 1.00.
 */
#pragma once

#include "freshet/state/map.h"

typedef struct BagItem {
    Bytes bytes;
    int64_t weight;
} BagItem;

/* Takes the least item from the front of `bag`; false when none is left. */
static inline bool bag_take(Bytes *bag, BagItem *item)
{
    if (bag->len == 0)
        return false;
    item->weight = take_signed(bag);
    item->bytes = take_sized(bag);
    return true;
}

/* Replaces the contents of `out` with `bag` plus `item`. */
void bag_add(Bytes bag, BagItem item, Buf *out);

/* The same for a bag that is stored in a map, where an empty bag is an absent key. */
void bag_add_stored(Map *map, const MapKey *key, BagItem item, Buf *out);

/* Adds to a count that is stored in a map, where 0 is an absent key. Returns the old count. */
int64_t count_add_stored(Map *map, const MapKey *key, int64_t weight, Buf *scratch);
