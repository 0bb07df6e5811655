/*
 * A MapBody is all the data of a map. map_swap and map_clear exchange or replace a whole body.
 *
 * It consists of 2^range_bits ranges of hashes, which share nothing in memory, so that different
 * threads can change them. On disk they are one structure, under one id.
 */
#pragma once

#include "contents.h"
#include "freshet/state/usage.h"

typedef struct MapBody {
    MapContents *ranges;
    uint64_t seed;
    unsigned range_bits;
} MapBody;

MapBody body_new(Disk *disk, uint64_t id, uint64_t seed, unsigned range_bits);
void body_free(MapBody *body);

static inline MapContents *body_range(const MapBody *body, uint64_t hash)
{
    return body->range_bits ? &body->ranges[hash >> (64 - body->range_bits)] : body->ranges;
}

static inline MapContents *body_end(const MapBody *body)
{
    return body->ranges + ((size_t)1 << body->range_bits);
}

StoreUsage body_usage(const MapBody *body);
size_t body_memory(const MapBody *body);
bool body_is_on_disk(const MapBody *body);

/* Returns false, and does nothing, if a range is frozen. `now` is the age of the new chunks. */
bool body_divide(MapBody *body, unsigned range_bits, uint64_t now);

/* Like hash_table_seek and hash_table_next, across the ranges. */
Slot *body_seek(const MapBody *body, uint64_t hash);
Slot *body_next(const MapBody *body, Slot *slot);

/* The first range, from that of `hash` on, that may have entries only on disk; or NULL. */
MapContents *body_first_not_resident(const MapBody *body, uint64_t hash);

/* The range with the oldest chunk, or NULL if there is no chunk. */
MapContents *body_oldest(const MapBody *body);

/* Loads about `memory` bytes of the entries on disk. Some range must not be resident. */
void body_preload(const MapBody *body, size_t memory, uint64_t now);
