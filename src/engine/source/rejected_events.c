/* The map is keyed by number; the counters are under the empty key. */
#include "rejected_events.h"

void rejects_open(Rejects *rejects, Store *store, const char *prefix)
{
    *rejects = (Rejects){ .map = store_map_under(store, prefix, "rejects") };
    MapKey key = map_key(rejects->map, bytes_str(""));
    Bytes in;
    if (!map_get(rejects->map, &key, &in))
        return;
    rejects->count = take_varint(&in);
    rejects->posted = take_varint(&in);
    rejects->forgiven = take_varint(&in);
    rejects->discarded = take_varint(&in);
}

static void put(const Rejects *rejects, Bytes name, Buf *value)
{
    MapKey key = map_key(rejects->map, name);
    map_put(rejects->map, &key, buf_bytes(value));
    buf_free(value);
}

void rejects_save(const Rejects *rejects)
{
    Buf out = { 0 };
    buf_put_varint(&out, rejects->count);
    buf_put_varint(&out, rejects->posted);
    buf_put_varint(&out, rejects->forgiven);
    buf_put_varint(&out, rejects->discarded);
    put(rejects, bytes_str(""), &out);
}

void rejects_add(Rejects *rejects, const Reject *reject)
{
    Buf out = { 0 };
    buf_put_signed(&out, reject->partition);
    buf_put_signed(&out, reject->offset);
    buf_put_byte(&out, reject->was_decoded);
    buf_put_str(&out, reject->cause);
    put(rejects, bytes_of(&rejects->count, sizeof rejects->count), &out);
    rejects->count++;
}

void rejects_note_posted(Rejects *rejects, uint64_t posted)
{
    rejects->posted = posted;
    for (; rejects->discarded < posted && rejects->discarded + REJECTS_LISTED < rejects->count;
         rejects->discarded++) {
        MapKey key =
            map_key(rejects->map, bytes_of(&rejects->discarded, sizeof rejects->discarded));
        map_delete(rejects->map, &key);
    }
}

static size_t list(const Rejects *rejects, uint64_t first, size_t count, Arena *arena, Reject **out)
{
    *out = ARENA_NEW(arena, Reject, count);
    for (uint64_t number = first; number < first + count; number++) {
        MapKey key = map_key(rejects->map, bytes_of(&number, sizeof number));
        Bytes in = { 0 };
        map_get(rejects->map, &key, &in);
        Reject *reject = &(*out)[number - first];
        reject->partition = (int32_t)take_signed(&in);
        reject->offset = take_signed(&in);
        reject->was_decoded = take_byte(&in);
        reject->cause = arena_string(arena, in);
    }
    return count;
}

size_t rejects_unposted(const Rejects *rejects, size_t limit, Arena *arena, Reject **out)
{
    return list(rejects, rejects->posted, MIN(rejects->count - rejects->posted, limit), arena, out);
}

size_t rejects_latest(const Rejects *rejects, size_t limit, Arena *arena, Reject **out)
{
    size_t count = MIN(rejects_standing(rejects), limit);
    return list(rejects, rejects->count - count, count, arena, out);
}
