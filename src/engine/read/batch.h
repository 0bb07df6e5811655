/* A batch of decoded messages from one topic: what the reader's thread gives the engine's. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/cdc/transaction_boundary.h"
#include "freshet/kafka/consumer.h"

enum { BATCH_EVENTS = 5 * FETCH_BATCH };

/* A message that could not be decoded, from a source that skips bad events. */
typedef struct Undecoded {
    size_t index; /* of the EVENT_NONE that stands for it in the batch */
    const char *cause;
} Undecoded;

typedef struct Batch {
    QueueItem item;
    size_t topic;   /* as in the ReadRequest that it answers */
    uint64_t epoch; /* likewise */
    size_t bytes;   /* of its messages and events */
    int64_t received_ms;
    int64_t kafka_time_ms;
    Offsets reached; /* the next offsets after this batch; not valid if `error` is set */
    TopicFingerprint fingerprint; /* likewise */

    Error error; /* what stopped the read after these events */
    /*
     * The error is temporary, and the read will go on by itself. It is waiting for an Avro schema,
     * or for the permission to read the topic.
     */
    bool will_retry;
    int32_t bad_partition; /* of the message that the error is about */
    int64_t bad_offset;    /* likewise; -1 if the error is not about one message */

    const char *drift; /* how the events differ from the definition: see decoder_drift */
    Undecoded *undecoded;
    size_t undecoded_count;
    TransactionBoundary *boundaries; /* the transaction topic has these in place of events */
    Arena arena;
    size_t count;
    Event events[BATCH_EVENTS];
} Batch;
