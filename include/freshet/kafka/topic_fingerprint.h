/*
 * Offsets alone cannot tell a topic from another of the same name. So a topic's fingerprint
 * remembers the offset and the hash of one record in each partition. A read that resumes first
 * checks that those records are still the same.
 */
#pragma once

#include "freshet/base/buf.h"
#include "freshet/kafka/message.h"

typedef struct RecordFingerprint {
    int64_t offset; /* -1 if no record of the partition is remembered */
    uint64_t hash;
} RecordFingerprint;

/* One record for each partition. A zeroed fingerprint has none. */
typedef struct TopicFingerprint {
    RecordFingerprint *list;
    size_t count;
} TopicFingerprint;

RecordFingerprint record_fingerprint_of(const Message *message);

RecordFingerprint topic_fingerprint_get(const TopicFingerprint *fingerprint, size_t partition);
void topic_fingerprint_set(TopicFingerprint *fingerprint, size_t partition,
                           RecordFingerprint record);
void topic_fingerprint_copy(TopicFingerprint *to, const TopicFingerprint *from);
void topic_fingerprint_free(TopicFingerprint *fingerprint);

void topic_fingerprint_encode(const TopicFingerprint *fingerprint, Buf *out);
void topic_fingerprint_decode(TopicFingerprint *fingerprint, Bytes *in);
