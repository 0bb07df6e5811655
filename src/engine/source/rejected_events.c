/*
 * Stores rejected events in a map, each under its number. The four counters are under the empty
 * key. The map's name, "rejects", is part of the stored format.
 */
#include "rejected_events.h"

void rejected_events_open(RejectedEvents *rejects, const PartitionMap *partitions, Store *store,
                          const char *prefix)
{
    *rejects = (RejectedEvents){ .map = store_map_under(store, prefix, "rejects"),
                                 .partitions = partitions };
    MapKey key = map_key(rejects->map, bytes_str(""));
    Bytes in;
    if (!map_get(rejects->map, &key, &in))
        return;
    rejects->count = take_varint(&in);
    rejects->sent = take_varint(&in);
    rejects->forgotten = take_varint(&in);
    rejects->discarded = take_varint(&in);
}

static void put(const RejectedEvents *rejects, Bytes name, Buf *value)
{
    MapKey key = map_key(rejects->map, name);
    map_put(rejects->map, &key, buf_bytes(value));
    buf_free(value);
}

void rejected_events_save(const RejectedEvents *rejects)
{
    Buf out = { 0 };
    buf_put_varint(&out, rejects->count);
    buf_put_varint(&out, rejects->sent);
    buf_put_varint(&out, rejects->forgotten);
    buf_put_varint(&out, rejects->discarded);
    put(rejects, bytes_str(""), &out);
}

void rejected_events_add(RejectedEvents *rejects, const RejectedEvent *event)
{
    Buf out = { 0 };
    buf_put_signed(&out, event->number);
    buf_put_signed(&out, event->offset);
    buf_put_byte(&out, event->was_decoded);
    buf_put_str(&out, event->cause);
    put(rejects, bytes_of(&rejects->count, sizeof rejects->count), &out);
    rejects->count++;
}

void rejected_events_note_sent(RejectedEvents *rejects, uint64_t sent)
{
    rejects->sent = sent;
    for (; rejects->discarded < sent && rejects->discarded + REJECTS_LISTED < rejects->count;
         rejects->discarded++) {
        MapKey key =
            map_key(rejects->map, bytes_of(&rejects->discarded, sizeof rejects->discarded));
        map_delete(rejects->map, &key);
    }
}

void rejected_events_forget(RejectedEvents *rejects)
{
    rejects->forgotten = rejects->count;
}

static size_t list(const RejectedEvents *rejects, uint64_t first, size_t count, Arena *arena,
                   RejectedEvent **out)
{
    *out = ARENA_NEW(arena, RejectedEvent, count);
    for (uint64_t number = first; number < first + count; number++) {
        MapKey key = map_key(rejects->map, bytes_of(&number, sizeof number));
        Bytes in = { 0 };
        map_get(rejects->map, &key, &in);
        RejectedEvent *event = &(*out)[number - first];
        event->number = (int32_t)take_signed(&in);
        TopicPartition place = partition_map_get(rejects->partitions, (size_t)event->number);
        event->topic = arena_strdup(arena, place.topic ? place.topic : "");
        event->partition = place.partition;
        event->offset = take_signed(&in);
        event->was_decoded = take_byte(&in);
        event->cause = arena_string(arena, in);
    }
    return count;
}

size_t rejected_events_unsent(const RejectedEvents *rejects, size_t limit, Arena *arena,
                              RejectedEvent **out)
{
    return list(rejects, rejects->sent, MIN(rejects->count - rejects->sent, limit), arena, out);
}

size_t rejected_events_latest(const RejectedEvents *rejects, size_t limit, Arena *arena,
                              RejectedEvent **out)
{
    size_t count = MIN(rejected_events_count(rejects), limit);
    return list(rejects, rejects->count - count, count, arena, out);
}

void rejected_events_copy_unsent(const RejectedEvents *rejects, Store *store, const char *prefix)
{
    RejectedEvents copy;
    rejected_events_open(&copy, rejects->partitions, store, prefix);
    Arena arena = { 0 };
    for (uint64_t number = rejects->sent; number < rejects->count; number++) {
        RejectedEvent *event;
        list(rejects, number, 1, &arena, &event);
        rejected_events_add(&copy, event);
        arena_reset(&arena);
    }
    arena_free(&arena);
    rejected_events_forget(&copy);
    rejected_events_save(&copy);
}
