/*
 * The producers of sink topics. Each is kept from one refresh to the next, and only one refresh
 * uses it at a time.
 */
#pragma once

#include "freshet/kafka/blocking_reader.h"
#include "freshet/kafka/producer.h"

typedef struct TopicProducer {
    struct TopicProducer *next;
    char *topic;
    Producer *producer;
    BlockingReader *blocking_reader;
    Watermarks watermarks; /* of the topic, when it was last opened */
    int64_t refresh_id; /* the last refresh that this producer is known to have committed; or 0 */
    atomic_bool is_interrupted; /* another thread sets it, to end the refresh's waits for Kafka */

    /*
     * The thread that watches the topics shares these. The last two are sums of the partitions'
     * first offsets, so they grow when Kafka deletes records.
     */
    atomic_bool expires;
    _Atomic uint64_t trimmed;          /* the sum now */
    _Atomic uint64_t trimmed_at_build; /* the sum when a build last rewrote the topic */
} TopicProducer;

typedef struct TopicProducers TopicProducers;

TopicProducers *topic_producers_new(const Config *config);
void topic_producers_free(TopicProducers *topic_producers);

/*
 * Finds or adds the topic's entry. From then on, a thread reads the topic's settings and first
 * offsets every few seconds.
 */
TopicProducer *topic_producers_get(TopicProducers *topic_producers, const char *topic);

/*
 * Makes a new producer. It creates the topic if need be, ends any transaction that an earlier
 * producer left open, and reads the topic's offsets. It refuses a topic whose records expire.
 */
bool topic_producer_open(TopicProducers *topic_producers, TopicProducer *topic_producer,
                         Error *err);

/*
 * Whether Kafka has deleted records since the last build, or is configured to. It does not block.
 */
bool topic_producer_loses_rows(const TopicProducer *topic_producer);

/* Notes that a build has restored every row that the topic lacked when it was last opened. */
void topic_producer_note_build(TopicProducer *topic_producer);

/*
 * Discards the producer after a failure, and returns false. If Kafka fenced the producer, the error
 * becomes a transient one, so that the refresh is tried again.
 */
bool topic_producer_fail(TopicProducer *topic_producer, Error *err);
