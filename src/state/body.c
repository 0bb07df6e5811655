/* Divides a map's data into ranges of hashes, and treats those ranges as a whole. */
#include "body.h"

#include "freshet/base/memory.h"

MapBody body_new(Disk *disk, uint64_t id, uint64_t seed, unsigned range_bits)
{
    size_t count = (size_t)1 << range_bits;
    MapBody body = { mem_alloc(count * sizeof(MapContents)), seed, range_bits };
    for (size_t i = 0; i < count; i++)
        contents_init(&body.ranges[i], disk, id, seed, range_bits, i);
    return body;
}

void body_free(MapBody *body)
{
    for (MapContents *range = body->ranges; range < body_end(body); range++)
        contents_destroy(range);
    free(body->ranges);
    body->ranges = NULL;
}

StoreUsage body_usage(const MapBody *body)
{
    StoreUsage usage = { 0 };
    for (const MapContents *range = body->ranges; range < body_end(body); range++) {
        usage.entries += range->count;
        usage.bytes += range->bytes;
    }
    return usage;
}

size_t body_memory(const MapBody *body)
{
    size_t memory = 0;
    for (const MapContents *range = body->ranges; range < body_end(body); range++)
        memory += contents_memory(range);
    return memory;
}

bool body_is_on_disk(const MapBody *body)
{
    bool on_disk = false;
    for (const MapContents *range = body->ranges; range < body_end(body); range++)
        on_disk |= range->on_disk;
    return on_disk;
}

/*
 * Nobody knows to which ranges the entries on disk belong. The first range counts them all, and
 * body_preload corrects that range by range.
 */
bool body_divide(MapBody *body, unsigned range_bits, uint64_t now)
{
    bool evicted = false;
    for (const MapContents *range = body->ranges; range < body_end(body); range++) {
        if (range->freeze)
            return false;
        evicted |= range->evicted;
    }
    MapBody divided = body_new(body->ranges->disk, body->ranges->id, body->seed, range_bits);
    for (MapContents *range = divided.ranges; range < body_end(&divided); range++)
        range->heap.now = now;
    for (MapContents *range = body->ranges; range < body_end(body); range++)
        contents_move_entries(range, divided.ranges);

    StoreUsage rest = body_usage(body);
    bool on_disk = body_is_on_disk(body);
    for (MapContents *range = divided.ranges; range < body_end(&divided); range++) {
        range->count = range->resident_count;
        range->is_uncounted = rest.entries > 0;
        range->on_disk = on_disk;
        range->evicted = evicted;
    }
    divided.ranges->count += rest.entries;
    divided.ranges->bytes = rest.bytes;
    body_free(body);
    *body = divided;
    return true;
}

/* Returns `slot`, which is of `range`. If it is NULL, returns the first slot of a later range. */
static Slot *or_later(const MapBody *body, const MapContents *range, Slot *slot)
{
    while (!slot && ++range < body_end(body))
        slot = hash_table_seek(&range->table, 0);
    return slot;
}

Slot *body_seek(const MapBody *body, uint64_t hash)
{
    const MapContents *range = body_range(body, hash);
    return or_later(body, range, hash_table_seek(&range->table, hash));
}

Slot *body_next(const MapBody *body, Slot *slot)
{
    const MapContents *range = body_range(body, slot->hash);
    return or_later(body, range, hash_table_next(&range->table, slot));
}

MapContents *body_first_not_resident(const MapBody *body, uint64_t hash)
{
    for (MapContents *range = body_range(body, hash); range < body_end(body); range++) {
        if (!contents_is_resident(range))
            return range;
    }
    return NULL;
}

MapContents *body_oldest(const MapBody *body)
{
    MapContents *oldest = NULL;
    for (MapContents *range = body->ranges; range < body_end(body); range++) {
        const Chunk *chunk = range->heap.oldest;
        if (chunk && (!oldest || chunk->created < oldest->heap.oldest->created))
            oldest = range;
    }
    return oldest;
}

void body_preload(const MapBody *body, size_t memory, uint64_t now)
{
    MapContents *range = body_first_not_resident(body, 0);
    range->heap.now = now;
    if (contents_preload(range, memory))
        return;

    /* The whole range is in memory, so whatever else it has counted belongs to later ranges. */
    uint64_t surplus = range->count - range->resident_count;
    if (range->is_uncounted && range + 1 < body_end(body))
        range[1].count += surplus;
    else if (surplus)
        disk_report_damage(range->disk, "A structure has fewer entries than were stored.");
    range->count = range->resident_count;
    range->is_uncounted = false;
}
