/*
 * Computes and stores topic fingerprints. A record's hash leaves out its timestamp and headers,
 * which a faithful copy of a topic need not keep.
 */
#include "freshet/kafka/witness.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"

static const Witness no_record = { .offset = -1 };

Witness witness_of(const Message *message)
{
    return (Witness){ message->offset, hash_bytes(message->value, hash_bytes(message->key, 0)) };
}

Witness witnesses_get(const Witnesses *fingerprint, size_t partition)
{
    return partition < fingerprint->count ? fingerprint->list[partition] : no_record;
}

void witnesses_set(Witnesses *fingerprint, size_t partition, Witness record)
{
    while (fingerprint->count <= partition)
        *MEM_PUSH(fingerprint->list, fingerprint->count) = no_record;
    fingerprint->list[partition] = record;
}

void witnesses_copy(Witnesses *to, const Witnesses *from)
{
    for (size_t i = 0; i < from->count; i++)
        witnesses_set(to, i, from->list[i]);
    to->count = from->count;
}

void witnesses_free(Witnesses *fingerprint)
{
    free(fingerprint->list);
    *fingerprint = (Witnesses){ 0 };
}

void witnesses_encode(const Witnesses *fingerprint, Buf *out)
{
    buf_put_varint(out, fingerprint->count);
    for (size_t i = 0; i < fingerprint->count; i++) {
        buf_put_signed(out, fingerprint->list[i].offset);
        buf_put_be64(out, fingerprint->list[i].hash);
    }
}

void witnesses_decode(Witnesses *fingerprint, Bytes *in)
{
    size_t count = take_varint(in);
    for (size_t i = 0; i < count && in->len; i++) {
        int64_t offset = take_signed(in);
        witnesses_set(fingerprint, i, (Witness){ offset, take_be64(in) });
    }
}
