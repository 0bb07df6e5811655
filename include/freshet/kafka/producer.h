/*
 * Writes to Kafka. Keys go to the same partitions as with Java's producer. A producer belongs to
 * one thread. Its calls block, so that must never be the engine's thread.
 */
#pragma once

#include <stdatomic.h>

#include "freshet/base/fault.h"
#include "freshet/catalog/config.h"
#include "freshet/kafka/message.h"

/* A later producer has taken the transactional id. */
#define SQLSTATE_PRODUCER_FENCED "FR003"

typedef struct Producer Producer;

typedef struct ProducerOptions {
    const KafkaConfig *kafka;
    const char *transactional_id; /* NULL for a producer that is only idempotent */
    const atomic_bool *stop;      /* may be NULL; when it turns true, calls fail within a second */
} ProducerOptions;

/*
 * Does not connect yet. In later calls, an error that may pass with time has
 * SQLSTATE_CONNECTION_FAILURE.
 */
Producer *producer_new(const ProducerOptions *options, Error *err);
void producer_free(Producer *producer);

typedef struct TopicSpec {
    const char *name;
    int partitions; /* 0 for the broker's default */
    bool compacted;
} TopicSpec;

/* Leaves a topic that exists as it is. */
bool producer_create_topic(Producer *producer, const TopicSpec *topic, Error *err);

typedef struct OutgoingRecord {
    const char *topic;
    Bytes key;   /* empty for none */
    Bytes value; /* empty for a tombstone */
    const Header *headers;
    size_t header_count;
    int64_t time_ms;          /* 0 for now */
    const int32_t *partition; /* NULL to choose by the key, among the topic's known partitions */
    /*
     * May be NULL. Otherwise the commit sets it, instead of failing, if the topic refuses this
     * record or another of its batch because of a size, key or timestamp. It cannot be used in
     * transactions. After a failure, the flag must stay valid until the producer is freed.
     */
    bool *refused;
} OutgoingRecord;

/* Where Java's producer puts a key. */
int32_t producer_partition_of(Bytes key, size_t partitions);

/* The key's 31-bit murmur2 hash. Its partition is this hash modulo the number of partitions. */
uint32_t producer_key_hash(Bytes key);

/*
 * Call producer_begin, any number of producer_send, and producer_commit, which returns once Kafka
 * has all the records. With a transactional id they are one transaction, and the first begin fences
 * earlier producers.
 *
 * After any failure, start again with a begin. That aborts what was sent, except that a commit
 * which got no answer may still take effect. A fenced producer stays fenced.
 */
bool producer_begin(Producer *producer, Error *err);
bool producer_send(Producer *producer, const OutgoingRecord *record, Error *err);
bool producer_commit(Producer *producer, Error *err);
/* Commits, with the crash points of `step` before and after, for fault tests. */
bool producer_commit_step(Producer *producer, DurableStep step, Error *err);
