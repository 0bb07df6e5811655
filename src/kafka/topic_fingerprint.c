/* The hash leaves out timestamps and headers, which a faithful copy of a topic need not keep. */
#include "freshet/kafka/witness.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"

static const Witness no_witness = { .offset = -1 };

Witness witness_of(const Message *message)
{
    return (Witness){ message->offset, hash_bytes(message->value, hash_bytes(message->key, 0)) };
}

Witness witnesses_get(const Witnesses *witnesses, size_t partition)
{
    return partition < witnesses->count ? witnesses->list[partition] : no_witness;
}

void witnesses_set(Witnesses *witnesses, size_t partition, Witness witness)
{
    while (witnesses->count <= partition)
        *MEM_PUSH(witnesses->list, witnesses->count) = no_witness;
    witnesses->list[partition] = witness;
}

void witnesses_copy(Witnesses *to, const Witnesses *from)
{
    for (size_t i = 0; i < from->count; i++)
        witnesses_set(to, i, from->list[i]);
    to->count = from->count;
}

void witnesses_free(Witnesses *witnesses)
{
    free(witnesses->list);
    *witnesses = (Witnesses){ 0 };
}

void witnesses_encode(const Witnesses *witnesses, Buf *out)
{
    buf_put_varint(out, witnesses->count);
    for (size_t i = 0; i < witnesses->count; i++) {
        buf_put_signed(out, witnesses->list[i].offset);
        buf_put_be64(out, witnesses->list[i].hash);
    }
}

void witnesses_decode(Witnesses *witnesses, Bytes *in)
{
    size_t count = take_varint(in);
    for (size_t i = 0; i < count && in->len; i++) {
        int64_t offset = take_signed(in);
        witnesses_set(witnesses, i, (Witness){ offset, take_be64(in) });
    }
}
