/* A sink topic's producer, kept from one refresh to the next. One refresh uses it at a time. */
#pragma once

#include "freshet/kafka/browser.h"
#include "freshet/kafka/producer.h"

typedef struct TopicProducer {
    struct TopicProducer *next;
    char *topic;
    Producer *producer;
    Browser *browser;
    Extent extent;      /* of the topic, when it was last opened */
    int64_t refresh_id; /* the last that this producer is known to have committed; or 0 */

    /* Also for the thread that watches the topics. Amounts are sums of first offsets. */
    atomic_bool expires;
    _Atomic uint64_t trimmed;          /* by now */
    _Atomic uint64_t trimmed_at_build; /* when a build last made the topic whole */
} TopicProducer;

typedef struct TopicProducers TopicProducers;

TopicProducers *topic_producers_new(const Config *config, const atomic_bool *stop);
void topic_producers_free(TopicProducers *topic_producers);

/* From the first call on, the topic's settings and beginning are looked at every few seconds. */
TopicProducer *topic_producers_get(TopicProducers *topic_producers, const char *topic);

/*
 * Creates the topic if need be, ends whatever an earlier producer left open there, and measures it.
 * It refuses a topic whose rows expire.
 */
bool topic_producer_open(TopicProducers *topic_producers, TopicProducer *topic_producer,
                         Error *err);

/* Whether Kafka has deleted records since the last build, or is set to. It does not block. */
bool topic_producer_loses_rows(const TopicProducer *topic_producer);

/* A build has made the topic whole, as it was when it was last opened. */
void topic_producer_note_build(TopicProducer *topic_producer);

/* After a failure, which it makes one that is tried again if it is Kafka's. */
bool topic_producer_fail(TopicProducer *topic_producer, Error *err);
