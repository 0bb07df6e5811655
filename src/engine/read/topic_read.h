/*
 * The engine's side of reading one topic: it starts and stops the read, and tells the batches of
 * the present read from those of earlier ones, which may still be on their way.
 */
#pragma once

#include "batch.h"

/* Replaces whatever was asked for that topic before. */
typedef struct ReadRequest {
    size_t topic;   /* a source's place in the project; after the last, the transaction topic */
    uint64_t epoch; /* the batches that answer the request carry this number */
    const PartitionMap *partitions; /* it numbers the offsets; NULL for the transaction topic */
    const Offsets *from;            /* NULL only stops the read */
    const Offsets *until;           /* NULL reads without end */
    /* The read fails unless the topic is the one that this fingerprint was taken from. */
    const TopicFingerprint *fingerprint;
} ReadRequest;

/* Whatever serves read requests: the reader's thread, or a test. The request is borrowed. */
typedef struct BatchSupplier {
    void (*request)(void *context, const ReadRequest *request);
    void *context;
} BatchSupplier;

typedef struct TopicRead {
    BatchSupplier supplier;
    size_t topic;
    uint64_t epoch; /* rises whenever the read starts or stops */
    bool is_running;
    bool has_goal; /* the present read ends at `goal` */
    Offsets goal;
} TopicRead;

void topic_read_init(TopicRead *read, BatchSupplier supplier, size_t topic);
void topic_read_free(TopicRead *read);

/*
 * Reads up to `goal`, or without end if that is NULL. Does nothing if a read with that goal is
 * running.
 */
void topic_read_start(TopicRead *read, const PartitionMap *partitions, const Offsets *from,
                      const Offsets *goal, const TopicFingerprint *fingerprint);
void topic_read_stop(TopicRead *read);

/* Whether the batch is from the present read. Any other is to be ignored. */
static inline bool topic_read_owns(const TopicRead *read, const Batch *batch)
{
    return batch->epoch == read->epoch;
}
