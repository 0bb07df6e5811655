/*
 * Computes and stores topic fingerprints. A record's hash leaves out its timestamp and headers,
 * which a faithful copy of a topic need not keep.
 */
#include "freshet/kafka/topic_fingerprint.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"

static const RecordFingerprint no_record = { .offset = -1 };

RecordFingerprint record_fingerprint_of(const Message *message)
{
    return (RecordFingerprint){ message->offset,
                                hash_bytes(message->value, hash_bytes(message->key, 0)) };
}

RecordFingerprint topic_fingerprint_get(const TopicFingerprint *fingerprint, size_t partition)
{
    return partition < fingerprint->count ? fingerprint->list[partition] : no_record;
}

void topic_fingerprint_set(TopicFingerprint *fingerprint, size_t partition,
                           RecordFingerprint record)
{
    while (fingerprint->count <= partition)
        *MEM_PUSH(fingerprint->list, fingerprint->count) = no_record;
    fingerprint->list[partition] = record;
}

void topic_fingerprint_copy(TopicFingerprint *to, const TopicFingerprint *from)
{
    for (size_t i = 0; i < from->count; i++)
        topic_fingerprint_set(to, i, from->list[i]);
    to->count = from->count;
}

void topic_fingerprint_free(TopicFingerprint *fingerprint)
{
    free(fingerprint->list);
    *fingerprint = (TopicFingerprint){ 0 };
}

void topic_fingerprint_encode(const TopicFingerprint *fingerprint, Buf *out)
{
    buf_put_varint(out, fingerprint->count);
    for (size_t i = 0; i < fingerprint->count; i++) {
        buf_put_signed(out, fingerprint->list[i].offset);
        buf_put_be64(out, fingerprint->list[i].hash);
    }
}

void topic_fingerprint_decode(TopicFingerprint *fingerprint, Bytes *in)
{
    size_t count = take_varint(in);
    for (size_t i = 0; i < count && in->len; i++) {
        int64_t offset = take_signed(in);
        topic_fingerprint_set(fingerprint, i, (RecordFingerprint){ offset, take_be64(in) });
    }
}
