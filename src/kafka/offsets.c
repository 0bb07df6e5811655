/* Sets, compares and stores the offsets of a topic's partitions. */
#include "freshet/kafka/offsets.h"

#include "freshet/base/memory.h"

void offsets_set(Offsets *offsets, size_t partition, int64_t next)
{
    while (offsets->count <= partition)
        *MEM_PUSH(offsets->next, offsets->count) = 0;
    offsets->next[partition] = next;
}

void offsets_copy(Offsets *to, const Offsets *from)
{
    for (size_t i = 0; i < from->count; i++)
        offsets_set(to, i, from->next[i]);
    to->count = from->count;
}

void offsets_free(Offsets *offsets)
{
    free(offsets->next);
    *offsets = (Offsets){ 0 };
}

bool offsets_reach(const Offsets *offsets, const Offsets *goal)
{
    for (size_t i = 0; i < MAX(offsets->count, goal->count); i++) {
        if (offsets_get(offsets, i) < offsets_get(goal, i))
            return false;
    }
    return true;
}

uint64_t offsets_distance(const Offsets *offsets, const Offsets *goal)
{
    uint64_t distance = 0;
    for (size_t i = 0; i < goal->count; i++) {
        int64_t ahead = goal->next[i] - MAX(offsets_get(offsets, i), 0);
        distance += (uint64_t)MAX(ahead, 0);
    }
    return distance;
}

void offsets_encode(const Offsets *offsets, Buf *out)
{
    buf_put_varint(out, offsets->count);
    for (size_t i = 0; i < offsets->count; i++)
        buf_put_signed(out, offsets->next[i]);
}

void offsets_decode(Offsets *offsets, Bytes *in)
{
    size_t count = take_varint(in);
    for (size_t i = 0; i < count && in->len; i++)
        offsets_set(offsets, i, take_signed(in));
}
