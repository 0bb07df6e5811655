/*
 * Opens the producers of sink topics, and watches the topics for deleted records. A producer's
 * transactional id is made from the topic's name, so the next writer of a topic fences the last.
 */
#include "topic_producer.h"

#include <pthread.h>

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum { WATCH_INTERVAL_MS = 3000 };

struct TopicProducers {
    const Config *config;
    pthread_mutex_t mutex;
    TopicProducer *first;
    Background watcher; /* started when the first producer is added */
};

static uint64_t count_trimmed(const Watermarks *watermarks)
{
    return offsets_distance(&(Offsets){ 0 }, &watermarks->low);
}

static bool read_topic_state(TopicProducer *topic_producer, BlockingReader *blocking_reader,
                             CleanupPolicy *cleanup, Watermarks *watermarks, Error *err)
{
    if (!blocking_reader_cleanup_policy(blocking_reader, topic_producer->topic, cleanup, err) ||
        !blocking_reader_watermarks(blocking_reader, topic_producer->topic, watermarks, err))
        return false;
    topic_producer->expires = cleanup->expires;
    topic_producer->trimmed = count_trimmed(watermarks);
    return true;
}

/*
 * Without this, a table that does not change would never notice that its topic has lost records.
 * Errors are ignored here, since the next refresh reports them.
 */
static void watch_topics(void *context)
{
    TopicProducers *topic_producers = context;
    Error ignored = { 0 };
    CleanupPolicy cleanup;
    Watermarks watermarks = { 0 };
    BlockingReader *blocking_reader = blocking_reader_new(
        &topic_producers->config->kafka, &topic_producers->watcher.stopping, &ignored);
    while (blocking_reader && !topic_producers->watcher.stopping) {
        pthread_mutex_lock(&topic_producers->mutex);
        TopicProducer *first = topic_producers->first;
        pthread_mutex_unlock(&topic_producers->mutex);
        for (TopicProducer *topic_producer = first; topic_producer;
             topic_producer = topic_producer->next)
            read_topic_state(topic_producer, blocking_reader, &cleanup, &watermarks, &ignored);
        background_wait(&topic_producers->watcher, clock_steady_ms() + WATCH_INTERVAL_MS);
    }
    blocking_reader_free(blocking_reader);
    watermarks_free(&watermarks);
    error_clear(&ignored);
}

TopicProducers *topic_producers_new(const Config *config)
{
    TopicProducers *topic_producers = MEM_NEW(TopicProducers, 1);
    topic_producers->config = config;
    pthread_mutex_init(&topic_producers->mutex, NULL);
    background_init(&topic_producers->watcher);
    return topic_producers;
}

static void drop_producer(TopicProducer *topic_producer)
{
    if (topic_producer->producer)
        producer_free(topic_producer->producer);
    topic_producer->producer = NULL;
}

void topic_producers_free(TopicProducers *topic_producers)
{
    background_destroy(&topic_producers->watcher);
    for (TopicProducer *topic_producer; (topic_producer = topic_producers->first);
         free(topic_producer)) {
        topic_producers->first = topic_producer->next;
        drop_producer(topic_producer);
        blocking_reader_free(topic_producer->blocking_reader);
        watermarks_free(&topic_producer->watermarks);
        free(topic_producer->topic);
    }
    pthread_mutex_destroy(&topic_producers->mutex);
    free(topic_producers);
}

TopicProducer *topic_producers_get(TopicProducers *topic_producers, const char *topic)
{
    pthread_mutex_lock(&topic_producers->mutex);
    TopicProducer *topic_producer = topic_producers->first;
    while (topic_producer && strcmp(topic_producer->topic, topic) != 0)
        topic_producer = topic_producer->next;
    if (!topic_producer) {
        topic_producer = MEM_NEW(TopicProducer, 1);
        topic_producer->next = topic_producers->first;
        topic_producer->topic = mem_strdup(topic);
        if (!topic_producers->first)
            background_start(&topic_producers->watcher, "sink-watch", watch_topics,
                             topic_producers);
        topic_producers->first = topic_producer;
    }
    pthread_mutex_unlock(&topic_producers->mutex);
    return topic_producer;
}

bool topic_producer_open(TopicProducers *topic_producers, TopicProducer *topic_producer, Error *err)
{
    const KafkaConfig *kafka = &topic_producers->config->kafka;
    topic_producer->refresh_id = 0;
    drop_producer(topic_producer);
    Buf id = { 0 };
    buf_printf(&id, "%s-sink-%s", topic_producers->config->name, topic_producer->topic);
    topic_producer->producer = producer_new(
        &(ProducerOptions){ kafka, buf_str(&id), &topic_producer->is_interrupted }, err);
    buf_free(&id);
    if (topic_producer->producer && !topic_producer->blocking_reader)
        topic_producer->blocking_reader =
            blocking_reader_new(kafka, &topic_producer->is_interrupted, err);
    CleanupPolicy cleanup;
    return topic_producer->producer && topic_producer->blocking_reader &&
           producer_create_topic(topic_producer->producer,
                                 &(TopicSpec){ .name = topic_producer->topic, .compacted = true },
                                 err) &&
           producer_begin(topic_producer->producer, err) &&
           producer_commit(topic_producer->producer, err) &&
           read_topic_state(topic_producer, topic_producer->blocking_reader, &cleanup,
                            &topic_producer->watermarks, err) &&
           cleanup_policy_check_keeps_rows(&cleanup, topic_producer->topic, err) &&
           (topic_producer->watermarks.high.count ||
            error_set(err, SQLSTATE_CONNECTION_FAILURE, "topic \"%s\" is not ready yet",
                      topic_producer->topic));
}

bool topic_producer_loses_rows(const TopicProducer *topic_producer)
{
    return topic_producer->expires || topic_producer->trimmed > topic_producer->trimmed_at_build;
}

void topic_producer_note_build(TopicProducer *topic_producer)
{
    topic_producer->trimmed_at_build = count_trimmed(&topic_producer->watermarks);
}

bool topic_producer_fail(TopicProducer *topic_producer, Error *err)
{
    topic_producer->refresh_id = 0;
    drop_producer(topic_producer);
    if (error_is(err, SQLSTATE_PRODUCER_FENCED))
        memcpy(err->sqlstate, SQLSTATE_CONNECTION_FAILURE, sizeof err->sqlstate);
    return false;
}
