/*
 * Offsets alone cannot tell a topic from another of the same name. So a topic's fingerprint
 * remembers the offset and the hash of one record in each partition. A read that resumes first
 * checks that those records are still the same.
 */
#pragma once

#include "freshet/base/buf.h"
#include "freshet/kafka/message.h"

typedef struct Witness {
    int64_t offset; /* -1 if no record of the partition is remembered */
    uint64_t hash;
} Witness;

/* One record for each partition. A zeroed fingerprint has none. */
typedef struct Witnesses {
    Witness *list;
    size_t count;
} Witnesses;

Witness witness_of(const Message *message);

Witness witnesses_get(const Witnesses *fingerprint, size_t partition);
void witnesses_set(Witnesses *fingerprint, size_t partition, Witness record);
void witnesses_copy(Witnesses *to, const Witnesses *from);
void witnesses_free(Witnesses *fingerprint);

void witnesses_encode(const Witnesses *fingerprint, Buf *out);
void witnesses_decode(Witnesses *fingerprint, Bytes *in);
